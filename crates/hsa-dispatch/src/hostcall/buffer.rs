//! What the two hostcall protocols share: a wave asks for one service by filling a *packet* of the
//! buffer, which has a header and eight words for each lane. These are not AQL packets.
//!
//! ROCm's device libraries choose the protocol when they are built, so it comes with the kernel.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::Result;
use crate::memory::Allocation;
use crate::runtime::Pool;

const LANES: usize = 64;
pub(super) const PAYLOAD_WORDS: usize = LANES * 8;

/// One lane's request, and then its answer.
pub(super) type LaneWords = [u64; 8];

/// Gets a service and one lane's words. If it returns false, the wave is left waiting.
pub(super) type Answer<'a> = &'a mut dyn FnMut(u32, &mut LaneWords) -> bool;

/// The host's side of a protocol. Any number of waves call, and one thread answers.
///
/// Kernels can write anything in the buffer, so the host reads it only through atomics.
pub(super) trait HostcallBuffer: Send + Sync {
    /// The value of `hidden_hostcall_buffer`.
    fn address(&self) -> u64;

    /// Answers the waiting packets, and says whether there were any. Each is offered once.
    fn serve(&self, answer: Answer<'_>) -> bool;

    /// Frees the packets of waves that were killed, and says whether none are left to free.
    ///
    /// `is_idle` says that no wave is running at that moment.
    fn recover(&self, is_idle: &dyn Fn() -> bool) -> bool;

    /// Whether a wave of the other protocol has used this buffer since the last look.
    fn was_mistaken(&self) -> bool {
        false
    }
}

/// Answers the `lanes` of one packet in place. The caller orders these accesses with the wave's.
pub(super) fn answer_lanes(
    service: u32,
    lanes: u64,
    payload: &[AtomicU64],
    answer: Answer<'_>,
) -> bool {
    (0..LANES).filter(|lane| lanes >> lane & 1 != 0).all(|lane| {
        let words = &payload[lane * 8..][..8];
        let mut copy = std::array::from_fn(|word| words[word].load(Relaxed));
        let is_answered = answer(service, &mut copy);
        // A wave reads back two words.
        words[..2].iter().zip(copy).for_each(|(word, value)| word.store(value, Relaxed));
        is_answered
    })
}

/// The same for the host and the GPU.
pub(super) fn address_of<T>(atomics: &[T]) -> u64 {
    atomics.as_ptr().addr() as u64
}

/// `count` zeros in the host memory of `pool`, which are never freed.
///
/// # Safety
/// `T` is an atomic integer.
pub(super) unsafe fn zeros<T>(pool: Pool, count: usize) -> Result<&'static [T]> {
    let memory = std::mem::ManuallyDrop::new(Allocation::from_pool(pool, count * size_of::<T>())?);
    let start = std::ptr::with_exposed_provenance_mut::<T>(memory.location.address as usize);
    // SAFETY: this is new, page-aligned host memory of that size, and zero is a value of `T`.
    unsafe {
        start.write_bytes(0, count);
        Ok(std::slice::from_raw_parts(start, count))
    }
}
