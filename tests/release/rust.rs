//! The examples of the library and the operators.

#![allow(deprecated, clippy::all, reason = "the examples cannot follow later advice")]

use test_support::isolated_with;

#[path = "frozen/rust/conv2d.rs"]
mod conv2d;
#[path = "frozen/rust/decode_graph.rs"]
mod decode_graph;
#[path = "frozen/rust/load_and_launch.rs"]
mod load_and_launch;
#[path = "frozen/rust/raw_dispatch.rs"]
mod raw_dispatch;
#[path = "frozen/rust/scheduler.rs"]
mod scheduler;
#[path = "frozen/rust/sgemm.rs"]
mod sgemm;

macro_rules! examples {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            isolated_with(&[("HSA_DISPATCH_DEVICE", &crate::device())], || $name::main().unwrap());
        }
    )*};
}

examples!(conv2d decode_graph load_and_launch raw_dispatch scheduler sgemm);
