//! The packet log: what the device saw, for tests to assert on.

use std::sync::{Arc, Weak};

use amdgpu_isa::Target;

use crate::Header;
use crate::check::{Descriptor, Executables};
use crate::chip::pm4::registers::{PGM_RSRC1, PGM_RSRC2, PGM_RSRC3, USER_DATA_0, USER_DATA_COUNT};
use crate::chip::pm4::{Command, CommandBuffer, Family, Reader};
use crate::chip::{Body, RawPacket};
use crate::driver::View;
use crate::sync::Mutex;

/// The most arguments that the log copies for a dispatch.
const MAX_KERNARGS: u32 = 1 << 20;

/// An AQL packet as the packet processor launched it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Packet {
    /// The address of its queue's `hsa_queue_t`.
    pub queue: u64,
    /// Whether the runtime made that queue for its own copies and cache flushes.
    pub internal: bool,
    /// Its index in the queue.
    pub index: u64,
    /// Its first two bytes, decoded.
    pub header: Header,
    /// The whole packet.
    pub bytes: [u8; 64],
    /// For a dispatch, the kernel's name.
    pub kernel: Option<String>,
    /// For a dispatch, as many bytes of arguments as the kernel's descriptor declares.
    pub kernargs: Vec<u8>,
    /// For a PM4 packet on a GPU that decodes them, its command buffer.
    pub words: Vec<u32>,
    /// What those words do, up to the first that cannot be decoded. Register writes show in the
    /// dispatches that follow them.
    pub commands: Vec<Pm4Command>,
}

impl Packet {
    /// The dispatches among its [`commands`](Self::commands).
    pub fn dispatches(&self) -> impl Iterator<Item = &Pm4Dispatch> {
        self.commands.iter().filter_map(|command| match command {
            Pm4Command::Dispatch(dispatch) => Some(dispatch),
            _ => None,
        })
    }
}

/// A command in the buffer of a PM4 packet.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pm4Command {
    /// `DISPATCH_DIRECT`.
    Dispatch(Pm4Dispatch),
    /// `EVENT_WRITE` of `CS_PARTIAL_FLUSH`, which waits for all waves.
    Drain,
    /// `ACQUIRE_MEM`, with its `GCR_CNTL`.
    CacheAction(u32),
    /// `RELEASE_MEM`, with the address that it writes, if any.
    Release(Option<u64>),
    /// `WRITE_DATA` or `COPY_DATA`, with the address that it writes.
    Write(u64),
    /// `WAIT_REG_MEM` or `WAIT_REG_MEM64`, with the address that it polls.
    Wait(u64),
}

/// A dispatch in a command buffer, as its registers describe it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pm4Dispatch {
    /// The word of the buffer at which the command begins.
    pub word: u32,
    /// The address of its first instruction.
    pub entry: u64,
    /// The name of the loaded kernel that begins there.
    pub kernel: Option<String>,
    /// As many bytes of arguments as that kernel declares, as they were when the packet launched.
    pub kernargs: Vec<u8>,
    /// Work-items in each dimension; zeros if the registers describe no grid.
    pub grid: [u32; 3],
    /// Work-items of a workgroup in each dimension.
    pub group: [u16; 3],
    /// Bytes of LDS, a multiple of 512.
    pub lds_bytes: u32,
    /// The last word of the command.
    pub initiator: u32,
    /// `COMPUTE_PGM_RSRC1`, 2 and 3.
    pub resources: [u32; 3],
    /// The user SGPRs, up to the first that the buffer has not written.
    pub user_data: Vec<u32>,
}

/// What a packet's entry in the log is made from.
pub(crate) struct Source<'a> {
    pub(crate) executables: &'a Executables,
    pub(crate) memory: View<'a>,
    pub(crate) target: Target,
}

