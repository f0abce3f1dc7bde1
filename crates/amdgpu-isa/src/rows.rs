//! Vector registers as rows of 64 lanes, and the lane masks that go with them.
//!
//! The loops here are inlined into the interpreter, which is compiled once for the baseline
//! processor and once for [`has_simd`].

use std::ops::{Index, IndexMut};

use bytemuck::Zeroable;

/// Whether this processor has the features that the vectorised code is compiled for.
pub(crate) fn has_simd() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// One 32-bit register of every lane. A wave32 leaves the upper half idle.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Row(pub(crate) [u32; 64]);

impl Row {
    pub(crate) const ZERO: Self = Self([0; 64]);

    /// Each lane's bit within its half of a mask.
    const BITS: Self = {
        let (mut row, mut lane) = (Self::ZERO, 0);
        while lane < 64 {
            row.0[lane] = 1 << (lane % 32);
            lane += 1;
        }
        row
    };

    #[inline(always)]
    pub(crate) fn from_fn(mut value: impl FnMut(usize) -> u32) -> Self {
        let mut row = Self::ZERO;
        for lane in 0..64 {
            row.0[lane] = value(lane);
        }
        row
    }

    #[inline(always)]
    pub(crate) fn update(&mut self, change: impl Fn(u32) -> u32) {
        for value in &mut self.0 {
            *value = change(*value);
        }
    }

    /// Sets the lanes of `mask` to a value other than zero, and the rest to zero.
    #[inline(always)]
    pub(crate) fn expand(&mut self, mask: u64) {
        for lane in 0..32 {
            self.0[lane] = mask as u32 & Self::BITS.0[lane];
            self.0[lane + 32] = (mask >> 32) as u32 & Self::BITS.0[lane];
        }
    }

    /// Copies the lanes of `mask` from `source`.
    #[inline(always)]
    pub(crate) fn blend(&mut self, source: &Self, mask: u64) {
        if mask == u64::MAX {
            *self = *source;
        } else if mask == u64::from(u32::MAX) {
            self.0[..32].copy_from_slice(&source.0[..32]);
        } else {
            let mut chosen = Self::ZERO;
            chosen.expand(mask);
            for lane in 0..64 {
                let keep = u32::from(chosen.0[lane] == 0).wrapping_neg();
                self.0[lane] = self.0[lane] & keep | source.0[lane] & !keep;
            }
        }
    }

    /// The mask of the lanes whose top bit is set.
    #[inline(always)]
    pub(crate) fn signs(&self) -> u64 {
        signs(&self.0)
    }
}

/// The top bits of 32 or 64 values.
#[inline(always)]
fn signs<const N: usize>(values: &[u32; N]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32};
        let mut mask = 0;
        for (index, lanes) in values.as_chunks::<16>().0.iter().enumerate() {
            let [a, b, c, d]: [__m128i; 4] = bytemuck::cast(*lanes);
            // SAFETY: SSE2 is part of x86-64.
            let signs = unsafe {
                _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)))
            };
            mask |= u64::from(signs as u16) << (16 * index);
        }
        mask
    }
    #[cfg(not(target_arch = "x86_64"))]
    (0..N).fold(0, |mask, lane| mask | u64::from(values[lane] >> 31) << lane)
}

impl Index<usize> for Row {
    type Output = u32;
    #[inline(always)]
    fn index(&self, lane: usize) -> &u32 {
        &self.0[lane]
    }
}

impl IndexMut<usize> for Row {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.0[lane]
    }
}

/// The mask of the lanes that pass `test`.
#[inline(always)]
pub(crate) fn lanes_where(test: impl Fn(usize) -> bool) -> u64 {
    Row::from_fn(|lane| u32::from(test(lane)).wrapping_neg()).signs()
}

/// Those of `lanes` that pass `test`, with half the work if they are among the first 32.
#[inline(always)]
pub(crate) fn passing(lanes: u64, test: impl Fn(usize) -> bool) -> u64 {
    let half = |first: usize| {
        let mut outcomes = [0; 32];
        for (lane, outcome) in outcomes.iter_mut().enumerate() {
            *outcome = u32::from(test(first + lane)).wrapping_neg();
        }
        signs(&outcomes)
    };
    lanes & if lanes >> 32 == 0 { half(0) } else { half(0) | half(32) << 32 }
}

/// The lanes of `mask`, lowest first.
#[inline(always)]
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lowest lane of `mask`, or lane 0 if it is empty.
#[inline(always)]
pub(crate) fn first_lane(mask: u64) -> usize {
    mask.trailing_zeros() as usize % 64
}

/// Two rows that hold the halves of 64-bit values.
#[derive(Clone, Copy)]
pub(crate) struct RowPair<'a>(pub(crate) &'a Row, pub(crate) &'a Row);

impl RowPair<'_> {
    #[inline(always)]
    pub(crate) fn get(self, lane: usize) -> u64 {
        u64::from(self.1[lane]) << 32 | u64::from(self.0[lane])
    }
}

/// A wave's VGPRs, then its accumulation registers, then rows of the interpreter's own.
pub(crate) struct RowFile([Row; Self::ROWS]);

// SAFETY: the file consists of integers.
unsafe impl Zeroable for RowFile {}

impl RowFile {
    /// The first accumulation register.
    pub(crate) const ACCUMULATORS: u16 = 256;
    /// Always zero. The gap before it takes register ranges that run off the end.
    pub(crate) const ZERO: u16 = 544;
    /// Each lane's number.
    pub(crate) const LANE: u16 = 545;
    /// Four pairs, for sources that are not plain registers.
    pub(crate) const STAGING: u16 = 546;
    const ROWS: usize = 554;

    pub(crate) fn new() -> Box<Self> {
        let mut file: Box<Self> = bytemuck::zeroed_box();
        file[Self::LANE] = Row::from_fn(|lane| lane as u32);
        file
    }

    /// Row `index` and the next. Clamping, unlike a check, vanishes when the pair is not used.
    #[inline(always)]
    pub(crate) fn pair(&self, index: u16) -> RowPair<'_> {
        let index = usize::from(index).min(Self::ROWS - 2);
        RowPair(&self.0[index], &self.0[index + 1])
    }

    /// `N` consecutive rows.
    #[inline(always)]
    pub(crate) fn range<const N: usize>(&mut self, first: u16) -> &mut [Row; N] {
        self.0[usize::from(first)..].first_chunk_mut().expect("registers end before the file does")
    }
}

impl Index<u16> for RowFile {
    type Output = Row;
    #[inline(always)]
    fn index(&self, index: u16) -> &Row {
        &self.0[usize::from(index)]
    }
}

impl IndexMut<u16> for RowFile {
    #[inline(always)]
    fn index_mut(&mut self, index: u16) -> &mut Row {
        &mut self.0[usize::from(index)]
    }
}
