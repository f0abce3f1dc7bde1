//! The types of a kernel's parameters, from its metadata or its mangled name.

use std::fmt;

use crate::{ArgKind, Kernel, demangle};

/// What a file says of one explicit parameter's type. For an `extern "C"` kernel that is nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParameterType {
    /// As in the source, such as `float const*`.
    pub name: Option<String>,
    /// The type of the numbers that it is, is a vector of, or points to.
    pub number: Option<Number>,
    /// Whether it is a pointer through which the kernel only reads.
    pub is_read_only: bool,
}

/// A type of number. It displays as NumPy's name for it, such as `float32`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Number {
    /// One byte, 0 or 1.
    Bool,
    /// A signed integer of this many bytes.
    Signed(u8),
    /// An unsigned integer of this many bytes.
    Unsigned(u8),
    /// An IEEE float of this many bytes.
    Float(u8),
    /// The upper half of a 4-byte float.
    BFloat16,
}

/// The names in OpenCL C and in demangled C++.
const NAMES: [(Number, &[&str]); 13] = [
    (Number::Bool, &["bool"]),
    (Number::Signed(1), &["char", "signed char"]),
    (Number::Unsigned(1), &["uchar", "unsigned char"]),
    (Number::Signed(2), &["short"]),
    (Number::Unsigned(2), &["ushort", "unsigned short"]),
    (Number::Signed(4), &["int"]),
    (Number::Unsigned(4), &["uint", "unsigned int"]),
    (Number::Signed(8), &["long", "long long"]),
    (Number::Unsigned(8), &["ulong", "unsigned long", "unsigned long long", "size_t"]),
    (Number::Float(2), &["half", "__half", "_Float16"]),
    (Number::Float(4), &["float"]),
    (Number::Float(8), &["double"]),
    (Number::BFloat16, &["__bf16", "std::bfloat16_t", "hip_bfloat16", "__hip_bfloat16"]),
];

impl Number {
    /// Its size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Signed(size) | Self::Unsigned(size) | Self::Float(size) => size.into(),
            Self::BFloat16 => 2,
        }
    }

    /// That of the numbers in `float`, `float const*`, `float4*` or `HIP_vector_type<float, 4u>*`.
    fn within(name: &str) -> Option<Self> {
        if name.matches('*').count() > 1 || name.contains("(*") {
            return None;
        }
        let name = name.strip_prefix("HIP_vector_type<").unwrap_or(name);
        let name = name.split(['*', ',']).next()?.split(" __attribute__").next()?;
        let words = name.split_whitespace().filter(|word| !["const", "volatile"].contains(word));
        let name = words.collect::<Vec<_>>().join(" ");
        // Other digits are no vector's, and `float32` or `int64` may be anybody's type.
        let elements = ["", "2", "3", "4", "8", "16"].map(|lanes| name.strip_suffix(lanes));
        let is_named = |names: &[&str]| elements.iter().flatten().any(|it| names.contains(it));
        NAMES.iter().find(|(_, names)| is_named(names)).map(|&(number, _)| number)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.size() * 8;
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Signed(_) => write!(f, "int{bits}"),
            Self::Unsigned(_) => write!(f, "uint{bits}"),
            Self::Float(_) => write!(f, "float{bits}"),
            Self::BFloat16 => f.write_str("bfloat16"),
        }
    }
}

impl Kernel {
    /// The type of each of its [explicit arguments](Self::explicit_args).
    pub fn parameter_types(&self) -> Vec<ParameterType> {
        let signature = demangle(&self.name).unwrap_or_default();
        let in_signature = Some(split_parameters(&signature))
            .filter(|names| names.len() == self.explicit_args().count());
        let types = self.explicit_args().enumerate().map(|(index, arg)| {
            let name = arg.type_name.as_deref().or_else(|| Some(in_signature.as_ref()?[index]));
            let pointee = name.and_then(|name| name.rsplit_once('*')).map(|(pointee, _)| pointee);
            let is_const = pointee.is_some_and(|pointee| pointee.ends_with(" const"));
            ParameterType {
                name: name.map(String::from),
                number: name.and_then(Number::within),
                is_read_only: arg.kind == ArgKind::GlobalBuffer && (arg.is_read_only || is_const),
            }
        });
        types.collect()
    }
}

/// The parameters of a demangled function: its last parentheses, split at the outermost commas.
fn split_parameters(signature: &str) -> Vec<&str> {
    let (mut types, mut depth, mut end) = (Vec::new(), 0, signature.len().saturating_sub(1));
    for (position, letter) in signature.char_indices().rev() {
        depth += i32::from(matches!(letter, ')' | '>')) - i32::from(matches!(letter, '(' | '<'));
        if matches!((letter, depth), (',', 1) | ('(', 0)) {
            types.insert(0, signature.get(position + 1..end).unwrap_or_default().trim());
            end = position;
        }
        if depth == 0 {
            break;
        }
    }
    types
}
