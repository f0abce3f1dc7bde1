//! Merges accesses before the device sees them.
//!
//! Successive waves usually continue where the last one stopped, so each instruction has one open
//! range, which is handed over when an access neither touches nor overlaps it.

use crate::rows::lanes_of;
use crate::{Access, Device, Fault};

pub(crate) struct Observer {
    /// Indexed by a hash of the instruction's address.
    open: [Option<Access>; 64],
    used: u64,
    /// The instructions whose tolerated faults have been reported in this `run`.
    tolerated: Vec<u64>,
}

impl Observer {
    pub(crate) fn new() -> Self {
        Self { open: [None; 64], used: 0, tolerated: Vec::new() }
    }

    #[inline(never)]
    pub(super) fn record(&mut self, access: Access, device: &mut dyn Device) {
        let slot = (access.pc / 8 % 64) as usize;
        let end_of = |access: &Access| access.address.saturating_add(access.size);
        if let Some(open) = &mut self.open[slot] {
            if open.pc == access.pc
                && access.address <= end_of(open)
                && open.address <= end_of(&access)
            {
                let end = end_of(open).max(end_of(&access));
                open.address = open.address.min(access.address);
                open.size = end - open.address;
                return;
            }
            device.observe(*open);
        }
        self.open[slot] = Some(access);
        self.used |= 1 << slot;
    }

    pub(super) fn tolerate(&mut self, fault: Fault, device: &mut dyn Device) {
        if let Err(at) = self.tolerated.binary_search(&fault.pc) {
            self.tolerated.insert(at, fault.pc);
            device.observe_tolerated(fault);
        }
    }

    /// Ends a `run`.
    pub(super) fn finish(&mut self, device: &mut dyn Device) {
        self.tolerated.clear();
        self.flush(device);
    }

    pub(super) fn flush(&mut self, device: &mut dyn Device) {
        for slot in lanes_of(std::mem::take(&mut self.used)) {
            if let Some(access) = self.open[slot].take() {
                device.observe(access);
            }
        }
    }
}
