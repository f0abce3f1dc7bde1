//! Failures on purpose. Each must end in an error, not in a hang or an abort.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hsa_dispatch::{Error, ErrorKind, Wait};
use virtual_gpu::FindingKind;

use super::{HOLDS, Rig, Verdict, one_item};
use crate::built_in::check_vadd;

pub(super) fn trap(rig: &Rig) -> Result<Verdict> {
    let mut stream = rig.stream()?;
    // SAFETY: the kernel touches no memory.
    unsafe { stream.launch(&rig.kernel("trap")?, one_item(), ()) }?;
    expect_failure(stream.synchronize(), ErrorKind::QueueFailed)?;
    drop(stream);
    still_works(rig)
}

pub(super) fn abort(rig: &Rig) -> Result<Verdict> {
    let mut out = rig.gpu.alloc_host::<u32>(1)?;
    let mut stream = rig.stream()?;
    // SAFETY: the kernel writes one element, after many seconds.
    unsafe { stream.launch(&rig.kernel("churn")?, one_item(), (&mut out, u32::MAX)) }?;
    let briefly = Wait::default().timeout(Duration::from_millis(200));
    expect_failure(stream.synchronize_with(briefly), ErrorKind::Timeout)?;
    stream.abort();
    expect_failure(stream.synchronize(), ErrorKind::QueueFailed)?;
    drop(stream);
    still_works(rig)
}

pub(super) fn memory_fault(rig: &Rig) -> Result<Verdict> {
    // Linux maps nothing this low, so no buffer can be there.
    const NOWHERE: u64 = 0x8000;
    let mut stream = rig.stream()?;
    // SAFETY: the store faults, so it changes nothing.
    unsafe { stream.launch(&rig.kernel("store_at")?, one_item(), (NOWHERE,)) }?;
    let failure = expect_failure(stream.synchronize(), ErrorKind::MemoryFault)?;
    ensure!(
        failure.fault_address() == Some(NOWHERE),
        "the store was to {NOWHERE:#x}, but: {failure}"
    );
    // The virtual GPU's checker has seen the store too, and would fail the process for it.
    for finding in virtual_gpu::attached().map(|device| device.take_findings()).unwrap_or_default()
    {
        ensure!(finding.kind == FindingKind::OutOfBounds, "{finding}");
    }
    HOLDS
}

fn expect_failure(result: Result<(), Error>, kind: ErrorKind) -> Result<Error> {
    match result {
        Err(failure) if failure.kind() == kind => Ok(failure),
        Err(failure) => bail!("expected a failure of kind {kind:?}, but got {failure:?}"),
        Ok(()) => bail!("expected a failure of kind {kind:?}, but the kernel completed"),
    }
}

fn still_works(rig: &Rig) -> Result<Verdict> {
    check_vadd(&rig.module()?, &mut rig.stream()?, 1000).context("on a new stream afterwards")?;
    HOLDS
}
