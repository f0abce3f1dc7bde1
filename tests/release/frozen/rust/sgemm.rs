//! `C += A·Bᵀ`, checked against the host.
//!
//! `HSA_DISPATCH_DEVICE=auto cargo run -p hsa-dispatch-ops --example sgemm`

use hsa_dispatch::{Result, Runtime};
use hsa_dispatch_ops::{Operators, Sgemm};

pub(crate) fn main() -> Result<()> {
    let gpu = Runtime::open()?.gpu(0)?;
    let (operators, mut stream) = (Operators::load(gpu)?, gpu.stream()?);

    // Column-major: A is m x k, B is n x k and C is m x n. Small integers add up exactly.
    let (m, n, k) = (100, 70, 33);
    let matrix = |len: usize, period| (0..len).map(|i| (i % period) as f32).collect::<Vec<_>>();
    let (a, b, c) = (matrix(m * k, 7), matrix(n * k, 11), matrix(m * n, 3));
    let (gpu_a, gpu_b, mut gpu_c) = (gpu.upload(&a)?, gpu.upload(&b)?, gpu.upload(&c)?);

    let product = Sgemm::new(m, n, k).transpose_b(true).beta(1.0);
    operators.sgemm(&mut stream, &product, &gpu_a, &gpu_b, &mut gpu_c)?;

    for (at, value) in stream.download(&gpu_c)?.into_iter().enumerate() {
        let (row, column) = (at % m, at / m);
        let sum: f32 = (0..k).map(|i| a[row + i * m] * b[column + i * n]).sum();
        assert_eq!(value, c[at] + sum, "row {row}, column {column}");
    }
    println!("C += A·Bᵀ is right for {m} x {n} x {k} on {gpu}");
    Ok(())
}
