//! Target IDs, and which of them run where.

mod choice;
mod processors;

use std::fmt;
use std::str::FromStr;

pub use choice::{Mismatch, choose_target};

use crate::Error;

/// A processor with its feature settings, such as `gfx90a:sramecc+:xnack-`.
///
/// Code that leaves a feature out runs with it on or off. A GPU that leaves one out lacks it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TargetId {
    processor: String,
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

impl TargetId {
    /// The processor, such as `gfx90a` or `gfx11-generic`.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// Whether error correction in SRAM is on, if the ID says.
    pub fn sramecc(&self) -> Option<bool> {
        self.sramecc
    }

    /// Whether memory accesses are retried after a page fault, if the ID says.
    pub fn xnack(&self) -> Option<bool> {
        self.xnack
    }

    /// Whether the processor stands for a family.
    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// Whether code for this target runs on an agent that reports `isa`.
    pub fn runs_on(&self, isa: &Self) -> bool {
        self.processor == isa.processor && self.conflicts(isa).next().is_none()
    }

    fn features(&self) -> [(&'static str, Option<bool>); 2] {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
    }

    /// Each feature that this target needs otherwise than `isa` has it: name, needed, present.
    fn conflicts(&self, isa: &Self) -> impl Iterator<Item = (&'static str, bool, Option<bool>)> {
        let pairs = self.features().into_iter().zip(isa.features());
        pairs.filter_map(|((name, needed), (_, present))| {
            needed.filter(|_| needed != present).map(|needed| (name, needed, present))
        })
    }
}

impl FromStr for TargetId {
    type Err = Error;

    /// Reads a target ID, alone or after a triple: `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = || Error::TargetId(text.into());
        let id = &text[text.find("gfx").ok_or_else(invalid)?..];
        let triple = &text[..text.len() - id.len()];
        let mut parts = id.split(':');
        let processor = parts.next().unwrap_or(id);
        let is_name = processor.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && processor[3..].starts_with(|c: char| c.is_ascii_digit());
        if !is_name || !(triple.is_empty() || triple.ends_with('-')) {
            return Err(invalid());
        }
        let mut target = Self { processor: processor.into(), sramecc: None, xnack: None };
        for feature in parts {
            let setting = match feature {
                "sramecc+" | "sramecc-" => &mut target.sramecc,
                "xnack+" | "xnack-" => &mut target.xnack,
                _ => return Err(invalid()),
            };
            if setting.replace(feature.ends_with('+')).is_some() {
                return Err(invalid());
            }
        }
        Ok(target)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.processor.clone();
        for (name, setting) in self.features() {
            if let Some(on) = setting {
                text.extend([":", name, if on { "+" } else { "-" }]);
            }
        }
        f.pad(&text)
    }
}
