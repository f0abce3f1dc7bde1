//! A process with a GPU, the operators and seeded random values.

use std::env;

use fastrand::Rng;
use hsa_dispatch::{Buffer, ErrorKind, Gpu, Result, Runtime, Stream, raw};
use hsa_dispatch_ops::Operators;
use test_support::{isolated_with, runtime_knows, runtime_library};

pub(crate) struct Rig {
    pub(crate) gpu: Gpu,
    pub(crate) operators: Operators,
    pub(crate) stream: Stream,
    pub(crate) random: Rng,
    /// Random shapes for each operator. `HSA_DISPATCH_OPS_CASES` asks for more.
    pub(crate) cases: usize,
}

pub(crate) fn on_virtual(target: &str, test: impl FnOnce(&mut Rig)) {
    on(&format!("virtual:{target}"), test);
}

pub(crate) fn on_chosen_device(test: impl FnOnce(&mut Rig)) {
    on(&env::var("HSA_DISPATCH_DEVICE").unwrap_or_else(|_| "virtual".into()), test);
}

/// A virtual GPU has its checker on, which must find nothing.
fn on(device: &str, test: impl FnOnce(&mut Rig)) {
    let inherited = env::var("HSA_DISPATCH_VIRTUAL").unwrap_or_default();
    let options = format!("{inherited},check");
    let variables = [
        ("HSA_DISPATCH_DEVICE", device),
        ("HSA_DISPATCH_VIRTUAL", options.trim_start_matches(',')),
    ];
    isolated_with(&variables, || {
        let opened = Runtime::open().and_then(|runtime| runtime.gpu(0));
        let runtime = raw::sys::Library::open(Some(&runtime_library())).unwrap();
        // The pass on another runtime runs the test.
        if device.split_once(':').is_some_and(|(_, target)| !runtime_knows(runtime.path(), target))
        {
            return assert!(opened.is_err(), "the runtime knows {device} after all");
        }
        let gpu = opened.unwrap();
        let cases = env::var("HSA_DISPATCH_OPS_CASES").map_or(24, |cases| cases.parse().unwrap());
        let (operators, stream) = (Operators::load(gpu).unwrap(), gpu.stream().unwrap());
        let random = Rng::with_seed(device.bytes().map(u64::from).sum());
        let mut rig = Rig { gpu, operators, stream, random, cases };
        test(&mut rig);
        rig.stream.synchronize().unwrap();
        assert_eq!(virtual_gpu::attached().map_or(vec![], |device| device.take_findings()), []);
    });
}

impl Rig {
    pub(crate) fn values(&mut self, len: usize) -> Vec<f32> {
        (0..len).map(|_| self.random.f32() * 2.0 - 1.0).collect()
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Asserts that `attempt` is refused with `words`, and queues nothing.
    #[track_caller]
    pub(crate) fn refuses(
        &mut self,
        words: &str,
        attempt: impl FnOnce(&Operators, &mut Stream) -> Result<()>,
    ) {
        let before = self.stream.queue().write_index().unwrap();
        let error = attempt(&self.operators, &mut self.stream).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(self.stream.queue().write_index().unwrap(), before);
    }
}

/// Values with NaN on both sides, which a stray read spreads and a stray write destroys.
pub(crate) struct Fenced {
    buffer: Buffer<f32>,
    len: usize,
}

impl Fenced {
    const MARGIN: usize = 67;

    pub(crate) fn new(gpu: Gpu, values: &[f32]) -> Self {
        let margin = &[f32::NAN; Self::MARGIN][..];
        Self { buffer: gpu.upload(&[margin, values, margin].concat()).unwrap(), len: values.len() }
    }

    pub(crate) fn slice(&self) -> hsa_dispatch::Slice<'_, f32> {
        self.buffer.slice(Self::MARGIN..Self::MARGIN + self.len).unwrap()
    }

    pub(crate) fn slice_mut(&mut self) -> hsa_dispatch::SliceMut<'_, f32> {
        self.buffer.slice_mut(Self::MARGIN..Self::MARGIN + self.len).unwrap()
    }

    #[track_caller]
    pub(crate) fn download(&self) -> Vec<f32> {
        let mut margins = self.buffer.to_vec().unwrap();
        let values = margins.drain(Self::MARGIN..Self::MARGIN + self.len).collect();
        assert!(margins.iter().all(|value| value.is_nan()), "a write left its slice");
        values
    }
}

/// A sum in double precision, with what it takes to bound the error of any order in single.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Sum {
    value: f64,
    magnitude: f64,
    terms: f64,
}

impl Sum {
    pub(crate) fn of(terms: impl IntoIterator<Item = f64>) -> Self {
        terms.into_iter().fold(Self::default(), |sum, term| Self {
            value: sum.value + term,
            magnitude: sum.magnitude + term.abs(),
            terms: sum.terms + 1.0,
        })
    }

    pub(crate) fn admits(self, actual: f32) -> bool {
        let bound = (self.terms + 2.0) * f64::from(f32::EPSILON) * self.magnitude;
        (f64::from(actual) - self.value).abs() <= bound
    }
}
