//! Carries out the command buffer of a vendor packet.
//!
//! As firmware does, it reads each command only when it gets there, lets dispatches overlap until a
//! drain, and completes the packet after the last command, even if waves are still running.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;
use std::time::Instant;

use amdgpu_isa::Dispatch;

use super::{AqlQueue, OUT_OF_ORDER_DELAY, Running, Turn};
use crate::FindingKind;
use crate::chip::job::Job;
use crate::chip::packet::{Place, QueueError, RawPacket};
use crate::chip::pm4::registers::COMPUTE_SHADER_EN;
use crate::chip::pm4::{
    Caches, Command, CommandBuffer, Family, Reader, Registers, Store, Unreadable, Wait,
};
use crate::chip::queue::{Activity, Cause, Finished, Role, Step, Stop};
use crate::chip::{clock, refusals};
use crate::driver::{LDS_APERTURE, MemoryFault, SCRATCH_APERTURE, View};
use crate::injection::Defect;

/// A turn reads this many commands at most, so that a long buffer stalls no other queue.
const COMMANDS_PER_TURN: usize = 256;

/// A vendor packet that has launched, and how far its buffer has been read.
pub(super) struct Parsing {
    index: u64,
    signal: Option<u64>,
    start: Option<u64>,
    reader: Reader,
    /// A command that has been read, and has to wait.
    blocked: Option<Command>,
    released: Option<Released>,
}

/// The last RELEASE_MEM that stored a value. Hardware reads on while it is under way, so it orders
/// nothing until a command waits for that value.
struct Released {
    place: Place,
    caches: Caches,
    address: u64,
    replaced: u64,
}

impl Parsing {
    pub(super) fn place(&self) -> Place {
        Place::command(self.index, self.reader.position)
    }
}

impl AqlQueue {
    /// Launches a vendor packet, unless its buffer is one that this GPU does not decode.
    pub(super) fn begin_commands(
        &mut self,
        turn: &mut Turn,
        packet: RawPacket,
        start: Option<u64>,
    ) -> Result<bool, Stop> {
        let refuse = |reason| Stop::malformed(QueueError::InvalidVendorPacket, reason);
        let (target, buffer) =
            (turn.device.config.targets[turn.memory.gpu], CommandBuffer::of(&packet));
        let Some(family) = Family::of(target) else {
            return match buffer.ok().and_then(|buffer| buffer.first_dispatch(turn.memory)) {
                Some(word) => Err(refuse(format!(
                    "word {word} of its command buffer launches a kernel, which is unsupported \
                     on {target}"
                ))),
                None => Ok(false),
            };
        };
        let reader = Reader::new(family, buffer.map_err(refuse)?);
        let (index, signal) = (self.consume(turn, packet, 0)?, packet.completion_signal());
        // The read index does not say that the buffer is free again, so it moves first.
        if self.role != Role::Runtime {
            self.release_slot(turn)?;
        }
        let parsing = Parsing { index, signal, start, reader, blocked: None, released: None };
        self.parsing = Some(Box::new(parsing));
        Ok(true)
    }

    /// Goes on with `parsing`, and puts it back unless it has ended.
    pub(super) fn parse(
        &mut self,
        turn: &mut Turn,
        mut parsing: Box<Parsing>,
    ) -> Result<Step, Stop> {
        let step = self.parse_some(turn, &mut parsing).map_err(|stop| {
            let entry = parsing.reader.registers.entry();
            let launching = matches!(parsing.blocked, Some(Command::Dispatch));
            let kernel = turn.parts.executables.kernel_at(entry).filter(|_| launching);
            Stop { dispatch: Some((parsing.place(), kernel.unwrap_or(0))), ..stop }
        })?;
        if let Step::Took(_) = step {
            self.parsing = Some(parsing);
        }
        Ok(step)
    }

    fn parse_some(&mut self, turn: &mut Turn, parsing: &mut Parsing) -> Result<Step, Stop> {
        let mut activity = Activity::Idle;
        for _ in 0..COMMANDS_PER_TURN {
            if parsing.blocked.is_none() {
                parsing.blocked = parsing.reader.read(turn.memory)?;
            }
            let place = parsing.place();
            let Parsing { reader, blocked: Some(command), released, .. } = parsing else {
                if self.has_defect(turn, Defect::Pm4Drains) && !self.running.is_empty() {
                    break;
                }
                if self.role == Role::Runtime {
                    self.ring.release_slot(turn.memory)?;
                }
                let (place, footprints) = (Place::packet(parsing.index), Vec::new());
                let Parsing { signal, start, .. } = *parsing;
                return Ok(Step::Finished(Finished { place, signal, start, footprints }));
            };
            if !self.execute(turn, place, command, &reader.registers, released)? {
                break;
            }
            (parsing.blocked, activity) = (None, Activity::Worked);
        }
        Ok(Step::Took(activity))
    }

