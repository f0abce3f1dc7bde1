//! With `watch-flushes`: counts the host's reads and writes of the HDP flush registers.
//!
//! A register's page allows no access. The fault is counted, the page is opened for the one
//! instruction, and the CPU's single-step trap closes it again. Another thread's access during
//! that step goes uncounted.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{mem, ptr};

use super::memory::PAGE;
use crate::config::MAX_GPUS;

// Relaxed, all three: a page is noted before the runtime reveals it, and the counts guard nothing.
static PAGES: [AtomicU64; MAX_GPUS] = [const { AtomicU64::new(0) }; MAX_GPUS];
static READS: AtomicU64 = AtomicU64::new(0);
static WRITES: AtomicU64 = AtomicU64::new(0);

/// What the program had for `SIGSEGV` and `SIGTRAP`.
static DISPLACED: OnceLock<[libc::sigaction; 2]> = OnceLock::new();

const SINGLE_STEP: i64 = 1 << 8;
const WRITE_FAULT: i64 = 1 << 1;

/// Starts to watch the page at `address`, or with 0 forgets the GPU's page.
pub(super) fn watch(gpu: usize, address: u64) {
    DISPLACED.get_or_init(|| [libc::SIGSEGV, libc::SIGTRAP].map(install));
    PAGES[gpu].store(address, Relaxed);
    protect(address, libc::PROT_NONE);
}

pub(crate) fn reads_and_writes() -> (u64, u64) {
    (READS.load(Relaxed), WRITES.load(Relaxed))
}

fn install(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and the handler has the signature that the flag says.
    unsafe {
        let (mut action, mut displaced): (libc::sigaction, _) = mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, &mut displaced);
        displaced
    }
}

fn protect(page: u64, protection: c_int) {
    if page != 0 {
        // SAFETY: the page holds only the register, and `on_signal` completes every access to it.
        unsafe { libc::mprotect(page as *mut c_void, PAGE as usize, protection) };
    }
}

extern "C" fn on_signal(signal: c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let registers = &mut context.uc_mcontext.gregs;
    let mut pages = PAGES.iter().map(|page| page.load(Relaxed)).filter(|&page| page != 0);
    // SAFETY: both signals come with an address.
    let touched = unsafe { info.si_addr() } as u64 & !(PAGE - 1);
    if signal == libc::SIGSEGV && pages.any(|page| page == touched) {
        let wrote = registers[libc::REG_ERR as usize] & WRITE_FAULT != 0;
        if wrote { &WRITES } else { &READS }.fetch_add(1, Relaxed);
        protect(touched, libc::PROT_READ | libc::PROT_WRITE);
        registers[libc::REG_EFL as usize] |= SINGLE_STEP;
    } else if signal == libc::SIGTRAP && registers[libc::REG_EFL as usize] & SINGLE_STEP != 0 {
        pages.for_each(|page| protect(page, libc::PROT_NONE));
        registers[libc::REG_EFL as usize] &= !SINGLE_STEP;
    } else if let Some(displaced) = DISPLACED.get() {
        // The program's own fault recurs once we return, and then gets the program's handler.
        // SAFETY: the action is one that `sigaction` returned.
        unsafe {
            libc::sigaction(
                signal,
                &displaced[usize::from(signal == libc::SIGTRAP)],
                ptr::null_mut(),
            );
            if signal == libc::SIGTRAP || info.si_code <= 0 {
                libc::raise(signal);
            }
        }
    }
}
