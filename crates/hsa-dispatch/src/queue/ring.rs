//! The memory that a queue shares with its packet processor: slots, two indices and a doorbell.
//!
//! A packet's id counts up for ever, and its slot is the id modulo the size. A packet is published
//! in this order: arguments, body, first word, write index, doorbell. The GPU may read any slot below
//! the write index at any time, and in two halves, so an invalid header alone does not protect one.
//!
//! The read index hands a slot back. It says nothing about completion: it may pass a dispatch that
//! has not yet read its arguments.

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use hsa_sys::*;

use super::sequencer::Indices;
use crate::memory::{drain_write_combining, is_device_memory};
use crate::packet::Packet;
use crate::runtime::Runtime;

/// A view of a queue that someone else keeps alive.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ring {
    slots: NonNull<Packet>,
    mask: u64,
    queue: NonNull<hsa_queue_t>,
    /// If the queue can be driven without the runtime's functions.
    pub(super) inline: Option<Inline>,
    pub(super) api: &'static Api,
}

// SAFETY: the indices and the doorbell are atomics, and slots are only written through unsafe
// functions whose callers have reserved them.
unsafe impl Send for Ring {}
// SAFETY: as above.
unsafe impl Sync for Ring {}

impl Ring {
    /// # Safety
    /// `queue` is a queue of this runtime, and stays so for as long as the ring is used.
    pub(super) unsafe fn new(api: &'static Api, queue: NonNull<hsa_queue_t>) -> Option<Self> {
        // SAFETY: the caller vouches for the queue, whose public fields never change.
        let hsa_queue_t { base_address, size, .. } = unsafe { queue.read() };
        let slots =
            NonNull::new(base_address.cast::<Packet>()).filter(|slots| slots.is_aligned())?;
        // SAFETY: the caller vouches for the queue.
        let (inline, mask) =
            (unsafe { Inline::confirm(api, queue) }, u64::from(size).wrapping_sub(1));
        size.is_power_of_two().then_some(Self { slots, mask, queue, inline, api })
    }

    pub(crate) fn is_inline(&self) -> bool {
        self.inline.is_some()
    }

    pub(super) fn as_raw(&self) -> *mut hsa_queue_t {
        self.queue.as_ptr()
    }

    pub(super) fn start(&self) -> *mut c_void {
        self.slots.as_ptr().cast()
    }

    /// The signal by which the runtime's handler thread watches the queue, unless it is a tool's proxy.
    pub(super) fn handler_signal(&self) -> Option<hsa_signal_t> {
        // SAFETY: the queue is live, and its doorbell has named it as an `amd_queue_t`.
        unsafe {
            doorbell_of(self.queue)?;
            Some((*self.queue.cast::<amd_queue_t>().as_ptr()).queue_inactive_signal)
        }
    }

    /// Writes all of a packet but its first word.
    ///
    /// # Safety
    /// The caller has reserved `id` and not yet finished it.
    #[inline(always)]
    pub(super) unsafe fn write_body(&self, id: u64, packet: &Packet) -> Slot {
        // SAFETY: the slot is the caller's.
        unsafe { Slot::with_body(self.slot(id), packet) }
    }

    /// Writes whole packets from `id` on, across the end of the ring if need be.
    ///
    /// # Safety
    /// The caller has reserved that many slots, and vouches for what the packets do.
    #[inline]
    pub(crate) unsafe fn write(&self, id: u64, packets: &[Packet]) {
        let (until_end, is_inline) = ((self.size() - (id & self.mask)) as usize, self.is_inline());
        let (this_lap, next_lap) = packets.split_at(until_end.min(packets.len()));
        for (first, packets) in [(self.slot(id), this_lap), (self.slots.as_ptr(), next_lap)] {
            let write = |start: usize, packets: &[Packet], is_inline| {
                for (index, packet) in (start..).zip(packets) {
                    let first_word = packet.first_word_with(packet.header);
                    // SAFETY: the slots are the caller's.
                    unsafe {
                        Slot::with_body(first.add(index), packet).publish(first_word, is_inline)
                    };
                }
            };
            if !is_inline {
                write(0, packets, false);
                continue;
            }
            // The compiler does not unroll a loop with assembly in it.
            let (fours, rest) = packets.as_chunks::<4>();
            fours.iter().enumerate().for_each(|(index, four)| write(4 * index, four, true));
            write(4 * fours.len(), rest, true);
        }
    }

