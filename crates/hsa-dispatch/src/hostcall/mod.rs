//! What a kernel can ask of the host, through the pointers among its hidden arguments.

use code_object::{CodeObject, Hidden};

use crate::{Error, Gpu, Result};

/// The value of a hidden pointer that a kernel of `object` declares. It is asked once a kernel.
pub(crate) fn address(_gpu: Gpu, _object: &CodeObject, _pointer: &Hidden) -> Result<u64> {
    Ok(0)
}

/// The error for a memory fault, if a kernel caused it by using a service.
pub(crate) fn explain_fault(_address: u64) -> Option<Error> {
    None
}

/// Adds what the kernels on `gpu` have said, such as a failed assertion, to a queue's error.
pub(crate) fn explain_queue_error(_gpu: Gpu, failure: Error) -> Error {
    failure
}
