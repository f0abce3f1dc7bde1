//! What differs between GPU families, where the runtime has no attribute for it.

use crate::Scope;

/// A processor's major version, minor version and stepping.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Family(u32, u32, u32);

impl Family {
    /// A name that is not like `gfx90a` counts as newer than any, which gets the cautious answers.
    pub(crate) fn of(processor: &str) -> Self {
        let parse = || {
            let digits = processor.strip_prefix("gfx")?;
            let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
            let rest = u32::from_str_radix(rest, 16).ok()?;
            Some(Self(major.parse().ok()?, rest >> 4, rest & 15))
        };
        parse().unwrap_or(Self(u32::MAX, 0, 0))
    }

    /// The acquire fence of a launch that reads only what its own GPU wrote.
    ///
    /// HIP goes no narrower than system scope on gfx1200 and gfx1201.
    pub(crate) fn narrowest_acquire(self) -> Scope {
        if self.0 >= 12 { Scope::System } else { Scope::Agent }
    }

    /// Whether compute units `2n` and `2n + 1` form a workgroup processor, which a mask cannot split.
    pub(crate) fn pairs_compute_units(self) -> bool {
        self.0 >= 10
    }

    /// Whether its host data path can be flushed. HIP avoids that before gfx908 and on gfx10.1.
    pub(crate) fn has_sound_flush_register(self) -> bool {
        self >= Self(9, 0, 8) && (self.0, self.1) != (10, 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_processor_gets_the_rules_that_hip_gives_it() {
        for (name, acquire, pairs, flushes) in [
            ("gfx803", Scope::Agent, false, false),
            ("gfx906", Scope::Agent, false, false),
            ("gfx908", Scope::Agent, false, true),
            ("gfx90a", Scope::Agent, false, true),
            ("gfx950", Scope::Agent, false, true),
            ("gfx1012", Scope::Agent, true, false),
            ("gfx1030", Scope::Agent, true, true),
            ("gfx1151", Scope::Agent, true, true),
            ("gfx1201", Scope::System, true, true),
        ] {
            let family = Family::of(name);
            assert_eq!(family.narrowest_acquire(), acquire, "{name}");
            assert_eq!(family.pairs_compute_units(), pairs, "{name}");
            assert_eq!(family.has_sound_flush_register(), flushes, "{name}");
        }
    }

    #[test]
    fn an_unknown_name_gets_the_wider_fence() {
        for name in ["", "gfx", "gfx9", "gfxé9", "navi"] {
            assert_eq!(Family::of(name).narrowest_acquire(), Scope::System, "{name}");
        }
    }
}
