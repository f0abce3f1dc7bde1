//! The way from a wave to the device: address translation, counters and the observer.

use std::ptr;

use super::{Fallible, Observer};
use crate::decode::memory::Clock;
use crate::{Access, AccessKind, Counters, Device, Fault, FaultKind, Location, Mapping};

const NO_MAPPING: Mapping = Mapping::read_only(0, 0, ptr::null_mut());

/// Lives for one call of the public API, which is as long as [`Device`] keeps mappings valid.
pub(crate) struct Bus<'a> {
    device: &'a mut dyn Device,
    recent: [Mapping; 8],
    misses: usize,
    observer: Option<&'a mut Observer>,
    pub(crate) counters: Counters,
}

impl<'a> Bus<'a> {
    pub(crate) fn new(device: &'a mut dyn Device, observer: Option<&'a mut Observer>) -> Self {
        Self { device, recent: [NO_MAPPING; 8], misses: 0, observer, counters: Counters::default() }
    }

    /// The part of a mapping that holds `address` and allows `access`.
    #[inline(always)]
    pub(super) fn translate(&mut self, address: u64, access: AccessKind) -> Fallible<Mapping> {
        let mapping = match self.recent.iter().find(|mapping| holds(mapping, address)) {
            Some(mapping) => *mapping,
            None => self.fetch_mapping(address, access)?,
        };
        match access {
            AccessKind::Read => Ok(mapping),
            AccessKind::Write | AccessKind::Atomic if mapping.writable => Ok(mapping),
            AccessKind::Execute if mapping.executable => Ok(mapping),
            _ => Err(fault(address, access, true)),
        }
    }

    #[inline(never)]
    fn fetch_mapping(&mut self, address: u64, access: AccessKind) -> Fallible<Mapping> {
        let mapping = self.device.translate(address).filter(|mapping| holds(mapping, address));
        let mapping = mapping.ok_or_else(|| fault(address, access, false))?;
        self.recent[self.misses % self.recent.len()] = mapping;
        self.misses += 1;
        Ok(mapping)
    }

    /// Where `address` lies in the host, and how many bytes follow it in its mapping.
    #[inline(always)]
    pub(super) fn locate(&mut self, address: u64, access: AccessKind) -> Fallible<(*mut u8, u64)> {
        let mapping = self.translate(address, access)?;
        let offset = address - mapping.address;
        Ok((mapping.host.wrapping_add(offset as usize), mapping.size - offset))
    }

    /// Reads bytes, which may lie in several mappings.
    #[inline(never)]
    pub(crate) fn read(
        &mut self,
        mut address: u64,
        mut bytes: &mut [u8],
        access: AccessKind,
    ) -> Fallible<()> {
        while !bytes.is_empty() {
            let (host, room) = self.locate(address, access)?;
            let (now, later) = bytes.split_at_mut(room.min(bytes.len() as u64) as usize);
            // SAFETY: `Device` keeps the `room` bytes at `host` readable, and `now` is no longer.
            unsafe { host.copy_to_nonoverlapping(now.as_mut_ptr(), now.len()) };
            (address, bytes) = (address.wrapping_add(now.len() as u64), later);
        }
        Ok(())
    }

    /// Reads the dwords of a scalar load.
    #[inline(always)]
    pub(crate) fn read_dwords(&mut self, address: u64, dwords: &mut [u32]) -> Fallible<()> {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(dwords);
        if matches!(bytes.len(), 4 | 8 | 16 | 32 | 64) {
            let (host, room) = self.locate(address, AccessKind::Read)?;
            if room >= bytes.len() as u64 {
                // SAFETY: `Device` keeps the `room` bytes at `host` readable. A constant length is
                // copied in line.
                unsafe {
                    match bytes.len() {
                        4 => host.copy_to_nonoverlapping(bytes.as_mut_ptr(), 4),
                        8 => host.copy_to_nonoverlapping(bytes.as_mut_ptr(), 8),
                        16 => host.copy_to_nonoverlapping(bytes.as_mut_ptr(), 16),
                        32 => host.copy_to_nonoverlapping(bytes.as_mut_ptr(), 32),
                        _ => host.copy_to_nonoverlapping(bytes.as_mut_ptr(), 64),
                    }
                }
                return Ok(());
            }
        }
        self.read(address, bytes, AccessKind::Read)
    }

    /// Writes bytes, which may lie in several mappings.
    pub(super) fn write(&mut self, address: u64, bytes: &[u8]) -> Fallible<()> {
        for (offset, &byte) in (0..).zip(bytes) {
            let (host, _) = self.locate(address.wrapping_add(offset), AccessKind::Write)?;
            // SAFETY: `locate` found the byte in a writable mapping, which `Device` keeps valid.
            unsafe { host.write(byte) };
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    #[inline(always)]
    pub(crate) fn observe(&mut self, access: Access) {
        if let Some(observer) = &mut self.observer {
            observer.record(access, self.device);
        }
    }

    pub(super) fn tolerate(&mut self, fault: Fault) {
        if let Some(observer) = &mut self.observer {
            observer.tolerate(fault, self.device);
        }
    }

    /// Hands the device the accesses that are still being merged, at the end of a `run`.
    pub(crate) fn finish(&mut self) {
        if let Some(observer) = &mut self.observer {
            observer.finish(self.device);
        }
    }

    pub(super) fn clock(&mut self, clock: Clock) -> u64 {
        match clock {
            Clock::RealTime => self.device.clock(),
            Clock::Shader => self.device.shader_clock(),
        }
    }

    pub(super) fn location(&mut self, workgroup: u64) -> Location {
        self.device.locate(workgroup)
    }

    pub(super) fn interrupt(&mut self, m0: u32) {
        if let Some(observer) = &mut self.observer {
            observer.flush(self.device);
        }
        self.device.interrupt(m0);
    }
}

#[inline(always)]
fn holds(mapping: &Mapping, address: u64) -> bool {
    address.wrapping_sub(mapping.address) < mapping.size
}

#[cold]
fn fault(address: u64, access: AccessKind, mapped: bool) -> Box<FaultKind> {
    Box::new(FaultKind::Memory { address, access, mapped })
}
