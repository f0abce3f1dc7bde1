//! The two ways in which the runtime answers a question: through a pointer, and by iteration.

use std::ffi::c_void;

use bytemuck::Pod;
use hsa_sys::{HSA_STATUS_SUCCESS, hsa_status_t};

use crate::error::Result;

/// The value that `get` writes through its pointer, which has room for one `T`.
pub(crate) fn attribute<T: Pod>(get: impl FnOnce(*mut c_void) -> Result<()>) -> Result<T> {
    let mut value = T::zeroed();
    get((&raw mut value).cast())?;
    Ok(value)
}

type Callback<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>;

/// The items that `iterate` reports to the callback, which it calls with the given data.
pub(crate) fn collect<T>(
    iterate: impl FnOnce(Callback<T>, *mut c_void) -> Result<()>,
) -> Result<Vec<T>> {
    unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
        // SAFETY: `items` is the vector below, which nothing else uses during the iteration.
        unsafe { &mut *items.cast::<Vec<T>>() }.push(item);
        HSA_STATUS_SUCCESS
    }
    let mut items = Vec::new();
    iterate(Some(push::<T>), (&raw mut items).cast())?;
    Ok(items)
}

/// The text before the first NUL.
pub(crate) fn text(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}
