//! Sums of products, rounded as each matrix unit rounds them.
//!
//! The loops here run over the 16 lanes of a strip and have no branches, so that the compiler turns
//! them into the host's vector instructions. They are inlined into the one function that is
//! compiled for those, which is why they are plain `for` loops.

mod aligned;
mod ordinary;
mod steps;

use aligned::Aligned;

use super::Minifloat;
use super::decode::Modifiers;
use super::layout::Layout;
use super::table::{Element, Unit};

pub(super) const WIDTH: usize = 16;

/// The bits of 16 elements.
pub(super) type Strip = [u32; WIDTH];

/// The factors of one strip of sums: a row of A and 16 columns of B.
#[derive(Debug, Clone, Copy)]
pub(super) struct Dot {
    a: u8,
    lane: u8,
    b: u8,
}

impl Dot {
    /// The row is in `lane` of A's strips from `a` on, and the columns in B's strips from `b` on.
    pub(super) fn new(a: usize, lane: usize, b: usize) -> Self {
        Self { a: a as u8, lane: lane as u8, b: b as u8 }
    }

    /// The `N` strips of A and of B from depth `k` on, and the row's lane.
    #[inline(always)]
    fn step<T, const N: usize>(self, factors: &[T], k: usize) -> (&[T; N], &[T; N], usize) {
        let from = |first: usize| factors[first + k..].first_chunk().expect("a whole step");
        let (a, b) = (from(self.a.into()), from(factors.len() / 2 + usize::from(self.b)));
        (a, b, usize::from(self.lane) % WIDTH)
    }
}

pub(super) struct Operands<'a> {
    /// A, and then as many strips of B. The arithmetic may overwrite them.
    pub(super) factors: &'a mut [Strip],
    /// One for each strip of the factors, or none.
    pub(super) scales: &'a [Strip],
    pub(super) depth: usize,
    pub(super) dots: &'a [Dot],
    /// C, which becomes D, in the order of `dots`.
    pub(super) sums: &'a mut [Strip],
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Arithmetic {
    Double,
    Single,
    Integer(ordinary::Integer),
    /// gfx90a's 16-bit floats, in steps of 2 or 4 products.
    Flushing {
        format: Minifloat,
        step: usize,
    },
    /// The short floats of all later units.
    Aligned(Aligned),
}

impl Arithmetic {
    pub(super) fn of(layout: Layout, modifiers: Modifiers) -> Self {
        let Layout { unit, shape, .. } = layout;
        match (shape.factors.map(|element| element.minifloat(unit)), shape.sum) {
            ([Some(format), _], _) if unit == Unit::Cdna2 => {
                Self::Flushing { format, step: 2 * layout.factor_registers(0) }
            }
            ([Some(a), Some(b)], sum) => Self::Aligned(Aligned { unit, formats: [a, b], sum }),
            (_, Element::F64) => Self::Double,
            (_, Element::F32) => Self::Single,
            _ => {
                // The bits of a factor that one step takes, as results from hardware show.
                let (step_bits, bits) =
                    (if unit == Unit::Rdna3 { 16 } else { 64 }, shape.factors[0].bits());
                Self::Integer(ordinary::Integer {
                    bits: bits as u32,
                    signed: [1, 2].map(|bit| !unit.is_wmma() || modifiers.neg_lo & bit != 0),
                    saturates_after: modifiers.clamp.then_some(step_bits / bits),
                })
            }
        }
    }

    #[inline(always)]
    pub(super) fn accumulate(self, operands: Operands, flushes_f32: bool) {
        match self {
            Self::Double => ordinary::double(operands),
            Self::Single => ordinary::single(operands, flushes_f32),
            Self::Integer(integer) => integer.accumulate(operands),
            Self::Flushing { format, step: 2 } => ordinary::flushing::<2>(operands, format),
            Self::Flushing { format, .. } => ordinary::flushing::<4>(operands, format),
            Self::Aligned(aligned) => aligned.accumulate(operands),
        }
    }
}
