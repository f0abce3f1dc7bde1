//! The processors whose machine code this crate knows.

use std::fmt;
use std::str::FromStr;

/// An AMD GPU processor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// GCN 3 (Fiji, Polaris).
    Gfx803,
    /// GCN 5 (Vega 20).
    Gfx906,
    /// CDNA 2 (MI200).
    Gfx90a,
    /// CDNA 3 (MI300).
    Gfx942,
    /// RDNA 2 (Navi 21), in wave32 and wave64.
    Gfx1030,
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] =
        &[Self::Gfx803, Self::Gfx906, Self::Gfx90a, Self::Gfx942, Self::Gfx1030];

    /// The name that compilers use, such as `gfx90a`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Gfx803 => "gfx803",
            Self::Gfx906 => "gfx906",
            Self::Gfx90a => "gfx90a",
            Self::Gfx942 => "gfx942",
            Self::Gfx1030 => "gfx1030",
        }
    }

    pub(crate) const fn is_rdna(self) -> bool {
        matches!(self, Self::Gfx1030)
    }

    /// Accumulation registers, packed work-item ids and kernarg preload come with this.
    pub(crate) const fn is_cdna(self) -> bool {
        matches!(self, Self::Gfx90a | Self::Gfx942)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is not one of [`Target::ALL`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown target `{0}`; the targets are {all}", all = all_names())]
pub struct UnknownTarget(String);

fn all_names() -> String {
    Target::ALL.iter().map(|target| target.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(name: &str) -> Result<Self, UnknownTarget> {
        let known = Self::ALL.iter().copied().find(|target| target.name() == name);
        known.ok_or_else(|| UnknownTarget(name.into()))
    }
}