    /// The kernel that the slot of `id` names. Only a hint, as a producer may be rewriting it.
    pub(super) fn kernel_object(&self, id: u64) -> u64 {
        // ORDERING: Relaxed, as nothing is read on the strength of it.
        // SAFETY: the word is inside the mapped ring, and `Slot::with_body` stores it atomically.
        unsafe { AtomicU64::from_ptr(self.slot(id).byte_add(KERNEL_OBJECT).cast()) }
            .load(Ordering::Relaxed)
    }

    /// Replaces the write index if it is still `old`, which reserves slots in HSA's own protocol.
    pub(super) fn exchange_write_index(&self, old: u64, new: u64) -> bool {
        // SAFETY: the queue is live.
        unsafe { (self.api.hsa_queue_cas_write_index_relaxed)(self.as_raw(), old, new) == old }
    }

    /// Rings the doorbell through the runtime, for all packets up to and including `id`.
    pub(super) fn ring(&self, id: u64) {
        self.drain();
        // SAFETY: the queue is live.
        unsafe {
            (self.api.hsa_signal_store_screlease)((*self.as_raw()).doorbell_signal, id as i64)
        }
    }

    /// The ring and its indices may be in device memory, where a store could overtake an earlier one.
    fn drain(&self) {
        if !self.is_inline() {
            drain_write_combining();
        }
    }

    #[inline(always)]
    fn slot(&self, id: u64) -> *mut Packet {
        self.slots.as_ptr().wrapping_add((id & self.mask) as usize)
    }
}

/// A reserved slot whose body is written.
#[derive(Debug)]
pub(super) struct Slot(*mut Packet);

// SAFETY: only its reservation's owner writes to it.
unsafe impl Send for Slot {}
// SAFETY: a shared reference gives no access.
unsafe impl Sync for Slot {}

impl Slot {
    /// # Safety
    /// The caller has reserved `slot`, and not yet finished it.
    #[inline(always)]
    unsafe fn with_body(slot: *mut Packet, packet: &Packet) -> Self {
        let (to, from) = (slot.cast::<u8>(), ptr::from_ref(packet).cast::<u8>());
        const REST: usize = KERNEL_OBJECT + 16;
        // SAFETY: the slot is the caller's, and other threads read only its kernel object.
        unsafe {
            to.add(4).copy_from_nonoverlapping(from.add(4), KERNEL_OBJECT - 4);
            to.add(REST).copy_from_nonoverlapping(from.add(REST), size_of::<Packet>() - REST);
            store_two_words(
                to.add(KERNEL_OBJECT).cast(),
                from.add(KERNEL_OBJECT).cast::<[u64; 2]>().read(),
            );
        }
        Self(slot)
    }

    /// Stores the header and the setup, which make the packet valid.
    ///
    /// # Safety
    /// The caller vouches for what the packet does.
    #[inline(always)]
    pub(super) unsafe fn publish(self, first_word: u32, is_inline: bool) {
        if !is_inline {
            // The ring may be in device memory, where the first word could overtake the body.
            drain_write_combining();
        }
        // ORDERING: Release pairs with the packet processor's acquire of this word. Any weaker, and
        // it could see a valid header beside the body and the kernargs of the previous lap.
        // SAFETY: the slot is mapped and aligned.
        unsafe { AtomicU32::from_ptr(self.0.cast()) }.store(first_word, Ordering::Release);
    }
}

/// Two relaxed atomic stores, which on x86-64 one instruction can do.
///
/// # Safety
/// `to` is aligned to 16 bytes, and no one else writes there.
#[inline(always)]
unsafe fn store_two_words(to: *mut u64, words: [u64; 2]) {
    // SAFETY: the caller vouches for the place. Each aligned half of the store is atomic.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "movaps [{slot} + {offset}], {words}", slot = in(reg) to.byte_sub(KERNEL_OBJECT), offset = const KERNEL_OBJECT,
            words = in(xmm_reg) bytemuck::cast::<_, std::arch::x86_64::__m128i>(words), options(nostack, preserves_flags),
        );
        #[cfg(not(target_arch = "x86_64"))]
        (0..2).for_each(|at| AtomicU64::from_ptr(to.add(at)).store(words[at], Ordering::Relaxed));
    }
}

impl Indices for Ring {
    #[inline(always)]
    fn size(&self) -> u64 {
        self.mask + 1
    }

