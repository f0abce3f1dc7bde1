//! The model on the GPU, and its step.

use hsa_dispatch::{Arena, Buffer, Gpu, Grid, Kernel, Launcher, Param, Result};

pub(crate) use super::weights::Weights;
use super::weights::{CONTEXT, DIM, HIDDEN, Layer, VOCABULARY};

type Tensor = Buffer<f32>;

pub(crate) struct Model {
    kernels: [Kernel; 5],
    embeddings: Tensor,
    /// Each with the keys and the values of the positions so far.
    layers: Vec<(Layer<Tensor>, [Tensor; 2])>,
    /// The state, its normalized copy, the query, and what attention makes of it.
    vectors: [Tensor; 4],
    /// The hidden layer and its gates.
    hidden: [Tensor; 2],
    logits: Tensor,
    history: Buffer<u32>,
    pinned_logits: Tensor,
}

impl Model {
    pub(crate) fn new(gpu: Gpu, code: &[u8], weights: &Weights) -> Result<Self> {
        // SAFETY: the code has no constructors or destructors.
        let module = unsafe { gpu.load_bytes(code) }?;
        let [a, b, c, d, e] = ["normalize", "project", "project_and_add", "attend", "gate"]
            .map(|name| module.kernel(name));
        let arena = &mut gpu.arena(1 << 20)?;
        let mut layers = Vec::new();
        for layer in &weights.layers {
            let caches = [arena.take(CONTEXT * DIM)?, arena.take(CONTEXT * DIM)?];
            layers.push((layer.try_map(|values| upload(arena, values))?, caches));
        }
        Ok(Self {
            kernels: [a?, b?, c?, d?, e?],
            embeddings: upload(arena, &weights.embeddings)?,
            layers,
            vectors: [arena.take(DIM)?, arena.take(DIM)?, arena.take(DIM)?, arena.take(DIM)?],
            hidden: [arena.take(HIDDEN)?, arena.take(HIDDEN)?],
            logits: arena.take(VOCABULARY)?,
            history: arena.take(CONTEXT)?,
            pinned_logits: gpu.alloc_host(VOCABULARY)?,
        })
    }

    /// Queues or records the work for one token.
    pub(crate) fn step(
        &mut self,
        on: &mut impl Launcher,
        token: Param<u32>,
        position: Param<u32>,
    ) -> Result<()> {
        let [normalize, project, project_and_add, attend, gate] = &self.kernels;
        let ([state, normal, query, attended], [hidden, gates]) =
            (&mut self.vectors, &mut self.hidden);
        let [narrow, wide, words] = [DIM, HIDDEN, VOCABULARY].map(|n| Grid::items(n).group_size(n));
        let with_scores = on.map(position, move |position| narrow.lds(4 * (position + 1)));
        let [embedding, row] = [token, position].map(|it| on.map(it, |it| it as usize * DIM));
        let (slot, n) = (on.map(position, |position| position as usize), DIM as u32);

        on.fill(self.history.slice_mut_at(slot, 1)?, token)?;
        on.copy(&mut *state, self.embeddings.slice_at(embedding, DIM)?)?;
        // SAFETY: each kernel writes one value of its first buffer for each work-item, and reads rows
        // of the length that it is given. The slices at `row` keep `position` within the caches.
        unsafe {
            for (layer, [keys, values]) in &mut self.layers {
                on.launch(normalize, narrow, (&mut *normal, &*state, n))?;
                on.launch(project, narrow, (&mut *query, &layer.query, &*normal, n))?;
                on.launch(
                    project,
                    narrow,
                    (keys.slice_mut_at(row, DIM)?, &layer.key, &*normal, n),
                )?;
                on.launch(
                    project,
                    narrow,
                    (values.slice_mut_at(row, DIM)?, &layer.value, &*normal, n),
                )?;
                on.launch(
                    attend,
                    with_scores,
                    (&mut *attended, &*query, &*keys, &*values, n, position),
                )?;
                on.launch(project_and_add, narrow, (&mut *state, &layer.output, &*attended, n))?;
                on.launch(normalize, narrow, (&mut *normal, &*state, n))?;
                on.launch(project, wide, (&mut *gates, &layer.gate, &*normal, n))?;
                on.launch(project, wide, (&mut *hidden, &layer.up, &*normal, n))?;
                on.launch(gate, wide, (&mut *hidden, &*gates))?;
                on.launch(
                    project_and_add,
                    narrow,
                    (&mut *state, &layer.down, &*hidden, HIDDEN as u32),
                )?;
            }
            on.launch(normalize, narrow, (&mut *normal, &*state, n))?;
            on.launch(project, words, (&mut self.logits, &self.embeddings, &*normal, n))?;
        }
        on.copy(&mut self.pinned_logits, &self.logits)
    }

    /// Waits for the last step.
    pub(crate) fn logits(&self) -> Result<Vec<f32>> {
        self.pinned_logits.to_vec()
    }
}

fn upload(arena: &mut Arena, values: &[f32]) -> Result<Tensor> {
    let mut tensor = arena.take(values.len())?;
    tensor.write(values).map(|()| tensor)
}
