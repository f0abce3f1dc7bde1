//! Long runs that must leak nothing. `HSA_DISPATCH_SOAK=full` selects their full length.

use std::collections::HashSet;
use std::{env, fs, thread};

use hsa_dispatch::{Gpu, QueueOptions, StreamOptions};

use crate::support::*;

pub(crate) fn length(short: u64, full: u64) -> u64 {
    if env::var("HSA_DISPATCH_SOAK").is_ok_and(|form| form == "full") { full } else { short }
}

#[derive(Debug)]
struct Footprint {
    resident_kib: u64,
    descriptors: usize,
    mappings: usize,
    signals: usize,
}

impl Footprint {
    fn measure(gpu: Gpu, seen: &mut HashSet<u64>) -> Self {
        // The runtime hands out freed signals again, so leaked ones show as addresses never seen.
        let probes: Vec<_> = (0..512).map(|_| gpu.runtime().quiet_signal(0).unwrap()).collect();
        seen.extend(probes.iter().map(|signal| signal.as_raw().handle));
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        Self {
            resident_kib: resident.trim().trim_end_matches(" kB").parse().unwrap(),
            descriptors: fs::read_dir("/proc/self/fd").unwrap().count(),
            mappings: fs::read_to_string("/proc/self/maps").unwrap().lines().count(),
            signals: seen.len(),
        }
    }

    /// Runs ten rounds, and compares the end with the state after the first two.
    fn assert_flat(gpu: Gpu, mut round: impl FnMut()) {
        let mut seen = HashSet::new();
        (0..2).for_each(|_| round());
        let warm = Self::measure(gpu, &mut seen);
        (2..10).for_each(|_| round());
        let end = Self::measure(gpu, &mut seen);
        println!("after a fifth: {warm:?}\nat the end:    {end:?}");
        assert_eq!(end.descriptors, warm.descriptors);
        assert!(
            end.resident_kib <= warm.resident_kib + 4096
                && end.mappings <= warm.mappings + 32
                && end.signals <= warm.signals + 64
        );
    }
}

#[test]
fn eight_threads_lose_no_dispatch_in_a_ring_of_64() {
    test_support::isolated(|| {
        let (gpu, each) = (gpu(), length(80_000, 10_000_000) / 80);
        let ([count], counter) = (kernels(gpu, ["count"]), gpu.zeroed::<u64>(1).unwrap());
        let shared = QueueOptions::new().size(64).create_shared(gpu).unwrap();
        let options = StreamOptions::new().kernarg_bytes(16 << 10).wait(PATIENTLY);
        let mut streams: Vec<_> =
            (0..8).map(|_| options.create_on(shared.producer()).unwrap()).collect();
        Footprint::assert_flat(gpu, || {
            thread::scope(|scope| {
                for stream in &mut streams {
                    scope.spawn(|| {
                        (0..each)
                            .for_each(|_| launch(stream, &count, lanes(1), (&counter,)).unwrap());
                        stream.synchronize().unwrap();
                    });
                }
            });
        });
        assert_eq!(counter.to_vec().unwrap(), [80 * each]);
    });
}

#[test]
fn streams_modules_and_buffers_come_and_go() {
    test_support::isolated(|| {
        let (gpu, cycles) = (gpu(), length(200, 10_000) / 10);
        let code = fs::read(code(gpu)).unwrap();
        Footprint::assert_flat(gpu, || {
            for cycle in 0..cycles as u32 {
                // SAFETY: the kernels have no constructors.
                let add = unsafe { gpu.load_bytes(&code) }.unwrap().kernel("add").unwrap();
                let (input, mut out) =
                    (gpu.upload(&[cycle]).unwrap(), gpu.alloc_host::<u32>(1).unwrap());
                let mut stream = small_stream(gpu, PATIENTLY);
                let prepared = stream.prepare(&add, lanes(1), (&mut out, &input, 1u32)).unwrap();
                submit(&mut stream, &prepared).unwrap();
                drop((add, input, prepared, stream.record().unwrap(), stream));
                assert_eq!(out.as_slice().unwrap(), [cycle + 1]);
            }
        });
    });
}