    #[inline]
    fn read_index(&self) -> u64 {
        match self.inline {
            Some(inline) => inline.read_index(),
            // SAFETY: the queue is live.
            None => unsafe { (self.api.hsa_queue_load_read_index_scacquire)(self.as_raw()) },
        }
    }

    #[inline]
    fn write_index(&self) -> u64 {
        match self.inline {
            Some(inline) => inline.write_index(),
            // SAFETY: the queue is live.
            None => unsafe { (self.api.hsa_queue_load_write_index_scacquire)(self.as_raw()) },
        }
    }

    fn advertise(&self, end: u64) {
        self.drain();
        // SAFETY: the queue is live.
        unsafe { (self.api.hsa_queue_store_write_index_screlease)(self.as_raw(), end) };
        self.ring(end - 1);
    }
}

const KERNEL_OBJECT: usize = offset_of!(hsa_kernel_dispatch_packet_t, kernel_object);

/// The words of a queue whose layout was confirmed. They live only as long as the [`Ring`]'s queue.
#[derive(Debug, Clone, Copy)]
pub(super) struct Inline {
    pub(super) write_index: &'static AtomicU64,
    read_index: &'static AtomicU64,
    doorbell: &'static AtomicU64,
    size: u64,
}

impl Indices for Inline {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_index(&self) -> u64 {
        // ORDERING: Acquire pairs with the packet processor's release of the index, so that its
        // last write to a slot comes before ours.
        self.read_index.load(Ordering::Acquire)
    }

    #[inline(always)]
    fn write_index(&self) -> u64 {
        // ORDERING: Acquire pairs with the release in `advertise`, so that a producer sees the
        // reservations that the index covers.
        self.write_index.load(Ordering::Acquire)
    }

    #[inline(always)]
    fn advertise(&self, end: u64) {
        // ORDERING: each Release pairs with the packet processor's read of that word, which must find
        // every packet below `end`. SeqCst would be an exchange, which a doorbell may drop.
        self.write_index.store(end, Ordering::Release);
        self.doorbell.store(end - 1, Ordering::Release);
    }
}

/// The queue's doorbell signal, if that names the queue as its own. A tool's proxy has an ordinary one.
///
/// # Safety
/// `queue` is a queue of this runtime.
unsafe fn doorbell_of(queue: NonNull<hsa_queue_t>) -> Option<*const amd_signal_t> {
    // SAFETY: a signal's handle is the address of its `amd_signal_t`.
    unsafe {
        let handle = (*queue.as_ptr()).doorbell_signal.handle;
        let signal = ptr::with_exposed_provenance::<amd_signal_t>(handle as usize);
        let is_doorbell = (*signal).kind != i64::from(AMD_SIGNAL_KIND_USER);
        (is_doorbell && (*signal).__bindgen_anon_2.queue_ptr == queue.cast().as_ptr())
            .then_some(signal)
    }
}

impl Inline {
    /// Older chips have a doorbell that needs a lock and another unit. Slots and indices in device
    /// memory need fences. Both are left to the runtime.
    ///
    /// # Safety
    /// `queue` is a queue of this runtime.
    unsafe fn confirm(api: &Api, queue: NonNull<hsa_queue_t>) -> Option<Self> {
        let layout = queue.cast::<amd_queue_t>().as_ptr();
        // SAFETY: the rest of the queue is read only once its doorbell has named it as an
        // `amd_queue_t`, whose indices and doorbell are atomics.
        unsafe {
            let (signal, hsa_queue_t { base_address, size, .. }) =
                (doorbell_of(queue)?, queue.read());
            let read_offset = (*layout).read_dispatch_id_field_base_byte_offset as usize;
            let confirmed = (*signal).kind == i64::from(AMD_SIGNAL_KIND_DOORBELL)
                && read_offset == offset_of!(amd_queue_t, read_dispatch_id)
                && !is_device_memory(api, base_address)
                && !is_device_memory(api, layout.cast())
                && Runtime::running().is_some_and(Runtime::has_mapped_doorbells);
            let doorbell = (*signal).__bindgen_anon_1.hardware_doorbell_ptr;
            (confirmed && !doorbell.is_null()).then(|| Self {
                write_index: AtomicU64::from_ptr(&raw mut (*layout).write_dispatch_id),
                read_index: AtomicU64::from_ptr(&raw mut (*layout).read_dispatch_id),
                doorbell: AtomicU64::from_ptr(doorbell),
                size: size.into(),
            })
        }
    }
}
