//! What each instruction computes, as tables from a mnemonic to a function of one lane.
//!
//! The function's Rust signature is the only description of an instruction: the decoder takes
//! operand counts and widths from it, and the executor its modifiers and floating-point modes.

pub(crate) mod atomic;
mod compare;
mod convert;
mod division;
mod dot;
mod extremes;
mod float;
mod integer;
pub(crate) mod minifloat;
mod operation;
pub(crate) mod scalar;
pub(crate) mod softfloat;
mod value;

pub(crate) use float::Formula;
pub(crate) use integer::by_table;
pub(crate) use operation::{Operation, Results, Signature};
pub(crate) use value::{Half, Parameter, Role, Type};

/// The vector ALU operation with this gfx9 mnemonic, less its `v_`.
pub(crate) fn vector(name: &str) -> Option<Operation> {
    if let Some(test) = name.strip_prefix("cmp_").or_else(|| name.strip_prefix("cmpx_")) {
        return compare::operation(test);
    }
    let tables = [
        integer::operation,
        float::operation,
        extremes::operation,
        convert::operation,
        dot::operation,
    ];
    tables.into_iter().find_map(|table| table(name))
}

/// What `operation`, which has this name, becomes with the clamp bit.
pub(crate) fn clamped(name: &str, operation: Operation) -> Option<Operation> {
    // The executor clamps any float, but an integer's overflow is known only inside its operation.
    let is_integer = operation.signature.result.is_some_and(|ty| ty.format().is_none());
    let can_overflow =
        ["add", "sub", "mul", "mad", "sad", "dot"].iter().any(|stem| name.contains(stem));
    if is_integer && can_overflow {
        integer::saturating(name).or_else(|| dot::saturating(name))
    } else {
        Some(operation)
    }
}
