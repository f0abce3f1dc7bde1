//! The same work as AQL and as PM4 leaves the same memory.

use std::env;

use fastrand::Rng;
use hsa_dispatch::{
    Buffer, Graph, GraphBuilder, Grid, Kernel, LaunchOrdering, NodeId, Param, Rows, Scope, Stream,
};

use super::*;
use crate::transformer::model::{Model, Weights};

const LEN: usize = 256;
const BUFFERS: usize = 6;
const NAMES: [&str; 4] = ["by_vector", "by_scalar", "through_lds", "in_three_dimensions"];

#[derive(Clone, Copy, PartialEq)]
enum Edges {
    Chain,
    Named,
    Derived,
}

/// A node with its target, its source, and for a launch the index of its kernel's name.
struct Recorded {
    node: NodeId,
    to: usize,
    from: usize,
    kind: Option<usize>,
    has_params: bool,
}

/// A grid of at most [`LEN`] work-items that suits a kind of kernel with any salt below `salts`.
fn grid(kind: usize, seed: u32, salts: u32) -> Grid {
    let mut random = Rng::with_seed(seed.into());
    if NAMES[kind] == "in_three_dimensions" {
        let [items, group] = [[8, 6, 5], [5, 4, 3]].map(|most| most.map(|it| random.u32(1..=it)));
        return Grid::items(items).group_size(group);
    }
    let group = random.u32(1..=4) * 32 - random.u32(..2) * random.u32(..8);
    Grid::items(random.usize(1..=LEN)).group_size(group).lds(4 * (salts + group))
}

struct Case<'a> {
    random: Rng,
    edges: Edges,
    kernels: &'a [Kernel],
    buffers: &'a mut [Buffer<u32>; BUFFERS],
    recorded: Vec<Recorded>,
}

impl Case<'_> {
    fn two_buffers(&mut self, to: Option<usize>) -> [usize; 2] {
        let to = to.unwrap_or_else(|| self.random.usize(..BUFFERS));
        [to, (to + self.random.usize(1..BUFFERS)) % BUFFERS]
    }

    fn record(&mut self, builder: &mut GraphBuilder, salt: Param<u32>) -> hsa_dispatch::Result<()> {
        let ([to, from], random) = (self.two_buffers(None), &mut self.random);
        let [target, source] = self.buffers.get_disjoint_mut([to, from]).unwrap();
        let (choice, len) = (random.usize(..self.kernels.len() + 4), random.usize(1..100));
        let (kind, has_params) = (choice % NAMES.len(), random.u8(..3) == 0);
        let start = builder.map(salt, |salt| salt as usize % 150);
        let node = match (self.kernels.get(choice), kind) {
            (Some(kernel), _) => {
                let conflicts = |it: &&Recorded| it.to == to || it.to == from || it.from == to;
                let after: Vec<_> = match self.edges {
                    Edges::Named => {
                        self.recorded.iter().filter(conflicts).map(|it| it.node).collect()
                    }
                    Edges::Chain => self.recorded.iter().map(|it| it.node).collect(),
                    Edges::Derived => Vec::new(),
                };
                let (seed, value) = (random.u32(..), random.u32(..));
                if has_params {
                    let grid = builder.map(salt, move |it| grid(kind, seed ^ it, it % 256));
                    builder.launch_after(&after, kernel, grid, (target, &*source, salt))
                } else {
                    let grid = grid(kind, seed, 256);
                    builder.launch_after(&after, kernel, grid, (target, &*source, value))
                }
            }
            (None, 0) => builder.copy(target.slice_mut(..len)?, source.slice_at(start, len)?),
            (None, 1) => builder.copy_2d(target, &*source, Rows::new(3, 5).source_pitch(len + 5)),
            (None, 2) => builder.fill(target.slice_mut_at(start, len)?, salt),
            (None, _) => builder.upload(target.slice_mut(..len)?, &vec![random.u32(..); len]),
        }?;
        let kind = self.kernels.get(choice).map(|_| kind);
        self.recorded.push(Recorded { node, to, from, kind, has_params });
        Ok(())
    }

    fn patch(&mut self, graph: &mut Graph) -> hsa_dispatch::Result<()> {
        let at = self.random.usize(..self.recorded.len());
        let Recorded { node, to, kind, has_params, .. } = self.recorded[at];
        let ([_, from], random) = (self.two_buffers(Some(to)), &mut self.random);
        match (random.u8(..4), kind) {
            (0, Some(_)) if self.edges != Edges::Named => {
                graph.set_arg(node, 1, &self.buffers[from])
            }
            (1, Some(_)) if !has_params => graph.set_arg(node, 2, random.u32(..)),
            (2, Some(kind)) if !has_params => graph.set_grid(node, grid(kind, random.u32(..), 256)),
            (3, _) => {
                let [acquire, release] =
                    [(); 2].map(|()| if random.bool() { Scope::System } else { Scope::Agent });
                graph.set_ordering(
                    node,
                    random.bool().then(|| LaunchOrdering::new(acquire, release)),
                )
            }
            _ => Ok(()),
        }
    }

    /// Builds a graph, replays it with patches in between, and returns what the buffers then hold.
    fn run(
        mut self,
        streams: &mut [Stream; 2],
        build: fn(GraphBuilder) -> Graph,
    ) -> hsa_dispatch::Result<Vec<Vec<u32>>> {
        for buffer in &mut *self.buffers {
            buffer.write(&[(); LEN].map(|()| self.random.u32(..)))?;
        }
        let mut builder = streams[0].graph();
        if self.edges == Edges::Derived {
            builder.derive_edges();
        }
        let salt = builder.param(self.random.u32(..));
        (0..self.random.usize(1..20)).try_for_each(|_| self.record(&mut builder, salt))?;
        let mut graph = build(builder);
        for _ in 0..5 {
            let stream = &mut streams[usize::from(self.random.u8(..4) == 0)];
            replay(stream, &graph)?;
            if self.random.bool() {
                stream.synchronize()?;
            }
            (0..self.random.u8(..4)).try_for_each(|_| self.patch(&mut graph))?;
            if self.random.bool() {
                graph.set(salt, self.random.u32(..))?;
            }
        }
        drop(graph);
        self.buffers.iter().map(|buffer| streams[0].download(buffer)).collect()
    }
}

