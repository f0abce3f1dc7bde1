//! What every child process of the program needs: the benchmark's, the self-test's and the tracer's.

use std::os::unix::process::CommandExt;
use std::process::{self, Command};

/// Has Linux kill the child when the thread that starts it ends, which covers our death by SIGKILL.
pub fn end_with_parent(command: &mut Command) -> &mut Command {
    let parent = process::id();
    // SAFETY: the closure makes only system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            // The parent may have died before that request.
            if libc::getppid() as u32 != parent {
                libc::raise(libc::SIGKILL);
            }
            Ok(())
        })
    }
}
