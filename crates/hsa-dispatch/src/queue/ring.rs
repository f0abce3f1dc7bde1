//! The memory that a queue shares with its packet processor: slots, two indices and a doorbell.
//!
//! A packet's id counts up for ever, and its slot is the id modulo the size. Storing a slot's first
//! word hands it to the packet processor; the read index hands it back. The read index says nothing
//! about completion: it may pass a dispatch that has not yet read its arguments.

use std::mem::offset_of;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use hsa_sys::*;

use super::sequencer::Indices;
use crate::memory::{drain_write_combining, is_device_memory};
use crate::packet::{Header, Packet};

/// A view of a queue that someone else keeps alive.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ring {
    slots: NonNull<Packet>,
    mask: u64,
    queue: NonNull<hsa_queue_t>,
    /// The hardware's doorbell, if the queue can be driven without the runtime's functions.
    doorbell: Option<NonNull<AtomicU64>>,
    api: &'static Api,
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
        // SAFETY: as above.
        let doorbell = unsafe { confirmed_doorbell(api, queue) };
        size.is_power_of_two().then(|| Self {
            slots,
            mask: u64::from(size) - 1,
            queue,
            doorbell,
            api,
        })
    }

    pub(crate) fn is_inline(&self) -> bool {
        self.doorbell.is_some()
    }

    #[inline(always)]
    pub(super) fn inline(&self) -> Option<Inline<'_>> {
        self.doorbell.map(|doorbell| Inline { ring: self, doorbell })
    }

    pub(super) fn as_raw(&self) -> *mut hsa_queue_t {
        self.queue.as_ptr()
    }

    /// Writes all of a packet but its first word, and returns its slot.
    ///
    /// # Safety
    /// The caller has reserved `id` and not yet published it.
    #[inline(always)]
    pub(crate) unsafe fn write_body(&self, id: u64, packet: &Packet) -> *mut Packet {
        let slot = self.slot(id);
        // SAFETY: the slot is the caller's.
        unsafe { write_body(slot, packet) };
        slot
    }

    /// Hands a slot to the packet processor.
    ///
    /// # Safety
    /// The caller has reserved `id` and written its body, and vouches for what the packet does.
    #[inline(always)]
    pub(crate) unsafe fn publish(&self, id: u64, first_word: u32) {
        // SAFETY: the caller vouches for the slot.
        unsafe { publish(self.slot(id), first_word, self.is_inline()) }
    }

    /// Writes a packet's body and publishes it under `header`.
    ///
    /// # Safety
    /// The caller has reserved `id`, and vouches for what the packet does.
    #[inline(always)]
    pub(crate) unsafe fn write_and_publish(&self, id: u64, header: Header, packet: &Packet) {
        // SAFETY: the caller vouches for the slot.
        unsafe { write_packet(self.slot(id), header, packet, self.is_inline()) }
    }

    /// Writes and publishes packets from `id` on, across the end of the ring if need be.
    ///
    /// Each gets its first word last, also behind a slot that is not yet published: the packet
    /// processor runs packets in order, but may read ahead.
    ///
    /// # Safety
    /// The caller has reserved that many slots, and vouches for what the packets do.
    #[inline]
    pub(crate) unsafe fn write_followers(&self, id: u64, packets: &[Packet]) {
        let (until_end, is_inline) = ((self.size() - (id & self.mask)) as usize, self.is_inline());
        let (this_lap, next_lap) = packets.split_at(until_end.min(packets.len()));
        for (first, packets) in [(self.slot(id), this_lap), (self.slots.as_ptr(), next_lap)] {
            for (index, packet) in packets.iter().enumerate() {
                // SAFETY: the slots are the caller's.
                unsafe { write_packet(first.add(index), packet.header, packet, is_inline) };
            }
        }
    }

    /// The kernel that the slot of `id` names. Only a hint, as a producer may be rewriting it.
    pub(super) fn kernel_object(&self, id: u64) -> u64 {
        let offset = offset_of!(hsa_kernel_dispatch_packet_t, kernel_object);
        // SAFETY: the word is inside the mapped ring, which is memory shared with a device.
        unsafe { self.slot(id).byte_add(offset).cast::<u64>().read_volatile() }
    }

    /// Moves the write index of a queue that has one producer.
    pub(crate) fn set_write_index(&self, index: u64) {
        match self.inline() {
            Some(inline) => inline.set_write_index(index),
            // SAFETY: the queue is live.
            None => unsafe { (self.api.hsa_queue_store_write_index_relaxed)(self.as_raw(), index) },
        }
    }

    #[cold]
    fn ring_through_api(&self, id: u64) {
        drain_write_combining();
        // SAFETY: the queue is live.
        unsafe {
            (self.api.hsa_signal_store_screlease)((*self.as_raw()).doorbell_signal, id as i64)
        }
    }

    #[inline(always)]
    fn slot(&self, id: u64) -> *mut Packet {
        self.slots.as_ptr().wrapping_add((id & self.mask) as usize)
    }
}

/// # Safety
/// `slot` is reserved and not yet published.
#[inline(always)]
unsafe fn write_packet(slot: *mut Packet, header: Header, packet: &Packet, is_inline: bool) {
    // SAFETY: the caller vouches for the slot.
    unsafe {
        write_body(slot, packet);
        publish(slot, packet.first_word_with(header), is_inline);
    }
}

/// # Safety
/// `slot` is reserved and not yet published.
#[inline(always)]
unsafe fn write_body(slot: *mut Packet, packet: &Packet) {
    // SAFETY: the packet processor ignores these bytes until the first word makes them valid.
    unsafe { (&raw mut (*slot).body).write(packet.body) }
}

