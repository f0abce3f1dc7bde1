//! Checked ways from C's pointers, strings and size-prefixed structs to Rust's values.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

use hsa_dispatch::{Error, ErrorKind, Result};

/// No struct will grow this large, so such a size was never set.
const LARGEST_STRUCT: usize = 4096;

#[cold]
pub(crate) fn invalid(cause: impl Display) -> Error {
    Error::new(ErrorKind::InvalidInput, cause)
}

#[cold]
#[inline(never)]
pub(crate) fn null(name: &str) -> Error {
    invalid(format_args!("`{name}` is NULL"))
}

#[inline(always)]
pub(crate) fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| null(name))
}

pub(crate) fn c_string(text: impl AsRef<[u8]>) -> CString {
    let bytes: Vec<u8> = text.as_ref().iter().copied().filter(|&byte| byte != 0).collect();
    CString::new(bytes).unwrap_or_default()
}

/// # Safety
/// `start` is null or a C string that lasts for `'a`.
pub(crate) unsafe fn path<'a>(start: *const c_char, name: &str) -> Result<&'a Path> {
    // SAFETY: the caller vouches for it.
    let text = (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) });
    Ok(OsStr::from_bytes(required(text, name)?.to_bytes()).as_ref())
}

/// # Safety
/// As for [`path`].
pub(crate) unsafe fn text<'a>(start: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller vouches for it.
    let text = unsafe { path(start, name) }?;
    text.to_str().ok_or_else(|| invalid(format_args!("`{name}` is not UTF-8")))
}

/// # Safety
/// `start` is null or has `len` values that last for `'a`.
#[inline(always)]
pub(crate) unsafe fn array<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    let start = check_array(start.cast_mut(), len, name)?;
    // SAFETY: the caller vouches for what was not checked.
    Ok(unsafe { slice::from_raw_parts(start, len) })
}

/// # Safety
/// As for [`array`], and nothing else uses the values.
pub(crate) unsafe fn array_mut<'a, T>(
    start: *mut T,
    len: usize,
    name: &str,
) -> Result<&'a mut [T]> {
    let start = check_array(start, len, name)?;
    // SAFETY: the caller vouches for what was not checked.
    Ok(unsafe { slice::from_raw_parts_mut(start, len) })
}

/// Returns a start that a slice can have, also for an empty array.
#[inline(always)]
fn check_array<T>(start: *mut T, len: usize, name: &str) -> Result<*mut T> {
    #[cold]
    #[inline(never)]
    fn refusal<T>(start: *const T, len: usize, name: &str) -> Error {
        if start.is_null() {
            null(name)
        } else if !start.is_aligned() {
            invalid(format_args!("`{name}` is not aligned to {} bytes", align_of::<T>()))
        } else {
            invalid(format_args!("`{name}` cannot have {len} elements"))
        }
    }
    /// Most arrays are shorter, and an instruction can hold this number.
    const SHORT: usize = 1_000_000;
    if !start.is_null() && start.is_aligned() && len < SHORT {
        return Ok(start);
    }
    rarely();
    // Or the usual case would keep the results of its tests for the ones below.
    let start = std::hint::black_box(start);
    if len == 0 {
        Ok(std::ptr::dangling_mut())
    } else if !start.is_null() && start.is_aligned() && len <= isize::MAX as usize / size_of::<T>()
    {
        Ok(start)
    } else {
        Err(refusal(start, len, name))
    }
}

/// Tells the compiler that a branch is unlikely.
#[cold]
#[inline(always)]
fn rarely() {}

/// A struct that begins with its size, so that it can grow.
///
/// # Safety
/// It begins with a `usize`, has no padding, and any bytes are a valid value.
pub(crate) unsafe trait Versioned: Sized {
    /// Its size when it was first released. Whoever adds a field leaves this alone.
    const FIRST_SIZE: usize;

    /// Fields that the caller's version lacks are 0, and those that ours lacks must be.
    ///
    /// # Safety
    /// `from` is null or has as many bytes as it says.
    #[inline]
    unsafe fn read(from: *const Self, name: &str) -> Result<Self> {
        // SAFETY: the caller vouches for `size` bytes, and any bytes are a `Self`.
        unsafe {
            if let Some(value) = Self::read_current(from) {
                return Ok(value);
            }
            let size = Self::stated_size(from, name)?;
            let bytes = slice::from_raw_parts(from.cast::<u8>(), size);
            let (known, newer) = bytes.split_at(size.min(size_of::<Self>()));
            if newer.iter().any(|&byte| byte != 0) {
                let cause = format_args!("`{name}` sets a field that this version does not know");
                return Err(Error::new(ErrorKind::Unsupported, cause).with_fix("update libhsad"));
            }
            let mut value = MaybeUninit::<Self>::zeroed();
            value.as_mut_ptr().cast::<u8>().copy_from(known.as_ptr(), known.len());
            Ok(value.assume_init())
        }
    }

    /// The struct, if it is of exactly this version.
    ///
    /// # Safety
    /// As for [`Versioned::read`].
    #[inline(always)]
    unsafe fn read_current(from: *const Self) -> Option<Self> {
        // SAFETY: the caller vouches for the size that it begins with, and any bytes are a `Self`.
        unsafe {
            let is_current =
                !from.is_null() && from.cast::<usize>().read_unaligned() == size_of::<Self>();
            is_current.then(|| from.read_unaligned())
        }
    }

    /// Fills in the fields that both versions know, and states how many bytes that was.
    ///
    /// # Safety
    /// As for [`Versioned::read`].
    unsafe fn write(self, to: *mut Self, name: &str) -> Result<()> {
        // SAFETY: the caller vouches for at least `size` bytes.
        unsafe {
            let size = Self::stated_size(to, name)?.min(size_of::<Self>());
            to.cast::<u8>().copy_from((&raw const self).cast(), size);
            to.cast::<usize>().write_unaligned(size);
        }
        Ok(())
    }

    /// # Safety
    /// `at` is null or has a `usize`.
    unsafe fn stated_size(at: *const Self, name: &str) -> Result<usize> {
        if at.is_null() {
            return Err(null(name));
        }
        // SAFETY: the caller vouches for it.
        let size = unsafe { at.cast::<usize>().read_unaligned() };
        if !(Self::FIRST_SIZE..=LARGEST_STRUCT).contains(&size) {
            return Err(invalid(format_args!("the struct_size of `{name}` is {size}"))
                .with_fix("set it to the struct's sizeof"));
        }
        Ok(size)
    }
}
