use hsa_dispatch::Grid;
use hsa_dispatch_ops::Sgemm;
use test_support::Compile;

use crate::rig::{self, Fenced, Rig, Sum};

/// Column-major, with NaN between its columns and nothing after the last.
struct Matrix {
    values: Vec<f32>,
    leading: usize,
    transposed: bool,
}

impl Matrix {
    /// One that is `rows` x `columns` after its transposition. If not `readable`, it is all NaN.
    fn new(rig: &mut Rig, rows: usize, columns: usize, transposed: bool, readable: bool) -> Self {
        let (rows, columns) = if transposed { (columns, rows) } else { (rows, columns) };
        let leading = rows.max(1) + rig.pick(&[0, 0, 1, 7]);
        let mut values = Vec::new();
        for column in (0..columns).filter(|_| rows != 0) {
            values.resize(column * leading, f32::NAN);
            values.extend(if readable { rig.values(rows) } else { vec![f32::NAN; rows] });
        }
        Self { values, leading, transposed }
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        let (row, column) = if self.transposed { (column, row) } else { (row, column) };
        self.values[row + column * self.leading].into()
    }
}

pub(crate) fn products_agree(rig: &mut Rig) {
    for sizes in [[0, 5, 3], [5, 0, 3], [5, 3, 0], [1, 1, 1], [64, 64, 16]] {
        product_agrees(rig, sizes, [false, true], 1.5, 0.5);
    }
    for (alpha, beta) in [(0.0, 0.0), (0.0, 1.0), (0.0, -2.0), (1.0, 0.0)] {
        product_agrees(rig, [9, 7, 5], [true, false], alpha, beta);
    }
    product_agrees(rig, [9, 7, 0], [false; 2], f32::INFINITY, 2.0);
    for case in 0..rig.cases {
        let sizes = [140, 140, 50].map(|most| {
            let most = rig.pick(&[4, most / 2, most]);
            rig.random.usize(1..most)
        });
        let (alpha, beta) = (rig.pick(&[1.0, -0.75]), rig.pick(&[0.0, 1.0, 0.3]));
        product_agrees(rig, sizes, [case & 1 != 0, case & 2 != 0], alpha, beta);
    }
}

fn product_agrees(rig: &mut Rig, sizes: [usize; 3], transposed: [bool; 2], alpha: f32, beta: f32) {
    let [m, n, k] = sizes;
    let a = Matrix::new(rig, m, k, transposed[0], alpha != 0.0);
    let b = Matrix::new(rig, k, n, transposed[1], alpha != 0.0);
    let c = Matrix::new(rig, m, n, false, beta != 0.0);
    let product = Sgemm::new(m, n, k)
        .transpose_a(transposed[0])
        .transpose_b(transposed[1])
        .alpha(alpha)
        .beta(beta)
        .leading_dimensions(a.leading, b.leading, c.leading);
    let [gpu_a, gpu_b, mut gpu_c] = [&a, &b, &c].map(|matrix| Fenced::new(rig.gpu, &matrix.values));
    let (stream, result) = (&mut rig.stream, gpu_c.slice_mut());
    rig.operators.sgemm(stream, &product, gpu_a.slice(), gpu_b.slice(), result).unwrap();

    for (at, actual) in gpu_c.download().into_iter().enumerate() {
        let (row, column) = (at % c.leading, at / c.leading);
        if row >= m {
            assert!(actual.is_nan(), "{product:?} wrote between columns");
            continue;
        }
        let terms = (0..k).filter(|_| alpha != 0.0);
        let terms = terms.map(|i| f64::from(alpha) * a.at(row, i) * b.at(i, column));
        let sum = Sum::of(terms.chain((beta != 0.0).then(|| f64::from(beta) * c.at(row, column))));
        assert!(sum.admits(actual), "{product:?}: {actual} at ({row}, {column}) is not {sum:?}");
    }
}

#[test]
fn bad_products_are_refused_before_anything_is_queued() {
    rig::on_chosen_device(|rig| {
        let [a, b, mut c] = [12, 20, 15].map(|len| rig.gpu.alloc::<f32>(len).unwrap());
        let fitting = Sgemm::new(3, 5, 4);
        for (product, words) in [
            (fitting.leading_dimensions(2, 4, 3), "lda = 2 is too small for A, stored as 3 x 4"),
            (fitting.transpose_b(true).leading_dimensions(3, 4, 3), "ldb = 4 is too small"),
            (Sgemm::new(0, 0, 0).leading_dimensions(1, 1, 0), "ldc = 0 is too small"),
            (fitting.leading_dimensions(3, usize::MAX, 3), "too large for B"),
            (fitting.leading_dimensions(4, 4, 3), "A has 12 values"),
            (Sgemm::new(2, 7, 3), "B has 20 values"),
            (Sgemm::new(4, 4, 1), "C has 15 values"),
            (Sgemm::new(1, 1, 1 << 31), "too large"),
            (Sgemm::new(1 << 20, 1 << 20, 1), "tiles"),
            (Sgemm::new(usize::MAX, usize::MAX, 1), "too large"),
        ] {
            rig.refuses(words, |ops, stream| ops.sgemm(stream, &product, &a, &b, &mut c));
        }
    });
}

const NAIVE: &str = "
kernel void naive(global const float *a, global const float *b, global float *c, uint n) {
  uint row = __builtin_amdgcn_workitem_id_x(), column = __builtin_amdgcn_workgroup_id_x();
  float sum = 0;
  for (uint i = 0; i < n; i++) sum += a[row + i * n] * b[i + column * n];
  c[row + column * n] = sum;
}";

#[test]
fn tiling_saves_fifteen_of_sixteen_global_loads() {
    rig::on_virtual("gfx90a", |rig| {
        const N: usize = 256;
        // Small integers, whose sums are exact in any order.
        let [a, b] = [(); 2].map(|()| {
            let values: Vec<_> = (0..N * N).map(|_| f32::from(rig.random.i8(-8..8))).collect();
            rig.gpu.upload(&values).unwrap()
        });
        let [mut naive_c, mut tiled_c] = [N * N; 2].map(|len| rig.gpu.alloc(len).unwrap());
        // SAFETY: the code is above, and has no constructors.
        let module = unsafe { rig.gpu.load(Compile::opencl(NAIVE, "gfx90a").build()) }.unwrap();
        let (kernel, grid) = (module.kernel("naive").unwrap(), Grid::groups(N).group_size(N));
        let loads = |rig: &mut Rig| {
            rig.stream.synchronize().unwrap();
            virtual_gpu::attached().unwrap().counters().global_loads
        };

        let start = loads(rig);
        // SAFETY: the kernel stays within three matrices of N x N.
        unsafe { rig.stream.launch(&kernel, grid, (&a, &b, &mut naive_c, N as u32)) }.unwrap();
        let naive = loads(rig) - start;
        rig.operators.sgemm(&mut rig.stream, &Sgemm::new(N, N, N), &a, &b, &mut tiled_c).unwrap();
        let tiled = loads(rig) - start - naive;

        assert!(naive_c.to_vec().unwrap() == tiled_c.to_vec().unwrap());
        assert!(tiled >= 2 * (N * N) as u64 && tiled * 16 <= naive, "{tiled} against {naive}");
        assert_eq!((naive, tiled), (16_777_216, 524_288), "docs/operators.md quotes these");
    });
}