/// # Safety
/// `slot` is reserved, and its body is written.
#[inline(always)]
unsafe fn publish(slot: *mut Packet, first_word: u32, is_inline: bool) {
    if !is_inline {
        // The ring may be in device memory, where the first word could overtake the body.
        drain_write_combining();
    }
    // ORDERING: Release pairs with the packet processor's acquire of this word. Any weaker, and it
    // could see a valid header beside the body and the kernargs of the previous lap.
    // SAFETY: the slot is mapped and aligned.
    unsafe { AtomicU32::from_ptr(slot.cast()) }.store(first_word, Ordering::Release);
}

impl Indices for Ring {
    #[inline(always)]
    fn size(&self) -> u64 {
        self.mask + 1
    }

    #[inline]
    fn read_index(&self) -> u64 {
        match self.inline() {
            Some(inline) => inline.read_index(),
            // SAFETY: the queue is live.
            None => unsafe { (self.api.hsa_queue_load_read_index_scacquire)(self.as_raw()) },
        }
    }

    #[inline]
    fn write_index(&self) -> u64 {
        match self.inline() {
            Some(inline) => inline.write_index(),
            // SAFETY: the queue is live.
            None => unsafe { (self.api.hsa_queue_load_write_index_relaxed)(self.as_raw()) },
        }
    }

    #[inline]
    fn exchange_write_index(&self, old: u64, new: u64) -> bool {
        match self.inline() {
            Some(inline) => inline.exchange_write_index(old, new),
            // SAFETY: the queue is live.
            None => unsafe {
                (self.api.hsa_queue_cas_write_index_relaxed)(self.as_raw(), old, new) == old
            },
        }
    }

    #[inline]
    fn ring(&self, id: u64) {
        match self.inline() {
            Some(inline) => inline.ring(id),
            None => self.ring_through_api(id),
        }
    }
}

/// A ring whose layout was confirmed, so that no step has to ask again whether it is.
#[derive(Clone, Copy)]
pub(super) struct Inline<'a> {
    ring: &'a Ring,
    doorbell: NonNull<AtomicU64>,
}

const WRITE_INDEX: usize = offset_of!(amd_queue_t, write_dispatch_id);
const READ_INDEX: usize = offset_of!(amd_queue_t, read_dispatch_id);

impl Inline<'_> {
    /// [`Ring::publish`] for the slot that [`Ring::write_body`] returned.
    ///
    /// # Safety
    /// As for [`Ring::publish`].
    #[inline(always)]
    pub(super) unsafe fn publish(&self, slot: *mut Packet, first_word: u32) {
        // SAFETY: the caller vouches for the slot.
        unsafe { publish(slot, first_word, true) }
    }

    /// Moves the write index of a queue that has one producer.
    #[inline(always)]
    pub(super) fn set_write_index(&self, index: u64) {
        // ORDERING: Relaxed, as the header's release follows.
        self.index(WRITE_INDEX).store(index, Ordering::Relaxed);
    }

    #[inline(always)]
    fn index(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: `confirmed_doorbell` found an `amd_queue_t`, whose indices are atomics.
        unsafe { self.ring.queue.byte_add(offset).cast().as_ref() }
    }
}

impl Indices for Inline<'_> {
    #[inline(always)]
    fn size(&self) -> u64 {
        self.ring.size()
    }

    #[inline(always)]
    fn read_index(&self) -> u64 {
        // ORDERING: Acquire pairs with the packet processor's release of the index, so that its
        // last write to a slot comes before ours.
        self.index(READ_INDEX).load(Ordering::Acquire)
    }

    #[inline(always)]
    fn write_index(&self) -> u64 {
        // ORDERING: Relaxed, as the index only deals out ids and publishes nothing.
        self.index(WRITE_INDEX).load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn exchange_write_index(&self, old: u64, new: u64) -> bool {
        // ORDERING: Relaxed; see `write_index`.
        let index = self.index(WRITE_INDEX);
        index.compare_exchange(old, new, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }

    #[inline(always)]
    fn ring(&self, id: u64) {
        // ORDERING: Release pairs with the packet processor's read of the doorbell, which must find
        // every header up to `id`.
        // SAFETY: the doorbell is mapped for as long as the queue.
        unsafe { self.doorbell.as_ref() }.store(id, Ordering::Release);
    }
}

/// The queue's doorbell register, if everything about the queue is as the inline path assumes.
///
/// A queue that a tool intercepts has an ordinary signal as its doorbell, and older chips have a
/// doorbell that needs a lock and another unit. Slots and indices in device memory need fences.
///
/// # Safety
/// `queue` is a queue of this runtime.
unsafe fn confirmed_doorbell(api: &Api, queue: NonNull<hsa_queue_t>) -> Option<NonNull<AtomicU64>> {
    let layout = queue.cast::<amd_queue_t>().as_ptr();
    // SAFETY: a signal's handle is the address of its `amd_signal_t`. The rest of the queue is read
    // only once that signal has named it as its `amd_queue_t`.
    unsafe {
        let hsa_queue_t { doorbell_signal, base_address, .. } = queue.read();
        let signal = ptr::with_exposed_provenance::<amd_signal_t>(doorbell_signal.handle as usize);
        let confirmed = (*signal).kind == i64::from(AMD_SIGNAL_KIND_DOORBELL)
            && (*signal).__bindgen_anon_2.queue_ptr == layout
            && (*layout).read_dispatch_id_field_base_byte_offset as usize == READ_INDEX
            && !is_device_memory(api, base_address)
            && !is_device_memory(api, layout.cast())
            && crate::Runtime::running().is_some_and(crate::Runtime::has_mapped_doorbells);
        NonNull::new((*signal).__bindgen_anon_1.hardware_doorbell_ptr.cast()).filter(|_| confirmed)
    }
}
