//! Tests of the interpreter on its own, on a device that is nothing but memory.

mod assembled;
mod compiled;
mod decoding;
mod device;
mod faults;
mod gpu;
mod llvm;
mod math;
mod matrix;
mod observer;
mod random;
mod scheduling;

/// Whether to run the long forms of the random tests.
fn is_long() -> bool {
    std::env::var_os("AMDGPU_ISA_LONG").is_some()
}
