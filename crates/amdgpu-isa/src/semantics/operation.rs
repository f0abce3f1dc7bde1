//! Turns a function of one lane into something that the executor can call.
//!
//! [`op`] compiles the function once, to be called lane by lane. [`wide`] also compiles it into a
//! loop over whole rows, which the compiler vectorises. That costs build time, so it is kept for
//! the operations that kernels spend their time in.

use std::marker::PhantomData;

use super::Formula;
use super::value::{Outcome, Parameter, Type, Value};
use crate::rows::{Row, RowFile, lanes_of};

/// The operands of an operation.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Signature {
    pub(crate) parameters: &'static [Parameter],
    pub(crate) result: Option<Type>,
    pub(crate) flag: bool,
}

/// The outcome of every lane, before it is written to registers.
pub(crate) struct Results {
    pub(crate) low: Row,
    pub(crate) high: Row,
    /// All ones or all zeros in each lane.
    pub(crate) flag: Row,
}

impl Results {
    pub(crate) const EMPTY: Self = Self { low: Row::ZERO, high: Row::ZERO, flag: Row::ZERO };

    #[inline(always)]
    pub(crate) fn value(&self, lane: usize) -> u64 {
        u64::from(self.high[lane]) << 32 | u64::from(self.low[lane])
    }

    #[inline(always)]
    pub(crate) fn set_value(&mut self, lane: usize, value: u64) {
        self.low[lane] = value as u32;
        self.high[lane] = (value >> 32) as u32;
    }
}

/// What an instruction computes.
pub(crate) struct Operation {
    pub(crate) signature: Signature,
    /// The operation sees denormal sources whatever the mode says.
    pub(crate) keeps_denormals: bool,
    /// How to compute the result in a rounding mode other than nearest, if the mode applies.
    pub(crate) formula: Option<Formula>,
    lane: Box<dyn LaneKernel>,
    rows: Option<Box<dyn RowKernel>>,
}

impl Operation {
    #[inline(never)]
    fn new(
        signature: &Signature,
        lane: Box<dyn LaneKernel>,
        rows: Option<Box<dyn RowKernel>>,
    ) -> Self {
        Self { signature: *signature, keeps_denormals: false, formula: None, lane, rows }
    }

    pub(super) fn keeping_denormals(self) -> Self {
        Self { keeps_denormals: true, ..self }
    }

    pub(super) fn rounded_as(self, formula: Formula) -> Self {
        Self { formula: Some(formula), ..self }
    }

    /// The value and the flag for one set of sources.
    #[inline(always)]
    pub(crate) fn scalar(&self, a: u64, b: u64, c: u64) -> (u64, bool) {
        self.lane.call(a, b, c, 0)
    }

    /// Computes at least the `active` lanes from the rows that `sources` name.
    ///
    /// # Safety
    ///
    /// `SIMD` is set only if [`crate::rows::has_simd`].
    #[inline(always)]
    pub(crate) unsafe fn vector<const SIMD: bool>(
        &self,
        file: &RowFile,
        sources: &[u16; 4],
        active: u64,
        results: &mut Results,
    ) {
        match &self.rows {
            Some(kernel) if SIMD => {
                let lanes = if active >> 32 == 0 { 32 } else { 64 };
                // SAFETY: the caller checked the processor's features.
                unsafe { kernel.call(file, sources, lanes, results) }
            }
            _ => self.lane_by_lane(file, sources, active, results),
        }
    }

    #[inline(never)]
    fn lane_by_lane(&self, file: &RowFile, sources: &[u16; 4], active: u64, results: &mut Results) {
        // Every source is read as a pair, and a narrower parameter drops the high half.
        let [a, b, c, d] = sources.map(|index| file.pair(index));
        for lane in lanes_of(active) {
            let (value, flag) = self.lane.call(a.get(lane), b.get(lane), c.get(lane), d.get(lane));
            results.set_value(lane, value);
            results.flag[lane] = u32::from(flag).wrapping_neg();
        }
    }
}

/// An operation that runs lane by lane.
pub(super) fn op<A: 'static, F: Function<A>>(function: F) -> Operation {
    Operation::new(&F::SIGNATURE, Box::new(Kernel(function, PhantomData)), None)
}

/// An operation that runs in the host's vector instructions.
pub(super) fn wide<A: 'static, F: Function<A>>(function: F) -> Operation {
    let kernel = || Box::new(Kernel(function, PhantomData));
    Operation::new(&F::SIGNATURE, kernel(), Some(kernel()))
}

/// A function whose parameters, the tuple `A`, are [`Value`]s.
pub(super) trait Function<A>: Copy + Send + Sync + 'static {
    const SIGNATURE: Signature;
    fn apply(&self, a: u64, b: u64, c: u64, d: u64) -> (u64, bool);
}

macro_rules! function {
    ($($type:ident $name:ident),*; $($unused:ident)*) => {
        impl<F, R: Outcome, $($type: Value),*> Function<($($type,)*)> for F
        where
            F: Fn($($type),*) -> R + Copy + Send + Sync + 'static,
        {
            const SIGNATURE: Signature = Signature {
                parameters: &[$(Parameter { ty: $type::TYPE, role: $type::ROLE }),*],
                result: R::VALUE,
                flag: R::FLAG,
            };

            #[inline(always)]
            fn apply(&self, $($name: u64,)* $($unused: u64),*) -> (u64, bool) {
                self($($type::from_register($name)),*).split()
            }
        }
    };
}

function!(A a; _b _c _d);
function!(A a, B b; _c _d);
function!(A a, B b, C c; _d);
function!(A a, B b, C c, D d;);

struct Kernel<F, A>(F, PhantomData<fn(A)>);

trait LaneKernel: Send + Sync {
    fn call(&self, a: u64, b: u64, c: u64, d: u64) -> (u64, bool);
}

impl<A, F: Function<A>> LaneKernel for Kernel<F, A> {
    fn call(&self, a: u64, b: u64, c: u64, d: u64) -> (u64, bool) {
        self.0.apply(a, b, c, d)
    }
}

trait RowKernel: Send + Sync {
    /// Computes the first `lanes` lanes, 32 or 64.
    ///
    /// # Safety
    ///
    /// [`crate::rows::has_simd`] holds.
    unsafe fn call(&self, file: &RowFile, sources: &[u16; 4], lanes: usize, results: &mut Results);
}

impl<A, F: Function<A>> RowKernel for Kernel<F, A> {
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt"))]
    unsafe fn call(&self, file: &RowFile, sources: &[u16; 4], lanes: usize, results: &mut Results) {
        let (a, b) = (file.pair(sources[0]), file.pair(sources[1]));
        let (c, d) = (file.pair(sources[2]), file.pair(sources[3]));
        // A variable count that is plainly a multiple of 32 gives one vector loop and no tail.
        for lane in 0..(lanes / 32).min(2) * 32 {
            let (value, flag) = self.0.apply(a.get(lane), b.get(lane), c.get(lane), d.get(lane));
            if const { F::SIGNATURE.result.is_some() } {
                results.low[lane] = value as u32;
            }
            if const { matches!(F::SIGNATURE.result, Some(ty) if ty.is_wide()) } {
                results.high[lane] = (value >> 32) as u32;
            }
            if const { F::SIGNATURE.flag } {
                results.flag[lane] = u32::from(flag).wrapping_neg();
            }
        }
    }
}
