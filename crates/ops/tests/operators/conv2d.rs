use hsa_dispatch_ops::{Conv2d, ConvAlgorithm};

use crate::rig::{self, Fenced, Rig, Sum};

#[derive(Debug, Clone, Copy)]
struct Case {
    input: [usize; 4],
    filter: [usize; 4],
    padding: [usize; 2],
    stride: [usize; 2],
    dilation: [usize; 2],
}

impl Case {
    fn plain(input: [usize; 4], filter: [usize; 4]) -> Self {
        Self { input, filter, padding: [0; 2], stride: [1; 2], dilation: [1; 2] }
    }

    fn random(rig: &mut Rig) -> Self {
        let mut up_to = |most| rig.random.usize(1..=most);
        let channels = up_to(4);
        Self {
            input: [up_to(3), channels, up_to(14), up_to(14)],
            filter: [up_to(10), channels, up_to(4), up_to(4)],
            padding: [up_to(4) - 1, up_to(4) - 1],
            stride: [up_to(3), up_to(3)],
            dilation: [up_to(3), up_to(3)],
        }
    }

    fn convolution(&self) -> Conv2d {
        let plain = Conv2d::new(self.input, self.filter);
        plain.padding(self.padding).stride(self.stride).dilation(self.dilation)
    }

    /// Where each window starts in the padded input: slide it until it no longer fits.
    fn starts(&self, axis: usize) -> Vec<usize> {
        let padded = self.input[2 + axis] + 2 * self.padding[axis];
        let fits =
            |start: &usize| start + (self.filter[2 + axis] - 1) * self.dilation[axis] < padded;
        (0..).step_by(self.stride[axis]).take_while(fits).collect()
    }

    fn reference(&self, input: &[f32], filter: &[f32]) -> Vec<Sum> {
        let ([images, channels, height, width], [filters, _, rows, columns]) =
            (self.input, self.filter);
        let padded = |plane: usize, y: usize, x: usize| {
            let y = y.checked_sub(self.padding[0]).filter(|&y| y < height)?;
            let x = x.checked_sub(self.padding[1]).filter(|&x| x < width)?;
            Some(input[(plane * height + y) * width + x])
        };
        let (taps, tops, lefts) = (channels * rows * columns, self.starts(0), self.starts(1));
        let mut sums = Vec::new();
        for plane in 0..images * filters {
            let weights = &filter[plane % filters * taps..][..taps];
            for (top, left) in tops.iter().flat_map(|top| lefts.iter().map(move |x| (top, x))) {
                sums.push(Sum::of(weights.iter().enumerate().map(|(tap, &weight)| {
                    let channel = plane / filters * channels + tap / (rows * columns);
                    let y = top + tap / columns % rows * self.dilation[0];
                    let x = left + tap % columns * self.dilation[1];
                    f64::from(weight) * f64::from(padded(channel, y, x).unwrap_or(0.0))
                })));
            }
        }
        sums
    }
}

pub(crate) fn convolutions_agree(rig: &mut Rig) {
    for case in [
        Case::plain([0, 2, 5, 5], [3, 2, 3, 3]),
        Case::plain([2, 0, 5, 5], [3, 0, 3, 3]),
        Case::plain([2, 2, 5, 5], [0, 2, 3, 3]),
        Case { padding: [2, 1], ..Case::plain([2, 2, 0, 5], [3, 2, 3, 3]) },
        Case::plain([3, 19, 9, 8], [67, 19, 1, 1]),
    ] {
        convolution_agrees(rig, case);
    }
    for _ in 0..rig.cases {
        let case = Case::random(rig);
        convolution_agrees(rig, case);
    }
}

