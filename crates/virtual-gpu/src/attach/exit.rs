//! The end of the process: findings that nobody took make it fail.

use std::ffi::{c_char, c_uint};
use std::io::{self, Write};
use std::sync::OnceLock;
use std::{process, ptr};

use super::attached;
use super::imports::{Hook, hooks};

/// The process that attached. A forked child inherits the findings, but they are not its own.
static OWNER: OnceLock<u32> = OnceLock::new();

pub(super) fn hooks() -> Vec<Hook> {
    hooks![abort, __assert_fail]
}

pub(super) fn report_findings_at_exit() {
    OWNER.get_or_init(process::id);
    // SAFETY: the handler is a plain function. Failing to register it only loses the report.
    unsafe { libc::atexit(fail_on_findings) };
}

extern "C" fn fail_on_findings() {
    let Some(device) = attached().filter(|_| OWNER.get() == Some(&process::id())) else { return };
    let findings = device.take_findings();
    if findings.is_empty() {
        return;
    }
    // SAFETY: a null stream flushes all. `_exit` below would lose the program's buffered output.
    unsafe { libc::fflush(ptr::null_mut()) };
    for finding in &findings {
        say(&finding.to_string());
    }
    let plural = if findings.len() == 1 { "" } else { "s" };
    say(&format!("the checker made {} finding{plural}", findings.len()));
    // SAFETY: calling `exit` again from one of its handlers is undefined; `_exit` is not.
    unsafe { libc::_exit(1) }
}

/// The runtime aborts on a fault that the program does not handle, and names no kernel.
extern "C" fn abort() -> ! {
    explain_abort();
    process::abort()
}

/// Builds of the runtime that have assertions end here instead.
unsafe extern "C" fn __assert_fail(
    condition: *const c_char,
    file: *const c_char,
    line: c_uint,
    function: *const c_char,
) -> ! {
    unsafe extern "C" {
        #[link_name = "__assert_fail"]
        fn original(_: *const c_char, _: *const c_char, _: c_uint, _: *const c_char) -> !;
    }
    explain_abort();
    // SAFETY: the caller's own arguments.
    unsafe { original(condition, file, line, function) }
}

fn explain_abort() {
    for fault in attached().map(|device| device.faults()).unwrap_or_default() {
        say(&fault);
    }
    fail_on_findings();
}

fn say(line: &str) {
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "virtual GPU: {line}");
}
