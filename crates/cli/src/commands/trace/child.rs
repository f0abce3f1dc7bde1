//! Stands between the program and whoever started us, so that neither can tell.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitCode, ExitStatus};
use std::{io, mem, ptr};

use hsa_dispatch_lab::process::end_with_parent;
use libc::{c_int, sigset_t};

/// Job control acts on the whole process group, and so has to stop and continue us too.
const NOT_FORWARDED: [c_int; 4] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGCONT];

/// The running program. From its start on, signals to us are held for [`Child::wait`].
pub(super) struct Child {
    process: process::Child,
    held: sigset_t,
}

impl Child {
    /// No other thread may exist yet, or it could take a signal.
    pub(super) fn spawn(command: &mut Command) -> io::Result<Self> {
        // SIGKILL cannot be forwarded, so the kernel has to pass it on.
        end_with_parent(command);
        // SAFETY: every set is initialised before it is read, and the closure makes only system
        // calls, which are safe after a fork.
        unsafe {
            let (mut held, mut inherited) = (mem::zeroed(), mem::zeroed());
            libc::sigfillset(&mut held);
            for signal in NOT_FORWARDED {
                libc::sigdelset(&mut held, signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, &held, &mut inherited);
            // If this one is ignored, there is no exit status to collect.
            let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            command.pre_exec(move || {
                libc::signal(libc::SIGCHLD, on_child);
                libc::sigprocmask(libc::SIG_SETMASK, &inherited, ptr::null_mut());
                Ok(())
            });
            Ok(Self { process: command.spawn()?, held })
        }
    }

    pub(super) fn id(&self) -> u32 {
        self.process.id()
    }

    /// Forwards signals until the program ends. After that, Ctrl-C interrupts the conversion.
    pub(super) fn wait(mut self) -> io::Result<ExitStatus> {
        let status = loop {
            if let Some(status) = self.process.try_wait()? {
                break status;
            }
            // SAFETY: zeros make a `siginfo_t`, and the child keeps its id until we reap it.
            unsafe {
                let mut info = mem::zeroed();
                let signal = libc::sigwaitinfo(&self.held, &mut info);
                if signal > 0 && signal != libc::SIGCHLD && self.is_for_the_program(&info) {
                    libc::kill(self.id() as libc::pid_t, signal);
                }
            }
        };
        // SAFETY: ignoring a signal discards one that is pending, which was for the program.
        unsafe { libc::signal(libc::SIGINT, libc::signal(libc::SIGINT, libc::SIG_IGN)) };
        unblock(libc::SIGINT);
        Ok(status)
    }

    fn is_for_the_program(&self, info: &libc::siginfo_t) -> bool {
        // SAFETY: a signal from a process has its sender's id, and `getsid` touches no memory.
        unsafe {
            if info.si_code <= libc::SI_USER {
                return ![self.id(), process::id()].contains(&(info.si_pid() as u32));
            }
            // The terminal signals the whole group, but tells only a session's leader of a hang-up.
            info.si_signo == libc::SIGHUP && libc::getsid(0) as u32 == process::id()
        }
    }
}

fn unblock(signal: c_int) {
    // SAFETY: the set is initialised before it is read.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

/// The program's exit code. If a signal ended it, the same signal ends us here.
pub(super) fn end_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: none of these touches our memory.
    unsafe {
        // A core dump of ours would take the place of the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        unblock(signal);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
