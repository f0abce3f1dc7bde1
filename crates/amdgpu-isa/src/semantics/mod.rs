//! What each instruction computes, as tables from a mnemonic to a function of one lane.
//!
//! The function's Rust signature is the only description of an instruction: the decoder takes
//! operand counts and widths from it, and the executor its modifiers and floating-point modes.

pub(crate) mod atomic;
mod compare;
mod convert;
mod division;
mod float;
mod integer;
mod operation;
pub(crate) mod scalar;
pub(crate) mod softfloat;
mod value;

pub(crate) use float::Formula;
pub(crate) use operation::{Operation, Results, Signature};
pub(crate) use value::{Half, Parameter, Role, Type};

/// The vector ALU operation with this gfx9 mnemonic, less its `v_`.
pub(crate) fn vector(name: &str, clamp: bool) -> Option<Operation> {
    if let Some(test) = name.strip_prefix("cmp_").or_else(|| name.strip_prefix("cmpx_")) {
        return compare::operation(test);
    }
    let operation = integer::operation(name)
        .or_else(|| float::operation(name))
        .or_else(|| convert::operation(name))?;
    // The executor clamps any float, but an integer's overflow is known only inside its operation.
    let is_integer = operation.signature.result.is_some_and(|ty| ty.format().is_none());
    if clamp && is_integer && !name.starts_with("cvt_") {
        return integer::saturating(name);
    }
    Some(operation)
}
