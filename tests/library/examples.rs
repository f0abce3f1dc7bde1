//! The examples, compiled from their own files. Each checks its results.

#![expect(clippy::duplicate_mod, reason = "each example is a program with its own helper")]

use crate::support::{gpu, on_virtual};

#[path = "../../crates/hsa-dispatch/examples/decode_graph.rs"]
mod decode_graph;
#[path = "../../crates/hsa-dispatch/examples/load_and_launch.rs"]
mod load_and_launch;
#[path = "../../crates/hsa-dispatch/examples/raw_dispatch.rs"]
mod raw_dispatch;
#[path = "../../crates/hsa-dispatch/examples/scheduler.rs"]
mod scheduler;

macro_rules! examples {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            gpu();
            $name::main().unwrap();
        }
    )*};
}

examples!(raw_dispatch load_and_launch decode_graph scheduler);

#[test]
fn the_graph_of_hipccs_output_agrees_with_the_host() {
    on_virtual("target=gfx90a", |gpu, _| {
        let code =
            test_support::Compile::hipcc(decode_graph::SOURCE, "gfx90a").flags("--genco").build();
        let history = decode_graph::run(gpu, &std::fs::read(code).unwrap()).unwrap();

        let (mut state, mut expected) = ([0u32; 64], Vec::new());
        for token in [101u32, 7, 2048, 33, 7, 90210] {
            state = std::array::from_fn(|lane| state[lane].wrapping_add(token * (lane as u32 + 1)));
            for number in 0..598 {
                let mixed = |lane: usize| {
                    state[lane]
                        .wrapping_mul(2 * lane as u32 + 3)
                        .wrapping_add(state[(lane + 1) % 64])
                };
                state = std::array::from_fn(|lane| mixed(lane).wrapping_add(number));
            }
            expected.extend(state);
        }
        assert_eq!(history, expected);
    });
}
