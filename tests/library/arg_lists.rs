//! Lists of arguments that own their values.

use std::thread;

use hsa_dispatch::{Arg, ArgList, ErrorKind};

use crate::support::*;

#[test]
fn a_list_keeps_its_buffers_and_is_launched_from_another_thread() {
    let gpu = gpu();
    let ([add], blocker) = (kernels(gpu, ["add"]), Blocker::new(gpu));
    let (mut stream, mut out) = (gpu.stream().unwrap(), gpu.zeroed::<u32>(2).unwrap());
    let mut list = ArgList::new();
    list.push(&mut out).push(&gpu.upload(&[10u32, 20]).unwrap()).push(0u32);
    blocker.block(&mut stream);
    let launcher = thread::spawn(move || {
        for amount in 1..4u32 {
            list.set(2, amount).and_then(|()| launch(&mut stream, &add, lanes(2), &list)).unwrap();
        }
        stream
    });
    let _stream = launcher.join().unwrap();
    assert_eq!(blocker.open_during(|| out.to_vec()).unwrap(), [13, 23]);
}

#[test]
fn a_list_is_checked_at_each_launch() {
    let gpu = gpu();
    let ([fold], mut stream) = (kernels(gpu, ["fold"]), gpu.stream().unwrap());
    let mut state = gpu.zeroed::<u32>(1).unwrap();
    let good = ArgList::from_iter([Arg::from(&mut state), Arg::new(&5u32)]);
    (0..2).for_each(|_| launch(&mut stream, &fold, lanes(1), &good).unwrap());
    let mut list = good.clone();
    refused(list.set(2, 0u32), ErrorKind::InvalidInput, &["no argument 2 among 2"]);
    list.set(1, 5u64).unwrap();
    refused(launch(&mut stream, &fold, lanes(1), &list), ErrorKind::Arguments, &["argument 1"]);
    list.clear();
    refused(launch(&mut stream, &fold, lanes(1), &list), ErrorKind::Arguments, &["got 0"]);
    launch(&mut stream, &fold, lanes(1), &good).unwrap();
    assert_eq!(state.to_vec().unwrap(), [folded([5, 5, 5])]);
}

#[test]
fn a_list_passes_its_params_on_to_a_graph() {
    let gpu = gpu();
    let ([fold], mut stream) = (kernels(gpu, ["fold"]), gpu.stream().unwrap());
    let (mut state, mut builder) = (gpu.zeroed::<u32>(1).unwrap(), stream.graph());
    let value = builder.param(1u32);
    builder.launch(&fold, lanes(1), &*ArgList::new().push(&mut state).push(value)).unwrap();
    let mut graph = builder.build();
    graph.set(value, 9).and_then(|()| replay(&mut stream, &graph)).unwrap();
    assert_eq!(state.to_vec().unwrap(), [9]);
}

/// The first two launches leave the stream on its fast path, which must notice the new buffer.
#[test]
fn a_list_of_any_form_waits_for_a_buffer_that_another_stream_writes() {
    let gpu = gpu();
    let [add, set] = kernels(gpu, ["add", "set"]);
    let (mut stream, mut other) = (gpu.stream().unwrap(), gpu.stream().unwrap());
    for is_owned in [false, true] {
        let (mut out, mut input) = (gpu.zeroed::<u32>(1).unwrap(), gpu.zeroed::<u32>(1).unwrap());
        let (blocker, warm) = (Blocker::new(gpu), gpu.zeroed::<u32>(1).unwrap());
        blocker.block(&mut other);
        launch(&mut other, &set, lanes(1), (&mut input, 7u32)).unwrap();
        for input in [&warm, &warm, &input] {
            let list = vec![Arg::from(&mut out), Arg::from(input), Arg::new(&1u32)];
            match is_owned {
                true => launch(&mut stream, &add, lanes(1), &ArgList::from_iter(list)),
                false => launch(&mut stream, &add, lanes(1), &list),
            }
            .unwrap();
        }
        assert_eq!(blocker.open_during(|| out.to_vec()).unwrap(), [8]);
    }
}
