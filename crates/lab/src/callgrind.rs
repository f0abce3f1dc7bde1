//! Both ends of counting instructions: a worker's requests to callgrind, and the profile that
//! comes of them. The profile has one part for each batch, labelled with its row.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::Path;
use std::process::Command;

/// Valgrind's client requests for callgrind are numbered from here.
const REQUESTS: usize = (b'C' as usize) << 24 | (b'T' as usize) << 16;
const ZERO_COUNTS: usize = REQUESTS + 1;
const TOGGLE_COLLECTION: usize = REQUESTS + 2;
const DUMP: usize = REQUESTS + 3;
const START_INSTRUMENTATION: usize = REQUESTS + 4;
const STOP_INSTRUMENTATION: usize = REQUESTS + 5;

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn request(code: usize, argument: usize) {
    let arguments = [code, argument, 0, 0, 0, 0];
    // SAFETY: the rotations add up to none and the exchange does nothing. Valgrind recognises the
    // sequence, reads the arguments, and answers in rdx.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") 0usize => _, options(nostack),
        );
    }
}

/// The profile then has no parts, which the run reports.
#[cfg(not(target_arch = "x86_64"))]
fn request(_: usize, _: usize) {}

/// Set-up and warm-up run many times faster while this is off.
pub fn instrument(on: bool) {
    request(if on { START_INSTRUMENTATION } else { STOP_INSTRUMENTATION }, 0);
}

/// Counts what the calling thread, and no other, executes in `work`.
#[inline(always)]
pub fn count<T>(work: impl FnOnce() -> T) -> T {
    request(TOGGLE_COLLECTION, 0);
    let result = work();
    request(TOGGLE_COLLECTION, 0);
    result
}

/// Forgets what was counted since the last part.
pub fn discard() {
    request(ZERO_COUNTS, 0);
}

/// Ends a part of the profile, which covers `operations` of a case.
pub fn keep(group: usize, case: usize, operations: u32, name: &str) {
    if let Ok(label) = CString::new(format!("{group} {case} {operations} {name}")) {
        request(DUMP, label.as_ptr().expose_provenance());
    }
}

/// `worker` under callgrind.
pub fn wrap(worker: &Command, profile: &Path) -> Command {
    let mut command = Command::new("valgrind");
    // Without fair scheduling, a thread that spins can keep the one that it waits for from running.
    command.args(["--tool=callgrind", "--quiet", "--fair-sched=yes", "--combine-dumps=yes"]);
    command.args(["--instr-atstart=no", "--collect-atstart=no", "--dump-instr=yes"]);
    command
        .arg(format!("--callgrind-out-file={}", profile.display().to_string().replace('%', "%%")));
    command.arg(worker.get_program()).args(worker.get_args());
    for (name, value) in worker.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

/// The mean instructions for each operation, by group and case.
pub fn means(profile: &str) -> BTreeMap<(usize, usize), f32> {
    let (mut sums, mut part) = (BTreeMap::<_, (usize, usize)>::new(), None);
    for line in profile.lines() {
        if let Some(trigger) = line.strip_prefix("desc: Trigger: ") {
            let label = trigger.strip_prefix("Client Request: ").unwrap_or_default();
            let mut numbers = label.split(' ').map(|number| number.parse::<usize>().ok());
            part = (|| Some(((numbers.next()??, numbers.next()??), numbers.next()??)))();
        } else if let Some(total) = line.strip_prefix("totals: ")
            && let Some(((case, operations), total)) =
                part.take().zip(total.trim().parse::<usize>().ok())
        {
            let sum = sums.entry(case).or_default();
            *sum = (sum.0 + total, sum.1 + operations);
        }
    }
    let mean = |(total, operations)| (total as f64 / operations as f64) as f32;
    sums.into_iter().map(|(case, sum)| (case, mean(sum))).collect()
}