    /// Carries out `command`, or returns `false` if it has to wait.
    fn execute(
        &mut self,
        turn: &mut Turn,
        place: Place,
        command: &Command,
        registers: &Registers,
        released: &mut Option<Released>,
    ) -> Result<bool, Stop> {
        let (id, device, table, family) = (self.id, turn.device, turn.table, registers.family);
        let is_draining = !self.running.is_empty() && !self.has_defect(turn, Defect::Pm4Drains);
        match command {
            Command::Nothing => {}
            Command::Registers(offsets) => turn.parts.check(device, table, |checker, at| {
                checker.registers_written(at, (id, place), family, offsets.clone());
            }),
            Command::Dispatch if self.is_full() => return Ok(false),
            Command::Dispatch => self.launch_from(turn, place, registers)?,
            Command::Drain | Command::Release { .. } if is_draining => return Ok(false),
            Command::Drain => turn.parts.check(device, table, |c, _| c.drained(id, place)),
            &Command::Acquire { caches, flaw, .. } => {
                if caches.instruction {
                    device.chip.code[turn.memory.gpu].invalidate();
                }
                turn.parts.check(device, table, |checker, at| match flaw {
                    Some(flaw) => checker.flawed_cache_action(at, (id, place), flaw),
                    None => checker.cache_action(id, caches),
                });
            }
            Command::Release { caches, store, interrupt } => {
                if let Some(store) = store {
                    let (address, replaced) = (store.address, write(turn.memory, store)?);
                    *released = Some(Released { place, caches: *caches, address, replaced });
                    turn.parts.check(device, table, |checker, at| {
                        checker.firmware_wrote(at, (id, place), store.range(), true);
                    });
                }
                if let Some(context) = *interrupt {
                    device.events.set_by_partial_id(context);
                }
            }
            Command::Store(store) => {
                write(turn.memory, store)?;
                turn.parts.check(device, table, |checker, at| {
                    checker.firmware_wrote(at, (id, place), store.range(), false);
                });
            }
            Command::Wait(wait) => return Ok(self.wait(turn, wait, released)?),
        }
        Ok(true)
    }

    fn wait(
        &self,
        turn: &mut Turn,
        wait: &Wait,
        released: &mut Option<Released>,
    ) -> Result<bool, MemoryFault> {
        if !wait.accepts(wait.poll(turn.memory)?) {
            return Ok(false);
        }
        let awaited = released.take_if(|last| last.address == wait.address);
        turn.parts.check(turn.device, turn.table, |checker, _| match awaited {
            // A value left by an earlier replay would have let it pass at once.
            Some(release) if wait.accepts(release.replaced) => {}
            Some(release) => {
                checker.drained(self.id, release.place);
                checker.cache_action(self.id, release.caches);
            }
            None => checker.waited(self.id),
        });
        Ok(true)
    }

    fn launch_from(
        &mut self,
        turn: &mut Turn,
        place: Place,
        registers: &Registers,
    ) -> Result<(), Stop> {
        let id = self.id;
        turn.parts.check(turn.device, turn.table, |c, at| c.dispatch(at, (id, place), registers));
        if !registers.initiates(COMPUTE_SHADER_EN) || self.has_defect(turn, Defect::Pm4Launches) {
            turn.parts
                .check(turn.device, turn.table, |c, at| c.complete(at, id, place, Vec::new()));
            return Ok(());
        }
        let shader = registers.shader();
        let mut dispatch = Dispatch::default();
        dispatch.kernel_object = shader.entry;
        dispatch.grid = refusals::accept_registers(turn.device, turn.memory, registers)?;
        dispatch.group = registers.group();
        dispatch.group_segment_size = registers.lds_bytes();
        dispatch.private_segment_size = registers.scratch_bytes();
        dispatch.lds_aperture = LDS_APERTURE;
        dispatch.scratch_aperture = SCRATCH_APERTURE;
        dispatch.observe = turn.device.config.check;

        let mut not_before = self.start_time(turn)?;
        if self.has_defect(turn, Defect::Pm4Drains) {
            not_before = Some(Instant::now() + OUT_OF_ORDER_DELAY);
        }
        self.running.push(Running {
            job: Arc::new(Job::from_registers(turn.device, turn.memory, &dispatch, &shader)?),
            place,
            // Only for the kernel's name in the log of faults.
            kernel_object: turn.parts.executables.kernel_at(shader.entry).unwrap_or(0),
            signal: None,
            start: None,
            not_before,
            uses_scratch: false,
        });
        Ok(())
    }
}

/// Carries out `store`, and returns what its first one or two words replaced.
fn write(memory: View, store: &Store) -> Result<u64, MemoryFault> {
    // Release pairs with the acquire of a host that polls the value.
    let wide = |value| Ok(memory.words::<1>(store.address)?[0].swap(value, Release));
    match store.words.as_deref() {
        None => wide(clock::ticks()),
        Some(&[low, high]) if store.address.is_multiple_of(8) => {
            wide(u64::from(high) << 32 | u64::from(low))
        }
        Some(words) => {
            let mut replaced = None;
            for (address, &word) in store.range().step_by(4).zip(words) {
                replaced.get_or_insert(memory.dword(address)?.swap(word, Release));
            }
            Ok(replaced.unwrap_or(0).into())
        }
    }
}

impl From<Unreadable> for Stop {
    fn from(unreadable: Unreadable) -> Self {
        let (cause, reason) = match unreadable {
            Unreadable::Memory(fault) if !fault.mapped => return fault.into(),
            Unreadable::Memory(fault) => {
                (Cause::Memory(fault), "its command buffer is not executable".into())
            }
            Unreadable::Malformed(reason) => (Cause::Queue(QueueError::InvalidPacket), reason),
        };
        Self { finding: Some(FindingKind::MalformedCommand), ..Self::new(cause, reason) }
    }
}
