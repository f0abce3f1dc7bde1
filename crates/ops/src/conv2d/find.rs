//! Choosing a convolution's algorithm by timing each on the GPU.

use std::time::Duration;

use hsa_dispatch::{Buffer, ErrorKind, Result, Stream};

use super::{Conv2d, ConvAlgorithm};
use crate::Operators;

/// The fastest run counts, so the first one warms the caches.
const RUNS: usize = 3;

/// How long an algorithm took, by the GPU's timestamps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trial {
    /// The algorithm.
    pub algorithm: ConvAlgorithm,
    /// The fastest of its runs.
    pub time: Duration,
}

impl Operators {
    /// Times the algorithms for this shape, and returns at least one, fastest first. One whose
    /// workspace does not fit the GPU is left out.
    ///
    /// It allocates tensors of its own and waits for the stream. The result is remembered: asking
    /// again runs nothing, and [`conv2d`](Self::conv2d) takes the winner.
    pub fn find_conv2d(&self, stream: &mut Stream, convolution: &Conv2d) -> Result<Vec<Trial>> {
        self.check_stream(stream)?;
        let geometry = convolution.geometry()?;
        if let Some(trials) = self.trials.lock().get(&geometry) {
            return Ok(trials.clone());
        }
        let trials = self.time_algorithms(stream, convolution)?;
        // Of threads that race, all report the result that stays.
        Ok(self.trials.lock().entry(geometry).or_insert(trials).clone())
    }

    fn time_algorithms(&self, stream: &mut Stream, convolution: &Conv2d) -> Result<Vec<Trial>> {
        let [input_len, filter_len, output_len] = convolution.lengths()?;
        let mut ones = |len| -> Result<Buffer<f32>> {
            let mut buffer = self.gpu.alloc(len)?;
            self.fill(stream, &mut buffer, 1.0).map(|()| buffer)
        };
        let (input, filter) = (ones(input_len)?, ones(filter_len)?);
        let mut output = self.gpu.alloc(output_len)?;
        let mut trials = Vec::new();
        for &algorithm in ConvAlgorithm::ALL {
            let convolution = convolution.algorithm(algorithm);
            let mut workspace = match self.gpu.alloc(convolution.workspace_len()?) {
                // Unfolding makes a large image many times larger.
                Err(refusal)
                    if refusal.kind() == ErrorKind::OutOfResources && !trials.is_empty() =>
                {
                    continue;
                }
                workspace => workspace?,
            };
            let mut time = Duration::MAX;
            for _ in 0..RUNS {
                let (start, workspace) = (stream.record()?, Some((&mut workspace).into()));
                self.conv2d(stream, &convolution, &input, &filter, &mut output, workspace)?;
                let end = stream.record()?;
                stream.synchronize()?;
                time = time.min(end.elapsed_since(&start)?);
            }
            trials.push(Trial { algorithm, time });
        }
        trials.sort_by_key(|trial| trial.time);
        Ok(trials)
    }
}
