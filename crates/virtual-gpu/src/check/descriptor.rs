//! A kernel's descriptor, as what the registers of a PM4 dispatch should agree with.

use super::Executables;
use crate::chip::pm4::Registers;
use crate::driver::View;

/// What a kernel may ask for in its user SGPRs, in the order of the bits that ask.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum UserSgpr {
    ScratchBuffer,
    Packet,
    Queue,
    Kernargs,
    DispatchId,
    FlatScratch,
    ScratchSize,
}

const USER_SGPRS: [(UserSgpr, u32); 7] = [
    (UserSgpr::ScratchBuffer, 4),
    (UserSgpr::Packet, 2),
    (UserSgpr::Queue, 2),
    (UserSgpr::Kernargs, 2),
    (UserSgpr::DispatchId, 2),
    (UserSgpr::FlatScratch, 2),
    (UserSgpr::ScratchSize, 1),
];

pub(crate) struct Descriptor {
    pub(crate) kernel_object: u64,
    pub(super) group_bytes: u32,
    pub(super) private_bytes: u32,
    pub(crate) kernarg_bytes: u32,
    /// `PGM_RSRC1`, 2 and 3.
    pub(super) resources: [u32; 3],
    properties: u32,
}

impl Descriptor {
    /// That of the loaded kernel whose code `registers` point to.
    pub(crate) fn of(
        executables: &Executables,
        memory: View,
        registers: &Registers,
    ) -> Option<Self> {
        let (kernel_object, mut bytes) = (executables.kernel_at(registers.entry())?, [0; 64]);
        memory.read(kernel_object, &mut bytes).ok()?;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|i| bytes[at + i]));
        Some(Self {
            kernel_object,
            group_bytes: word(0),
            private_bytes: word(4),
            kernarg_bytes: word(8),
            resources: [word(48), word(52), word(44)],
            properties: word(56),
        })
    }

    pub(super) fn wave_size(&self) -> u32 {
        if self.properties >> 10 & 1 != 0 { 32 } else { 64 }
    }

    pub(super) fn has_dynamic_stack(&self) -> bool {
        self.properties >> 11 & 1 != 0
    }

    /// What the kernel asks for, each with the numbers of its SGPRs.
    pub(super) fn user_sgprs(&self) -> impl Iterator<Item = (UserSgpr, std::ops::Range<u32>)> {
        let wanted = (0..).zip(USER_SGPRS).filter(|(bit, _)| self.properties >> bit & 1 != 0);
        wanted.scan(0, |next, (_, (what, count))| {
            *next += count;
            Some((what, *next - count..*next))
        })
    }

    /// The address that `registers` give the kernel for `what`, if it asks for one.
    pub(super) fn pointer(&self, registers: &Registers, what: UserSgpr) -> Option<u64> {
        let (_, numbers) = self.user_sgprs().find(|user| user.0 == what)?;
        Some(registers.user_pointer(numbers.start))
    }

    pub(crate) fn kernargs(&self, registers: &Registers) -> Option<u64> {
        self.pointer(registers, UserSgpr::Kernargs)
    }
}
