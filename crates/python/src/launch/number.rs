//! Python's and NumPy's numbers, in the size and type that a parameter has.

use half::{bf16, f16};
use hsa_dispatch::code_object::Number;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt, PyType};

/// The type with this name in NumPy.
pub(crate) fn number_named(dtype: &str) -> Option<Number> {
    let (kind, bits) = dtype.split_at(dtype.find(|it: char| it.is_ascii_digit()).unwrap_or(0));
    match (kind, bits) {
        ("", "bool") => Some(Number::Bool),
        ("bfloat", "16") => Some(Number::BFloat16),
        ("int", "8" | "16" | "32" | "64") => Some(Number::Signed(bits.parse::<u8>().ok()? / 8)),
        ("uint", "8" | "16" | "32" | "64") => Some(Number::Unsigned(bits.parse::<u8>().ok()? / 8)),
        ("float", "16" | "32" | "64") => Some(Number::Float(bits.parse::<u8>().ok()? / 8)),
        _ => None,
    }
}

/// Whether an array of `given` suits a pointer to `wanted`. Kernels mix signs freely, and bytes are
/// the usual way to pass memory of any type.
#[inline]
pub(super) fn suits_pointer(given: Number, wanted: Number) -> bool {
    use Number::{Signed, Unsigned};
    match (given, wanted) {
        _ if given == wanted => true,
        (Unsigned(1), _) | (_, Signed(1) | Unsigned(1)) => true,
        (Signed(given), Unsigned(wanted)) | (Unsigned(given), Signed(wanted)) => given == wanted,
        _ => false,
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Scalar {
    Integer(i128),
    Float(f64),
}

impl Scalar {
    /// The value of a `float`, or of an `int` within 64 bits.
    #[inline(always)]
    pub(super) fn of_plain(value: &Bound<'_, PyAny>) -> Option<Self> {
        if !value.is_exact_instance_of::<PyInt>() {
            return value.cast_exact::<PyFloat>().ok().map(|float| Self::Float(float.value()));
        }
        let mut overflow = 0;
        // SAFETY: the object is an `int`, for which the call raises no exception.
        let small = unsafe { ffi::PyLong_AsLongAndOverflow(value.as_ptr(), &mut overflow) };
        (overflow == 0).then_some(Self::Integer(small.into()))
    }

    /// The value of any `int`, `bool` or `float`, or of an integer or float of NumPy.
    #[inline]
    pub(super) fn of(value: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        if let Some(plain) = Self::of_plain(value) {
            return Ok(Some(plain));
        }
        static INTEGER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        static FLOATING: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let is_numpy = |base: &'static PyOnceLock<Py<PyType>>, name| {
            value.get_type().is_subclass(base.import(value.py(), "numpy", name)?)
        };
        Ok(if value.is_instance_of::<PyInt>() || is_numpy(&INTEGER, "integer")? {
            Some(Self::integer(value))
        } else if value.is_instance_of::<PyFloat>() || is_numpy(&FLOATING, "floating")? {
            Some(Self::Float(value.extract()?))
        } else {
            None
        })
    }

    /// One beyond 64 bits fits no integer type, and one beyond the floats fits none at all.
    #[inline]
    fn integer(value: &Bound<'_, PyAny>) -> Self {
        match value.extract::<i64>() {
            Ok(small) => Self::Integer(small.into()),
            Err(_) => Self::Integer(value.extract().unwrap_or(i128::MAX)),
        }
    }

    /// Its bits for a parameter of `size` bytes, and of the type `number` if that is known.
    #[inline(always)]
    pub(super) fn bits(self, size: usize, number: Option<Number>) -> Option<u64> {
        if !matches!(size, 1 | 2 | 4 | 8) {
            return None;
        }
        let half = 1_i128 << (size * 8 - 1);
        let (value, range) = match (self, number) {
            (Self::Integer(value), None) => (value, -half..2 * half),
            (Self::Integer(value), Some(Number::Signed(_))) => (value, -half..half),
            (Self::Integer(value), Some(Number::Unsigned(_))) => (value, 0..2 * half),
            (Self::Integer(value), Some(Number::Bool)) => (value, 0..2),
            (Self::Integer(i128::MAX), _) => return None,
            (Self::Integer(value), Some(number)) => return float_bits(value as f64, number),
            (Self::Float(value), _) => {
                return float_bits(value, number.unwrap_or(Number::Float(size as u8)));
            }
        };
        range.contains(&value).then_some(value as u64)
    }
}

/// It rounds, but never to infinity.
#[inline]
fn float_bits(value: f64, number: Number) -> Option<u64> {
    let (bits, is_finite) = match number {
        Number::Float(8) => (value.to_bits(), value.is_finite()),
        Number::Float(4) => ((value as f32).to_bits().into(), (value as f32).is_finite()),
        Number::Float(2) => {
            let half = f16::from_f64(value);
            (half.to_bits().into(), half.is_finite())
        }
        Number::BFloat16 => {
            let half = bf16::from_f64(value);
            (half.to_bits().into(), half.is_finite())
        }
        _ => return None,
    };
    (is_finite || !value.is_finite()).then_some(bits)
}
