//! What the checker makes of a PM4 command buffer.
//!
//! Each dispatch in one is work of its own, at a place before that of its packet. A drain orders
//! like a barrier bit, and a cache action serves like a fence. Both count by the order of the
//! commands, and not by which waves happened to have ended.

use std::ops::Range;

use super::descriptor::{Descriptor, UserSgpr};
use super::fences::Visibility;
use super::registers::{self, Surroundings};
use super::{
    Checker, FindingKind, Footprint, MAX_KERNARG_BYTES, Origin, Pending, Queue, Scene, Snapshot,
    Tick, Work,
};
use crate::Scope;
use crate::chip::pm4::{Caches, Command, CommandBuffer, Family, Reader, Registers};
use crate::chip::{Place, RawPacket};

/// While a queue has this much pending, the kernargs of further buffers' dispatches are watched
/// from their launch only. A ring may hold millions of such dispatches.
const MAX_PENDING: usize = 1 << 16;

impl Queue {
    /// The dispatch that `registers` describe, with copies of what its kernel will read.
    fn expect(&self, at: &Scene, place: Place, published: Tick, registers: &Registers) -> Pending {
        let kernel = Descriptor::of(at.executables, at.table.view(self.gpu), registers);
        let kernel_object = kernel.as_ref().map_or(registers.entry(), |k| k.kernel_object);
        let name = at.executables.kernel_name(kernel_object).cloned();
        let origin = Origin { kernel: name, ..self.origin(place) };
        let copy = |what, bytes: u32| {
            let address = kernel.as_ref()?.pointer(registers, what)?;
            Snapshot::take(at, self.gpu, address, bytes.min(MAX_KERNARG_BYTES))
        };
        Pending {
            packet: None,
            kernargs: copy(UserSgpr::Kernargs, kernel.as_ref().map_or(0, |k| k.kernarg_bytes)),
            commands: copy(UserSgpr::Packet, 64),
            work: Work::new(origin, kernel_object, published),
        }
    }

    /// The latest time that a cache action is good for: it may miss what undrained waves write.
    fn settled(&self, now: Tick) -> Tick {
        self.undrained.front().map_or(now, |oldest| oldest.1)
    }
}

impl Checker {
    /// Adds the dispatches of a vendor packet to the pending work, and returns a copy of its buffer.
    pub(super) fn publish_commands(
        &mut self,
        at: &Scene,
        (id, place): (u32, Place),
        packet: &RawPacket,
    ) -> Option<Snapshot> {
        let queue = self.queues.get_mut(&id).filter(|queue| queue.is_programs)?;
        let family = Family::of(at.device.config.targets[queue.gpu])?;
        let buffer = CommandBuffer::of(packet).ok()?;
        if self.buffers.is_plain_data(buffer.address) {
            let detail = "its command buffer was allocated without the executable flag".into();
            let kind = FindingKind::MalformedCommand;
            at.report(&queue.origin(place), kind, Some(buffer.address), detail);
        }
        let copy = Snapshot::take(at, queue.gpu, buffer.address, 4 * buffer.words)?;
        // Replays of one buffer share one copy.
        let earlier = queue.pending.iter().rev().filter(|pending| pending.packet.is_some());
        let earlier = earlier.filter_map(|pending| pending.commands.as_ref()).find(|c| **c == copy);
        let copy = earlier.cloned().unwrap_or(copy);

        let mut reader = Reader::new(family, buffer);
        while queue.pending.len() < MAX_PENDING
            && let Ok(Some(command)) = reader.read(at.table.view(queue.gpu))
        {
            if let Command::Dispatch = command {
                let place = Place::command(place.packet, reader.position);
                queue.pending.push_back(queue.expect(at, place, self.now, &reader.registers));
            }
        }
        Some(copy)
    }

    pub(crate) fn registers_written(
        &self,
        at: &Scene,
        (id, place): (u32, Place),
        family: Family,
        mut offsets: Range<u32>,
    ) {
        if let Some(detail) = offsets.find_map(|offset| registers::forbidden(family, offset)) {
            self.report_command(at, (id, place), FindingKind::ForbiddenRegister, detail);
        }
    }

