//! The state of one wave.

use crate::decode::{Operand, Place, register};
use crate::rows::RowFile;
use crate::semantics::Type;
use crate::semantics::softfloat::Rounding;

/// Slots of the scalar file that no operand code names. They spare the interpreter a branch on
/// each operand's width and kind.
const ZERO: u8 = 254;
const SINK: u8 = 255;

pub(crate) struct Wave {
    pub(crate) scalars: Scalars,
    pub(crate) rows: Box<RowFile>,
    pub(crate) mode: Mode,
    /// Where the wave goes on when it next runs.
    pub(crate) pc: u64,
    /// Where `pc` probably lies in the decoded program.
    pub(crate) position: usize,
    /// The round of the workgroup's barrier that it last signalled for.
    pub(crate) round: u64,
    /// EXEC, as wide as the wave.
    exec: Input,
    /// Each lane's private memory, one after the other.
    pub(crate) scratch: Vec<u64>,
}

impl Wave {
    pub(crate) fn new() -> Box<Self> {
        Box::new(Self {
            scalars: Scalars([0; 256]),
            rows: RowFile::new(),
            mode: Mode(0),
            pc: 0,
            position: 0,
            round: 0,
            exec: Input::ZERO,
            scratch: Vec::new(),
        })
    }

    #[inline(always)]
    pub(crate) fn exec(&self) -> u64 {
        self.scalars.registers(self.exec)
    }

    /// Sets the wave's width and enables its first `lanes` lanes.
    #[inline(always)]
    pub(crate) fn enable(&mut self, lanes: u32, wave32: bool) {
        self.exec = Input::mask(register::EXEC, wave32);
        self.scalars.set_pair(register::EXEC, u64::MAX >> (64 - lanes));
    }

    pub(crate) fn m0(&self) -> u32 {
        self.scalars.get(register::M0)
    }
}

/// The scalar registers, indexed by operand code.
pub(crate) struct Scalars(pub(crate) [u32; 256]);

impl Scalars {
    #[inline(always)]
    pub(crate) fn get(&self, code: u8) -> u32 {
        self.0[usize::from(code)]
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, code: u8, value: u32) {
        self.0[usize::from(code)] = value;
    }

    #[inline(always)]
    pub(crate) fn pair(&self, code: u8) -> u64 {
        u64::from(self.get(code.wrapping_add(1))) << 32 | u64::from(self.get(code))
    }

    #[inline(always)]
    pub(crate) fn set_pair(&mut self, code: u8, value: u64) {
        self.write(Output { low: code, high: code + 1 }, value);
    }

    #[inline(always)]
    fn registers(&self, input: Input) -> u64 {
        u64::from(self.get(input.high)) << 32 | u64::from(self.get(input.low))
    }

    #[inline(always)]
    pub(crate) fn read(&self, input: Input) -> u64 {
        self.registers(input) | input.constant
    }

    #[inline(always)]
    pub(crate) fn write(&mut self, output: Output, value: u64) {
        self.set(output.low, value as u32);
        self.set(output.high, (value >> 32) as u32);
    }
}

/// A scalar source of any kind and width: two slots and a constant, of which most are zero.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Input {
    low: u8,
    high: u8,
    constant: u64,
}

impl Input {
    pub(crate) const ZERO: Self = Self::constant(0);
    pub(crate) const SCC: Self = Self { low: register::SCC, ..Self::ZERO };

    pub(crate) const fn constant(constant: u64) -> Self {
        Self { low: ZERO, high: ZERO, constant }
    }

    /// The register at `code`, with a bit for each lane.
    pub(crate) const fn mask(code: u8, wave32: bool) -> Self {
        Self { low: code, high: if wave32 { ZERO } else { code + 1 }, constant: 0 }
    }

    /// Any operand but a vector register, which reads as zero.
    pub(crate) fn of(operand: Operand) -> Self {
        use register::*;
        let Place::Scalar(code) = operand.place else {
            return Self::constant(operand.constant().unwrap_or(0));
        };
        // An aperture's slot holds the high half of its base.
        let (low, high, constant) = match code {
            NULL => (ZERO, ZERO, 0),
            SCC => (SCC, ZERO, 0),
            SHARED_BASE | PRIVATE_BASE => (ZERO, code, 0),
            SHARED_LIMIT | PRIVATE_LIMIT => (ZERO, code - 1, u32::MAX.into()),
            _ => (code, code + 1, 0),
        };
        Self { low, high: if operand.ty.is_wide() { high } else { ZERO }, constant }
    }

    /// The high half as a source of its own.
    pub(crate) fn high(self) -> Self {
        Self { low: self.high, high: ZERO, constant: self.constant >> 32 }
    }
}

/// A scalar destination of any width, or none.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Output {
    low: u8,
    high: u8,
}

impl Output {
    pub(crate) const NONE: Self = Self { low: SINK, high: SINK };
    pub(crate) const SCC: Self = Self { low: register::SCC, high: SINK };

    #[inline(always)]
    pub(crate) fn is_none(self) -> bool {
        self.low == SINK
    }

    pub(crate) fn of(operand: Option<Operand>) -> Self {
        match operand {
            Some(Operand { place: Place::Scalar(code), ty }) if code != register::NULL => {
                Self { low: code, high: if ty.is_wide() { code + 1 } else { SINK } }
            }
            _ => Self::NONE,
        }
    }
}

/// The MODE register.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mode(pub(crate) u32);

impl Mode {
    /// Round to nearest, keep denormals, no indexing: what the host does by itself.
    pub(crate) const USUAL: u32 = 0xf0;
    pub(crate) const DX10_CLAMP: u32 = 1 << 8;
    pub(crate) const IEEE: u32 = 1 << 9;
    /// A finite `f16` or 8-bit float that overflows becomes the largest number.
    pub(crate) const FP16_OVERFLOW: u32 = 1 << 23;
    /// M0 is added to the numbers of vector operands.
    pub(crate) const INDEXING: u32 = 1 << 27;

    /// Where the two rounding bits of a type lie. Its two denormal bits are four higher.
    fn shift(ty: Type) -> Option<u32> {
        ty.format().map(|_| if ty == Type::F32 { 0 } else { 2 })
    }

    /// The bits that affect a source of this type.
    pub(crate) fn source_bits(ty: Type) -> u32 {
        Self::shift(ty).map_or(0, |shift| 0x10 << shift)
    }

    /// The bits that affect a result of this type.
    pub(crate) fn result_bits(ty: Type) -> u32 {
        Self::shift(ty).map_or(0, |shift| 0x23 << shift)
            | if ty == Type::F16 { Self::FP16_OVERFLOW } else { 0 }
    }

    pub(crate) fn flushes_sources(self, ty: Type) -> bool {
        Self::shift(ty).is_some_and(|shift| self.0 >> shift & 0x10 == 0)
    }

    pub(crate) fn flushes_results(self, ty: Type) -> bool {
        Self::shift(ty).is_some_and(|shift| self.0 >> shift & 0x20 == 0)
    }

    pub(crate) fn rounding(self, ty: Type) -> Rounding {
        let field = Self::shift(ty).map_or(0, |shift| self.0 >> shift & 3);
        [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::TowardZero][field as usize]
    }
}
