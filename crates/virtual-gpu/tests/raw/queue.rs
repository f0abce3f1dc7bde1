//! A queue and its packets, with every step of a submission on its own.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{mem, ptr};

use hsa_sys::*;
use virtual_gpu::{QueueInfo, Scope};

use crate::hsa::{Buffer, Hsa, Kernel, Signal, call, eventually, get, ok};

/// Every packet type has its header and its completion signal where a dispatch has them.
#[derive(Clone, Copy)]
pub(crate) struct Packet(pub(crate) hsa_kernel_dispatch_packet_t);

fn header(kind: u32) -> u16 {
    (kind
        | 1 << HSA_PACKET_HEADER_BARRIER
        | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
        | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE) as u16
}

impl Hsa {
    /// A dispatch with the barrier bit and system fences.
    pub(crate) fn dispatch(
        &self,
        name: &str,
        items: u32,
        to: Buffer,
        from: Buffer,
        n: u32,
    ) -> Packet {
        Packet::dispatch(self.kernel(name), items, self.kernargs(to, from, n))
    }

    pub(crate) fn kernargs(&self, to: Buffer, from: Buffer, n: u32) -> Buffer {
        let halves =
            [to, from].map(|buffer| [buffer.address() as u32, (buffer.address() >> 32) as u32]);
        self.host(80).write(halves.into_iter().flatten().chain([n]))
    }

    /// What the driver knows of `queue`.
    pub(crate) fn info(&self, queue: &Queue) -> QueueInfo {
        self.device.queues().into_iter().find(|info| info.address == queue.raw as u64).unwrap()
    }

    pub(crate) fn queue(&self) -> Queue {
        self.queue_on(0, HSA_QUEUE_TYPE_SINGLE)
    }

    pub(crate) fn queue_on(&self, gpu: usize, kind: u32) -> Queue {
        extern "C" fn keep(status: hsa_status_t, _: *mut hsa_queue_t, error: *mut c_void) {
            // SAFETY: this is the leaked value below.
            unsafe { &*error.cast::<AtomicU32>() }.store(status, Release);
        }
        let error: &AtomicU32 = Box::leak(Box::default());
        let (agent, data) = (self.gpus[gpu], error.as_ptr().cast());
        let raw = get!(hsa_queue_create(agent, Queue::SLOTS as u32, kind, Some(keep), data, 0, 0)
            -> *mut hsa_queue_t);
        Queue { raw, error }
    }
}

impl Packet {
    pub(crate) fn dispatch(kernel: Kernel, items: u32, kernargs: Buffer) -> Self {
        Self(hsa_kernel_dispatch_packet_t {
            header: header(HSA_PACKET_TYPE_KERNEL_DISPATCH),
            setup: 1,
            workgroup_size_x: items.min(64) as u16,
            workgroup_size_y: 1,
            workgroup_size_z: 1,
            grid_size_x: items,
            grid_size_y: 1,
            grid_size_z: 1,
            private_segment_size: kernel.private_bytes,
            group_segment_size: kernel.group_bytes,
            kernel_object: kernel.object,
            kernarg_address: kernargs.pointer(),
            ..Default::default()
        })
    }

    fn barrier(kind: u32, signals: &[Signal]) -> Self {
        let mut packet = hsa_barrier_and_packet_t { header: header(kind), ..Default::default() };
        packet.dep_signal.iter_mut().zip(signals).for_each(|(to, from)| *to = from.0);
        Self::of(&packet)
    }

    pub(crate) fn barrier_and(signals: &[Signal]) -> Self {
        Self::barrier(HSA_PACKET_TYPE_BARRIER_AND, signals)
    }

    pub(crate) fn barrier_or(signals: &[Signal]) -> Self {
        Self::barrier(HSA_PACKET_TYPE_BARRIER_OR, signals)
    }

    pub(crate) fn barrier_value(signal: Signal, mask: i64, cond: u32, value: i64) -> Self {
        let mut packet = hsa_amd_barrier_value_packet_t {
            signal: signal.0,
            mask,
            cond,
            value,
            ..Default::default()
        };
        packet.header.header = header(HSA_PACKET_TYPE_VENDOR_SPECIFIC);
        packet.header.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE as u8;
        Self::of(&packet)
    }

    pub(crate) fn of<T>(packet: &T) -> Self {
        // SAFETY: all packets are 64 bytes of plain data without padding.
        Self(unsafe { mem::transmute_copy(packet) })
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut hsa_kernel_dispatch_packet_t)) -> Self {
        change(&mut self.0);
        self
    }

    pub(crate) fn no_barrier(self) -> Self {
        self.with(|packet| packet.header &= !(1 << HSA_PACKET_HEADER_BARRIER))
    }

    pub(crate) fn fences(self, acquire: Scope, release: Scope) -> Self {
        let scopes = (acquire as u16) << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
            | (release as u16) << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
        self.with(|packet| packet.header = packet.header & 0x1ff | scopes)
    }

    pub(crate) fn completes(self, signal: Signal) -> Self {
        self.with(|packet| packet.completion_signal = signal.0)
    }

    pub(crate) fn kernargs(self) -> Buffer {
        Buffer { start: self.0.kernarg_address.cast(), length: 5 }
    }
}

pub(crate) struct Queue {
    pub(crate) raw: *mut hsa_queue_t,
    error: &'static AtomicU32,
}

impl Queue {
    pub(crate) const SLOTS: u64 = 64;

    pub(crate) fn read_index(&self) -> u64 {
        call!(hsa_queue_load_read_index_scacquire(self.raw))
    }

    /// Takes the next index, whether or not its slot is free.
    pub(crate) fn reserve(&self) -> u64 {
        call!(hsa_queue_add_write_index_scacq_screl(self.raw, 1))
    }

    pub(crate) fn write(&self, index: u64, packet: Packet) {
        let words = ptr::from_ref(&packet.0).cast::<u32>();
        // SAFETY: the slot is inside the ring, and a packet is 16 dwords.
        unsafe {
            let slot =
                (*self.raw).base_address.cast::<u32>().add(16 * (index % Self::SLOTS) as usize);
            slot.add(1).copy_from(words.add(1), 15);
            AtomicU32::from_ptr(slot).store(*words, Release);
        }
    }

    pub(crate) fn ring(&self, index: u64) {
        // SAFETY: the queue is live.
        Signal(unsafe { (*self.raw).doorbell_signal }).set(index as i64);
    }

    pub(crate) fn submit(&self, packet: Packet) -> u64 {
        let index = self.reserve();
        eventually(|| index < self.read_index() + Self::SLOTS);
        self.write(index, packet);
        self.ring(index);
        index
    }

    pub(crate) fn start(&self, packet: Packet) -> Signal {
        let done = Signal::new(1);
        self.submit(packet.completes(done));
        done
    }

    #[track_caller]
    pub(crate) fn run(&self, packet: Packet) {
        self.start(packet).wait();
    }

    /// Waits for everything that has been submitted.
    #[track_caller]
    pub(crate) fn drain(&self) {
        self.run(Packet::barrier_and(&[]));
    }

    /// Waits for the queue's error callback, and returns its status.
    #[track_caller]
    pub(crate) fn error(&self) -> hsa_status_t {
        eventually(|| self.error.load(Acquire) != 0);
        self.error.load(Acquire)
    }

    pub(crate) fn destroy(self) {
        ok!(hsa_queue_destroy(self.raw));
    }
}
