//! The barrier bits and fences that the device sees. A device without caches would forgive any.

use hsa_dispatch::{Buffer, LaunchOrdering, Scope, Stream};
use virtual_gpu::Recording;

use crate::support::*;

/// A GPU on which a launch can acquire at agent scope, as on all but gfx1200 and gfx1201.
pub(crate) const WITH_AGENT_ACQUIRES: &str = "target=gfx90a";

/// Each packet of the stream as its kernel or `barrier`, its fences, and `!` without the barrier bit.
pub(crate) fn headers(log: &Recording, stream: &mut Stream) -> Vec<String> {
    stream.synchronize_with(hsa_dispatch::Wait::BLOCK).unwrap();
    let mut packets: Vec<_> = log
        .packets()
        .into_iter()
        .filter(|packet| packet.queue == stream.queue().as_raw() as u64)
        .collect();
    packets.sort_by_key(|packet| packet.index);
    let describe = |packet: virtual_gpu::Packet| {
        let (header, name) = (packet.header, packet.kernel.unwrap_or("barrier".into()));
        format!(
            "{name} {:?}/{:?}{}",
            header.acquire,
            header.release,
            if header.barrier { "" } else { "!" }
        )
        .to_lowercase()
    };
    packets.into_iter().map(describe).collect()
}

#[test]
fn only_the_ends_of_a_chain_have_system_scope() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([fold], mut stream, mut state) =
            (kernels(gpu, ["fold"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
        let log = device.record();
        (0..3u32)
            .for_each(|value| launch(&mut stream, &fold, lanes(1), (&mut state, value)).unwrap());
        assert_eq!(
            headers(&log, &mut stream),
            ["fold system/agent", "fold agent/agent", "fold agent/agent", "barrier none/system"]
        );
    });
}

#[test]
fn only_a_gfx1201_acquires_at_system_scope_inside_a_chain() {
    on_virtual("", |gpu, device| {
        let ([nothing], mut stream, log) =
            (kernels(gpu, ["nothing"]), gpu.stream().unwrap(), device.record());
        (0..2).for_each(|_| launch(&mut stream, &nothing, lanes(1), ()).unwrap());
        let acquire = if gpu.properties().name == "gfx1201" { "system" } else { "agent" };
        assert_eq!(headers(&log, &mut stream)[1], format!("nothing {acquire}/agent"));
    });
}

#[test]
fn a_write_by_the_host_widens_the_next_acquire() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([fold], mut stream) = (kernels(gpu, ["fold"]), gpu.stream().unwrap());
        let mut pinned = gpu.alloc_host::<u32>(1).unwrap();
        let prepared = stream.prepare(&fold, lanes(1), (&mut pinned, 1u32)).unwrap();
        submit(&mut stream, &prepared).and(stream.synchronize()).unwrap();

        let log = device.record();
        submit(&mut stream, &prepared).unwrap();
        pinned.as_mut_slice().unwrap()[0] = 2;
        submit(&mut stream, &prepared).and(submit(&mut stream, &prepared)).unwrap();
        assert_eq!(
            headers(&log, &mut stream),
            [
                "fold agent/agent",
                "barrier none/system",
                "fold system/agent",
                "fold agent/agent",
                "barrier none/system"
            ]
        );
        assert_eq!(pinned.as_slice().unwrap(), [folded([2, 1, 1])]);
    });
}

#[test]
fn a_copy_by_an_engine_has_system_scope_on_both_sides() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([fold], mut stream, mut state) =
            (kernels(gpu, ["fold"]), stream_with_engines(gpu), gpu.zeroed::<u32>(1).unwrap());
        launch(&mut stream, &fold, lanes(1), (&mut state, 1u32)).and(stream.synchronize()).unwrap();
        let log = device.record();
        stream.upload(&mut state, &[5]).unwrap();
        (0..2u32)
            .for_each(|value| launch(&mut stream, &fold, lanes(1), (&mut state, value)).unwrap());
        assert_eq!(
            headers(&log, &mut stream),
            [
                "barrier none/system",
                "barrier system/none",
                "fold system/agent",
                "fold agent/agent",
                "barrier none/system"
            ]
        );
    });
}

#[test]
fn an_untracked_pointer_or_a_written_variable_gets_the_wider_scope() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let (module, mut stream, state) =
            (module(gpu), gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
        let [fold, add_to_tally] =
            ["fold", "add_to_tally"].map(|name| module.kernel(name).unwrap());
        let (tally, log) = (module.variable("tally").unwrap(), device.record());
        (0..2).for_each(|_| {
            launch(&mut stream, &fold, lanes(1), (state.address() as *mut u32, 1u32)).unwrap()
        });
        launch(&mut stream, &add_to_tally, lanes(1), (1u32,)).unwrap();
        assert_eq!(tally.get::<u32>().unwrap(), 8);
        tally.set(100u32).unwrap();
        launch(&mut stream, &add_to_tally, lanes(1), (2u32,)).unwrap();
        let launches: Vec<_> = headers(&log, &mut stream)
            .into_iter()
            .filter(|header| !header.starts_with("barrier"))
            .collect();
        assert_eq!(
            launches,
            [
                "fold system/agent",
                "fold system/agent",
                "add_to_tally agent/agent",
                "add_to_tally system/agent"
            ]
        );
        assert_eq!(tally.get::<u32>().unwrap(), 102);
    });
}