    /// A command launches waves from `registers`.
    pub(crate) fn dispatch(
        &mut self,
        at: &Scene,
        (id, place): (u32, Place),
        registers: &Registers,
    ) {
        let now = self.tick();
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let Some(published) = queue.work(Place::packet(place.packet)).map(|work| work.published)
        else {
            return;
        };
        let position = queue.search(place).unwrap_or_else(|position| {
            queue.pending.insert(position, queue.expect(at, place, published, registers));
            position
        });
        queue.undrained.push_back((place, now));
        let pending = &mut queue.pending[position];
        pending.check_unchanged(at);
        let visibility = self.fences.visibility(queue.gpu);
        pending.work.begin(now, queue.floor, queue.informed, visibility);
        if !queue.is_programs {
            return;
        }

        let (memory, entry) = (at.table.view(queue.gpu), registers.entry());
        let kernel = Descriptor::of(at.executables, memory, registers);
        let kernargs = kernel.as_ref().and_then(|kernel| kernel.kernargs(registers));
        let around = Surroundings {
            queue: queue.address,
            kernarg_room: kernargs.map_or(u64::MAX, |start| self.buffers.room(start)),
            packet: pending.commands.as_ref().map(|copy| RawPacket::from_bytes(&copy.bytes)),
        };
        let mistake = registers::mistake(registers, kernel.as_ref().map(|k| (k, &around)));
        let mistake = mistake.or_else(|| {
            let detail = || format!("PGM_LO and PGM_HI give {entry:#x}, where no kernel begins");
            let is_astray = kernel.is_none() && at.executables.holds(entry);
            is_astray.then(|| (FindingKind::WrongRegister, detail()))
        });
        if let Some((kind, detail)) = mistake {
            at.report(&pending.work.origin, kind, None, detail);
        }
    }

    /// All waves that were launched before `place` have ended, and what follows waits for that.
    pub(crate) fn drained(&mut self, id: u32, place: Place) {
        let now = self.tick();
        let Some(queue) = self.queues.get_mut(&id) else { return };
        queue.floor = queue.floor.max(place);
        queue.undrained.retain(|dispatch| dispatch.0 > place);
        // Stores go through to L2, so a wave that has ended has released them to its GPU.
        self.fences.release(queue.gpu, Scope::Agent, queue.settled(now));
    }

    pub(crate) fn cache_action(&mut self, id: u32, caches: Caches) {
        let now = self.tick();
        if let Some(queue) = self.queues.get(&id) {
            self.fences.act(queue.gpu, caches, queue.settled(now));
        }
    }

    /// It does not count as a fence. The runtime may limit its own to the code that it loads.
    pub(crate) fn flawed_cache_action(&self, at: &Scene, command: (u32, Place), flaw: &str) {
        let detail = format!("its cache action {flaw}");
        self.report_command(at, command, FindingKind::MalformedCommand, detail);
    }

    /// A wait for memory has passed, as if for a signal.
    pub(crate) fn waited(&mut self, id: u32) {
        let now = self.tick();
        self.queues.entry(id).and_modify(|queue| queue.informed = now);
    }

    /// A command has written `bytes`: after all earlier waves had ended if `is_last`, or at once.
    pub(crate) fn firmware_wrote(
        &mut self,
        at: &Scene,
        (id, place): (u32, Place),
        bytes: Range<u64>,
        is_last: bool,
    ) {
        let now = self.tick();
        let Some(queue) = self.queues.get(&id) else { return };
        let Some(packet) = queue.work(Place::packet(place.packet)) else { return };
        let mut work = Work::new(queue.origin(place), 0, packet.published);
        let floor = if is_last { place } else { queue.floor };
        work.begin(now, floor, queue.informed, Visibility::default());
        let mut footprint = Footprint::default();
        footprint.update(bytes);
        // It is done before the next command is read, so it stays out of the history.
        self.judge(at, id, &work, &footprint);
        let now = self.tick();
        self.fences.release(work.origin.gpu, Scope::Agent, now);
    }

    /// The last command has been read, and the packet's signal is about to fire.
    pub(super) fn end_commands(&mut self, at: &Scene, id: u32, work: &mut Work) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let packet = work.origin.place.packet;
        work.floor = queue.floor;
        if let Some(&(last, _)) = queue.undrained.back() {
            let detail = format!(
                "its command buffer has no drain after the dispatch at word {}, so the packet \
                 completes while waves may be running",
                last.word().unwrap_or_default()
            );
            at.report(&work.origin, FindingKind::MissingDrain, None, detail);
            queue.undrained.clear();
        }
        // A buffer that has changed may never have come to some of its dispatches.
        while let Some(position) = (queue.pending.iter().map(|pending| &pending.work))
            .take_while(|work| work.origin.place.packet <= packet)
            .position(|work| work.began == 0)
        {
            queue.pending.remove(position);
        }
    }

    fn report_command(
        &self,
        at: &Scene,
        (id, place): (u32, Place),
        kind: FindingKind,
        detail: String,
    ) {
        if let Some(queue) = self.queues.get(&id).filter(|queue| queue.is_programs) {
            at.report(&queue.origin(place), kind, None, detail);
        }
    }
}
