//! The product of two column-major matrices, by the rules of BLAS.

use hsa_dispatch::{Grid, Result, Slice, SliceMut, Stream};

use crate::{MAX_SIZE, Operators, invalid};

/// `SGEMM_GROUP` and `TILE` in `kernels/sgemm.h`.
const GROUP_SIZE: usize = 256;
const TILE: usize = 64;
/// A packet counts work-items in 32 bits.
const MAX_TILES: usize = u32::MAX as usize / GROUP_SIZE;

/// `C = alpha · op(A) · op(B) + beta · C`, where `op(A)` is m × k, `op(B)` is k × n and C is m × n.
///
/// Matrices are column-major. As in BLAS, C is not read if beta is 0, and A and B are not if alpha is.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Sgemm {
    m: usize,
    n: usize,
    k: usize,
    transposed: [bool; 2],
    alpha: f32,
    beta: f32,
    leading: [Option<usize>; 3],
}

/// A matrix as it is stored.
#[derive(Clone, Copy)]
struct Stored {
    name: char,
    rows: usize,
    columns: usize,
    leading: usize,
}

/// Products that share one B. Their A and C follow each other with no gap.
#[derive(Clone, Copy)]
pub(crate) struct Batch(pub(crate) usize);

impl Sgemm {
    /// `C = A · B`, with no gaps between columns.
    pub fn new(m: usize, n: usize, k: usize) -> Self {
        Self { m, n, k, transposed: [false; 2], alpha: 1.0, beta: 0.0, leading: [None; 3] }
    }

    /// Whether `op(A)` is the transpose of A, which is then stored as k × m.
    pub fn transpose_a(mut self, transpose: bool) -> Self {
        self.transposed[0] = transpose;
        self
    }

    /// Whether `op(B)` is the transpose of B, which is then stored as n × k.
    pub fn transpose_b(mut self, transpose: bool) -> Self {
        self.transposed[1] = transpose;
        self
    }

    /// The factor of the product.
    pub fn alpha(self, alpha: f32) -> Self {
        Self { alpha, ..self }
    }

    /// The factor of what C held before.
    pub fn beta(self, beta: f32) -> Self {
        Self { beta, ..self }
    }

    /// The values from one stored column to the next, for each matrix: at least its rows, and 1.
    pub fn leading_dimensions(self, lda: usize, ldb: usize, ldc: usize) -> Self {
        Self { leading: [lda, ldb, ldc].map(Some), ..self }
    }

    /// Checks the shape, and returns how many values the buffers of A, B and C need.
    ///
    /// A last column needs no padding, and a matrix that is not touched needs nothing.
    pub fn lengths(&self) -> Result<[usize; 3]> {
        let Self { m, n, k, .. } = *self;
        if m.max(n).max(k) > MAX_SIZE || self.tiles() > MAX_TILES {
            return Err(invalid(format_args!("sgemm: m = {m}, n = {n} and k = {k} are too large"))
                .with_fix(format_args!(
                    "keep each below 2^31, and C within {MAX_TILES} tiles of {TILE} x {TILE}"
                )));
        }
        let [a, b, c] = self.stored().map(Stored::len);
        let (a, b, c) = (a?, b?, c?);
        Ok(match self.depth() {
            0 if self.beta == 1.0 => [0; 3],
            0 => [0, 0, c],
            _ => [a, b, c],
        })
    }

    /// The terms of each sum that are really computed.
    fn depth(&self) -> usize {
        if self.alpha == 0.0 || self.m == 0 || self.n == 0 { 0 } else { self.k }
    }

    fn tiles(&self) -> usize {
        self.m.div_ceil(TILE) * self.n.div_ceil(TILE)
    }

    fn stored(&self) -> [Stored; 3] {
        let stored = |name, rows: usize, columns, transposed, leading: Option<usize>| {
            let (rows, columns) = if transposed { (columns, rows) } else { (rows, columns) };
            Stored { name, rows, columns, leading: leading.unwrap_or(rows.max(1)) }
        };
        [
            stored('A', self.m, self.k, self.transposed[0], self.leading[0]),
            stored('B', self.k, self.n, self.transposed[1], self.leading[1]),
            stored('C', self.m, self.n, false, self.leading[2]),
        ]
    }
}

impl Stored {
    fn len(self) -> Result<usize> {
        let Self { name, rows, columns, leading } = self;
        let refusal = |fault| {
            let ld = name.to_ascii_lowercase();
            invalid(format_args!(
                "sgemm: ld{ld} = {leading} is {fault} for {name}, stored as {rows} x {columns}"
            ))
        };
        if leading < rows.max(1) {
            return Err(refusal("too small").with_fix(format_args!(
                "matrices are column-major, so make it at least {}",
                rows.max(1)
            )));
        }
        if rows == 0 || columns == 0 {
            return Ok(0);
        }
        let len = leading.checked_mul(columns - 1).and_then(|start| start.checked_add(rows));
        len.ok_or_else(|| refusal("too large"))
    }
}

impl Operators {
    /// Queues a matrix product. Each buffer has at least its share of [`Sgemm::lengths`].
    pub fn sgemm<'a>(
        &self,
        stream: &mut Stream,
        product: &Sgemm,
        a: impl Into<Slice<'a, f32>>,
        b: impl Into<Slice<'a, f32>>,
        c: impl Into<SliceMut<'a, f32>>,
    ) -> Result<()> {
        self.check_stream(stream)?;
        self.sgemm_batch(stream, product, Batch(1), a.into(), b.into(), c.into())
    }

    pub(crate) fn sgemm_batch(
        &self,
        stream: &mut Stream,
        product: &Sgemm,
        Batch(count): Batch,
        a: Slice<'_, f32>,
        b: Slice<'_, f32>,
        c: SliceMut<'_, f32>,
    ) -> Result<()> {
        let ([a_len, b_len, c_len], stored) = (product.lengths()?, product.stored());
        let needs = [a_len.saturating_mul(count), b_len, c_len.saturating_mul(count)];
        for ((matrix, needs), has) in stored.iter().zip(needs).zip([a.len(), b.len(), c.len()]) {
            if has < needs {
                let Stored { name, rows, columns, leading } = matrix;
                return Err(invalid(format_args!(
                    "sgemm: {name} has {has} values, but {rows} x {columns} with a leading \
                     dimension of {leading} takes {needs}"
                )));
            }
        }
        if c_len == 0 {
            return Ok(());
        }
        let ([lda, ldb, ldc], k) = (stored.map(|matrix| matrix.leading), product.depth());
        let (a_row, a_depth) = if product.transposed[0] { (lda, 1) } else { (1, lda) };
        let (b_column, b_depth) = if product.transposed[1] { (1, ldb) } else { (ldb, 1) };
        // An empty sum stays 0 even if alpha is not finite.
        let alpha = if k == 0 { 0.0 } else { product.alpha };
        let (m, n, k, beta) = (product.m as u32, product.n as u32, k as u32, product.beta);
        let grid = Grid::groups([product.tiles(), count]).group_size([GROUP_SIZE, 1]);
        let args =
            (a, a_row, a_depth, a_len, b, b_column, b_depth, c, ldc, c_len, m, n, k, alpha, beta);
        // SAFETY: the kernel stays within the three matrices, which fit their buffers.
        unsafe { stream.launch(&self.sgemm, grid, args) }
    }
}
