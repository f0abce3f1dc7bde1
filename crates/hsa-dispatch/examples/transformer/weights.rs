//! The model's sizes and weights, and the same step on the host.

pub(crate) const DIM: usize = 32;
pub(crate) const HIDDEN: usize = 64;
pub(crate) const VOCABULARY: usize = 48;
pub(crate) const CONTEXT: usize = 6;
const LAYERS: usize = 3;

/// The matrices of one layer, row by row.
pub(crate) struct Layer<M> {
    pub(crate) query: M,
    pub(crate) key: M,
    pub(crate) value: M,
    pub(crate) output: M,
    pub(crate) gate: M,
    pub(crate) up: M,
    pub(crate) down: M,
}

impl Layer<Vec<f32>> {
    pub(crate) fn try_map<M, E>(
        &self,
        mut map: impl FnMut(&[f32]) -> Result<M, E>,
    ) -> Result<Layer<M>, E> {
        Ok(Layer {
            query: map(&self.query)?,
            key: map(&self.key)?,
            value: map(&self.value)?,
            output: map(&self.output)?,
            gate: map(&self.gate)?,
            up: map(&self.up)?,
            down: map(&self.down)?,
        })
    }
}

pub(crate) struct Weights {
    pub(crate) embeddings: Vec<f32>,
    pub(crate) layers: [Layer<Vec<f32>>; LAYERS],
}

/// For each layer, the key and the value of each position so far.
type Cache = [Vec<[Vec<f32>; 2]>; LAYERS];

impl Weights {
    pub(crate) fn random() -> Self {
        let mut seed = 1u32;
        let mut next = move |_| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            seed as f32 / u32::MAX as f32 - 0.5
        };
        let mut matrix = |rows: usize| (0..rows * DIM).map(&mut next).collect();
        let layers = [(); LAYERS].map(|()| {
            let [query, key, value, output, gate, up, down] =
                [DIM, DIM, DIM, DIM, HIDDEN, HIDDEN, HIDDEN].map(&mut matrix);
            Layer { query, key, value, output, gate, up, down }
        });
        Self { layers, embeddings: matrix(VOCABULARY) }
    }

    pub(crate) fn step_on_host(&self, token: u32, cache: &mut Cache) -> Vec<f32> {
        let mut state = self.embeddings[token as usize * DIM..][..DIM].to_vec();
        for (layer, past) in self.layers.iter().zip(cache) {
            let normal = normalize(&state);
            past.push([project(&layer.key, &normal), project(&layer.value, &normal)]);
            let query = project(&layer.query, &normal);
            let weight = |key: &[f32]| (dot(&query, key) / (DIM as f32).sqrt()).exp();
            let total: f32 = past.iter().map(|[key, _]| weight(key)).sum();
            let mix =
                |at: usize| past.iter().map(|[key, value]| weight(key) / total * value[at]).sum();
            state = add(&state, &project(&layer.output, &Vec::from_iter((0..DIM).map(mix))));
            let normal = normalize(&state);
            let pairs = project(&layer.up, &normal).into_iter().zip(project(&layer.gate, &normal));
            let hidden: Vec<_> =
                pairs.map(|(up, gate)| up * gate / (1.0 + (-gate).exp())).collect();
            state = add(&state, &project(&layer.down, &hidden));
        }
        project(&self.embeddings, &normalize(&state))
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(a: &[f32], b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

fn project(matrix: &[f32], x: &[f32]) -> Vec<f32> {
    matrix.chunks(x.len()).map(|row| dot(row, x)).collect()
}

fn normalize(x: &[f32]) -> Vec<f32> {
    let size = (dot(x, x) / x.len() as f32 + 1e-5).sqrt();
    x.iter().map(|value| value / size).collect()
}
