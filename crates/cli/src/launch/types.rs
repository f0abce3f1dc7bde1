//! Compares the arguments' types with the parameters'. A launch checks only sizes, so an array of
//! `f64` for a `float *` runs, and computes nonsense.

use hsa_dispatch::code_object::{ArgKind, Kernel};

use crate::npy::Dtype;

/// NumPy's names for the types of number.
const NAMES: [(Dtype, &str); 12] = [
    (Dtype::Bool, "bool"),
    (Dtype::I8, "int8"),
    (Dtype::U8, "uint8"),
    (Dtype::I16, "int16"),
    (Dtype::U16, "uint16"),
    (Dtype::I32, "int32"),
    (Dtype::U32, "uint32"),
    (Dtype::I64, "int64"),
    (Dtype::U64, "uint64"),
    (Dtype::F16, "float16"),
    (Dtype::F32, "float32"),
    (Dtype::F64, "float64"),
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
    let types = kernel.parameter_types();
    let check = |index: usize| {
        let (parameter, name) = (parameters[index], types[index].name.as_deref()?);
        let numpy = types[index].number?.to_string();
        let &(wanted, _) = NAMES.iter().find(|row| row.1 == numpy)?;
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
        let spelt = NAMES.iter().find(|row| row.0 == given).map_or("complex", |row| row.1);
        (given.scalar() != wanted.scalar()).then(|| {
            format!("argument {index} is {what} of {given} ({spelt}), but the kernel takes `{name}` ({wanted}); {fix}")
        })
    };
    // With a wrong count, which the launch reports, the positions mean nothing.
    (0..given.len()).filter(|_| given.len() == parameters.len()).filter_map(check).collect()
}
