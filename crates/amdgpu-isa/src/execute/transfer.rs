//! Moves data between registers and host memory whose bounds are already checked.
//!
//! Global memory is shared with other waves and with the host, as on hardware. An aligned access of
//! 4 or 8 bytes is a single relaxed atomic, so that a flag or a pointer is never seen half written.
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

    /// Whether the lanes are the first of the wave, with each `step` bytes after the one before.
    #[inline(always)]
    pub(super) fn is_strided(&self, step: u32) -> bool {
        let (first, count) = (self.offsets[0], self.lanes.trailing_ones());
        let mut differences = 0;
        for lane in 0..64 {
            let difference = self.offsets[lane as usize] ^ first.wrapping_add(lane * step);
            differences |= difference & u32::from((lane as i32) < count as i32).wrapping_neg();
        }
        differences == 0
            && count == self.lanes.count_ones()
            && first.checked_add(63 * step).is_some()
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
                if window.is_strided(4) {
                    copy_lanes(window.host(0), rows[dst].0.as_mut_ptr().cast(), count);
                    return Ok(());
                }
                if window.is_strided(0) {
                    rows[dst].blend(&Row([load_dword(window.host(0)); 64]), window.lanes);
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
/// As for [`std::ptr::copy_nonoverlapping`] of `count` dwords.
#[inline(always)]
unsafe fn copy_lanes(from: *const u8, to: *mut u8, count: usize) {
    // SAFETY: the caller's condition. A constant length is copied in line.
    unsafe {
        match count {
            64 => from.copy_to_nonoverlapping(to, 256),
            _ => from.copy_to_nonoverlapping(to, 4 * count),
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
            (Kind::Load { signed, part }, bytes @ (1 | 2)) => {
                load_narrow(window, &mut rows[dst], bytes, signed, part);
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

/// # Safety
///
/// Four bytes at `host` are readable.
#[inline(always)]
unsafe fn load_dword(host: *mut u8) -> u32 {
    let host = host.cast::<u32>();
    // SAFETY: the caller's condition, and alignment is checked where it is needed.
    unsafe {
        if host.is_aligned() {
            AtomicU32::from_ptr(host).load(Relaxed)
        } else {
            host.read_unaligned()
        }
    }
}

/// # Safety
///
/// `N` dwords in each lane are readable.
unsafe fn load<const N: usize>(window: Window, rows: &mut [Row; N]) {
    for lane in lanes_of(window.lanes) {
        let host = window.host(lane);
        let mut dwords = [0; N];
        // SAFETY: the caller's condition, and alignment is checked where it is needed.
        unsafe {
            match &mut dwords[..] {
                [only] => *only = load_dword(host),
                [low, high] if host.cast::<AtomicU64>().is_aligned() => {
                    let value = AtomicU64::from_ptr(host.cast()).load(Relaxed);
                    (*low, *high) = (value as u32, (value >> 32) as u32);
                }
                _ => dwords = host.cast::<[u32; N]>().read_unaligned(),
            }
        }
        for (row, dword) in rows.iter_mut().zip(dwords) {
            row[lane] = dword;
        }
    }
}

/// # Safety
///
/// `N` dwords in each lane are writable.
unsafe fn store<const N: usize>(window: Window, rows: &[Row; N]) {
    for lane in lanes_of(window.lanes) {
        let host = window.host(lane);
        let dwords: [u32; N] = std::array::from_fn(|index| rows[index][lane]);
        // SAFETY: the caller's condition, and alignment is checked where it is needed.
        unsafe {
            match dwords[..] {
                [only] if host.cast::<AtomicU32>().is_aligned() => {
                    AtomicU32::from_ptr(host.cast()).store(only, Relaxed);
                }
                [low, high] if host.cast::<AtomicU64>().is_aligned() => {
                    let value = u64::from(high) << 32 | u64::from(low);
                    AtomicU64::from_ptr(host.cast()).store(value, Relaxed);
                }
                _ => host.cast::<[u32; N]>().write_unaligned(dwords),
            }
        }
    }
}

/// # Safety
///
/// `bytes`, 1 or 2, in each lane are readable.
unsafe fn load_narrow(window: Window, row: &mut Row, bytes: u8, signed: bool, part: Part) {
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
        row[lane] = match part {
            Part::Whole => value,
            Part::Low => row[lane] & 0xffff_0000 | value & 0xffff,
            Part::High => row[lane] & 0xffff | value << 16,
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
