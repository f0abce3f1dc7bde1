//! What differs between GPU families, where the runtime has no attribute for it.

/// A processor's major version, minor version and stepping.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Family(u32, u32, u32);

/// What holds all waves of one group: a compute unit, or the two of a workgroup processor.
#[derive(Debug, Clone, Copy)]
pub(crate) struct GroupHome {
    pub(crate) compute_units: u32,
    pub(crate) simds: u32,
    /// Of one SIMD.
    pub(crate) wave_slots: u32,
    /// The vector registers of a work-item, and the waves of a SIMD that have room for them.
    pub(crate) registers: u32,
    pub(crate) waves_by_registers: u32,
}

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

    /// Whether a launch acquires at system scope even to read what its own GPU wrote, as in HIP.
    pub(crate) fn always_acquires_system(self) -> bool {
        self.0 >= 12
    }

    /// Whether compute units `2n` and `2n + 1` form a workgroup processor, which a mask cannot split.
    pub(crate) fn pairs_compute_units(self) -> bool {
        self.0 >= 10 && (self.0, self.1) != (12, 5)
    }

    /// The most scratch for one wave, in bytes. Older runtimes keep to the lower limit on gfx12
    /// too, and then stop the queue with an error.
    pub(crate) fn max_wave_scratch(self) -> u32 {
        if self.0 >= 12 { 65534 << 10 } else { 8191 << 10 }
    }

    /// The vector registers that a work-item gets by a descriptor's `rsrc1`, and the most work-items
    /// of such a group: all its waves must be in the registers of one compute unit at once.
    ///
    /// Chips whose registers are not known here get no limit.
    pub(crate) fn register_limit(self, rsrc1: u32, lanes: u32) -> (u32, u32) {
        let limit =
            |home: GroupHome| (home.registers, home.waves_by_registers * home.simds * lanes);
        self.group_home(rsrc1, lanes).map_or((0, u32::MAX), limit)
    }

    /// Where the groups of a kernel with this `rsrc1` run, if the chip's registers are known here.
    pub(crate) fn group_home(self, rsrc1: u32, lanes: u32) -> Option<GroupHome> {
        // The registers of a SIMD, the block in which waves get them, and the unit of the
        // descriptor's field. From gfx10 on these are for 32 lanes, and halve for 64.
        let sizes = match self {
            Self(9, 0, 10) | Self(9, 4 | 5, _) => [512, 8, 8],
            Self(6..=9, ..) => [256, 4, 4],
            Self(10, 1, _) => [1024, 8, 8],
            Self(11, 0, 0 | 1) | Self(11, 5, 1) | Self(12, 0, 0 | 1) => [1536, 24, 8],
            Self(10, 3, _) | Self(11, 0, 2 | 3) | Self(11, 5, 0 | 2 | 3) => [1024, 16, 8],
            _ => return None,
        };
        let [total, block, unit] =
            sizes.map(|size| if self.0 >= 10 { size * 32 / lanes } else { size });
        let registers = (((rsrc1 & 63) + 1) * unit).next_multiple_of(block);
        let compute_units = self.units_of_group(rsrc1);
        let simds = if self.0 < 10 { 4 } else { 2 * compute_units };
        let wave_slots = match self {
            Self(9, 0, 10) | Self(9, 4 | 5, _) => 8,
            Self(..=9, ..) => 10,
            Self(10, 1, _) => 20,
            _ => 16,
        };
        let waves_by_registers = total / registers;
        Some(GroupHome { compute_units, simds, wave_slots, registers, waves_by_registers })
    }

    /// The waves of a SIMD that have room for `count` scalar registers each, or without metadata for
    /// those in `rsrc1`. From gfx10 on every wave has its own.
    pub(crate) fn waves_by_scalar_registers(self, rsrc1: u32, count: Option<u32>) -> Option<u32> {
        let count = count.unwrap_or(((rsrc1 >> 6 & 15) + 1) * 8).max(1);
        match self.0 {
            ..=7 => Some(512 / count.next_multiple_of(8)),
            8 | 9 => Some(800 / count),
            _ => None,
        }
    }

    /// A group's LDS is a multiple of this many bytes.
    pub(crate) fn lds_granule(self) -> u32 {
        if (self.0, self.1) == (9, 5) { 1280 } else { 512 }
    }

    /// The compute units over which a group with this `rsrc1` spreads.
    pub(crate) fn units_of_group(self, rsrc1: u32) -> u32 {
        const USES_BOTH_UNITS: u32 = 1 << 29;
        if self.0 >= 10 && rsrc1 & USES_BOTH_UNITS != 0 { 2 } else { 1 }
    }

    /// The most waves with this many scalar registers that a compute unit holds. Before gfx10 each
    /// of its SIMDs has 800, and the trap handler adds 16 to those of a wave.
    pub(crate) fn wave_limit(self, scalar_registers: u32) -> u32 {
        let registers = scalar_registers.min(128).next_multiple_of(16) + 16;
        if self.0 < 10 { 4 * (800 / registers) } else { u32::MAX }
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
            ("gfx803", false, false, false),
            ("gfx906", false, false, false),
            ("gfx908", false, false, true),
            ("gfx90a", false, false, true),
            ("gfx950", false, false, true),
            ("gfx1012", false, true, false),
            ("gfx1030", false, true, true),
            ("gfx1151", false, true, true),
            ("gfx1201", true, true, true),
            ("gfx1250", true, false, true),
        ] {
            let family = Family::of(name);
            assert_eq!(family.always_acquires_system(), acquire, "{name}");
            assert_eq!(family.pairs_compute_units(), pairs, "{name}");
            assert_eq!(family.has_sound_flush_register(), flushes, "{name}");
        }
    }

    #[test]
    fn a_wave_gets_more_scratch_from_gfx12_on() {
        // ROCr's `MAX_WAVE_SCRATCH` and `MAX_WAVE_SCRATCH_GFX12`.
        let limits = ["gfx1100", "gfx1200"].map(|name| Family::of(name).max_wave_scratch());
        assert_eq!(limits, [8_387_584, 67_106_816]);
    }

    #[test]
    fn an_unknown_name_gets_the_wider_fence() {
        for name in ["", "gfx", "gfx9", "gfxé9", "navi"] {
            assert!(Family::of(name).always_acquires_system(), "{name}");
        }
    }
}
