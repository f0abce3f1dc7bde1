//! What lives at which GPU address, so that a failure can name a kernel or a buffer.

use std::collections::BTreeMap;

use parking_lot::Mutex;

/// Sizes in bytes, by address.
static BUFFERS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());
/// Names, by kernel object.
static KERNELS: Mutex<BTreeMap<u64, String>> = Mutex::new(BTreeMap::new());

pub(crate) fn add_buffer(address: u64, bytes: usize) {
    BUFFERS.lock().insert(address, bytes as u64);
}

pub(crate) fn remove_buffer(address: u64) {
    BUFFERS.lock().remove(&address);
}

/// Where `address` lies in relation to the closest buffer.
pub(crate) fn nearest_buffer(address: u64) -> Option<String> {
    let buffers = BUFFERS.lock();
    let below = buffers.range(..=address).next_back().map(|(&start, &bytes)| {
        match address.checked_sub(start + bytes) {
            Some(distance) => (distance, format!("{distance} bytes past the end of"), start, bytes),
            None => (0, format!("{} bytes into", address - start), start, bytes),
        }
    });
    let above = buffers.range(address..).next().map(|(&start, &bytes)| {
        (start - address, format!("{} bytes before", start - address), start, bytes)
    });
    let (_, place, start, bytes) = below.into_iter().chain(above).min_by_key(|buffer| buffer.0)?;
    Some(format!("it is {place} the nearest buffer ({bytes} bytes at {start:#x})"))
}

pub(crate) fn add_kernel(object: u64, name: &str) {
    KERNELS.lock().insert(object, name.to_owned());
}

pub(crate) fn remove_kernel(object: u64) {
    KERNELS.lock().remove(&object);
}

pub(crate) fn kernel_name(object: u64) -> Option<String> {
    KERNELS.lock().get(&object).cloned()
}
