//! Tests of the interpreter on its own, on a device that is nothing but memory.

mod compiled;
mod gpu;
