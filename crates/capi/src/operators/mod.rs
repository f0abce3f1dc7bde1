//! The operators. Each pointer is checked against its allocation before anything is queued.

mod conv2d;

use std::ffi::{c_char, c_void};

use hsa_dispatch::{Buffer, Gpu, Pod, Result, Slice, SliceMut, Stream, bytemuck};
use hsa_dispatch_ops::Sgemm;

use crate::boundary::{array, invalid};
use crate::handle::exclusive;
use crate::memory::{check_apart, view};
use crate::{guard, hsad_status, hsad_stream, operators_on};

/// Floats within one allocation, for one operator.
struct Floats {
    bytes: Buffer<u8>,
    name: &'static str,
}

impl Floats {
    /// # Safety
    /// As for [`view`].
    unsafe fn new(gpu: Gpu, start: *const f32, len: usize, name: &'static str) -> Result<Self> {
        // SAFETY: the caller rules out races.
        let bytes = unsafe { view(gpu, start.cast(), len.saturating_mul(size_of::<f32>()), name) }?;
        Ok(Self { bytes, name })
    }

    fn read(&self) -> Result<Slice<'_, f32>> {
        Slice::from(&self.bytes).cast()
    }

    fn write(&mut self) -> Result<SliceMut<'_, f32>> {
        SliceMut::from(&mut self.bytes).cast()
    }

    fn check_apart(&self, other: &Self) -> Result<()> {
        check_apart([&self.bytes, &other.bytes], [self.name, other.name])
    }
}

/// Queues setting `count` elements at `to` to a `value` of any size.
///
/// One thread per stream. The value is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_fill(
    stream: Option<&mut hsad_stream>,
    to: *mut c_void,
    count: usize,
    value: *const c_void,
    value_bytes: usize,
) -> hsad_status {
    fn fill<T: Pod>(stream: &mut Stream, to: SliceMut<'_, u8>, value: &[u8]) -> Result<()> {
        operators_on(stream.gpu())?.fill(stream, to.cast::<T>()?, *bytemuck::from_bytes(value))
    }
    guard(|| {
        let stream = &mut exclusive(stream)?.stream;
        let fill = match value_bytes {
            1 => fill::<[u8; 1]>,
            2 => fill::<[u8; 2]>,
            4 => fill::<[u8; 4]>,
            8 => fill::<[u8; 8]>,
            16 => fill::<[u8; 16]>,
            _ => |stream: &mut Stream, to: SliceMut<'_, u8>, value: &[u8]| {
                stream.fill_bytes(to, value)
            },
        };
        // SAFETY: the caller has `value_bytes` at `value`, and orders the uses of its memory.
        let (value, mut to) = unsafe {
            let value = array(value.cast::<u8>(), value_bytes, "value")?;
            (value, view(stream.gpu(), to, count.saturating_mul(value_bytes), "to")?)
        };
        fill(stream, (&mut to).into(), value)
    })
}

/// Queues sum = a + b for `count` floats. `sum` may be `a` or `b`, but no shifted part of one.
///
/// One thread per stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_vecadd(
    stream: Option<&mut hsad_stream>,
    a: *const f32,
    b: *const f32,
    sum: *mut f32,
    count: usize,
) -> hsad_status {
    guard(|| {
        let stream = &mut exclusive(stream)?.stream;
        let gpu = stream.gpu();
        // SAFETY: the caller orders the uses of its memory. The work-item that writes a sum is the
        // only one that reads its terms.
        let floats = |start, name| unsafe { Floats::new(gpu, start, count, name) };
        let (a, b, mut sum) = (floats(a, "a")?, floats(b, "b")?, floats(sum, "sum")?);
        for term in [&a, &b].into_iter().filter(|term| term.bytes.address() != sum.bytes.address())
        {
            term.check_apart(&sum)?;
        }
        operators_on(gpu)?.vecadd(stream, a.read()?, b.read()?, sum.write()?)
    })
}

/// Queues C = alpha op(A) op(B) + beta C for column-major matrices, with the arguments of BLAS.
///
/// `trans_a` and `trans_b` are 'N' or 'T' ('C' means 'T'), in either case. C is not read if beta is
/// 0, and A and B are not if alpha is. A matrix that is not touched may be NULL. The elements of C
/// must not be those of A or B. One thread per stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_sgemm(
    stream: Option<&mut hsad_stream>,
    trans_a: c_char,
    trans_b: c_char,
    m: usize,
    n: usize,
    k: usize,
    alpha: f32,
    a: *const f32,
    lda: usize,
    b: *const f32,
    ldb: usize,
    beta: f32,
    c: *mut f32,
    ldc: usize,
) -> hsad_status {
    guard(|| {
        let stream = &mut exclusive(stream)?.stream;
        let product = Sgemm::new(m, n, k)
            .transpose_a(is_transposed(trans_a, "trans_a")?)
            .transpose_b(is_transposed(trans_b, "trans_b")?)
            .alpha(alpha)
            .beta(beta)
            .leading_dimensions(lda, ldb, ldc);
        let (gpu, [a_len, b_len, c_len]) = (stream.gpu(), product.lengths()?);
        // SAFETY: the caller orders the uses of its memory. Blocks of one matrix interleave, so
        // overlap cannot be told from the ranges.
        let floats = |start, len, name| unsafe { Floats::new(gpu, start, len, name) };
        let (a, b, mut c) =
            (floats(a, a_len, "a")?, floats(b, b_len, "b")?, floats(c, c_len, "c")?);
        operators_on(gpu)?.sgemm(stream, &product, a.read()?, b.read()?, c.write()?)
    })
}

fn is_transposed(letter: c_char, name: &str) -> Result<bool> {
    match char::from(letter.to_ne_bytes()[0]) {
        'N' | 'n' => Ok(false),
        'T' | 't' | 'C' | 'c' => Ok(true),
        other => Err(invalid(format_args!("`{name}` is {other:?}, not 'N' or 'T'"))),
    }
}
