//! The examples, compiled from their own files. Each checks its results.

#![expect(clippy::duplicate_mod, reason = "each example is a program with its own helper")]

use hsa_dispatch::{GraphBuilder, Scope};
use transformer::model::{Model, Weights};

use crate::fences::headers;
use crate::support::{gpu, on_virtual, runtime_knows};

#[path = "../../crates/hsa-dispatch/examples/decode_graph.rs"]
mod decode_graph;
#[path = "../../crates/hsa-dispatch/examples/load_and_launch.rs"]
mod load_and_launch;
#[path = "../../crates/hsa-dispatch/examples/raw_dispatch.rs"]
mod raw_dispatch;
#[path = "../../crates/hsa-dispatch/examples/resident.rs"]
mod resident;
#[path = "../../crates/hsa-dispatch/examples/scheduler.rs"]
mod scheduler;
#[path = "../../crates/hsa-dispatch/examples/transformer/main.rs"]
pub(crate) mod transformer;

macro_rules! examples {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            gpu();
            $name::main().unwrap();
        }
    )*};
}

examples!(raw_dispatch load_and_launch decode_graph resident scheduler transformer);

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

#[test]
fn the_transformer_passes_the_checker_on_the_newest_instinct_of_rocm_6_or_5() {
    let target = if runtime_knows("gfx942") { "gfx942" } else { "gfx90a" };
    on_virtual(&format!("target={target},harsh,check"), |_, device| {
        transformer::main().unwrap();
        assert_eq!(device.take_findings().len(), 0);
    });
}

#[test]
fn the_transformers_step_has_only_the_barriers_and_fences_that_it_needs() {
    on_virtual("", |gpu, device| {
        let (code, mut stream) = (transformer::compile(gpu).unwrap(), gpu.stream().unwrap());
        let mut model = Model::new(gpu, &code, &Weights::random()).unwrap();
        let is_always_wide = gpu.properties().name.starts_with("gfx12");
        let log = device.record();
        transformer::by_launches(&mut stream, &mut model).unwrap();
        let mut work = headers(&log, &mut stream);
        work.retain(|header| !header.starts_with("barrier"));
        // Two copies, a fill, and 11 launches in each of 3 layers and 2 after them, for 6 tokens.
        assert_eq!(work.len(), 6 * 38);
        let wide: Vec<_> = (0..work.len()).filter(|&at| work[at].contains(" system/")).collect();
        assert_eq!(wide, Vec::from_iter(0..if is_always_wide { work.len() } else { 1 }));

        let (_, graph) =
            transformer::by_graph(&mut stream, &mut model, GraphBuilder::build).unwrap();
        let headers: Vec<_> = graph.packets().iter().map(|packet| packet.header).collect();
        // The first copy runs beside the fill, and in each layer three projections and two overlap.
        assert_eq!(
            (headers.len(), headers.iter().filter(|it| it.barrier()).count()),
            (38, 38 - 1 - 3 * 3)
        );
        for header in &headers[1..] {
            let narrow = if header.barrier() { Scope::Agent } else { Scope::None };
            assert_eq!(header.acquire(), if is_always_wide { Scope::System } else { narrow });
        }
    });
}
