//! Which of a file's targets to load on a GPU.

use std::cmp::Reverse;
use std::fmt;

use super::TargetId;

/// Returns the position of the best of `offered` for an agent that reports `agent_isas`.
///
/// A specific processor beats a generic one, and then more stated features beat fewer. The first
/// wins a tie. A generic target fits only if the agent reports it: otherwise its runtime is too old
/// to load one.
pub fn choose_target<'t>(
    offered: impl IntoIterator<Item = &'t TargetId>,
    agent_isas: &[TargetId],
) -> Result<usize, Mismatch> {
    let offered: Vec<&TargetId> = offered.into_iter().collect();
    let fits = |&index: &usize| agent_isas.iter().any(|isa| offered[index].runs_on(isa));
    let looseness = |&index: &usize| {
        let TargetId { sramecc, xnack, .. } = offered[index];
        (offered[index].is_generic(), Reverse(sramecc.iter().chain(xnack).count()))
    };
    let best = (0..offered.len()).filter(fits).min_by_key(looseness);
    best.ok_or_else(|| Mismatch::new(offered.into_iter().cloned(), agent_isas))
}

/// No target of a file runs on the GPU. It displays both sides, the difference and the fix.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The file's targets, each once.
    pub offered: Vec<TargetId>,
    /// The ISAs that the GPU reports.
    pub agent_isas: Vec<TargetId>,
}

impl Mismatch {
    pub(crate) fn new(offered: impl IntoIterator<Item = TargetId>, isas: &[TargetId]) -> Self {
        let mut offered: Vec<_> = offered.into_iter().collect();
        offered.sort();
        offered.dedup();
        Self { offered, agent_isas: isas.to_vec() }
    }

    /// Says what keeps `target` from running on `isa`, if the two are close.
    fn explain(
        &self,
        f: &mut fmt::Formatter<'_>,
        target: &TargetId,
        isa: &TargetId,
    ) -> fmt::Result {
        let reported = self.agent_isas.iter().any(|isa| isa.processor == target.processor);
        if !reported && isa.family() == Some(target.processor()) {
            return write!(f, "; {target} covers this GPU, but the HSA runtime is too old for it");
        }
        if target.processor != isa.processor {
            return Ok(());
        }
        let word = |on| if on { "on" } else { "off" };
        for (feature, needed, present) in target.conflicts(isa) {
            write!(f, "; {target} needs {feature} {}, ", word(needed))?;
            match present {
                Some(present) => write!(f, "and the GPU has it {}", word(present))?,
                None => write!(f, "and the GPU reports no {feature} setting")?,
            }
            if feature == "xnack" && present.is_some() {
                write!(f, " (HSA_XNACK={} switches it where the driver can)", u8::from(needed))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offered: Vec<_> = self.offered.iter().map(TargetId::to_string).collect();
        let offered = if offered.is_empty() { "no target".into() } else { offered.join(", ") };
        write!(f, "the file has code for {offered}, but the GPU ")?;
        let Some(gpu) = self.agent_isas.iter().min_by_key(|isa| isa.is_generic()) else {
            return f.write_str("reports no ISA");
        };
        write!(f, "is {gpu}")?;
        for target in &self.offered {
            self.agent_isas.iter().try_for_each(|isa| self.explain(f, target, isa))?;
        }
        let processor = gpu.processor();
        write!(f, "; compile with --offload-arch={processor} (HIP) or -mcpu={processor} (OpenCL)")
    }
}

impl std::error::Error for Mismatch {}
