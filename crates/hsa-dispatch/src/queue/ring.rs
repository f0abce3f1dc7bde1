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

    pub(super) fn api(&self) -> &'static Api {
        self.api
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
            for (index, packet) in packets.iter().enumerate() {
                let first_word = packet.first_word_with(packet.header);
                // SAFETY: the slots are the caller's.
                unsafe { Slot::with_body(first.add(index), packet).publish(first_word, is_inline) };
            }
        }
    }

    /// The kernel that the slot of `id` names. Only a hint, as a producer may be rewriting it.
    pub(super) fn kernel_object(&self, id: u64) -> u64 {
        let offset = offset_of!(hsa_kernel_dispatch_packet_t, kernel_object);
        // SAFETY: the word is inside the mapped ring, which is memory shared with a device.
        unsafe { self.slot(id).byte_add(offset).cast::<u64>().read_volatile() }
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
        // SAFETY: the slot is the caller's.
        unsafe { (&raw mut (*slot).body).write(packet.body) };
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

/// A ring whose layout was confirmed, so that no step has to ask again whether it is.
#[derive(Clone, Copy)]
pub(super) struct Inline<'a> {
    ring: &'a Ring,
    doorbell: NonNull<AtomicU64>,
}

const WRITE_INDEX: usize = offset_of!(amd_queue_t, write_dispatch_id);
const READ_INDEX: usize = offset_of!(amd_queue_t, read_dispatch_id);

impl Inline<'_> {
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
        // ORDERING: Acquire pairs with the release in `advertise`, so that a producer sees the
        // reservations that the index covers.
        self.index(WRITE_INDEX).load(Ordering::Acquire)
    }

    #[inline(always)]
    fn advertise(&self, end: u64) {
        // ORDERING: each Release pairs with the packet processor's read of that word, which must
        // find every packet below `end`. SeqCst would be an exchange, which a doorbell may drop.
        self.index(WRITE_INDEX).store(end, Ordering::Release);
        // SAFETY: the doorbell is mapped for as long as the queue.
        unsafe { self.doorbell.as_ref() }.store(end - 1, Ordering::Release);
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

/// The queue's doorbell register, if everything about the queue is as the inline path assumes.
///
/// Older chips have a doorbell that needs a lock and another unit.
/// Slots and indices in device memory need fences.
///
/// # Safety
/// `queue` is a queue of this runtime.
unsafe fn confirmed_doorbell(api: &Api, queue: NonNull<hsa_queue_t>) -> Option<NonNull<AtomicU64>> {
    let layout = queue.cast::<amd_queue_t>().as_ptr();
    // SAFETY: the rest of the queue is read only once its doorbell has named it as an `amd_queue_t`.
    unsafe {
        let (signal, base_address) = (doorbell_of(queue)?, (*queue.as_ptr()).base_address);
        let confirmed = (*signal).kind == i64::from(AMD_SIGNAL_KIND_DOORBELL)
            && (*layout).read_dispatch_id_field_base_byte_offset as usize == READ_INDEX
            && !is_device_memory(api, base_address)
            && !is_device_memory(api, layout.cast())
            && crate::Runtime::running().is_some_and(crate::Runtime::has_mapped_doorbells);
        NonNull::new((*signal).__bindgen_anon_1.hardware_doorbell_ptr.cast()).filter(|_| confirmed)
    }
}
