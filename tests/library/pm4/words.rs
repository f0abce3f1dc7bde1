//! What the commands say. The numbers are those of AMD's headers, and share nothing with the encoder.

use hsa_dispatch::{Grid, LaunchOrdering, Scope, Stream};
use virtual_gpu::{Packet, Pm4Command};

use super::*;

/// The one packet of a replay, as the device logged it.
fn logged(stream: &mut Stream, graph: &Graph) -> Packet {
    stream.synchronize().unwrap();
    let log = virtual_gpu::attached().unwrap().record();
    // SAFETY: each kernel stays within its buffers.
    unsafe { stream.replay_recorded(graph) }.unwrap().wait(PATIENTLY).unwrap();
    let [packet] = log.packets().try_into().unwrap();
    packet
}

/// `d` for a dispatch, `|` for a drain, and `a` or `S` for a cache action within the GPU or beyond.
fn outline(stream: &mut Stream, graph: &Graph) -> String {
    let is_gfx12 = stream.gpu().properties().name == "gfx1201";
    let letter = |command: &Pm4Command| match (command, is_gfx12) {
        (Pm4Command::Dispatch(_), _) => 'd',
        (Pm4Command::Drain, _) => '|',
        (Pm4Command::CacheAction(0x380), false) | (Pm4Command::CacheAction(0x180), true) => 'a',
        (Pm4Command::CacheAction(0x1c3f1), false) | (Pm4Command::CacheAction(0xc181), true) => 'S',
        _ => panic!("{command:x?}"),
    };
    logged(stream, graph).commands.iter().map(letter).collect()
}

#[test]
fn only_edges_and_the_ends_have_drains_and_cache_actions() {
    on_pm4("", |gpu, _| {
        let ([set, add], mut stream) = (kernels(gpu, ["set", "add"]), gpu.stream().unwrap());
        let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| gpu.zeroed::<u32>(1).unwrap());
        let mut builder = stream.graph();
        builder.derive_edges().launch(&set, lanes(1), (&mut a, 1u32)).unwrap();
        let fill = builder.fill(&mut b, 20).unwrap();
        let first = builder.launch(&add, lanes(1), (&mut c, &a, 2u32)).unwrap();
        let second = builder.launch(&add, lanes(1), (&mut d, &b, 3u32)).unwrap();
        let mut graph = as_pm4(builder);
        assert_eq!(outline(&mut stream, &graph), "Sdd|add|S");
        graph.set_arg(second, 1, &c).unwrap();
        assert_eq!(outline(&mut stream, &graph), "Sdd|ad|ad|S");
        assert_eq!(d.to_vec().unwrap(), [6]);

        for (node, acquire, release, barrier, expected) in [
            (first, Scope::System, Scope::Agent, true, "Sdd|Sd|ad|S"),
            (first, Scope::Agent, Scope::System, true, "Sdd|ad|Sd|S"),
            (fill, Scope::None, Scope::Agent, true, "Sd|d|ad|ad|S"),
            (fill, Scope::Agent, Scope::Agent, false, "Sdad|ad|ad|S"),
        ] {
            let ordering = LaunchOrdering::new(acquire, release).with_barrier(barrier);
            graph.set_ordering(node, Some(ordering)).unwrap();
            assert_eq!(outline(&mut stream, &graph), expected);
            graph.set_ordering(node, None).unwrap();
        }
    });
}

#[test]
fn a_graph_is_one_vendor_packet_and_prints_the_words_that_the_gpu_reads() {
    on_pm4("", |gpu, _| {
        let ([reverse], mut stream) = (kernels(gpu, ["reverse"]), gpu.stream().unwrap());
        let (mut builder, mut out) = (stream.graph(), gpu.zeroed::<u32>(64).unwrap());
        builder.launch(&reverse, Grid::items(64).group_size(64).lds(513), (&mut out,)).unwrap();
        let graph = as_pm4(builder);
        let (pm4, packet) = (graph.pm4().unwrap(), logged(&mut stream, &graph));
        assert_eq!(packet.words, pm4.words());

        let (address, length) = (pm4.words().as_ptr() as u64, pm4.words().len() as u32);
        let expected = [0x1_1500, 0xc002_3f00, address as u32, (address >> 32) as u32];
        let expected = [&expected[..], &[length | 1 << 23, 10], &[0; 8]].concat();
        assert_eq!(bytemuck::pod_read_unaligned::<[u32; 16]>(&packet.bytes)[..14], expected);
        assert_eq!(bytemuck::bytes_of(&pm4.packet())[..56], packet.bytes[..56]);
        assert_eq!(address % 4096, 0);

        let (dispatch, descriptor) =
            (packet.dispatches().next().unwrap(), reverse.symbol().descriptor);
        let privilege = u32::from(gpu.properties().name == "gfx1100") << 20;
        let [rsrc1, rsrc2] = descriptor.resources;
        assert_eq!(dispatch.resources[..2], [rsrc1 | privilege, rsrc2 | 2 << 15]);
        assert_eq!((dispatch.initiator, dispatch.grid), (0x8025, [64, 1, 1]));

        let text = pm4.to_string();
        let printed = text.lines().flat_map(|line| line.rsplit(": ").next().unwrap().split(' '));
        let printed: Vec<_> = printed.map(|word| u32::from_str_radix(word, 16).unwrap()).collect();
        assert_eq!(printed, packet.words);
        let line =
            format!("{} DISPATCH_DIRECT node=0 kernel=reverse items=[64, 1, 1]", dispatch.word);
        assert!(text.contains(&line) && !text.contains('?'), "{text}");
        assert!(graph.packets()[0].to_dispatch().is_some());
    });
}

#[test]
fn a_variable_switches_the_privilege_of_waves() {
    let Some(options) = device_options("") else { return };
    let is_usual = options.contains("gfx1100");
    let variables = [("HSA_DISPATCH_PM4_PRIV", if is_usual { "0" } else { "1" })];
    // Only gfx11 is known to take waves with it.
    let options = options.replace("gfx1201", "gfx1151");
    with_virtual_options(&options, &variables, || {
        let ([nothing], mut stream) = (kernels(gpu(), ["nothing"]), gpu().stream().unwrap());
        let mut builder = stream.graph();
        builder.launch(&nothing, lanes(1), ()).unwrap();
        let packet = logged(&mut stream, &as_pm4(builder));
        assert_eq!(packet.dispatches().next().unwrap().resources[0] >> 20 & 1 == 0, is_usual);
    });
}

#[test]
fn a_chain_of_like_launches_takes_at_most_30_words_for_each() {
    on_pm4("", |gpu, _| {
        let (stream, mut to, from) =
            (gpu.stream().unwrap(), gpu.alloc::<u32>(256).unwrap(), gpu.alloc::<u32>(256).unwrap());
        for kernel in own_kernels(gpu, "", ["by_vector", "in_three_dimensions"]) {
            let mut builder = stream.graph();
            for salt in 0..600u32 {
                builder.launch(&kernel, lanes(64), (&mut to, &from, salt)).unwrap();
            }
            let words = as_pm4(builder).pm4().unwrap().words().len();
            assert!(words <= 30 * 600, "{words}");
        }
    });
}
