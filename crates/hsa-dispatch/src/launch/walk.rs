//! Checking and writing, in one pass, a list of arguments whose types are known only at run time.

use std::slice;

use super::arg::{Arg, Value};
use super::args::Written;
use super::owned::OwnedValue;
use super::parameter::{Class, Slot};
use super::plan::Plan;
use crate::lifetime::Epoch;

/// One entry of such a list.
pub(super) trait Entry {
    /// Writes it and notes it in `written`, unless it may not fit `slot`.
    ///
    /// # Safety
    /// The slot lies within `segment`, which is the caller's to write. If `IS_WORD`, it has 4 or 8 bytes.
    unsafe fn write<const IS_WORD: bool>(
        &self,
        slot: &Slot,
        segment: *mut u8,
        epoch: &Epoch,
        written: &mut Written,
    ) -> Option<()>;
}

impl Entry for Value<'_> {
    #[inline(always)]
    unsafe fn write<const IS_WORD: bool>(
        &self,
        slot: &Slot,
        segment: *mut u8,
        epoch: &Epoch,
        written: &mut Written,
    ) -> Option<()> {
        // A `match` would become a table of jumps.
        if let Self::Pointer { address, used } = self {
            slot.is(Class::POINTER).then_some(())?;
            // SAFETY: the slot has a pointer's size.
            unsafe { slot.within(segment).cast::<u64>().write_unaligned(*address) };
            match used {
                Some(used) if used.is_current(epoch) => {}
                Some(_) => written.add(false, false),
                None => written.add(self.is_opaque(), true),
            }
            return Some(());
        }
        let Self::Bytes { bytes, .. } = self else { return None };
        slot.is(self.class()).then_some(())?;
        // SAFETY: the slot has that size.
        unsafe { copy_value::<IS_WORD>(bytes, slot.within(segment)) };
        if self.is_opaque() {
            written.add(true, true);
        }
        Some(())
    }
}

impl Entry for Arg<'_> {
    #[inline(always)]
    unsafe fn write<const IS_WORD: bool>(
        &self,
        slot: &Slot,
        segment: *mut u8,
        epoch: &Epoch,
        written: &mut Written,
    ) -> Option<()> {
        // SAFETY: the caller vouches for the slot.
        unsafe { self.0.write::<IS_WORD>(slot, segment, epoch, written) }
    }
}

impl Entry for OwnedValue {
    #[inline(always)]
    unsafe fn write<const IS_WORD: bool>(
        &self,
        slot: &Slot,
        segment: *mut u8,
        epoch: &Epoch,
        written: &mut Written,
    ) -> Option<()> {
        // SAFETY: the caller vouches for the slot.
        unsafe { self.value().write::<IS_WORD>(slot, segment, epoch, written) }
    }
}

/// An entry of [`ArgPointers`](super::ArgPointers). Only that makes one.
#[repr(transparent)]
pub(super) struct ValuePointer(*const u8);

impl Entry for ValuePointer {
    #[inline(always)]
    unsafe fn write<const IS_WORD: bool>(
        &self,
        slot: &Slot,
        segment: *mut u8,
        _: &Epoch,
        _: &mut Written,
    ) -> Option<()> {
        // SAFETY: the caller of `ArgPointers::new` vouched for the slot's size, unless it is null.
        unsafe {
            let bytes = (!self.0.is_null()).then(|| slice::from_raw_parts(self.0, slot.size()))?;
            copy_value::<IS_WORD>(bytes, slot.within(segment));
        }
        Some(())
    }
}

/// [`Pack::write`](super::Pack::write) for a list, in one pass.
///
/// # Safety
/// As for that, so the plan has a slot for each entry.
#[inline(always)]
pub(super) unsafe fn write_list<E: Entry>(
    list: &[E],
    plan: &Plan,
    segment: *mut u8,
    epoch: &Epoch,
    is_lean: bool,
) -> Option<Written> {
    #[inline(always)]
    unsafe fn write_all<const ARE_WORDS: bool, E: Entry>(
        list: &[E],
        plan: &Plan,
        segment: *mut u8,
        epoch: &Epoch,
    ) -> Option<Written> {
        let (mut slot, mut written) = (plan.slots.as_ptr(), Written::new(false, true));
        // SAFETY: the caller vouches for the count, and the parser has checked that each parameter
        // lies within the segment.
        unsafe {
            if size_of::<E>() == size_of::<Slot>() {
                // One index serves both, and needs no comparison if it ends at 0.
                for (index, entry) in list.iter().enumerate().rev() {
                    entry.write::<ARE_WORDS>(&*slot.add(index), segment, epoch, &mut written)?;
                }
            } else {
                for entry in list {
                    entry.write::<ARE_WORDS>(&*slot, segment, epoch, &mut written)?;
                    slot = slot.add(1);
                }
            }
        }
        Some(written)
    }

    /// A call to `memcpy` in the usual loop would have it save and load its registers.
    #[cold]
    #[inline(never)]
    unsafe fn write_any_sizes<E: Entry>(
        list: &[E],
        plan: &Plan,
        segment: *mut u8,
        epoch: &Epoch,
    ) -> Option<Written> {
        // SAFETY: the caller of `write_list` vouches for the plan and the segment.
        unsafe { write_all::<false, E>(list, plan, segment, epoch) }
    }

    // SAFETY: the caller vouches for the plan and the segment.
    unsafe {
        Some(match is_lean || plan.has_only_words {
            true => write_all::<true, E>(list, plan, segment, epoch)?,
            false => write_any_sizes(list, plan, segment, epoch)?,
        })
    }
}

/// # Safety
/// `to` has room for the bytes, of which there are 4 or 8 if `IS_WORD`.
#[inline(always)]
unsafe fn copy_value<const IS_WORD: bool>(bytes: &[u8], to: *mut u8) {
    // SAFETY: the caller vouches for the room and the size.
    unsafe {
        if bytes.len() == 8 {
            to.copy_from_nonoverlapping(bytes.as_ptr(), 8);
        } else if IS_WORD || bytes.len() == 4 {
            to.copy_from_nonoverlapping(bytes.as_ptr(), 4);
        } else {
            to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
    }
}
