//! Decodes with a small transformer whose tensors are cut from one arena. Its step is written once,
//! and runs launch by launch, as a graph with derived edges, and for comparison on the host.

#[path = "../kernels/mod.rs"]
mod kernels;
pub(crate) mod model;
mod weights;

use std::error::Error;

use hsa_dispatch::{Gpu, Graph, GraphBuilder, Result, Runtime, Stream};
use model::Model;
use weights::{CONTEXT, Weights};

const FIRST_TOKEN: u32 = 7;

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let (gpu, weights) = (Runtime::open()?.gpu(0)?, Weights::random());
    let (code, mut stream) = (compile(gpu)?, gpu.stream()?);
    let launched = by_launches(&mut stream, &mut Model::new(gpu, &code, &weights)?)?;
    let (replayed, graph) =
        by_graph(&mut stream, &mut Model::new(gpu, &code, &weights)?, GraphBuilder::build)?;
    assert_eq!(launched, replayed);

    let mut cache = Default::default();
    let on_host = decode(|token, _| Ok(weights.step_on_host(token, &mut cache)))?;
    for (ours, expected) in replayed.concat().iter().zip(on_host.concat()) {
        assert!((ours - expected).abs() < 1e-3, "{ours} on the GPU, {expected} on the host");
    }
    let tokens: Vec<_> = replayed.iter().map(|logits| likeliest(logits)).collect();
    let barriers = graph.packets().iter().filter(|packet| packet.header.barrier()).count();
    println!("{gpu}: {tokens:?}, from {} nodes with {barriers} barriers", graph.len());
    Ok(())
}

pub(crate) fn compile(gpu: Gpu) -> Result<Vec<u8>, Box<dyn Error>> {
    kernels::compile("hip", include_str!("../kernels/transformer.hip"), &gpu.properties().name)
}

pub(crate) fn by_launches(stream: &mut Stream, model: &mut Model) -> Result<Vec<Vec<f32>>> {
    decode(|token, position| {
        model.step(stream, token.into(), position.into())?;
        model.logits()
    })
}

pub(crate) fn by_graph(
    stream: &mut Stream,
    model: &mut Model,
    build: fn(GraphBuilder) -> Graph,
) -> Result<(Vec<Vec<f32>>, Graph)> {
    let mut builder = stream.graph();
    let params = (builder.param(0), builder.param(0));
    model.step(builder.derive_edges(), params.0, params.1)?;
    let mut graph = build(builder);
    let logits = decode(|token, position| {
        graph.set(params.0, token)?;
        graph.set(params.1, position)?;
        // SAFETY: as in `Model::step`.
        unsafe { stream.replay(&graph) }?;
        model.logits()
    })?;
    Ok((logits, graph))
}

/// Feeds each step's likeliest token to the next, and returns the logits of all.
fn decode(mut step: impl FnMut(u32, u32) -> Result<Vec<f32>>) -> Result<Vec<Vec<f32>>> {
    let mut token = FIRST_TOKEN;
    let next = |position| step(token, position).inspect(|logits| token = likeliest(logits));
    (0..CONTEXT as u32).map(next).collect()
}

fn likeliest(logits: &[f32]) -> u32 {
    (0..).zip(logits).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(token, _)| token)
}