impl Source<'_> {
    pub(crate) fn packet(
        &self,
        queue: u64,
        internal: bool,
        index: u64,
        packet: &RawPacket,
        kernarg_bytes: u32,
    ) -> Packet {
        let (mut kernel, mut kernargs, mut words, mut commands) = Default::default();
        match (packet.body(), Family::of(self.target)) {
            (Body::Dispatch(dispatch), _) => {
                kernel = self.name(dispatch.kernel_object);
                kernargs = self.kernargs(dispatch.kernargs, kernarg_bytes);
            }
            (Body::Commands, Some(family)) => {
                if let Ok(buffer) = CommandBuffer::of(packet) {
                    // After a fault, the log has the words before it.
                    _ = buffer.fetch(self.memory, 0..buffer.words, &mut words);
                    commands = self.commands(Reader::new(family, buffer));
                }
            }
            _ => {}
        }
        let (header, bytes) = (packet.header(), packet.bytes());
        Packet { queue, internal, index, header, bytes, kernel, kernargs, words, commands }
    }

    fn name(&self, kernel_object: u64) -> Option<String> {
        self.executables.kernel_name(kernel_object).map(|name| name.to_string())
    }

    fn kernargs(&self, address: u64, length: u32) -> Vec<u8> {
        let mut bytes = vec![0; length.min(MAX_KERNARGS) as usize];
        if self.memory.read(address, &mut bytes).is_ok() { bytes } else { Vec::new() }
    }

    fn commands(&self, mut reader: Reader) -> Vec<Pm4Command> {
        let mut commands = Vec::new();
        while let Ok(Some(command)) = reader.read(self.memory) {
            commands.push(match command {
                Command::Nothing | Command::Registers(_) => continue,
                Command::Dispatch => Pm4Command::Dispatch(self.dispatch(&reader)),
                Command::Drain => Pm4Command::Drain,
                Command::Acquire { control, .. } => Pm4Command::CacheAction(control),
                Command::Release { store, .. } => Pm4Command::Release(store.map(|s| s.address)),
                Command::Store(store) => Pm4Command::Write(store.address),
                Command::Wait(wait) => Pm4Command::Wait(wait.address),
            });
        }
        commands
    }

    fn dispatch(&self, Reader { registers, position, .. }: &Reader) -> Pm4Dispatch {
        let kernel = Descriptor::of(self.executables, self.memory, registers);
        let kernargs = |kernel: &Descriptor| {
            Some(self.kernargs(kernel.kernargs(registers)?, kernel.kernarg_bytes))
        };
        let user_data = USER_DATA_0..USER_DATA_0 + USER_DATA_COUNT;
        Pm4Dispatch {
            word: *position,
            entry: registers.entry(),
            kernel: kernel.as_ref().and_then(|kernel| self.name(kernel.kernel_object)),
            kernargs: kernel.as_ref().and_then(kernargs).unwrap_or_default(),
            grid: registers.grid().unwrap_or_default(),
            group: registers.group(),
            lds_bytes: registers.lds_bytes(),
            initiator: registers.initiator,
            resources: [PGM_RSRC1, PGM_RSRC2, PGM_RSRC3].map(|offset| registers.get(offset)),
            user_data: user_data.map_while(|offset| registers.written(offset)).collect(),
        }
    }
}

/// A value found in a doorbell. The device polls, so it misses values that are soon overwritten.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Doorbell {
    /// The address of the queue's `hsa_queue_t`.
    pub queue: u64,
    /// The index of the packet that was rung, whatever the doorbell's type.
    pub value: u64,
}

/// Collects what all queues do, from [`Device::record`](crate::Device::record) until it drops.
#[derive(Debug)]
pub struct Recording(Arc<Mutex<Log>>);

#[derive(Debug, Default)]
struct Log {
    packets: Vec<Packet>,
    doorbells: Vec<Doorbell>,
}

impl Recording {
    /// The packets so far, in the order in which they were launched.
    pub fn packets(&self) -> Vec<Packet> {
        self.0.lock().packets.clone()
    }

    /// The doorbell values so far, in the order in which they were seen.
    pub fn doorbells(&self) -> Vec<Doorbell> {
        self.0.lock().doorbells.clone()
    }
}

/// The device's end of every live [`Recording`].
#[derive(Debug, Default)]
pub(crate) struct Recorders(Vec<Weak<Mutex<Log>>>);

impl Recorders {
    pub(crate) fn start(&mut self) -> Recording {
        let log = Arc::default();
        self.0.push(Arc::downgrade(&log));
        Recording(log)
    }

    pub(crate) fn packet(&mut self, describe: impl Fn() -> Packet) {
        self.each(|log| log.packets.push(describe()));
    }

    pub(crate) fn doorbell(&mut self, queue: u64, value: u64) {
        self.each(|log| log.doorbells.push(Doorbell { queue, value }));
    }

    fn each(&mut self, write: impl Fn(&mut Log)) {
        self.0.retain(|log| log.upgrade().map(|log| write(&mut log.lock())).is_some());
    }
}
