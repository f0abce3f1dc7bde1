//! The processors whose machine code this crate knows.
//!
//! All that differs between them is data in `traits` and `encodings`.
//! Only `matrix` keeps a table of its own.

pub(crate) mod encodings;
mod traits;

use std::fmt;
use std::str::FromStr;

pub(crate) use traits::{HardwareRegister, OtherHalf, Traits};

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
    /// CDNA 4 (MI350).
    Gfx950,
    /// RDNA 3 (Navi 31), in wave32 and wave64.
    Gfx1100,
    /// RDNA 3.5 (Strix Halo), in wave32 and wave64.
    Gfx1151,
    /// RDNA 4 (Navi 48), in wave32 and wave64.
    Gfx1201,
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[
        Self::Gfx803,
        Self::Gfx906,
        Self::Gfx90a,
        Self::Gfx942,
        Self::Gfx1030,
        Self::Gfx950,
        Self::Gfx1100,
        Self::Gfx1151,
        Self::Gfx1201,
    ];

    /// The name that compilers use, such as `gfx90a`.
    pub const fn name(self) -> &'static str {
        self.traits().name
    }

    /// The most LDS that a workgroup can have, in bytes.
    pub const fn lds_size(self) -> u32 {
        self.traits().lds_size
    }

    /// Whether waves can have 32 lanes as well as 64.
    pub const fn has_wave32(self) -> bool {
        self.traits().wave32
    }

    /// Whether code runs as it does with the feature `sramecc` on, which a device must then report.
    pub const fn has_sram_ecc(self) -> bool {
        self.traits().sram_ecc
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
