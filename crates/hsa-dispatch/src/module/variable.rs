//! A module's global variables.

use std::sync::Arc;

use bytemuck::Pod;

use super::loaded::Loaded;
use crate::buffer::Span;
use crate::error::{Result, error};
use crate::memory::Location;

/// A `__device__`, `__constant__` or `__managed__` variable. It keeps its module loaded.
///
/// Any kernel of the module may use it, so reading and writing wait for all of their launches.
#[derive(Debug, Clone)]
pub struct Variable {
    loaded: Arc<Loaded>,
    location: Location,
    bytes: usize,
}

impl Variable {
    pub(super) fn new(loaded: Arc<Loaded>, symbol: &str) -> Result<Self> {
        let symbol = loaded.executable.variable(symbol)?;
        let location = Location::new(symbol.address, None, loaded.gpu.agent());
        Ok(Self { loaded, location, bytes: symbol.size as usize })
    }

    /// Its address on the GPU.
    pub fn address(&self) -> u64 {
        self.location.address
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.bytes
    }

    /// Its value, as a type of the same size.
    pub fn get<T: Pod>(&self) -> Result<T> {
        let mut value = [T::zeroed()];
        self.read(&mut value)?;
        Ok(value[0])
    }

    /// Sets it to a value of the same size.
    pub fn set<T: Pod>(&self, value: T) -> Result<()> {
        self.write(&[value])
    }

    /// Copies it to `values`, which have the same size in bytes.
    pub fn read<T: Pod>(&self, values: &mut [T]) -> Result<()> {
        let span = self.span(size_of_val(values))?;
        span.wait_until_unused()?;
        span.copy_to_host(bytemuck::cast_slice_mut(values))
    }

    /// Overwrites it with `values`, which have the same size in bytes.
    pub fn write<T: Pod>(&self, values: &[T]) -> Result<()> {
        let span = self.span(size_of_val(values))?;
        span.wait_to_write()?;
        span.copy_from_host(bytemuck::cast_slice(values))
    }

    /// What the code object gives it. Unlike a read, this waits for nothing.
    pub(crate) fn initial_bytes(&self) -> Result<Vec<u8>> {
        let (executable, last) = (&self.loaded.executable, self.bytes.saturating_sub(1));
        let start = executable.host_copy(self.address())?;
        if executable.host_copy(self.address() + last as u64).ok() != Some(start.wrapping_add(last))
        {
            return Err(error!(
                CodeObject,
                "a variable of {} bytes overruns its segment", self.bytes
            ));
        }
        // SAFETY: both ends lie in the loader's copy, which it keeps for as long as the executable.
        Ok(unsafe { std::slice::from_raw_parts(start, self.bytes) }.to_vec())
    }

    fn span(&self, bytes: usize) -> Result<Span<'_>> {
        if bytes != self.bytes {
            return Err(error!(InvalidInput, "the variable has {} bytes, not {bytes}", self.bytes));
        }
        Ok(Span::new(&self.loaded.resource, &self.location, bytes))
    }
}
