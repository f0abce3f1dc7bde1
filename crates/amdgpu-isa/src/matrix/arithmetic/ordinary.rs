//! The sums that are a sequence of the host's own operations.

use super::{Minifloat, Operands, WIDTH};

const SIGN: u32 = 1 << 31;
const EXPONENT: u32 = 0xff << 23;

/// Replaces a denormal with the zero of its sign.
#[inline(always)]
fn flush(value: f32) -> f32 {
    let bits = value.to_bits();
    f32::from_bits(if bits & EXPONENT == 0 { bits & SIGN } else { bits })
}

/// One fused multiply-add after the other. The mode flushes only the factors.
#[inline(always)]
pub(super) fn single(Operands { factors, depth, dots, sums, .. }: Operands, flushes: bool) {
    if flushes {
        for bits in factors.as_flattened_mut() {
            *bits = flush(f32::from_bits(*bits)).to_bits();
        }
    }
    for (dot, strip) in dots.iter().zip(sums) {
        let mut sums: [f32; WIDTH] = bytemuck::cast(*strip);
        for k in 0..depth {
            let ([a], [b], row) = dot.step(factors, k);
            for lane in 0..WIDTH {
                sums[lane] = f32::from_bits(a[row]).mul_add(f32::from_bits(b[lane]), sums[lane]);
            }
        }
        *strip = bytemuck::cast(sums);
    }
}

/// One fused multiply-add after the other.
#[inline(always)]
pub(super) fn double(Operands { factors, depth, dots, sums, .. }: Operands) {
    let join = |[low, high]: &[super::Strip; 2], lane: usize| {
        f64::from_bits(u64::from(high[lane]) << 32 | u64::from(low[lane]))
    };
    let factors = factors.as_chunks().0;
    for (dot, words) in dots.iter().zip(sums.as_chunks_mut().0) {
        let mut sums = [0.0; WIDTH];
        for (lane, sum) in sums.iter_mut().enumerate() {
            *sum = join(words, lane);
        }
        for k in 0..depth {
            let ([a], [b], row) = dot.step(factors, k);
            for (lane, sum) in sums.iter_mut().enumerate() {
                *sum = join(a, row).mul_add(join(b, lane), *sum);
            }
        }
        for (lane, sum) in sums.iter().enumerate() {
            (words[0][lane], words[1][lane]) = (sum.to_bits() as u32, (sum.to_bits() >> 32) as u32);
        }
    }
}

/// A step adds `N` products in pairs, and then their sum to C. Each operation rounds to `f32` and
/// flushes denormals, and a source below the least normal number counts as positive zero.
#[inline(always)]
pub(super) fn flushing<const N: usize>(operands: Operands, format: Minifloat) {
    let Operands { factors, depth, dots, sums, .. } = operands;
    for bits in factors.as_flattened_mut() {
        let magnitude = *bits & (format.sign() - 1);
        let rebiased = (magnitude << (23 - format.fraction)) + ((127 - format.bias as u32) << 23);
        let special = if magnitude > format.largest() { EXPONENT } else { 0 };
        let wide = *bits << 16 & SIGN | rebiased | special;
        *bits = if magnitude >> format.fraction == 0 { 0 } else { wide };
    }
    for bits in sums.as_flattened_mut() {
        *bits = if *bits & EXPONENT == 0 { 0 } else { *bits };
    }
    for (dot, strip) in dots.iter().zip(sums) {
        let mut sums: [f32; WIDTH] = bytemuck::cast(*strip);
        for k in (0..depth).step_by(N) {
            let (a, b, row) = dot.step::<_, N>(factors, k);
            for lane in 0..WIDTH {
                let product =
                    |n: usize| flush(f32::from_bits(a[n][row]) * f32::from_bits(b[n][lane]));
                let pair = |n: usize| flush(product(n) + product(n + 1));
                let step = if N == 2 { pair(0) } else { flush(pair(0) + pair(2)) };
                sums[lane] = flush(sums[lane] + step);
            }
        }
        *strip = bytemuck::cast(sums);
    }
}

#[derive(Debug, Clone, Copy)]
pub(in crate::matrix) struct Integer {
    pub(super) bits: u32,
    /// For A and for B.
    pub(super) signed: [bool; 2],
    /// The sum saturates each time this many products are added to it. Without this it wraps.
    pub(super) saturates_after: Option<usize>,
}

impl Integer {
    #[inline(always)]
    pub(super) fn accumulate(self, Operands { factors, depth, dots, sums, .. }: Operands) {
        let half = factors.len() / 2;
        for (strips, is_signed) in factors.chunks_mut(half).zip(self.signed) {
            let sign = u32::from(is_signed) << (self.bits - 1);
            for bits in strips.as_flattened_mut() {
                *bits = (*bits ^ sign).wrapping_sub(sign);
            }
        }
        let step = self.saturates_after.unwrap_or(depth);
        for (dot, sums) in dots.iter().zip(sums) {
            for first in (0..depth).step_by(step) {
                let mut products = [0; WIDTH];
                for k in first..first + step {
                    let ([a], [b], row) = dot.step(factors, k);
                    for lane in 0..WIDTH {
                        products[lane] += a[row] as i32 * b[lane] as i32;
                    }
                }
                for lane in 0..WIDTH {
                    let sum = sums[lane] as i32;
                    sums[lane] = match self.saturates_after {
                        Some(_) => sum.saturating_add(products[lane]),
                        None => sum.wrapping_add(products[lane]),
                    } as u32;
                }
            }
        }
    }
}