#[test]
fn another_stream_on_the_same_gpu_needs_only_agent_scope() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([fold], mut state) = (kernels(gpu, ["fold"]), gpu.zeroed::<u32>(1).unwrap());
        let (mut producer, mut consumer, blocker) =
            (gpu.stream().unwrap(), gpu.stream().unwrap(), Blocker::new(gpu));
        launch(&mut consumer, &fold, lanes(1), (&mut state, 1u32))
            .and(consumer.synchronize())
            .unwrap();
        let log = device.record();
        blocker.block(&mut producer);
        launch(&mut producer, &fold, lanes(1), (&mut state, 2u32)).unwrap();
        consumer.wait(&producer.record().unwrap()).unwrap();
        launch(&mut consumer, &fold, lanes(1), (&mut state, 3u32)).unwrap();
        blocker.open();
        assert_eq!(
            headers(&log, &mut consumer),
            ["barrier none/none", "fold agent/agent", "barrier none/system"]
        );
        assert_eq!(state.to_vec().unwrap(), [folded(1..=3)]);
    });
}

#[test]
fn the_caller_can_choose_the_ordering_and_restore_it() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([nothing], mut stream, log) =
            (kernels(gpu, ["nothing"]), gpu.stream().unwrap(), device.record());
        let loose = LaunchOrdering::new(Scope::Agent, Scope::None).with_barrier(false);
        for ordering in [Some(loose), None] {
            // SAFETY: the kernel uses no memory.
            unsafe { stream.set_ordering(ordering) }.unwrap();
            launch(&mut stream, &nothing, lanes(1), ()).unwrap();
        }
        assert_eq!(
            headers(&log, &mut stream),
            ["nothing agent/none!", "nothing agent/agent", "barrier none/system"]
        );
    });
}

#[test]
fn few_launches_carry_a_signal_and_none_of_those_interrupts() {
    on_virtual("", |gpu, device| {
        let ([nothing], mut stream, log) =
            (kernels(gpu, ["nothing"]), gpu.stream().unwrap(), device.record());
        (0..1024).for_each(|_| launch(&mut stream, &nothing, lanes(1), ()).unwrap());
        stream.synchronize().unwrap();
        let launches =
            log.packets().into_iter().filter(|packet| packet.kernel.as_deref() == Some("nothing"));
        let signals = launches
            .map(|packet| u64::from_le_bytes(packet.bytes[56..].try_into().unwrap()))
            .filter(|&signal| signal != 0);
        // SAFETY: the stream's signals are live, and have this layout.
        let mailboxes = signals.map(|signal| unsafe {
            (*(signal as *const hsa_dispatch::raw::sys::amd_signal_t)).event_mailbox_ptr
        });
        assert_eq!(mailboxes.collect::<Vec<_>>(), [0; 4]);
    });
}

#[test]
fn memory_that_can_be_written_through_another_buffer_gets_the_wider_scope() {
    on_virtual("", |gpu, device| {
        let [fold] = kernels(gpu, ["fold"]);
        let fold_around_a_write = |used: &mut Buffer<u32>, written: &mut Buffer<u32>| {
            let mut stream = gpu.stream().unwrap();
            launch(&mut stream, &fold, lanes(1), (&mut *used, 1u32)).unwrap();
            stream.synchronize().and_then(|()| written.write(&[5])).unwrap();
            let log = device.record();
            launch(&mut stream, &fold, lanes(1), (&mut *used, 2u32)).unwrap();
            assert_eq!(headers(&log, &mut stream)[0], "fold system/agent");
            assert_eq!(used.to_vec().unwrap(), [folded([5, 2])]);
        };
        let [mut owner, mut whole] = [(); 2].map(|()| gpu.zeroed::<u32>(1).unwrap());
        // SAFETY: the owner outlives the borrower, and the uses of each pair take turns.
        let (mut borrower, mut alias) = unsafe {
            (Buffer::from_raw(gpu, owner.address() as *mut u32, 1), whole.alias(..).unwrap())
        };
        fold_around_a_write(&mut borrower, &mut owner);
        fold_around_a_write(&mut alias, &mut whole);
        fold_around_a_write(&mut whole, &mut alias);
    });
}

#[test]
fn an_alias_widens_the_scope_on_a_stream_that_knew_the_buffer_before() {
    on_virtual("", |gpu, device| {
        let ([add], mut stream) = (kernels(gpu, ["add"]), gpu.stream().unwrap());
        let [input, mut out] = [(); 2].map(|()| gpu.zeroed::<u32>(1).unwrap());
        let prepared = stream.prepare(&add, lanes(1), (&mut out, &input, 1u32)).unwrap();
        submit(&mut stream, &prepared).and(stream.synchronize()).unwrap();
        // SAFETY: the stream is idle.
        unsafe { input.alias(..) }.unwrap().write(&[5]).unwrap();
        let log = device.record();
        submit(&mut stream, &prepared).unwrap();
        assert_eq!(headers(&log, &mut stream)[0], "add system/agent");
        assert_eq!(out.to_vec().unwrap(), [6]);
    });
}
