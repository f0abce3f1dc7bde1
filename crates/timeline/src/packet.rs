//! AQL packets, decoded for people.

use crate::Value;

/// The 64 bytes of an AQL packet, as the program wrote them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Packet(pub [u64; 8]);

const VENDOR: u8 = 0;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const AGENT_DISPATCH: u8 = 4;
const BARRIER_OR: u8 = 5;
const FORMAT_PM4: u8 = 1;
const FORMAT_BARRIER_VALUE: u8 = 2;

const DEPENDENCIES: [&str; 5] =
    ["dep_signal_0", "dep_signal_1", "dep_signal_2", "dep_signal_3", "dep_signal_4"];

impl Packet {
    /// The packet's type, and the byte that gives a vendor packet's format.
    #[inline]
    fn type_and_format(&self) -> (u8, u8) {
        (self.0[0] as u8, (self.0[0] >> 16) as u8)
    }

    /// Whether it launches a kernel.
    #[inline]
    pub fn is_dispatch(&self) -> bool {
        self.type_and_format().0 == KERNEL_DISPATCH
    }

    /// Whether it is a barrier of any kind, which no later packet passes until it completes.
    #[inline]
    pub fn is_barrier(&self) -> bool {
        matches!(
            self.type_and_format(),
            (BARRIER_AND | BARRIER_OR, _) | (VENDOR, FORMAT_BARRIER_VALUE)
        )
    }

    /// Whether it waits for all earlier packets of its queue.
    #[inline]
    pub fn barrier_bit(&self) -> bool {
        self.0[0] & 1 << 8 != 0
    }

    /// The address of a dispatch's kernel descriptor.
    #[inline]
    pub fn kernel_object(&self) -> u64 {
        self.0[4]
    }

    /// The handle of its completion signal, or zero.
    #[inline]
    pub fn completion_signal(&self) -> u64 {
        self.0[7]
    }

    /// The name of its type.
    pub(crate) fn kind(&self) -> &'static str {
        match self.type_and_format() {
            (KERNEL_DISPATCH, _) => "dispatch",
            (BARRIER_AND, _) => "barrier-and",
            (BARRIER_OR, _) => "barrier-or",
            (AGENT_DISPATCH, _) => "agent-dispatch",
            (VENDOR, FORMAT_PM4) => "pm4",
            (VENDOR, FORMAT_BARRIER_VALUE) => "barrier-value",
            (VENDOR, _) => "vendor",
            _ => "invalid",
        }
    }

    /// Shows `visit` each field.
    pub(crate) fn fields(&self, mut visit: impl FnMut(&'static str, Value<'static>)) {
        let words = self.0;
        let low = |word: usize| words[word] as u32;
        let high = |word: usize| (words[word] >> 32) as u32;
        let scope = |shift: u32| {
            Value::Name(["none", "agent", "system", "reserved"][(words[0] >> shift & 3) as usize])
        };
        visit("barrier", Value::Flag(self.barrier_bit()));
        visit("acquire", scope(9));
        visit("release", scope(11));
        match self.type_and_format() {
            (KERNEL_DISPATCH, setup) => {
                visit("dimensions", Value::Unsigned(u64::from(setup & 3)));
                visit("grid", Value::Dim3([high(1), low(2), high(2)]));
                visit("workgroup", Value::Dim3([high(0) & 0xffff, high(0) >> 16, low(1) & 0xffff]));
                visit("private_bytes", Value::Unsigned(low(3).into()));
                visit("group_bytes", Value::Unsigned(high(3).into()));
                visit("kernel_object", Value::Address(words[4]));
                visit("kernarg", Value::Address(words[5]));
            }
            (BARRIER_AND | BARRIER_OR, _) => {
                for (name, &signal) in DEPENDENCIES.into_iter().zip(&words[1..]) {
                    if signal != 0 {
                        visit(name, Value::Address(signal));
                    }
                }
            }
            (VENDOR, FORMAT_BARRIER_VALUE) => {
                visit("signal", Value::Address(words[1]));
                // Without a signal, HIP leaves garbage in the other fields.
                if words[1] != 0 {
                    let condition = ["==", "!=", "<", ">="].get(low(4) as usize);
                    visit("condition", Value::Name(condition.unwrap_or(&"invalid")));
                    visit("value", Value::Signed(words[2] as i64));
                    visit("mask", Value::Address(words[3]));
                }
            }
            _ => {
                let names = ["word_0", "word_1", "word_2", "word_3", "word_4", "word_5", "word_6"];
                for (name, word) in names.into_iter().zip(words) {
                    visit(name, Value::Address(word));
                }
            }
        }
        visit("completion_signal", Value::Address(self.completion_signal()));
    }
}
