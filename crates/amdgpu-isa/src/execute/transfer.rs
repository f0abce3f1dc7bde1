//! Moves data between registers and host memory whose bounds are already checked.
//!
//! Global memory is shared with other waves and with the host, as on hardware. A wave's consecutive
//! dwords are copied as a block unless the instruction asks for coherence. Any other aligned access
//! of 4 or 8 bytes is one relaxed atomic, so that a flag or a pointer is never seen half written.
//! ORDERING: the fences of waits and of cache instructions give these accesses their order.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::Fallible;
use crate::FaultKind;
use crate::decode::memory::{Kind, Part, Transfer};
use crate::rows::{Row, RowFile, lanes_of};
use crate::semantics::atomic::Atomic;

/// The host addresses of some lanes: `base` plus each one's offset.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub(super) base: *mut u8,
    pub(super) offsets: &'a Row,
    /// Not empty.
    pub(super) lanes: u64,
    /// The address that `base` has for the kernel, for messages.
    pub(super) address: u64,
}

impl Window<'_> {
    #[inline(always)]
    fn host(&self, lane: usize) -> *mut u8 {
        self.base.wrapping_add(self.offsets[lane] as usize)
    }

    /// Whether the lanes are the first 32 or all 64, with each `step` bytes after the one before.
    #[inline(always)]
    fn is_strided(&self, step: u32) -> bool {
        // A compiler that sees lane 0 equal itself drops it, and vectorises the other 31 badly.
        let first = std::hint::black_box(self.offsets[0]);
        let differences = |half: usize| {
            (half..half + 32).fold(0, |all, lane| {
                all | self.offsets[lane] ^ first.wrapping_add(lane as u32 * step)
            })
        };
        first.checked_add(63 * step).is_some()
            && match self.lanes {
                u64::MAX => differences(0) | differences(32) == 0,
                0xffff_ffff => differences(0) == 0,
                _ => false,
            }
    }

    /// Whether every lane's address is a multiple of `bytes`. Idle lanes may spoil the answer.
    #[inline(always)]
    fn is_aligned(&self, bytes: usize) -> bool {
        let all = self.offsets.0.iter().fold(self.base.addr() as u32, |all, offset| all | offset);
        (all as usize).is_multiple_of(bytes)
    }

    /// Calls `access` with each lane, its host address, and whether that is a multiple of `bytes`.
    #[inline(always)]
    fn for_each(&self, bytes: usize, mut access: impl FnMut(usize, *mut u8, bool)) {
        let count = self.lanes.trailing_ones() as usize;
        if count == self.lanes.count_ones() as usize && count >= 16 && self.is_aligned(bytes) {
            (0..count).for_each(|lane| access(lane, self.host(lane), true));
        } else {
            lanes_of(self.lanes).for_each(|lane| {
                access(lane, self.host(lane), self.host(lane).addr().is_multiple_of(bytes))
            });
        }
    }
}

/// Carries out `transfer` for the window's lanes.
///
/// # Safety
///
/// The `transfer.bytes` at the address of each of those lanes are readable, and writable unless it
/// is a load. They are not part of `rows`.
#[inline(always)]
pub(super) unsafe fn apply(
    transfer: &Transfer,
    window: Window,
    rows: &mut RowFile,
    coherent: bool,
) -> Fallible<()> {
    let count = window.lanes.count_ones() as usize;
    // SAFETY: the caller vouches for every lane's bytes, and a strided window has no others.
    unsafe {
        match (transfer.kind, transfer.dst) {
            (Kind::Load { .. }, Some(dst)) if transfer.bytes == 4 && !coherent => {
                let is_uniform = window.offsets[1] == window.offsets[0];
                if !is_uniform && window.is_strided(4) {
                    copy_lanes(window.host(0), rows[dst].0.as_mut_ptr().cast(), count);
                    return Ok(());
                }
                if is_uniform && window.is_strided(0) {
                    rows[dst].0[..count].fill(window.host(0).cast::<u32>().read_unaligned());
                    return Ok(());
                }
            }
            (Kind::Store { .. }, _) if transfer.bytes == 4 && !coherent && window.is_strided(4) => {
                copy_lanes(rows[transfer.data[0]].0.as_ptr().cast(), window.host(0), count);
                return Ok(());
            }
            _ => {}
        }
        lane_by_lane(transfer, window, rows)
    }
}

