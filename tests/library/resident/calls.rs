//! Arguments, results, tickets and crews.

use hsa_dispatch::{Arg, ArgPointers, Crew, ErrorKind, KernargPlace, Local, Packed};

use super::{NEVER_IDLE, call, module, options, post};
use crate::launches::ALLOCATIONS;
use crate::support::{folded, gpu, on_virtual, refused, with_virtual_options};

#[test]
fn a_function_runs_on_one_wave_one_group_or_all_groups() {
    let gpu = gpu();
    let mut worker = options(gpu).groups(3).start().unwrap();
    let wave = module(gpu).kernel("worker").unwrap().metadata().wavefront_size;
    for (name, crew, items) in [
        ("count_wave", Crew::Wave, wave),
        ("count", Crew::Group, 128),
        ("count_grid", Crew::Grid, 384),
    ] {
        let mut counter = gpu.zeroed::<u32>(1).unwrap();
        (0..3).for_each(|_| _ = post(&mut worker, name, (&mut counter,)).unwrap());
        assert_eq!(counter.to_vec().unwrap(), [3 * items], "{name}");
        assert_eq!(worker.function(name).unwrap().crew(), crew);
    }
    let values = gpu.upload(&Vec::from_iter(0..1000u32)).unwrap();
    let mut partial = gpu.alloc::<u64>(3).unwrap();
    for n in [1000u32, 10] {
        let sum: u64 = call(&mut worker, "total", (&mut partial, &values, n)).unwrap();
        assert_eq!(sum, u64::from(n * (n - 1) / 2));
    }
}

#[test]
fn every_form_of_arguments_gives_the_same_call() {
    let mut worker = options(gpu()).start().unwrap();
    let (flag, x, small, half, y, wide) = (true, 7.5f64, -3i8, -300i16, 9.25f32, 5u64 << 32 | 6);
    let expected = [1, 7, -3i32 as u32, -300i32 as u32, 9, 6, 5];
    let list = [
        Arg::new(&flag),
        Arg::new(&x),
        Arg::new(&small),
        Arg::new(&half),
        Arg::new(&y),
        Arg::new(&wide),
    ];
    let words = [1, x.to_bits(), small as u64, half as u64, y.to_bits().into(), wide];
    let pointers = words.each_ref().map(|word| std::ptr::from_ref(word).cast());
    // As a C struct: the three small values share the third word.
    let packed = [1, x.to_bits(), 0xfed4_00fd | u64::from(y.to_bits()) << 32, wide];
    // The first call takes the slow path, and the others the fast one.
    for _ in 0..2 {
        let results: [[u32; 7]; 4] = [
            call(&mut worker, "mixed", (flag, x, small, half, y, wide)),
            call(&mut worker, "mixed", &list),
            // SAFETY: each word is at least as large as its parameter.
            call(&mut worker, "mixed", unsafe { ArgPointers::new(&pointers) }),
            call(&mut worker, "mixed", Packed::of(&packed)),
        ]
        .map(Result::unwrap);
        assert_eq!(results, [expected; 4]);
    }
    assert_eq!(call::<f32>(&mut worker, "times<float,2>", (1.5f32,)).unwrap(), 3.0);
    assert_eq!(call::<i32>(&mut worker, "times<int, -1>", (4,)).unwrap(), -4);

    let mixed = worker.function("mixed").unwrap();
    let types =
        mixed.metadata().explicit_args().map(|it| (it.type_name.as_deref().unwrap(), it.offset));
    let declared =
        [("bool", 0), ("double", 8), ("char", 16), ("short", 18), ("float", 20), ("ulong", 24)];
    assert_eq!(Vec::from_iter(types), declared);
    assert_eq!(mixed.result().unwrap().size, 28);
    let add = worker.function("add").unwrap();
    assert_eq!(
        (&*add.metadata().signature(), add.result()),
        ("add(uint*, uint const*, uint)", None)
    );
}

