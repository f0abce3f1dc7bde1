//! NumPy's `.npy` files: every version, shape, order and byte order, for arrays of numbers.
//!
//! The header is a Python literal with three fixed keys. The crates that read it bring a general
//! Python parser, which recurses on its input, so `header` reads just that one form.

mod dtype;
mod header;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

pub(crate) use dtype::Dtype;
use header::Header;
pub(crate) use header::MAX_DIMENSIONS;

/// An array as a kernel sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Array {
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    /// Little-endian and in C order, whatever the file's layout.
    pub(crate) data: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("this is not a .npy file; write one with numpy.save")]
    NotNpy,
    #[error("this is a .npz archive; save the array alone with numpy.save, or unzip it")]
    Archive,
    #[error(".npy version {0}.{1} is unknown; versions 1.0 to 3.0 can be read")]
    Version(u8, u8),
    #[error("the .npy header is damaged: {0}")]
    Header(&'static str),
    #[error("the array holds {0}; convert it to plain numbers with .astype() or .view()")]
    Dtype(String),
    #[error("the file is truncated: its array needs {needed} bytes, and it has {found}")]
    Truncated { needed: usize, found: usize },
}

/// Reads the first array in `file`, as `numpy.load` does.
pub(crate) fn parse(file: &[u8]) -> Result<Array, Error> {
    let (Header { dtype, big_endian, fortran_order, shape }, rest) = Header::parse(file)?;
    let size = shape.iter().try_fold(dtype.size(), |size, &length| size.checked_mul(length));
    let needed = size.ok_or(Error::Header("its shape is too large"))?;
    let stored = rest.get(..needed).ok_or(Error::Truncated { needed, found: rest.len() })?;
    let mut data =
        if fortran_order { to_c_order(stored, &shape, dtype.size()) } else { stored.to_vec() };
    if big_endian {
        data.chunks_exact_mut(dtype.scalar_size()).for_each(<[u8]>::reverse);
    }
    Ok(Array { dtype, shape, data })
}

/// Writes `data`, which is little-endian and in C order.
pub(crate) fn write(
    mut output: impl Write,
    dtype: Dtype,
    shape: &[usize],
    data: &[u8],
) -> io::Result<()> {
    output.write_all(&header::format(dtype, shape)?)?;
    output.write_all(data)
}

/// Visits the elements with the last index moving fastest. In `data` the first one does.
fn to_c_order(data: &[u8], shape: &[usize], element_size: usize) -> Vec<u8> {
    let mut output = Vec::with_capacity(data.len());
    let mut stride = element_size;
    let axes: Vec<(usize, usize)> = (shape.iter())
        .map(|&length| {
            let axis = (length, stride);
            stride *= length;
            axis
        })
        .collect();
    let mut position = vec![0; axes.len()];
    let mut offset = 0;
    while output.len() < data.len() {
        output.extend_from_slice(&data[offset..][..element_size]);
        for (index, &(length, stride)) in position.iter_mut().zip(&axes).rev() {
            *index += 1;
            offset += stride;
            if *index < length {
                break;
            }
            *index = 0;
            offset -= length * stride;
        }
    }
    output
}