/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`] of `count` dwords, which is 32 or 64.
#[inline(always)]
unsafe fn copy_lanes(from: *const u8, to: *mut u8, count: usize) {
    // SAFETY: the caller's condition. A constant length is copied in line.
    unsafe {
        match count {
            64 => from.copy_to_nonoverlapping(to, 256),
            _ => from.copy_to_nonoverlapping(to, 128),
        }
    }
}

/// # Safety
///
/// As for [`apply`].
#[inline(never)]
pub(super) unsafe fn lane_by_lane(
    transfer: &Transfer,
    window: Window,
    rows: &mut RowFile,
) -> Fallible<()> {
    let (dst, data) = (transfer.dst.unwrap_or(RowFile::STAGING), transfer.data[0]);
    // SAFETY: each function touches `transfer.bytes` in each lane, which the caller vouches for.
    unsafe {
        match (transfer.kind, transfer.bytes) {
            (Kind::Atomic(atomic), _) => return update(atomic, transfer.data, dst, window, rows),
            (Kind::Load { signed, part, kept }, bytes @ (1 | 2)) => {
                load_narrow(window, &mut rows[dst], bytes, signed, part, kept);
            }
            (Kind::Load { .. }, 4) => load::<1>(window, rows.range(dst)),
            (Kind::Load { .. }, 8) => load::<2>(window, rows.range(dst)),
            (Kind::Load { .. }, 12) => load::<3>(window, rows.range(dst)),
            (Kind::Load { .. }, _) => load::<4>(window, rows.range(dst)),
            (Kind::Store { part }, bytes @ (1 | 2)) => {
                store_narrow(window, &rows[data], bytes, part)
            }
            (Kind::Store { .. }, 4) => store::<1>(window, rows.range(data)),
            (Kind::Store { .. }, 8) => store::<2>(window, rows.range(data)),
            (Kind::Store { .. }, 12) => store::<3>(window, rows.range(data)),
            (Kind::Store { .. }, _) => store::<4>(window, rows.range(data)),
        }
    }
    Ok(())
}

/// The alignment at which `dwords` are accessed as one atomic.
const fn atomic_alignment(dwords: usize) -> usize {
    if dwords <= 2 { 4 * dwords } else { 1 }
}

/// # Safety
///
/// `N` dwords in each lane are readable.
unsafe fn load<const N: usize>(window: Window, rows: &mut [Row; N]) {
    window.for_each(atomic_alignment(N), |lane, host, is_aligned| {
        let mut dwords = [0; N];
        // SAFETY: the caller's condition, and atomics are used only where they are aligned.
        unsafe {
            match &mut dwords[..] {
                [only] if is_aligned => *only = AtomicU32::from_ptr(host.cast()).load(Relaxed),
                [low, high] if is_aligned => {
                    let value = AtomicU64::from_ptr(host.cast()).load(Relaxed);
                    (*low, *high) = (value as u32, (value >> 32) as u32);
                }
                _ => dwords = host.cast::<[u32; N]>().read_unaligned(),
            }
        }
        for (row, dword) in rows.iter_mut().zip(dwords) {
            row[lane] = dword;
        }
    });
}

/// # Safety
///
/// `N` dwords in each lane are writable.
unsafe fn store<const N: usize>(window: Window, rows: &[Row; N]) {
    window.for_each(atomic_alignment(N), |lane, host, is_aligned| {
        let dwords: [u32; N] = std::array::from_fn(|index| rows[index][lane]);
        // SAFETY: the caller's condition, and atomics are used only where they are aligned.
        unsafe {
            match dwords[..] {
                [only] if is_aligned => AtomicU32::from_ptr(host.cast()).store(only, Relaxed),
                [low, high] if is_aligned => {
                    let value = u64::from(high) << 32 | u64::from(low);
                    AtomicU64::from_ptr(host.cast()).store(value, Relaxed);
                }
                _ => host.cast::<[u32; N]>().write_unaligned(dwords),
            }
        }
    });
}

/// # Safety
///
/// `bytes`, 1 or 2, in each lane are readable.
unsafe fn load_narrow(
    window: Window,
    row: &mut Row,
    bytes: u8,
    signed: bool,
    part: Part,
    kept: u32,
) {
    for lane in lanes_of(window.lanes) {
        let host = window.host(lane);
        // SAFETY: the caller's condition.
        let value = unsafe {
            match (bytes, signed) {
                (1, false) => host.read().into(),
                (1, true) => host.cast::<i8>().read() as u32,
                (_, false) => host.cast::<u16>().read_unaligned().into(),
                (_, true) => host.cast::<i16>().read_unaligned() as u32,
            }
        };
        row[lane] = row[lane] & kept
            | match part {
                Part::Whole => value,
                Part::Low => value & 0xffff,
                Part::High => value << 16,
            };
    }
}

/// # Safety
///
/// `bytes`, 1 or 2, in each lane are writable.
unsafe fn store_narrow(window: Window, row: &Row, bytes: u8, part: Part) {
    for lane in lanes_of(window.lanes) {
        let value = if part == Part::High { row[lane] >> 16 } else { row[lane] };
        // SAFETY: the caller's condition.
        unsafe {
            match bytes {
                1 => window.host(lane).write(value as u8),
                _ => window.host(lane).cast::<u16>().write_unaligned(value as u16),
            }
        }
    }
}

/// # Safety
///
/// `atomic.bytes` in each lane are writable.
unsafe fn update(
    atomic: Atomic,
    data: [u16; 2],
    dst: u16,
    window: Window,
    rows: &mut RowFile,
) -> Fallible<()> {
    for lane in lanes_of(window.lanes) {
        let host = window.host(lane);
        if host.addr() & usize::from(atomic.bytes - 1) != 0 {
            let address = window.address.wrapping_add(window.offsets[lane].into());
            return Err(Box::new(FaultKind::MisalignedAtomic { address }));
        }
        let [first, second] = data.map(|row| rows.pair(row).get(lane));
        // ORDERING: SeqCst is at least what any scope asks for. It pairs with the atomics of other
        // waves and of host threads on the same word.
        if atomic.bytes == 8 {
            // SAFETY: the caller's condition, and the alignment was checked above.
            let word = unsafe { AtomicU64::from_ptr(host.cast()) };
            let next = |old| Some((atomic.update)(old, first, second));
            let (Ok(old) | Err(old)) = word.fetch_update(SeqCst, SeqCst, next);
            (rows[dst][lane], rows[dst + 1][lane]) = (old as u32, (old >> 32) as u32);
        } else {
            // SAFETY: as above.
            let word = unsafe { AtomicU32::from_ptr(host.cast()) };
            let (first, second) = (first & 0xffff_ffff, second & 0xffff_ffff);
            let next = |old: u32| Some((atomic.update)(old.into(), first, second) as u32);
            let (Ok(old) | Err(old)) = word.fetch_update(SeqCst, SeqCst, next);
            rows[dst][lane] = old;
        }
    }
    Ok(())
}
