//! One allocation as many buffers, each with a type and uses of its own.

use bytemuck::Pod;

use super::Buffer;
use super::allocate::bytes_for;
use crate::error::{Result, error};
use crate::runtime::{Gpu, health};

/// As the runtime's own allocations, so that a kernel's widest loads are aligned.
const ALIGNMENT: usize = 256;

/// Memory from which buffers are cut one after the other, with no call to the driver.
///
/// The parts are ordinary [`Buffer`]s, and work on one never waits for work on another. The memory is
/// freed after the arena, its last part and their work. A part that is dropped is not handed out
/// again; for that, use a [`BufferPool`](super::BufferPool).
///
/// ```no_run
/// # fn f(gpu: hsa_dispatch::Gpu) -> hsa_dispatch::Result<()> {
/// let mut arena = gpu.arena(1 << 20)?;
/// let (state, tokens) = (arena.take::<f32>(512)?, arena.take::<u32>(64)?);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Arena {
    rest: Buffer<u8>,
}

impl Gpu {
    /// An arena of this many bytes in the GPU's own memory. They hold whatever was there before.
    pub fn arena(self, bytes: usize) -> Result<Arena> {
        let rest = self.alloc::<u8>(bytes)?;
        rest.usage().finish_host_write();
        Ok(Arena { rest })
    }
}

impl Arena {
    /// The next `len` values. They start at a multiple of 256 bytes, or of their own alignment.
    pub fn take<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        let (rest, bytes) = (&self.rest, bytes_for::<T>(len)?);
        let address = rest.address() as usize;
        let start = address.next_multiple_of(ALIGNMENT.max(align_of::<T>())) - address;
        let Some(end) = start.checked_add(bytes).filter(|&end| end <= rest.len) else {
            let left = rest.len.saturating_sub(start);
            return Err(error!(
                OutOfResources,
                "cannot take {bytes} bytes from an arena with {left} left"
            )
            .with_fix(format_args!(
                "make it larger; each part starts at a multiple of {ALIGNMENT}"
            )));
        };
        let part = rest.part(start, len)?;
        self.rest = rest.share(end, rest.len - end);
        Ok(part)
    }

    /// The most bytes that one more part can have.
    pub fn remaining(&self) -> usize {
        let address = self.rest.address() as usize;
        self.rest.len.saturating_sub(address.next_multiple_of(ALIGNMENT) - address)
    }
}

impl<T: Pod> Buffer<T> {
    /// Keeps the values before `at`, and returns the others as a buffer of their own.
    ///
    /// Both come after the work that uses this buffer now, and fail if its writer does. Later work
    /// on the one does not wait for the other. It fails while a graph or a prepared launch holds
    /// the buffer.
    pub fn split_off(&mut self, at: usize) -> Result<Self> {
        let (_, len) = self.span().part::<T>(self.len, at..)?;
        let tail = self.part(at * size_of::<T>(), len)?;
        self.len = at;
        Ok(tail)
    }

    /// Its memory as an arena, whose parts begin as those of [`split_off`](Self::split_off) do.
    /// That is how pinned memory, or a file's worth of weights, becomes many buffers.
    pub fn into_arena(self) -> Result<Arena> {
        self.part(0, self.len * size_of::<T>()).map(|rest| Arena { rest })
    }

    /// `len` values from byte `start` on, which this buffer is about to give up.
    fn part<U>(&self, start: usize, len: usize) -> Result<Buffer<U>> {
        health::check_fork()?;
        let resource = self.resource.part().ok_or_else(|| {
            error!(InvalidInput, "cannot split a buffer that a graph or a prepared launch holds")
                .with_fix("split it before you record it")
        })?;
        Ok(self.over(resource, self.span().narrow(start, len * size_of::<U>()), len))
    }
}
