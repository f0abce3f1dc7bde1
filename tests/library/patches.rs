//! A patch gives what a new launch with those values would, and keeps its buffers in order.

use hsa_dispatch::{Arg, ArgPointers, ErrorKind, Grid, Local};
use test_support::Compile;

use crate::fences::{WITH_AGENT_ACQUIRES, headers};
use crate::support::*;

const PROBES: &str = "
    // The unknown index makes the compiler declare every hidden argument.
    kernel void hidden(global uchar *o, uint n) {
      *o = ((constant uchar *)__builtin_amdgcn_implicitarg_ptr())[n];
    }
    kernel void sized(global uchar *o, uint n) { *o = __builtin_amdgcn_workgroup_size_x() + n; }
    kernel void locals(global uchar *o, uint n, local char *a, local int4 *b) {
      *o = (uint)a + (uint)b + n + __builtin_amdgcn_workgroup_size_x();
    }";

#[test]
fn a_patched_launch_has_the_packet_and_the_arguments_of_a_new_one() {
    on_virtual("", |gpu, device| {
        let code = Compile::opencl(PROBES, &gpu.properties().name).build();
        // SAFETY: the kernels have no constructors.
        let module = unsafe { gpu.load(code) }.unwrap();
        let (mut stream, out) = (gpu.stream().unwrap(), gpu.zeroed::<u8>(4).unwrap());
        let mut random = fastrand::Rng::with_seed(1);
        for (name, count) in [("hidden", 2), ("sized", 2), ("locals", 4)] {
            let (kernel, log) = (module.kernel(name).unwrap(), device.record());
            let (mut grid, mut address, mut number, mut local) = (lanes(1), out.address(), 0u32, 4);
            let first = [Arg::pointer(address), Arg::new(&0u32), Arg::local(4), Arg::local(16)];
            let mut prepared = stream.prepare(&kernel, grid, &first[..count]).unwrap();
            for _ in 0..100 {
                match random.u8(..5) {
                    0 => {
                        address = out.address() + random.u64(..4);
                        prepared.set_arg(0, address as *mut u8).unwrap();
                    }
                    1 => {
                        number = random.u32(..8);
                        prepared.set_arg(1, number).unwrap();
                    }
                    2 if count == 4 => {
                        local = random.u32(1..100);
                        prepared.set_arg(2, Local(local)).unwrap();
                    }
                    choice => {
                        let size = [random.u32(1..4), random.u32(1..4)];
                        let mut new = Grid::groups([random.u32(1..3), 1]).group_size(size);
                        new = new.lds(random.u32(..3) * 64);
                        match random.u8(..4) {
                            0 if name == "hidden" => new = new.offset(7),
                            1 => new = new.stack(64),
                            _ => {}
                        }
                        if choice == 4 {
                            refused(prepared.set_grid(new.lds(1 << 20)), ErrorKind::Grid, &[]);
                        } else {
                            grid = new;
                            prepared.set_grid(grid).unwrap();
                        }
                    }
                }
                let args = [Arg::pointer(address), Arg::new(&number), Arg::local(local), first[3]];
                submit(&mut stream, &prepared).unwrap();
                launch(&mut stream, &kernel, grid, &args[..count]).unwrap();
            }
            stream.synchronize().unwrap();
            let mut packets = log.packets();
            packets.retain(|packet| packet.kernel.as_deref() == Some(name));
            assert_eq!(packets.len(), 200);
            for pair in packets.chunks(2) {
                let [patched, new] =
                    [0, 1].map(|which| (&pair[which].bytes[2..40], &pair[which].kernargs));
                assert_eq!(patched, new, "{name}");
            }
        }
    });
}

#[test]
fn a_buffer_that_is_patched_in_is_waited_for_within_the_same_tick() {
    let gpu = gpu();
    let ([add, set], blocker) = (kernels(gpu, ["add", "set"]), Blocker::new(gpu));
    let (mut stream, mut other) = (gpu.stream().unwrap(), gpu.stream().unwrap());
    let [early, mut late, mut out] = [1u32, 2, 3].map(|value| gpu.upload(&[value]).unwrap());
    let mut prepared = stream.prepare(&add, lanes(1), (&mut out, &early, 10u32)).unwrap();
    submit(&mut stream, &prepared).unwrap();
    blocker.block(&mut other);
    launch(&mut other, &set, lanes(1), (&mut late, 50u32)).unwrap();
    prepared.set_arg(1, &late).and(prepared.set_arg(2, 20u32)).unwrap();
    submit(&mut stream, &prepared).unwrap();
    assert_eq!(blocker.open_during(|| out.to_vec().unwrap()), [70]);
}

#[test]
fn a_buffer_that_a_patch_turns_from_read_to_written_holds_the_host_up() {
    let gpu = gpu();
    let ([set], blocker, mut stream) =
        (kernels(gpu, ["set"]), Blocker::new(gpu), gpu.stream().unwrap());
    let mut out = gpu.alloc_host::<u32>(2).unwrap();
    let mut prepared = stream.prepare(&set, lanes(1), (&out, 4u32)).unwrap();
    prepared.set_arg(0, out.slice_mut(1..).unwrap()).unwrap();
    blocker.block(&mut stream);
    submit(&mut stream, &prepared).unwrap();
    assert_eq!(blocker.open_during(|| out.to_vec().unwrap()), [0, 4]);
}

#[test]
fn arguments_stay_for_a_blocked_stream_while_another_runs_later_patches() {
    let gpu = gpu();
    let ([add], blocker) = (kernels(gpu, ["add"]), Blocker::new(gpu));
    let (mut slow, mut quick) = (gpu.stream().unwrap(), gpu.stream().unwrap());
    let [input, first, second] = [(); 3].map(|()| gpu.alloc_host::<u32>(1).unwrap());
    // Untracked, so that nothing orders the two streams.
    let [to_first, to_second] = [&first, &second].map(|out| out.address() as *mut u32);
    let mut prepared = slow.prepare(&add, lanes(1), (to_first, &input, 1u32)).unwrap();
    blocker.block(&mut slow);
    submit(&mut slow, &prepared).and(prepared.set_arg(0, to_second)).unwrap();
    for amount in 2..100u32 {
        prepared.set_arg(2, amount).and(submit(&mut quick, &prepared)).unwrap();
        quick.synchronize().unwrap();
    }
    blocker.open();
    slow.synchronize().unwrap();
    assert_eq!([first, second].map(|out| out.to_vec().unwrap()[0]), [1, 99]);
}

#[test]
fn the_acquire_follows_whether_a_patched_pointer_is_tracked() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([fold], mut stream, mut state) =
            (kernels(gpu, ["fold"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
        let values = [state.address(), 1];
        let pointers = values.each_ref().map(|value| std::ptr::from_ref(value).cast());
        // SAFETY: each value is at least as long as its parameter.
        let args = unsafe { ArgPointers::new(&pointers) };
        let mut prepared = stream.prepare(&fold, lanes(1), args).unwrap();
        prepared.set_arg(0, &mut state).and(submit(&mut stream, &prepared)).unwrap();
        stream.synchronize().unwrap();

        let log = device.record();
        prepared.set_arg(1, 2u32).and(submit(&mut stream, &prepared)).unwrap();
        prepared.set_arg(0, state.address() as *mut u32).unwrap();
        prepared.set_arg(1, 3u32).and(submit(&mut stream, &prepared)).unwrap();
        assert_eq!(headers(&log, &mut stream)[..2], ["fold agent/agent", "fold system/agent"]);
        assert_eq!(state.to_vec().unwrap(), [folded(1..=3)]);
    });
}