#[test]
fn requests_longer_than_a_poll_arrive_whole_on_every_lap() {
    let gpu = gpu();
    let options = module(gpu).resident("long_requests").unwrap();
    let (mut worker, mut out) =
        (options.groups(2).capacity(8).start().unwrap(), gpu.alloc::<u32>(2).unwrap());
    for round in 0..30u32 {
        let block: [u32; 200] = std::array::from_fn(|index| round + index as u32);
        let tickets = [
            post(&mut worker, "ends", (block,)),
            post(&mut worker, "ends_on_grid", (&mut out, block)),
        ];
        let expected = round * 1000 + round + 199;
        assert_eq!(
            tickets.map(|ticket| worker.wait::<u32>(ticket.unwrap()).unwrap()),
            [expected; 2]
        );
        assert_eq!(out.to_vec().unwrap(), [expected; 2]);
    }
}

#[test]
fn a_bad_call_is_refused_and_changes_nothing() {
    let gpu = gpu();
    let (module, mut buffer) = (module(gpu), gpu.zeroed::<u32>(128).unwrap());
    let mut worker = super::options_of(&module).start().unwrap();
    assert_eq!(call::<u32>(&mut worker, "fold", (5u32,)).unwrap(), 5);
    let arguments = ErrorKind::Arguments;
    refused(
        post(&mut worker, "fold", ()),
        arguments,
        &["cannot call fold", "takes 1 argument", "fold(uint)"],
    );
    refused(
        post(&mut worker, "fold", (5u64,)),
        arguments,
        &["argument 0 must be a value of 4 bytes"],
    );
    refused(post(&mut worker, "fold", (Local(4),)), arguments, &["argument 0"]);
    refused(
        post(&mut worker, "add", (&mut buffer, 1u64, 1u32)),
        arguments,
        &["argument 1 must be a buffer"],
    );
    refused(
        call::<u64>(&mut worker, "fold", (5u32,)),
        arguments,
        &["cannot call fold", "4 bytes, not 8"],
    );
    refused(worker.function("fould"), ErrorKind::NotFound, &["fould", "fold_on_group"]);
    refused(
        module.resident("ordinary"),
        ErrorKind::NotFound,
        &["not a resident kernel", "HSAD_RESIDENT"],
    );

    let mut other = module.resident("long_requests").unwrap().start().unwrap();
    // SAFETY: the call is refused.
    let foreign = unsafe { other.post(&worker.function("fold").unwrap(), (5u32,)) };
    refused(foreign, ErrorKind::InvalidInput, &["another kernel than long_requests"]);
    let ticket = post(&mut worker, "fold", (6u32,)).unwrap();
    refused(other.query(ticket), ErrorKind::InvalidInput, &["not one of this resident kernel"]);
    refused(worker.wait::<u8>(ticket), arguments, &["4 bytes, not 1"]);
    assert_eq!(worker.wait::<u32>(ticket).unwrap(), folded([5, 6]));
}

#[test]
fn results_are_kept_for_the_capacity_and_then_refused() {
    let mut worker = options(gpu()).capacity(100).start().unwrap();
    let tickets: Vec<_> =
        (1..=100u32).map(|value| post(&mut worker, "fold", (value,)).unwrap()).collect();
    for (count, &ticket) in tickets.iter().enumerate().rev() {
        assert_eq!(worker.wait::<u32>(ticket).unwrap(), folded(1..=count as u32 + 1));
    }
    (0..200).for_each(|_| _ = post(&mut worker, "fold", (0u32,)).unwrap());
    refused(worker.wait::<u32>(tickets[0]), ErrorKind::InvalidInput, &["replaced", "capacity"]);
    assert!(worker.query(tickets[0]).unwrap());
    worker.wait::<()>(tickets[0]).unwrap();
    refused(options(gpu()).capacity(0).start(), ErrorKind::InvalidInput, &["from 1 to 65536"]);
}

