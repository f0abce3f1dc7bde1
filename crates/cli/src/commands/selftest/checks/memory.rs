//! The GPU's own memory, and the ways into and out of it.

use anyhow::Result;
use hsa_dispatch::{ErrorKind, KernargPlace};

use super::queues::{mark_each_once, small_rings};
use super::{HOLDS, Rig, Verdict, pattern};
use crate::built_in::compare;

pub(super) fn device_kernargs(rig: &Rig) -> Result<Verdict> {
    match small_rings(rig).kernarg_place(KernargPlace::Device).create(rig.gpu) {
        Err(cause) if cause.kind() == ErrorKind::Unsupported => {
            Ok(Verdict::DoesNotApply(cause.to_string()))
        }
        stream => mark_each_once(rig, stream?),
    }
}

/// Odd sizes at odd offsets, with a guard byte on each side.
pub(super) fn copies(rig: &Rig) -> Result<Verdict> {
    const GUARD: u8 = 0xa5;
    let mut stream = rig.stream()?;
    for size in [1, 255, 4096, 300_001] {
        let bytes: Vec<u8> = pattern(size, size).iter().map(|word| (word >> 24) as u8).collect();
        let inside = 1..=bytes.len();
        let guarded = |middle: &[u8]| [&[GUARD], middle, &[GUARD]].concat();

        let source = rig.gpu.upload(&bytes)?;
        compare(&format!("{size} bytes to the GPU and back"), &source.to_vec()?, &bytes)?;

        let mut target = rig.gpu.alloc::<u8>(bytes.len() + 2)?;
        stream.fill(&mut target, GUARD)?;
        stream.copy(target.slice_mut(inside.clone())?, &source)?;
        compare(
            &format!("{size} bytes within the GPU"),
            &stream.download(&target)?,
            &guarded(&bytes),
        )?;

        stream.fill(target.slice_mut(inside.clone())?, 7)?;
        compare(
            &format!("a fill of {size} bytes"),
            &stream.download(&target)?,
            &guarded(&vec![7; bytes.len()]),
        )?;

        let mut pinned = rig.gpu.alloc_host::<u8>(target.len())?;
        stream.upload(target.slice_mut(inside)?, &bytes)?;
        stream.copy(&mut pinned, &target)?;
        stream.synchronize()?;
        compare(&format!("{size} bytes in stream order"), pinned.as_slice()?, &guarded(&bytes))?;

        let mut locked = rig.gpu.lock(vec![0u8; pinned.len()])?;
        stream.copy(&mut locked, &pinned)?;
        compare(&format!("{size} bytes within the host"), locked.as_slice()?, &guarded(&bytes))?;
    }
    HOLDS
}
