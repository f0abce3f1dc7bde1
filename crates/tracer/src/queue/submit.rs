//! What happens to each packet between the program's doorbell and the real queue.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use hsa_dispatch_timeline::Packet;
use hsa_dispatch_timeline::format::events::NO_KERNEL;
use hsa_sys::*;

use super::{Flight, Queue, collector};
use crate::hsa::real;
use crate::record::Thread;

/// How long a queue that has stopped may stay full before packets for it are dropped.
const PATIENCE: Duration = Duration::from_secs(1);
const NAP: Duration = Duration::from_micros(100);
const RELEASE_SCOPE: u64 = 3 << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

type Words = [u64; 8];
type PacketWriter = unsafe extern "C" fn(*const Words, u64);
pub(super) type Handler = unsafe extern "C" fn(*const Words, u64, u64, *mut c_void, PacketWriter);

/// The runtime calls this for one queue at a time, with the packets in order: one by one before
/// ROCr 7, and since then all that a doorbell announces.
pub(super) unsafe extern "C" fn handle(
    packets: *const Words,
    count: u64,
    index: u64,
    context: *mut c_void,
    write: PacketWriter,
) {
    // SAFETY: the runtime passes `count` packets and our context, and the writer takes any packets.
    unsafe {
        let queue = &*context.cast::<Queue>();
        // ROCr 5.2 gives us several only if another tool's handler comes first and adds some.
        if count != 1 && !queue.may_write_often {
            return write(packets, count);
        }
        for (offset, index) in (index..index + count).enumerate() {
            let packet = Packet(packets.add(offset).read_unaligned());
            let has_room = queue.has_room(index) || queue.wait_for_room(index);
            let mut output = [packet.0; 2];
            let count = queue.rewrite(packet, index, &mut output);
            if has_room {
                write(output.as_ptr(), count);
            }
        }
    }
}

/// A barrier-AND packet without the barrier bit, which waits for nothing but `dependency`.
fn barrier(release_scope: u64, dependency: u64, completion: u64) -> Words {
    [u64::from(HSA_PACKET_TYPE_BARRIER_AND) | release_scope, dependency, 0, 0, 0, 0, 0, completion]
}

impl Queue {
    #[inline]
    fn has_room(&self, index: u64) -> bool {
        index.saturating_sub(self.consumed.load(Relaxed)) < self.capacity
    }

    /// Returns false if the queue is dead, so that the packet would never have run.
    #[cold]
    fn wait_for_room(&self, index: u64) -> bool {
        let start = Instant::now();
        while collector::collect_all_thoroughly() && !self.has_room(index) {
            let is_dead = self.stopped.load(Relaxed) && start.elapsed() > PATIENCE;
            if is_dead || self.abandoned.load(Relaxed) {
                self.abandoned.store(true, Relaxed);
                return false;
            }
            thread::sleep(NAP);
        }
        true
    }

    /// Records `packet`. `output` holds it twice; returns how much of it is then to be passed on.
    #[inline]
    fn rewrite(&self, packet: Packet, index: u64, output: &mut [Words; 2]) -> u64 {
        let mut inbox = self.inbox.lock();
        let kernel = match packet.is_dispatch() {
            true => inbox.last_kernel.id_of(self.session, packet.kernel_object()),
            false => NO_KERNEL,
        };
        let mut record = [0; 10];
        record[..2].copy_from_slice(&[u64::from(self.id) | u64::from(kernel) << 32, index]);
        record[2..].copy_from_slice(&packet.0);
        let signal = match self.abandoned.load(Relaxed) && !self.has_room(index) {
            true => None,
            false => inbox.free_signals.pop().or_else(new_signal),
        };
        // Other packets need not have their completion signal where these do.
        let is_known = packet.is_dispatch() || packet.is_barrier();
        let timed = self.is_timed() && is_known && signal.is_some();
        let (submitted, cause) = Thread::current().submit(timed, &record);
        let Some(signal) = signal else { return 1 };
        inbox.submitted.push(Flight { signal, record, submitted, cause, timed });
        if !timed {
            // The packet goes unchanged. This tells us when those before it have left the ring.
            output[0] = barrier(0, 0, signal.handle);
            return 2;
        }
        output[0][7] = signal.handle;
        if packet.completion_signal() == 0 {
            return 1;
        }
        output[1] = barrier(packet.0[0] & RELEASE_SCOPE, signal.handle, packet.completion_signal());
        2
    }
}

/// A signal that raises no interrupt, and so takes none of the process's few events.
#[cold]
fn new_signal() -> Option<hsa_signal_t> {
    let mut signal = hsa_signal_t { handle: 0 };
    let attributes = HSA_AMD_SIGNAL_AMD_GPU_ONLY.into();
    // SAFETY: a queue exists, so the runtime is running, and `signal` is writable.
    let status = unsafe { real::hsa_amd_signal_create(1, 0, ptr::null(), attributes, &mut signal) };
    (status == HSA_STATUS_SUCCESS).then_some(signal)
}