#[test]
fn only_calls_that_share_memory_with_the_host_pay_for_system_fences() {
    // Alone, so that no other thread's `synchronize` asks for a release.
    test_support::isolated(|| {
        let gpu = gpu();
        let mut worker = options(gpu).groups(2).idle(NEVER_IDLE).start().unwrap();
        let (mut a, b) = (gpu.zeroed::<u32>(128).unwrap(), gpu.zeroed::<u32>(128).unwrap());
        let (mut shared, mut seen) = (gpu.alloc_host::<u32>(128).unwrap(), [0; 2]);
        // The acquires and the releases since the last look.
        let mut paid = |worker: &mut _| {
            let now: [u32; 2] = call(worker, "fences", ()).unwrap();
            let before = std::mem::replace(&mut seen, now);
            [now[0] - before[0], now[1] - before[1]]
        };
        paid(&mut worker);

        call::<()>(&mut worker, "add", (&mut a, &b, 1u32)).unwrap();
        assert_eq!(paid(&mut worker), [1, 0], "the host wrote both buffers");
        for value in 0..300u32 {
            post(&mut worker, "add", (&mut a, &b, value)).unwrap();
            post(&mut worker, "count_grid", (&mut a,)).unwrap();
            post(&mut worker, "fold", (value,)).unwrap();
        }
        assert_eq!(paid(&mut worker), [0, 0], "values, and buffers that stay on the GPU");
        assert_eq!(a.to_vec().unwrap()[..2], [299 + 256, 299]);
        assert_eq!(paid(&mut worker), [0, 1], "the host has read a buffer");

        for (name, first) in [("count", 128), ("count_grid", 256)] {
            shared.fill(0).unwrap();
            call::<()>(&mut worker, name, (&mut shared,)).unwrap();
            assert_eq!(shared.as_slice().unwrap()[0], first);
            assert_eq!(
                paid(&mut worker),
                [1, 1],
                "{name} on host memory, with no request to end the tick"
            );
        }
        post(&mut worker, "first_of", (b.address() as *const u32,)).unwrap();
        assert_eq!(paid(&mut worker), [1, 1], "a pointer that is not tracked");
        post(&mut worker, "mixed", Packed(&[0; 32])).unwrap();
        assert_eq!(paid(&mut worker), [0, 0], "numbers of 8 bytes, passed without their types");
        // SAFETY: only the alias is used.
        let alias = unsafe { b.alias(..) }.unwrap();
        (0..3).for_each(|_| _ = post(&mut worker, "first_of", (&alias,)).unwrap());
        assert_eq!(paid(&mut worker), [4, 0], "every call after memory with unseen writers");
        assert_eq!(worker.launches().unwrap(), 1);
    });
}

#[test]
fn posts_allocate_nothing() {
    // Other tests would visit the kernel's gate, and a thread's first wait for a lock allocates.
    test_support::isolated(|| {
        let gpu = gpu();
        let mut worker = options(gpu).idle(NEVER_IDLE).capacity(100).start().unwrap();
        let (count, mut counter) =
            (worker.function("count_wave").unwrap(), gpu.zeroed::<u32>(1).unwrap());
        call::<()>(&mut worker, "count", (&mut counter,)).unwrap();
        let before = ALLOCATIONS.get();
        assert!(before > 0, "the counter works");
        // SAFETY: the function updates one value.
        (0..3000).for_each(|_| _ = unsafe { worker.post(&count, (&mut counter,)) }.unwrap());
        assert_eq!(ALLOCATIONS.get(), before);
        let wave = module(gpu).kernel("worker").unwrap().metadata().wavefront_size;
        assert_eq!(counter.to_vec().unwrap(), [128 + 3000 * wave]);
    });
}

#[test]
fn requests_can_live_in_device_memory() {
    with_virtual_options("large-bar,watch-flushes", &[("HSA_FORCE_FINE_GRAIN_PCIE", "1")], || {
        let (gpu, device) = (gpu(), virtual_gpu::attached().unwrap());
        let options = options(gpu).request_place(KernargPlace::Device).capacity(8);
        let (mut worker, before) = (options.start().unwrap(), device.counters());
        for count in 1..=200u32 {
            assert_eq!(call::<u32>(&mut worker, "fold", (count,)).unwrap(), folded(1..=count));
        }
        let flushes = device.counters().flush_writes - before.flush_writes;
        let has_register = !["gfx803", "gfx906"].contains(&&*gpu.properties().name);
        assert_eq!(flushes, if has_register { 200 } else { 0 });
    });
}

#[test]
fn requests_in_memory_that_the_host_cannot_write_are_refused() {
    on_virtual("target=gfx90a", |gpu, _| {
        let started = options(gpu).request_place(KernargPlace::Device).start();
        refused(started, ErrorKind::Unsupported, &["in host memory"]);
    });
}
