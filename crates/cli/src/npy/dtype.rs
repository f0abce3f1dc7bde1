//! The element types, by their names on the command line and in NumPy.

use std::fmt;
use std::str::FromStr;

use super::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dtype {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
    C64,
    C128,
}

/// In the enum's order: the type, our name, NumPy's kind, and the size in bytes.
const DTYPES: [(Dtype, &str, char, usize); 14] = [
    (Dtype::Bool, "bool", 'b', 1),
    (Dtype::I8, "i8", 'i', 1),
    (Dtype::I16, "i16", 'i', 2),
    (Dtype::I32, "i32", 'i', 4),
    (Dtype::I64, "i64", 'i', 8),
    (Dtype::U8, "u8", 'u', 1),
    (Dtype::U16, "u16", 'u', 2),
    (Dtype::U32, "u32", 'u', 4),
    (Dtype::U64, "u64", 'u', 8),
    (Dtype::F16, "f16", 'f', 2),
    (Dtype::F32, "f32", 'f', 4),
    (Dtype::F64, "f64", 'f', 8),
    (Dtype::C64, "c64", 'c', 8),
    (Dtype::C128, "c128", 'c', 16),
];

impl Dtype {
    /// The bytes in one element.
    pub(crate) fn size(self) -> usize {
        DTYPES[self as usize].3
    }

    /// The bytes that a change of byte order reverses: a complex number is two scalars.
    pub(super) fn scalar_size(self) -> usize {
        if matches!(self, Self::C64 | Self::C128) { self.size() / 2 } else { self.size() }
    }

    /// Whether it is made of floats, and their or its integers' size. Signs are left out, as
    /// kernels mix them freely.
    pub(crate) fn scalar(self) -> (bool, usize) {
        (matches!(DTYPES[self as usize].2, 'f' | 'c'), self.scalar_size())
    }

    /// NumPy's name, such as `<f4`.
    pub(super) fn descr(self) -> String {
        let (_, _, kind, size) = DTYPES[self as usize];
        format!("{}{kind}{size}", if size == 1 { '|' } else { '<' })
    }

    /// Reads NumPy's name. The flag says that it is big-endian.
    pub(super) fn from_descr(descr: &str) -> Result<(Self, bool), Error> {
        let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        if let Some(row) = DTYPES.iter().find(|row| row.0.descr()[1..] == *code) {
            return Ok((row.0, descr.starts_with('>')));
        }
        let what = match code.chars().next() {
            Some('O') => "Python objects",
            Some('S' | 'U') => "strings",
            Some('M' | 'm') => "dates or durations",
            Some('V') => "opaque records",
            Some('f' | 'c') => "extended-precision numbers",
            _ => "an unknown type",
        };
        Err(Error::Dtype(format!("{what} ({})", descr.escape_debug())))
    }
}

impl FromStr for Dtype {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        DTYPES.iter().find(|row| row.1 == name).map(|row| row.0).ok_or_else(|| {
            format!("`{name}` is not a type; use one of {}", DTYPES.map(|row| row.1).join(", "))
        })
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(DTYPES[*self as usize].1)
    }
}
