//! HSA calls and packets, against what a program says that it did.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use test_support::run;

use super::{Trace, command, kernels, names, printed, raw_program, scene, traced};
use crate::assert_says;
use crate::folder::Folder;

#[test]
fn every_call_is_there_in_order_with_its_arguments_and_status() {
    let (finished, trace) = traced("", "basic");
    assert_eq!(names(trace.hsa_calls()), printed(&finished, "call"));
    assert!(trace.hsa_calls().iter().all(|call| call.tid == call.pid && call.start < call.end));

    let [created, refused] = trace.named("hsa_queue_create")[..] else { panic!() };
    assert_eq!([created.number("size"), created.number("status")], [64, 0]);
    assert_eq!([refused.args["status"].to_string()], *printed(&finished, "refusal"));
    assert!(refused.number("status") != 0 && !refused.args.contains_key("output"));
    assert_eq!(trace.named("hsa_queue_destroy")[0].args["queue"], created.args["output"]);
    assert_eq!(trace.named("hsa_executable_get_symbol_by_name")[0].args["symbol_name"], "mark.kd");
    assert_eq!(trace.named("hsa_queue_add_write_index_relaxed")[1].number("result"), 1);
    let in_callback = trace.named("hsa_agent_get_info")[0];
    assert_eq!(trace.slices[in_callback.parent.unwrap()].name, "hsa_iterate_agents");
}

#[test]
fn packets_are_decoded_and_the_programs_signal_keeps_its_times() {
    let (finished, trace) = traced("", "basic");
    assert_eq!(printed(&finished, "count"), ["13"]);
    trace.assert_valid_order();
    let [first, second] = trace.of("gpu")[..] else { panic!("{:?}", trace.of("gpu")) };
    let fields = ["barrier", "acquire", "release", "grid", "workgroup", "completion_signal"];
    let show = |slice: &super::Slice| fields.map(|field| slice.args[field].to_string()).join(" ");
    assert_eq!(show(first), r#"false "system" "system" "1x1x1" "1x1x1" 0"#);
    let signal = printed(&finished, "signal")[0];
    assert_eq!(show(second), format!(r#"true "agent" "system" "4x3x1" "2x1x1" {signal}"#));
    assert_eq!([&first.name, &second.name], ["mark"; 2]);
    let gap = second.args.get("idle_before_ns").map_or(0, |gap| gap.as_u64().unwrap());
    assert_eq!(gap, second.start.saturating_sub(first.end));
    assert_eq!([(second.end - second.start).to_string()], *printed(&finished, "duration"));
    assert!(second.end <= trace.named("hsa_signal_wait_scacquire").last().unwrap().end + 1_000_000);
}

#[test]
fn a_full_ring_neither_blocks_early_nor_loses_packets() {
    for options in ["", "--skip times"] {
        let (finished, trace) = traced(options, "full");
        assert_eq!(printed(&finished, "count"), ["511"]);
        let packets = trace.of("packet");
        assert!(packets.iter().map(|packet| packet.number("index")).eq(0..512));
        assert!(packets.iter().all(|packet| packet.tid == packet.pid && packet.parent.is_some()));
        assert!(packets[0].name == "barrier-and" && packets[0].args.contains_key("dep_signal_1"));
        if options.is_empty() {
            trace.assert_valid_order()
        } else {
            assert!(trace.of("gpu").is_empty())
        }
    }
}

#[test]
fn kernels_that_overlap_still_do() {
    let folder = Folder::new();
    // The two kernels share a word on purpose, so the checker stays off.
    let launch = |options, name| {
        run(scene(&folder, options, name).env("HSA_DISPATCH_VIRTUAL", "")).expect_code(0);
        Trace::read(&folder.path("trace.pftrace"))
    };
    let trace = launch("", "overlap");
    trace.assert_valid_order();
    let [waiting, marking] = trace.kernels()[..] else { panic!() };
    assert!(marking.start < waiting.end && marking.track == waiting.track);
    assert_eq!(launch("--skip times", "overlap with-signal").of("packet").len(), 3);
}

#[test]
fn each_thread_has_its_own_track() {
    let (_, trace) = traced("", "threads 1000");
    let mut stores = trace.named("hsa_signal_store_relaxed");
    stores.sort_by_key(|store| store.tid);
    let threads: Vec<_> = stores.chunk_by(|one, next| one.tid == next.tid).collect();
    assert_eq!(threads.len(), 6);
    for stores in threads {
        assert!(stores.iter().map(|store| store.number("value")).eq(0..1000));
        assert_eq!(stores[0].track, "worker");
    }
}

#[test]
fn polling_is_counted_and_takes_no_room() {
    let (finished, trace) = traced("--max-size 1 --top 99", "poll");
    let loads = trace.named("hsa_signal_load_relaxed");
    let repeats: u64 = loads[1..].iter().map(|load| load.number("repeats")).sum();
    assert!(loads.len() < 10 && repeats == 2_999_999, "{loads:?}");
    assert_says(&finished.stderr, &["  3000000 "]);
}

#[test]
fn a_runtime_that_is_started_again_is_traced_again() {
    let (finished, trace) = traced("", "restart");
    assert_eq!(names(trace.hsa_calls()), printed(&finished, "call"));
    assert_eq!(names(trace.kernels()), ["mark", "name_that_is_replaced"]);
}

#[test]
fn a_kernels_name_stays_text_in_every_output() {
    let (old, new) = (b"name_that_is_replaced", b"\x1b[2J\n\"<b>\\%s\xe2\x80\xae\xff\x07 end");
    let mut code = fs::read(kernels()).unwrap();
    while let Some(at) = code.windows(old.len()).position(|bytes| bytes == old) {
        code[at..at + old.len()].copy_from_slice(new);
    }
    let folder = Folder::new();
    fs::write(folder.path("odd.co"), code).unwrap();
    let mut command = command(&folder, "trace --live");
    command.arg(raw_program()).args(["odd.co", "named"]).arg(OsStr::from_bytes(new));
    let shown = run(&mut command).expect_code(0).stderr;
    let escaped = "\\u{1b}[2J\\n\"<b>\\%s\\u{202e}\u{fffd}\\u{7} end";
    // The symbol's look-up, the packet and its execution, and the summary.
    assert_eq!(shown.matches(escaped).count(), 4, "{shown}");
    assert!(!shown.contains(['\x1b', '\x07', '\u{202e}']));
    let trace = Trace::read(&folder.path("trace.pftrace"));
    assert_eq!(names(trace.kernels()), [String::from_utf8_lossy(new)]);
}

#[test]
fn a_queues_error_reaches_the_program_and_the_trace() {
    let folder = Folder::new();
    let finished = run(scene(&folder, "", "trap").env("HSA_DISPATCH_VIRTUAL", "")).expect_code(0);
    assert_eq!(printed(&finished, "error"), [hsa_sys::HSA_STATUS_ERROR_EXCEPTION.to_string()]);
    assert_says(&finished.stderr, &["queue 0 failed with status 0x1016", "not seen to finish"]);
    let trace = Trace::read(&folder.path("trace.pftrace"));
    assert_eq!((trace.of("packet").len(), trace.of("gpu").len()), (257, 0));
}