fn convolution_agrees(rig: &mut Rig, case: Case) {
    let shape = [case.input[0], case.filter[0], case.starts(0).len(), case.starts(1).len()];
    if shape[2..].contains(&0) {
        let refusal = case.convolution().output_shape().unwrap_err();
        return assert!(refusal.to_string().contains("exceeds the padded input"), "{refusal}");
    }
    assert_eq!(case.convolution().output_shape().unwrap(), shape, "{case:?}");
    let [input, filter] = [case.input, case.filter].map(|shape| rig.values(shape.iter().product()));
    let expected = case.reference(&input, &filter);
    let [input, filter] = [input, filter].map(|values| Fenced::new(rig.gpu, &values));
    for &algorithm in ConvAlgorithm::ALL {
        let convolution = case.convolution().algorithm(algorithm);
        // Room for only some of the images takes several passes.
        let (images, ample) = (shape[0].max(1), convolution.workspace_len().unwrap());
        let workspace_len = ample / images * rig.random.usize(1..=images);
        let [mut output, mut workspace] =
            [expected.len(), workspace_len].map(|len| Fenced::new(rig.gpu, &vec![f32::NAN; len]));
        let (stream, results) = (&mut rig.stream, output.slice_mut());
        let (input, filter, room) = (input.slice(), filter.slice(), Some(workspace.slice_mut()));
        rig.operators.conv2d(stream, &convolution, input, filter, results, room).unwrap();
        workspace.download();
        for (at, (actual, sum)) in output.download().into_iter().zip(&expected).enumerate() {
            assert!(sum.admits(actual), "{convolution:?}: {actual} at {at} is not {sum:?}");
        }
    }
}

#[test]
fn batches_and_channels_may_outnumber_the_groups_of_an_axis() {
    rig::on_virtual("gfx1030", |rig| {
        // The product has a group of 256 for each image, which would take the interpreter long.
        let many = 65535 + 2;
        let values = rig.values(many);
        let (input, two) = (rig.gpu.upload(&values).unwrap(), rig.gpu.upload(&[2.0]).unwrap());
        let mut output = rig.gpu.alloc(many).unwrap();
        let direct = Conv2d::new([many, 1, 1, 1], [1; 4]).algorithm(ConvAlgorithm::Direct);
        rig.operators.conv2d(&mut rig.stream, &direct, &input, &two, &mut output, None).unwrap();
        assert!(output.to_vec().unwrap().into_iter().eq(values.iter().map(|value| value * 2.0)));

        let mut last_only = vec![0.0; many];
        last_only[many - 1] = 2.0;
        let (filter, mut sum) = (rig.gpu.upload(&last_only).unwrap(), rig.gpu.alloc(1).unwrap());
        let shape = [1, many, 1, 1];
        let gemm = Conv2d::new(shape, shape).stride([2, 2]).algorithm(ConvAlgorithm::Gemm);
        let mut workspace = rig.gpu.zeroed(many).unwrap();
        let workspace = Some((&mut workspace).into());
        rig.operators.conv2d(&mut rig.stream, &gemm, &input, &filter, &mut sum, workspace).unwrap();
        assert_eq!(sum.to_vec().unwrap(), [values[many - 1] * 2.0]);
    });
}

