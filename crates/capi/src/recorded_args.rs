//! The arguments of prepared launches and graphs, which keep the allocations that they point into.

use std::ffi::c_void;
use std::slice;
use std::sync::Arc;

use hsa_dispatch::code_object::ArgKind;
use hsa_dispatch::{Arg, Kernel, Result};

use crate::boundary::array;
use crate::memory::Block;

/// Arguments as the caller gave them.
#[derive(Clone, Copy)]
pub(crate) enum Given<'a> {
    Pointers(&'a [*const c_void]),
    Packed(&'a [u8]),
}

impl Given<'_> {
    /// # Safety
    /// `args` is null or has `count` pointers.
    pub(crate) unsafe fn pointers(args: *const *mut c_void, count: usize) -> Result<Self> {
        // SAFETY: the caller vouches for it.
        unsafe { array(args.cast(), count, "args") }.map(Self::Pointers)
    }

    /// # Safety
    /// `args` is null or has `bytes`.
    pub(crate) unsafe fn packed(args: *const c_void, bytes: usize) -> Result<Self> {
        // SAFETY: the caller vouches for it.
        unsafe { array(args.cast(), bytes, "args") }.map(Self::Packed)
    }
}

/// What one recorded launch keeps allocated.
#[derive(Debug)]
pub(crate) struct Kept {
    kernel: Kernel,
    /// For each argument. Without metadata, the packed buffer is the only one.
    blocks: Vec<Vec<Arc<Block>>>,
}

impl Kept {
    /// # Safety
    /// The library has accepted `args` for `kernel`, so each pointer has its parameter's size.
    pub(crate) unsafe fn new(kernel: &Kernel, args: Given<'_>) -> Self {
        let metadata = kernel.metadata();
        let value = |(index, arg): (usize, &hsa_dispatch::code_object::Arg)| match args {
            // SAFETY: the caller vouches for the size.
            Given::Pointers(pointers) => unsafe {
                slice::from_raw_parts(pointers[index].cast(), arg.size as usize)
            },
            Given::Packed(bytes) => &bytes[arg.offset as usize..][..arg.size as usize],
        };
        let blocks = match args {
            Given::Packed(bytes) if metadata.args.is_none() => vec![blocks_in(bytes)],
            _ => metadata.explicit_args().enumerate().map(value).map(blocks_in).collect(),
        };
        Self { kernel: kernel.clone(), blocks }
    }

    /// Calls `patch` with `value` as the parameter at `index` takes it, and keeps its allocations.
    pub(crate) fn replace(
        &mut self,
        index: usize,
        value: &[u8],
        patch: impl FnOnce(Arg<'_>) -> Result<()>,
    ) -> Result<()> {
        let parameter = self.kernel.metadata().explicit_args().nth(index);
        patch(match (parameter.map(|arg| &arg.kind), value.try_into(), value.try_into()) {
            (None | Some(ArgKind::ByValue), ..) => Arg::bytes(value),
            (Some(ArgKind::DynamicSharedPointer), Ok(size), _) => {
                Arg::local(u32::from_ne_bytes(size))
            }
            (_, _, Ok(address)) => Arg::pointer(u64::from_ne_bytes(address)),
            _ => Arg::bytes(value),
        })?;
        self.blocks[index] = blocks_in(value);
        Ok(())
    }
}

/// A struct may hold pointers, so every aligned word counts. A false match only delays a release.
fn blocks_in(value: &[u8]) -> Vec<Arc<Block>> {
    let words = value.as_chunks().0.iter();
    words.filter_map(|&word| Block::around(usize::from_ne_bytes(word))).collect()
}
