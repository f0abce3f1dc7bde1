//! A resource is *spoiled* when work that was to write it has failed. It stays so until something
//! replaces all of its contents.
//!
//! A copy or a fill is known not to read what it writes. A kernel might, so it may write a spoiled
//! resource only once the program knows of the failure, and so means the launch as a retry.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Access, Resource, Uses, stamp};
use crate::error::Result;

/// The spoiled resources that one submission uses.
pub(crate) struct Spoiled {
    /// Those whose contents it replaces.
    replaced: Vec<Arc<Resource>>,
    is_empty: bool,
}

impl Spoiled {
    /// Fails if the submission might compute with the contents of one.
    pub(crate) fn among(uses: &dyn Uses) -> Result<Self> {
        let mut found = FxHashMap::default();
        if stamp::any_has_failed() {
            uses.all(&mut |used| {
                let entry = |failure| (Arc::as_ptr(used.resource), (failure, usize::MAX));
                found.extend(used.resource.usage.failure().map(entry));
                true
            });
        }
        let mut spoiled = Self { replaced: Vec::new(), is_empty: found.is_empty() };
        if spoiled.is_empty {
            return Ok(spoiled);
        }
        uses.each_by_level(&mut |level, used| {
            if let Some((_, replaced_at)) = found.get_mut(&Arc::as_ptr(used.resource))
                && used.access.covers_all()
            {
                spoiled
                    .replaced
                    .extend((*replaced_at == usize::MAX).then(|| Arc::clone(used.resource)));
                *replaced_at = level.min(*replaced_at);
            }
        });
        let mut refusal = None;
        uses.each_by_level(&mut |level, used| {
            let entry = found.get(&Arc::as_ptr(used.resource));
            let Some((failure, _)) = entry.filter(|(_, replaced_at)| level <= *replaced_at) else {
                return;
            };
            let role = match used.access {
                Access::Read => "an input",
                Access::Write | Access::WriteAll if !failure.is_announced() => "an output",
                _ => return,
            };
            refusal.get_or_insert_with(|| {
                failure.clone().during(format_args!("the work that wrote {role} failed"))
            });
        });
        refusal.map_or(Ok(spoiled), Err)
    }

    /// Clears the failures of what the queued submission replaces, unless more of it is to follow.
    /// Returns whether it used nothing spoiled.
    pub(crate) fn mend(&self, is_partial: bool) -> bool {
        self.replaced
            .iter()
            .filter(|_| !is_partial)
            .for_each(|resource| resource.usage.forget_failure());
        self.is_empty
    }
}
