//! The traced process: its status, signals, children and sudden ends.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use test_support::{Compile, run};

use super::{Trace, command, names, printed, scene};
use crate::folder::Folder;
use crate::{assert_says, eventually};

fn send(signal: i32, pid: u32) {
    // SAFETY: the process is one that this test started.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

fn text(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path(name)).unwrap_or_default()
}

/// Starts a program whose kernel never ends. Returns `trace`, and the program's id.
fn hang(folder: &Folder) -> (Child, u32) {
    let mut command = scene(folder, "--live", "hang");
    command.stdout(Stdio::null()).stderr(File::create(folder.path("live")).unwrap());
    let tracing = command.spawn().unwrap();
    // What the live text shows is in the trace already.
    eventually("launched", || text(folder, "live").contains("packet 1 of queue 0: wait_for_mark"));
    let pid = text(folder, "live").split_whitespace().nth(1).unwrap().parse().unwrap();
    let state = || fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    eventually("waiting", || state().contains(") S "));
    (tracing, pid)
}

#[test]
fn input_output_and_status_are_the_programs_own() {
    let folder = Folder::new();
    fs::write(folder.path("trace.pftrace"), "an older trace").unwrap();
    fs::write(folder.path("input"), "in\n").unwrap();
    let mut command = command(&folder, "trace");
    command.args(["sh", "-c", "cat; echo $0; echo err >&2; exit 7", "--output"]);
    let output = command.stdin(File::open(folder.path("input")).unwrap()).output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(7), &b"in\n--output\n"[..]));
    assert!(output.stderr.starts_with(b"err\nnote: "));
    assert!(Trace::read(&folder.path("trace.pftrace")).slices.is_empty());
}

#[test]
fn a_signal_to_us_reaches_the_programs_handler() {
    let folder = Folder::new();
    let script = "trap 'exit 9' USR1; echo > ready; while :; do sleep 0.02; done";
    let mut command = command(&folder, "trace");
    let mut tracing = command.args(["sh", "-c", script]).stderr(Stdio::null()).spawn().unwrap();
    eventually("ready", || folder.path("ready").exists());
    send(libc::SIGUSR1, tracing.id());
    assert_eq!(tracing.wait().unwrap().code(), Some(9));
}

#[test]
fn a_crash_leaves_all_that_came_before() {
    let folder = Folder::new();
    let finished = run(&mut scene(&folder, "", "crash"));
    assert_eq!(finished.status.signal(), Some(libc::SIGSEGV));
    let trace = Trace::read(&folder.path("trace.pftrace"));
    assert_eq!(names(trace.hsa_calls()), printed(&finished, "call"));
    assert_eq!(names(trace.kernels()), ["mark"]);
}

#[test]
fn a_memory_fault_still_aborts_and_is_in_the_trace() {
    let folder = Folder::new();
    let finished = run(scene(&folder, "", "fault").env("HSA_DISPATCH_VIRTUAL", ""));
    assert_eq!(finished.status.signal(), Some(libc::SIGABRT));
    let trace = Trace::read(&folder.path("trace.pftrace"));
    assert_eq!(names(trace.of("note")), ["the GPU had a memory fault at 0x1234000"]);
}

#[test]
fn a_killed_programs_trace_shows_where_it_hung() {
    for to_program in [true, false] {
        let folder = Folder::new();
        let (mut tracing, pid) = hang(&folder);
        let signal = if to_program { libc::SIGKILL } else { libc::SIGTERM };
        send(signal, if to_program { pid } else { tracing.id() });
        assert_eq!(tracing.wait().unwrap().signal(), Some(signal));
        let trace = Trace::read(&folder.path("trace.pftrace"));
        assert_eq!(names(trace.of("packet")), ["mark", "wait_for_mark"]);
        assert_eq!(names(trace.kernels()), ["mark"]);
        assert_eq!(
            trace.named("hsa_signal_wait_scacquire").last().unwrap().args["unfinished"],
            true
        );
        let warnings = ["end inside hsa_signal_wait_scacquire", "1 of its 2 packets were not seen"];
        assert_says(&text(&folder, "live"), &warnings);
    }
}

#[test]
fn killing_us_ends_the_program_and_leaves_a_trace_and_its_records() {
    let folder = Folder::new();
    let (mut tracing, pid) = hang(&folder);
    tracing.kill().and_then(|()| tracing.wait()).unwrap();
    let state = || fs::read_to_string(format!("/proc/{pid}/stat"));
    eventually("ended", || state().map_or(true, |state| state.contains(") Z ")));
    let partial = Trace::read_unfinished(&folder.path("trace.pftrace"));
    assert_eq!(names(partial.of("packet")), ["mark", "wait_for_mark"]);

    let records = folder.names().into_iter().find(|name| name.contains(".records-")).unwrap();
    run(&mut command(&folder, &format!("trace --from {records} -o whole"))).expect_code(0);
    assert_eq!(names(Trace::read(&folder.path("whole")).kernels()), ["mark"]);
}

#[test]
fn a_child_gets_its_own_trace_and_traces_can_be_joined() {
    let folder = Folder::new();
    let finished = run(&mut scene(&folder, "-o run.pftrace", "family")).expect_code(0);
    let childs = format!("run.{}.pftrace", printed(&finished, "child")[0]);
    assert_eq!(folder.names(), [&childs, "run.pftrace"]);
    let (parent, child) =
        (Trace::read(&folder.path("run.pftrace")), Trace::read(&folder.path(&childs)));
    assert_eq!(names(parent.kernels()), ["mark"]);
    assert_eq!(names(child.kernels()), ["name_that_is_replaced"]);
    // The child's first call came between its fork and its exec.
    assert_eq!(names(child.hsa_calls())[..2], ["hsa_system_get_info", "hsa_init"]);
    assert!(parent.named("hsa_system_get_info").is_empty());

    let joined = ["run.pftrace", &childs].map(|name| fs::read(folder.path(name)).unwrap()).concat();
    fs::write(folder.path("joined"), joined).unwrap();
    assert_eq!(
        Trace::read(&folder.path("joined")).slices.len(),
        parent.slices.len() + child.slices.len()
    );
}

#[test]
fn a_file_size_limit_loses_events_and_not_the_program() {
    let folder = Folder::new();
    // The virtual GPU's memory is a file too, so this program does without a GPU.
    let source = "#include <hip/hip_runtime_api.h>
        int main() { for (int i = 0; i < 20000; i++) (void)hipInit(0); }";
    let program = Compile::new("g++", "cpp", source).flags("-D__HIP_PLATFORM_AMD__ -lamdhip64");
    let mut command = command(&folder, "trace --device hardware");
    command.env("ROCR_VISIBLE_DEVICES", "").args(["sh", "-c", "ulimit -f 800; exec $0"]);
    let finished = run(command.arg(program.build())).expect_code(0);
    assert_says(&finished.stderr, &["only 400 KiB", "events were lost"]);
}