#[test]
fn random_graphs_with_patches_in_flight() {
    let is_full = env::var("HSA_DISPATCH_SOAK").is_ok_and(|value| value == "full");
    on_pm4("", |gpu, _| {
        let kernels =
            ["", "-mwavefrontsize64"].map(|flags| own_kernels(gpu, flags, NAMES)).concat();
        let mut streams = [(); 2].map(|()| gpu.stream().unwrap());
        let mut buffers = [(); BUFFERS].map(|()| gpu.alloc(LEN).unwrap());
        for seed in 0..if is_full { 1000 } else { 9 } {
            let [aql, pm4] = [GraphBuilder::build, as_pm4].map(|build| {
                let edges = [Edges::Chain, Edges::Named, Edges::Derived][seed as usize % 3];
                let (random, buffers) = (Rng::with_seed(seed), &mut buffers);
                let case = Case { random, edges, kernels: &kernels, buffers, recorded: Vec::new() };
                case.run(&mut streams, build).unwrap()
            });
            assert!(aql == pm4, "seed {seed}");
        }
    });
}

#[test]
fn the_transformer() {
    on_pm4("", |gpu, _| {
        let (code, weights) = (transformer::compile(gpu).unwrap(), Weights::random());
        let [aql, pm4] = [GraphBuilder::build, as_pm4].map(|build| {
            let model = &mut Model::new(gpu, &code, &weights).unwrap();
            transformer::by_graph(&mut gpu.stream().unwrap(), model, build).unwrap()
        });
        assert_eq!(aql.0, pm4.0);
        // Of the 37 gaps between its nodes, 10 are no edges. One more drain ends the buffer.
        assert_eq!(pm4.1.pm4().unwrap().to_string().matches("CS_PARTIAL_FLUSH").count(), 27 + 1);
    });
}
