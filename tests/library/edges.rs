//! Edges that a graph derives from what its nodes read and write.

use fastrand::Rng;
use hsa_dispatch::{Arg, Buffer, ByValue, ErrorKind, Graph, GraphBuilder};

use crate::support::*;

/// The nodes in the order of their packets, with `|` before each barrier bit but the first.
fn levels(graph: &Graph) -> String {
    let text = graph.to_string();
    let nodes = text.lines().filter_map(|line| line.strip_prefix("node ")?.split_once(':'));
    let marked = nodes.map(|(node, packet)| {
        format!("{}{node}", if packet.contains("barrier=1") { "|" } else { "" })
    });
    marked.collect::<String>()[1..].into()
}

#[test]
fn only_conflicts_and_named_dependencies_make_edges() {
    let gpu = gpu();
    let ([set, add], stream) = (kernels(gpu, ["set", "add"]), gpu.stream().unwrap());
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| gpu.zeroed::<u32>(1).unwrap());
    let mut record = |builder: &mut GraphBuilder| {
        builder.launch(&set, lanes(1), (&mut a, 1u32)).unwrap();
        builder.launch(&add, lanes(1), (&mut b, &a, 1u32)).unwrap();
        let copy = builder.copy(&mut c, &a).unwrap();
        builder.fill(&mut a, 0).unwrap();
        builder.launch(&set, lanes(1), (&mut d, 1u32)).unwrap();
        builder.launch_after(&[copy], &set, lanes(1), (&mut d, 2u32)).unwrap();
    };
    let [mut plain, mut derived] = [(); 2].map(|()| stream.graph());
    record(&mut plain);
    record(derived.derive_edges());
    assert_eq!(
        [plain, derived].map(|builder| levels(&builder.build())),
        ["0|1|2|35|4", "04|12|35"]
    );
}

#[test]
fn access_that_the_arguments_do_not_show_orders_against_everything_until_it_is_declared() {
    let gpu = gpu();
    let [set, count, add_to_tally, fold_block] =
        kernels(gpu, ["set", "count", "add_to_tally", "fold_block"]);
    let (stream, mut counter) = (gpu.stream().unwrap(), gpu.zeroed::<u64>(1).unwrap());
    let [mut a, mut b, mut c, whole] = [(); 4].map(|()| gpu.zeroed::<u32>(1).unwrap());
    // SAFETY: nothing runs.
    let (mut alias, mut foreign) = unsafe {
        (whole.alias(..).unwrap(), Buffer::from_raw(gpu, whole.address() as *mut u32, 1))
    };
    for kind in 0..7 {
        for declared in [None, Some(false), Some(true)] {
            let mut builder = stream.graph();
            builder.derive_edges().launch(&set, lanes(1), (&mut a, 1u32)).unwrap();
            let node = match kind {
                0 => builder.launch(&count, lanes(1), (&mut counter,)),
                1 => builder.launch(&count, lanes(1), (&counter,)),
                2 => builder.launch(&set, lanes(1), (c.address() as *mut u32, 1u32)),
                3 => builder.launch(&fold_block, lanes(1), (&mut c, ByValue([0u32; 256]))),
                4 => builder.launch(&add_to_tally, lanes(1), (1u32,)),
                5 => builder.fill(&mut alias, 1),
                _ => builder.launch(&set, lanes(1), (&mut foreign, 1u32)),
            }
            .unwrap();
            builder.launch(&set, lanes(1), (&mut b, 1u32)).unwrap();
            let expected = match declared {
                None => {
                    if kind == 0 {
                        "012"
                    } else {
                        "0|1|2"
                    }
                }
                Some(false) => builder.declare(node, &[]).map(|()| "012").unwrap(),
                Some(true) => builder.declare(node, &[Arg::from(&a)]).map(|()| "02|1").unwrap(),
            };
            refused(
                builder.declare(node, &[Arg::pointer(8)]),
                ErrorKind::InvalidInput,
                &["entry 0"],
            );
            assert_eq!(levels(&builder.build()), expected, "kind {kind}, {declared:?}");
        }
    }
}

#[test]
fn the_host_waits_for_what_is_declared() {
    let gpu = gpu();
    let ([set], mut stream, blocker) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), Blocker::new(gpu));
    let (mut builder, mut out) = (stream.graph(), gpu.zeroed::<u32>(1).unwrap());
    let node = builder.launch(&set, lanes(1), (out.address() as *mut u32, 4u32)).unwrap();
    builder.declare(node, &[Arg::from(&mut out)]).unwrap();
    blocker.block(&mut stream);
    replay(&mut stream, &builder.build()).unwrap();
    assert_eq!(blocker.open_during(|| out.to_vec().unwrap()), [4]);
}

#[test]
fn random_graphs_give_the_values_of_their_recorded_order_also_after_patches() {
    let gpu = gpu();
    let ([add], mut stream) = (kernels(gpu, ["add"]), gpu.stream().unwrap());
    for seed in 0..12 {
        let (mut random, mut arena) = (Rng::with_seed(seed), gpu.arena(4096).unwrap());
        let (mut buffers, mut values) =
            ([(); 8].map(|()| arena.take::<u32>(1).unwrap()), [0u32; 8]);
        buffers.iter_mut().for_each(|buffer| stream.fill(buffer, 0).unwrap());
        let (mut builder, mut steps) = (stream.graph(), Vec::new());
        for _ in 0..30 {
            let (to, amount) = (random.usize(..8), random.u32(..4));
            let from = (to + random.usize(1..8)) % 8;
            let [target, source] = buffers.get_disjoint_mut([to, from]).unwrap();
            let node = if amount == 0 {
                builder.copy(target, &*source)
            } else {
                builder.launch(&add, lanes(1), (target, &*source, amount))
            };
            steps.push((node.unwrap(), to, from, amount));
        }
        builder.derive_edges();
        let mut graph = builder.build();
        for _ in 0..4 {
            replay(&mut stream, &graph).unwrap();
            steps.iter().for_each(|&(_, to, from, amount)| values[to] = values[from] + amount);
            for (node, to, from, _) in
                steps.iter_mut().filter(|step| step.3 != 0 && step.0.index() % 5 == 0)
            {
                *from = (*to + random.usize(1..8)) % 8;
                graph.set_arg(*node, 1, &buffers[*from]).unwrap();
            }
        }
        assert!(levels(&graph).matches('|').count() < 29);
        assert_eq!(
            buffers.map(|buffer| stream.download(&buffer).unwrap()[0]),
            values,
            "seed {seed}"
        );
    }
}
