//! Copies and fills, by the host and in stream order.

use hsa_dispatch::{Buffer, ErrorKind, Gpu};

use crate::support::*;

pub(crate) fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

/// Device, pinned and locked memory.
fn each_kind(gpu: Gpu, len: usize) -> [Buffer<u8>; 3] {
    [gpu.zeroed(len), gpu.alloc_host(len), gpu.lock(vec![0; len])].map(Result::unwrap)
}

#[test]
fn a_stream_copies_between_all_kinds_of_memory_at_odd_offsets() {
    let (gpu, values) = (gpu(), pattern(1001));
    for mut stream in [gpu.stream().unwrap(), stream_with_engines(gpu)] {
        for mut from in each_kind(gpu, 1001) {
            stream.upload(&mut from, &values).unwrap();
            for mut to in each_kind(gpu, 1001) {
                stream.copy(to.slice_mut(1..=997).unwrap(), from.slice(4..).unwrap()).unwrap();
                assert_eq!(to.to_vec().unwrap(), [&[0], &values[4..], &[0; 3]].concat());
            }
        }
    }
}

#[test]
fn copies_and_fills_keep_their_place_among_launches() {
    copy_behind_a_blocked_kernel(gpu().stream().unwrap());
    copy_behind_a_blocked_kernel(stream_with_engines(gpu()));
}

fn copy_behind_a_blocked_kernel(mut stream: hsa_dispatch::Stream) {
    let gpu = stream.gpu();
    let ([fold], blocker) = (kernels(gpu, ["fold"]), Blocker::new(gpu));
    let (mut state, mut snapshots) =
        (gpu.zeroed::<u32>(1).unwrap(), gpu.alloc_host::<u32>(2).unwrap());
    blocker.block(&mut stream);
    let mut start = vec![3u32];
    stream.upload(&mut state, &start).unwrap();
    start[0] = 999;
    launch(&mut stream, &fold, lanes(1), (&mut state, 4u32)).unwrap();
    stream.copy(snapshots.slice_mut(..1).unwrap(), &state).unwrap();
    stream.fill(&mut state, 5).unwrap();
    launch(&mut stream, &fold, lanes(1), (&mut state, 6u32)).unwrap();
    stream.copy(snapshots.slice_mut(1..).unwrap(), &state).unwrap();
    drop(state);
    assert!(!stream.query().unwrap());
    assert_eq!(
        blocker.open_during(|| snapshots.to_vec().unwrap()),
        [folded([3, 4]), folded([5, 6])]
    );
}

#[test]
fn fills_take_any_pattern_and_length_and_stay_in_range() {
    let (gpu, value) = (gpu(), [1u8, 2, 3]);
    let mut stream = gpu.stream().unwrap();
    for len in [0, 1, 87_382, 300_001] {
        let expected = [vec![[0; 3]], vec![value; len], vec![[0; 3]]].concat();
        for in_stream in [false, true] {
            for mut buffer in
                [gpu.zeroed::<[u8; 3]>(len + 2).unwrap(), gpu.alloc_host(len + 2).unwrap()]
            {
                let mut middle = buffer.slice_mut(1..len + 1).unwrap();
                if in_stream { stream.fill(middle, value) } else { middle.fill(value) }.unwrap();
                assert!(
                    buffer.to_vec().unwrap() == expected,
                    "{len} values, in a stream: {in_stream}"
                );
            }
        }
    }
}

#[test]
fn the_host_copies_more_than_it_stages_at_once() {
    let values = pattern((4 << 20) + 77);
    let buffer = gpu().upload(&values).unwrap();
    assert!(buffer.to_vec().unwrap() == values);
    assert!(gpu().stream().unwrap().download(&buffer).unwrap() == values);
}

#[test]
fn empty_buffers_work_and_wrong_lengths_are_refused() {
    let (gpu, kind) = (gpu(), ErrorKind::InvalidInput);
    let mut stream = gpu.stream().unwrap();
    for mut empty in each_kind(gpu, 0) {
        stream.upload(&mut empty, &[]).unwrap();
        assert_eq!(empty.to_vec().unwrap(), []);
    }
    assert_eq!(gpu.upload(&[(); 3]).unwrap().to_vec().unwrap().len(), 3);

    let (mut four, three) = (gpu.zeroed::<u8>(4).unwrap(), gpu.zeroed::<u8>(3).unwrap());
    refused(stream.copy(&mut four, &three), kind, &["3 values", "for 4"]);
    refused(stream.upload(&mut four, &[1]), kind, &[]);
    refused(four.write(&[1; 5]), kind, &[]);
    refused(four.read(&mut [0; 3]), kind, &[]);
    refused(four.slice(2..5), kind, &["2..5"]);
    refused(four.slice(..=usize::MAX), kind, &[]);
    refused(four.slice(1..3).unwrap().cast::<u16>(), kind, &["aligned"]);
    refused(four.as_slice(), kind, &["device memory"]);
}

#[test]
fn copies_work_without_copy_engines() {
    on_virtual("no-sdma", |gpu, _| copy_behind_a_blocked_kernel(stream_with_engines(gpu)));
}

#[test]
fn streams_that_share_a_queue_copy_at_the_same_time() {
    let gpu = gpu();
    let shared = gpu.shared_queue().unwrap();
    let work = || {
        let options = hsa_dispatch::StreamOptions::new().wait(PATIENTLY);
        let mut stream = options.create_on(shared.producer()).unwrap();
        let (from, mut to) = (gpu.lock(pattern(8)).unwrap(), gpu.zeroed::<u8>(8).unwrap());
        (0..100).for_each(|_| stream.copy(&mut to, &from).unwrap());
        assert_eq!(stream.download(&to).unwrap(), pattern(8));
    };
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
}
