//! Retained PM4, which bypasses firmware. A mistake there can reset the GPU.

use anyhow::{Context, Result};
use hsa_dispatch::{ErrorKind, Graph, GraphBuilder};

use super::{Rig, Verdict, one_item, ordering};

pub(super) fn pm4(rig: &Rig) -> Result<Verdict> {
    let (mut marks, mut builder) = (rig.host_buffer(&[0])?, rig.stream()?.graph());
    builder.launch(&rig.kernel("mark")?, one_item(), (&mut marks, 0u32))?;
    // The library's own trial comes first, and has LDS, a partial group and a dispatch packet.
    match build(builder) {
        Err(reason) if reason.kind() == ErrorKind::Unsupported => {
            return Ok(Verdict::DoesNotApply(reason.to_string()));
        }
        built => built?,
    };
    ordering::patched_replays(rig, build).context("as PM4")
}

fn build(builder: GraphBuilder) -> hsa_dispatch::Result<Graph> {
    // SAFETY: the user has asked for this check by name.
    let graph = unsafe { builder.build_pm4() };
    graph.pm4()?;
    Ok(graph)
}
