//! Compares the arguments' types with the parameters'. A launch checks only sizes, so an array of
//! `f64` for a `float *` runs, and computes nonsense.

use hsa_dispatch::code_object::{ArgKind, Kernel, demangle};

use crate::npy::Dtype;

/// The names of number types in OpenCL C and demangled C++, with NumPy's.
const NAMES: [(Dtype, &[&str], &str); 12] = [
    (Dtype::Bool, &["bool"], "bool"),
    (Dtype::I8, &["char", "signed char"], "int8"),
    (Dtype::U8, &["uchar", "unsigned char"], "uint8"),
    (Dtype::I16, &["short"], "int16"),
    (Dtype::U16, &["ushort", "unsigned short"], "uint16"),
    (Dtype::I32, &["int"], "int32"),
    (Dtype::U32, &["uint", "unsigned int"], "uint32"),
    (Dtype::I64, &["long", "long long"], "int64"),
    (Dtype::U64, &["ulong", "unsigned long", "unsigned long long", "size_t"], "uint64"),
    (Dtype::F16, &["half", "__half", "_Float16"], "float16"),
    (Dtype::F32, &["float"], "float32"),
    (Dtype::F64, &["double"], "float64"),
];

/// What the user gave for one parameter.
#[derive(Debug, Clone, Copy)]
pub(super) enum Given {
    Value(Dtype),
    Input(Dtype),
    Output(Dtype),
    Untyped,
}

/// A warning for each argument whose parameter has another type, where the file tells the type.
pub(super) fn warnings(kernel: &Kernel, given: &[Given]) -> Vec<String> {
    let parameters: Vec<_> = kernel.explicit_args().collect();
    let signature = demangle(&kernel.name).unwrap_or_default();
    let in_signature = Some(parameter_types(&signature)).filter(|it| it.len() == parameters.len());
    let check = |index: usize| {
        let parameter = parameters[index];
        let name =
            parameter.type_name.as_deref().or_else(|| Some(in_signature.as_ref()?[index]))?;
        let &(wanted, _, numpy) = number_type(name)?;
        let (what, given, fix) = match (given[index], &parameter.kind) {
            (Given::Value(given), ArgKind::ByValue) if parameter.size as usize == wanted.size() => {
                ("a value", given, format!("write it as {wanted}:VALUE"))
            }
            // A pointer to bytes is the usual way to take memory of any type.
            (_, ArgKind::GlobalBuffer) if matches!(wanted, Dtype::I8 | Dtype::U8) => return None,
            (Given::Input(given), ArgKind::GlobalBuffer) => {
                ("an array", given, format!("save it with .astype(numpy.{numpy})"))
            }
            (Given::Output(given), ArgKind::GlobalBuffer) => {
                ("an array", given, format!("write it as out:FILE:{wanted}:COUNT"))
            }
            _ => return None,
        };
        let spelt = NAMES.iter().find(|row| row.0 == given).map_or("complex", |row| row.2);
        (given.scalar() != wanted.scalar()).then(|| {
            format!("argument {index} is {what} of {given} ({spelt}), but the kernel takes `{name}` ({wanted}); {fix}")
        })
    };
    // With a wrong count, which the launch reports, the positions mean nothing.
    (0..given.len()).filter(|_| given.len() == parameters.len()).filter_map(check).collect()
}

/// The type of the numbers in `float`, `float const*`, `float4*` or `HIP_vector_type<float, 4u>*`.
fn number_type(name: &str) -> Option<&'static (Dtype, &'static [&'static str], &'static str)> {
    if name.matches('*').count() > 1 {
        return None;
    }
    let name = name.strip_prefix("HIP_vector_type<").unwrap_or(name);
    let name = name.split(['*', ',']).next()?.split(" __attribute__").next()?;
    let words = name.split_whitespace().filter(|word| !["const", "volatile"].contains(word));
    let name = words.collect::<Vec<_>>().join(" ");
    let element = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    NAMES.iter().find(|row| row.1.contains(&&*name) || row.1.contains(&element))
}

/// The parameters of a demangled function: its last parentheses, split at the outermost commas.
fn parameter_types(signature: &str) -> Vec<&str> {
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
