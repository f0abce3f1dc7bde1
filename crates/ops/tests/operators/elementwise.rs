use std::array;

use crate::rig::{self, Fenced, Rig};

pub(crate) fn fills_agree(rig: &mut Rig) {
    for _ in 0..rig.cases.div_ceil(8) {
        for fill in [fill::<1>, fill::<2>, fill::<3>, fill::<4>, fill::<8>, fill::<16>, fill::<24>]
        {
            let (offset, short) = (rig.random.usize(..40), rig.random.usize(..20));
            let len = rig.pick(&[0, 1, short, 1000 + short]);
            fill(rig, offset, len);
        }
    }
}

fn fill<const SIZE: usize>(rig: &mut Rig, offset: usize, len: usize) {
    let value: [u8; SIZE] = array::from_fn(|_| rig.random.u8(1..));
    let range = offset..offset + len * SIZE;
    let mut expected = vec![0; range.end + 40];
    let mut buffer = rig.gpu.upload(&expected).unwrap();
    let part = buffer.slice_mut(range.clone()).unwrap().cast().unwrap();
    rig.operators.fill(&mut rig.stream, part, value).unwrap();
    expected[range].copy_from_slice(&value.repeat(len));
    assert!(buffer.to_vec().unwrap() == expected, "{len} of {value:?} at {offset}");
}

pub(crate) fn sums_agree(rig: &mut Rig) {
    for len in [0, 1, 255, 256, 257, rig.random.usize(..5000)] {
        vecadd(rig, len);
    }
}

fn vecadd(rig: &mut Rig, len: usize) {
    let (a, b) = (rig.values(len), rig.values(len));
    let [gpu_a, gpu_b, mut sum] = [&a, &b, &a].map(|values| Fenced::new(rig.gpu, values));
    rig.operators.vecadd(&mut rig.stream, gpu_a.slice(), gpu_b.slice(), sum.slice_mut()).unwrap();
    assert!(sum.download().into_iter().eq(a.iter().zip(b).map(|(a, b)| a + b)), "{len} values");
}

#[test]
fn long_vectors_loop_in_a_grid_that_the_gpu_holds_at_once() {
    rig::on_virtual("gfx1030", |rig| {
        let gpu = rig.gpu.properties();
        let resident = gpu.compute_units * gpu.max_waves_per_compute_unit * gpu.wavefront_size;
        let recording = virtual_gpu::attached().unwrap().record();
        vecadd(rig, resident as usize * 2 + 3);
        fill::<16>(rig, 5, resident as usize + 300);
        let ours = recording.packets().into_iter().filter(|p| p.kernel.is_some() && !p.internal);
        let grid_x = |bytes: [u8; 64]| u32::from_le_bytes(bytes[12..16].try_into().unwrap());
        assert_eq!(ours.map(|packet| grid_x(packet.bytes)).collect::<Vec<_>>(), [resident; 2]);
    });
}

#[test]
fn unequal_lengths_and_another_gpus_stream_are_refused() {
    rig::on_virtual("gfx90a+gfx1030", |rig| {
        let [a, b, mut sum] = [4, 3, 4].map(|len| rig.gpu.alloc::<f32>(len).unwrap());
        rig.refuses("a has 4 values, b 3", |ops, stream| ops.vecadd(stream, &a, &b, &mut sum));
        let mut other = rig.gpu.runtime().gpu(1).unwrap().stream().unwrap();
        rig.refuses("the stream on GPU 1", |ops, _| ops.fill(&mut other, &mut sum, 0.0));
    });
}

#[test]
fn operators_return_before_the_gpu_runs_and_keep_their_buffers() {
    rig::on_virtual("gfx90a", |rig| {
        let [mut ones, mut sum] = [100; 2].map(|len| rig.gpu.alloc(len).unwrap());
        let hold = virtual_gpu::attached().unwrap().hold();
        rig.operators.fill(&mut rig.stream, &mut ones, 1.0).unwrap();
        rig.operators.vecadd(&mut rig.stream, &ones, &ones, &mut sum).unwrap();
        drop(ones);
        assert!(!rig.stream.query().unwrap());
        drop(hold);
        assert_eq!(sum.to_vec().unwrap(), [2.0; 100]);
    });
}