#[test]
fn find_times_each_algorithm_once_and_its_winner_is_used() {
    rig::on_virtual("gfx90a", |rig| {
        let device = virtual_gpu::attached().unwrap();
        let kernels_of = |rig: &mut Rig, convolution: &Conv2d, workspace_len| {
            let lengths = convolution.lengths().unwrap();
            let [input, filter, mut output] = lengths.map(|len| rig.gpu.zeroed(len).unwrap());
            let mut workspace = rig.gpu.alloc(workspace_len).unwrap();
            let (recording, stream) = (device.record(), &mut rig.stream);
            let room = Some((&mut workspace).into());
            rig.operators.conv2d(stream, convolution, &input, &filter, &mut output, room).unwrap();
            stream.synchronize().unwrap();
            recording.packets().into_iter().filter_map(|packet| packet.kernel).collect::<Vec<_>>()
        };
        let (direct, gemm) = (&["conv2d_direct"][..], &["conv2d_unfold", "sgemm"][..]);

        // With one position and one tap the product wastes its tile, though the guess is for it.
        let convolution = Conv2d::new([40, 1, 1, 1], [16, 1, 1, 1]).stride([2, 2]);
        let ample = convolution.workspace_len().unwrap();
        assert_eq!(kernels_of(rig, &convolution, ample), gemm);
        assert_eq!(kernels_of(rig, &convolution, 0), direct);

        let trials = rig.operators.find_conv2d(&mut rig.stream, &convolution).unwrap();
        let [first, second] = trials[..] else { panic!("{trials:?}") };
        assert!(first.algorithm != second.algorithm, "{trials:?}");
        assert!(!first.time.is_zero() && first.time <= second.time, "{trials:?}");
        let winner = if first.algorithm == ConvAlgorithm::Direct { direct } else { gemm };
        assert_eq!(kernels_of(rig, &convolution, ample), winner);

        let before = device.counters().dispatches;
        assert_eq!(rig.operators.find_conv2d(&mut rig.stream, &convolution).unwrap(), trials);
        rig.stream.synchronize().unwrap();
        assert_eq!(device.counters().dispatches, before);
    });
}

#[test]
fn find_leaves_out_an_algorithm_whose_workspace_does_not_fit() {
    rig::on_virtual("gfx90a", |rig| {
        // The tensors take under 100 KiB, and the unfolded image over 4 MiB.
        let convolution = Conv2d::new([1, 1, 96, 96], [1, 1, 11, 11]).padding([5, 5]);
        let (spare, mut hoard) = (rig.gpu.alloc::<u8>(3 << 20).unwrap(), Vec::new());
        for bytes in [1 << 30, 1 << 25, 1 << 20] {
            hoard.extend(std::iter::from_fn(|| rig.gpu.alloc::<u8>(bytes).ok()));
        }
        drop(spare);
        let trials = rig.operators.find_conv2d(&mut rig.stream, &convolution).unwrap();
        assert!(trials.iter().map(|trial| trial.algorithm).eq([ConvAlgorithm::Direct]));
    });
}

#[test]
fn bad_convolutions_are_refused_before_anything_is_queued() {
    rig::on_chosen_device(|rig| {
        let [input, filter, mut output] = [50, 54, 27].map(|len| rig.gpu.alloc(len).unwrap());
        let fitting = Conv2d::new([1, 2, 5, 5], [3, 2, 3, 3]);
        for (convolution, words) in [
            (Conv2d::new([1, 2, 5, 5], [2, 3, 3, 3]), "2 channels, but the filters have 3"),
            (Conv2d::new([1, 2, 5, 5], [3, 2, 0, 3]), "the filter's height is 0"),
            (fitting.stride([1, 0]), "the stride's width is 0"),
            (fitting.dilation([usize::MAX, 1]), "the dilation's height is"),
            (fitting.dilation([1, 3]), "width of 7 exceeds the padded input's 5"),
            (fitting.padding([usize::MAX, 0]), "reaches 2^31"),
            (fitting.padding([1 << 20, 1 << 20]), "an output image"),
            (Conv2d::new([usize::MAX, 2, 5, 5], [3, 2, 3, 3]), "the batch"),
            (Conv2d::new([0, 0, 1 << 20, 1 << 20], [0, 0, 1, 1]), "an input image"),
            (Conv2d::new([2, 2, 5, 5], [3, 2, 3, 3]), "the input has 50 values"),
            (Conv2d::new([1, 2, 5, 5], [4, 2, 3, 3]), "the filter has 54 values"),
            (fitting.padding([1, 1]), "the output has 27 values, but its shape has 75"),
            (fitting.algorithm(ConvAlgorithm::Gemm), "the GEMM algorithm needs 162"),
        ] {
            rig.refuses(words, |ops, stream| {
                ops.conv2d(stream, &convolution, &input, &filter, &mut output, None)
            });
        }
    });
}
