//! A dispatch in progress, and the memory bus that its waves run against.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use amdgpu_isa::{
    Access, Dispatch, Executor, Fault, KernelInfo, Launch, Location, Mapping, Progress,
    ShaderRegisters,
};

use super::clock;
use super::packet::RawPacket;
use super::units::Units;
use crate::Device;
use crate::check::Footprint;
use crate::driver::View;
use crate::sync::Mutex;

/// Instructions in one slice of work: a fraction of a millisecond.
pub(super) const SLICE: u64 = 20_000;

pub(super) struct Job {
    pub(super) gpu: usize,
    pub(super) launch: Launch,
    /// The queue's compute units when the first wave started.
    pub(super) units: OnceLock<Units>,
    /// Kernels read their packet after its slot has been handed back, so they get this copy. Its
    /// address in the process doubles as its GPU address, which no allocation can have. A
    /// dispatch in a command buffer has none.
    packet: Option<Box<RawPacket>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    outcome: Option<Result<(), Fault>>,
    /// Slices that have begun and have not yet returned their footprint.
    running: u32,
    footprints: Vec<Footprint>,
    /// A mistake that hardware puts up with, and that the checker has not heard of yet.
    tolerated: Option<Fault>,
}

impl Job {
    pub(super) fn new(
        device: &Device,
        memory: View,
        packet: RawPacket,
        mut dispatch: Dispatch,
    ) -> Result<Self, Fault> {
        let packet = Box::new(packet);
        dispatch.packet_address = packet.0.as_ptr() as u64;
        let mut bus = Bus { packet: Some(&packet), finds_code: true, ..Bus::new(device, memory) };
        let launch = Launch::new(&device.chip.code[memory.gpu], &dispatch, &mut bus)?;
        Ok(Self::of(device, memory, launch, Some(packet)))
    }

    pub(super) fn from_registers(
        device: &Device,
        memory: View,
        dispatch: &Dispatch,
        registers: &ShaderRegisters,
    ) -> Result<Self, Fault> {
        let launch = Launch::from_registers(&device.chip.code[memory.gpu], dispatch, registers)?;
        if let Ok(allocation) = memory.find(registers.entry) {
            allocation.ran_code.store(true, Relaxed);
        }
        Ok(Self::of(device, memory, launch, None))
    }

    fn of(
        device: &Device,
        memory: View,
        mut launch: Launch,
        packet: Option<Box<RawPacket>>,
    ) -> Self {
        let (model, dies) = (device.config.model(memory.gpu), device.config.dies_of(memory.gpu));
        // A GPU with one die has fewer slots for waves than any launch gets.
        if dies > 1 {
            let waves_per_unit = (model.simds_per_cu * model.waves_per_simd) as u32;
            launch.allow_resident_waves(Units::all(dies).count() * waves_per_unit);
        }
        Self { gpu: memory.gpu, launch, units: OnceLock::new(), packet, state: Mutex::default() }
    }

    /// Runs one slice. A fault counts as cancelled here; [`Self::outcome`] has it.
    pub(super) fn run(
        &self,
        device: &Device,
        memory: View,
        executor: &mut Executor,
        budget: u64,
    ) -> Progress {
        let mut state = self.state.lock();
        state.running += 1;
        let footprint = device.config.check.then(|| state.footprints.pop().unwrap_or_default());
        drop(state);

        let (packet, units) = (self.packet.as_deref(), self.units.get().copied());
        let mut bus = Bus { packet, units, footprint, ..Bus::new(device, memory) };
        let result = executor.run(&self.launch, &mut bus, budget);

        let mut state = self.state.lock();
        state.running -= 1;
        state.footprints.extend(bus.footprint);
        state.tolerated = state.tolerated.take().or(bus.tolerated);
        match result {
            Ok(Progress::Finished) => state.outcome = Some(Ok(())),
            Ok(progress) => return progress,
            Err(fault) => state.outcome = Some(Err(fault)),
        }
        Progress::Finished
    }

    pub(super) fn take_tolerated(&self) -> Option<Fault> {
        self.state.lock().tolerated.take()
    }

    /// How it ended and what it touched, once no thread works on it any more.
    pub(super) fn outcome(&self) -> Option<(Result<(), Fault>, Vec<Footprint>)> {
        let mut state = self.state.lock();
        let outcome = if state.running == 0 { state.outcome.take()? } else { return None };
        Some((outcome, std::mem::take(&mut state.footprints)))
    }
}

/// What the descriptor at `kernel_object` says.
pub(crate) fn kernel_info(
    device: &Device,
    memory: View,
    kernel_object: u64,
) -> Result<KernelInfo, Fault> {
    let mut bus = Bus::new(device, memory);
    KernelInfo::read(device.config.targets[memory.gpu], kernel_object, &mut bus)
}

struct Bus<'a> {
    device: &'a Device,
    memory: View<'a>,
    packet: Option<&'a RawPacket>,
    /// It reads the descriptor of a kernel that launches, which lies with its code.
    finds_code: bool,
    units: Option<Units>,
    footprint: Option<Footprint>,
    tolerated: Option<Fault>,
}

impl<'a> Bus<'a> {
    fn new(device: &'a Device, memory: View<'a>) -> Self {
        Self {
            device,
            memory,
            packet: None,
            finds_code: false,
            units: None,
            footprint: None,
            tolerated: None,
        }
    }

    fn packet_at(&self, address: u64) -> Option<*const u64> {
        let packet = self.packet?.0.as_ptr();
        (address.wrapping_sub(packet as u64) < 64).then_some(packet)
    }
}

// SAFETY: a bus borrows the locked page table and the packet, so both outlive any call that it is
// passed to. Allocations are page-aligned on both sides, and the packet maps to itself.
unsafe impl amdgpu_isa::Device for Bus<'_> {
    fn translate(&mut self, address: u64) -> Option<Mapping> {
        if let Some(packet) = self.packet_at(address) {
            return Some(Mapping::read_only(packet as u64, 64, packet.cast_mut().cast()));
        }
        let allocation = self.memory.find(address).ok()?;
        if self.finds_code {
            allocation.ran_code.store(true, Relaxed);
        }
        let host = allocation.host_pointer(allocation.address);
        let mut mapping = Mapping::read_only(allocation.address, allocation.size, host);
        (mapping.writable, mapping.executable) = (allocation.writable, allocation.executable);
        Some(mapping)
    }

    fn clock(&mut self) -> u64 {
        clock::ticks()
    }

    fn shader_clock(&mut self) -> u64 {
        clock::shader_cycles()
    }

    fn locate(&mut self, workgroup: u64) -> Location {
        self.units.map(|units| units.locate(workgroup)).unwrap_or_default()
    }

    fn observe_tolerated(&mut self, fault: Fault) {
        self.tolerated.get_or_insert(fault);
    }

    fn interrupt(&mut self, m0: u32) {
        self.device.events.set_by_partial_id(m0);
    }

    fn observe(&mut self, access: Access) {
        if let (None, Some(footprint)) = (self.packet_at(access.address), &mut self.footprint) {
            footprint.record(access);
        }
    }
}
