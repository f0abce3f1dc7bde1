//! The product that each target stands for: what the driver reports, and what the chip enforces.

use amdgpu_isa::Target;

pub(crate) struct Model {
    pub(crate) device_id: u32,
    pub(crate) family: u32,
    pub(super) version: u64,
    pub(super) firmware: u64,
    /// `GB_ADDR_CONFIG`, from which the runtime's image library learns the layout of tiles.
    pub(super) address_config: u32,
    pub(super) wave_size: u64,
    pub(crate) simds_per_cu: u64,
    pub(crate) waves_per_simd: u64,
    /// The vector registers of one SIMD, counted once for each lane.
    pub(crate) register_file: u64,
    /// A kernel's descriptor counts a wave's vector registers in multiples of this, over all lanes.
    pub(crate) register_granule: u64,
    /// `compute_tmpring_size` counts a wave's scratch in multiples of so many bytes.
    pub(crate) scratch_unit: u64,
    /// Its memory is a part of the host's, which the CPU can reach, and it has no peers.
    pub(crate) integrated: bool,
    pub(crate) may_have_dies: bool,
    /// The copy engine's packet for rectangles has 16-bit coordinates and pitches.
    pub(crate) wide_rectangles: bool,
}

const GFX803: Model = Model {
    device_id: 0x7300,
    family: 130,
    version: 8_00_03,
    firmware: 730,
    address_config: 0x2201_1003,
    wave_size: 64,
    simds_per_cu: 4,
    waves_per_simd: 10,
    register_file: 256 * 64,
    register_granule: 4 * 64,
    scratch_unit: 1024,
    integrated: false,
    may_have_dies: false,
    wide_rectangles: false,
};

const GFX906: Model = Model {
    device_id: 0x66a1,
    family: 141,
    version: 9_00_06,
    firmware: 467,
    address_config: 0x2a11_4042,
    ..GFX803
};

const GFX90A: Model = Model {
    device_id: 0x740f,
    version: 9_00_10,
    firmware: 78,
    waves_per_simd: 8,
    register_file: 512 * 64,
    register_granule: 8 * 64,
    ..GFX906
};

const GFX942: Model = Model { device_id: 0x74a1, version: 9_04_02, may_have_dies: true, ..GFX90A };

/// From firmware 24 on, and 177 on gfx942, the runtime takes scratch back by another protocol.
const GFX950: Model = Model { device_id: 0x75a0, version: 9_05_00, firmware: 23, ..GFX942 };

const GFX1030: Model = Model {
    device_id: 0x73bf,
    family: 143,
    version: 10_03_00,
    firmware: 118,
    wave_size: 32,
    simds_per_cu: 2,
    waves_per_simd: 16,
    register_file: 1024 * 32,
    register_granule: 8 * 32,
    ..GFX906
};

const GFX1100: Model = Model {
    device_id: 0x7448,
    family: 145,
    version: 11_00_00,
    firmware: 2140,
    address_config: 0x545,
    register_file: 1536 * 32,
    scratch_unit: 256,
    ..GFX1030
};

const GFX1151: Model =
    Model { device_id: 0x1586, family: 150, version: 11_05_01, integrated: true, ..GFX1100 };

const GFX1201: Model =
    Model { device_id: 0x7551, family: 152, version: 12_00_01, wide_rectangles: true, ..GFX1100 };

impl Model {
    pub(crate) fn of(target: Target) -> &'static Self {
        match target {
            Target::Gfx803 => &GFX803,
            Target::Gfx906 => &GFX906,
            Target::Gfx942 => &GFX942,
            Target::Gfx950 => &GFX950,
            Target::Gfx1030 => &GFX1030,
            Target::Gfx1100 => &GFX1100,
            Target::Gfx1151 => &GFX1151,
            Target::Gfx1201 => &GFX1201,
            _ => &GFX90A,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_has_the_version_that_its_name_spells() {
        for &target in Target::ALL {
            let version = Model::of(target).version;
            let (major, minor, stepping) = (version / 10_000, version / 100 % 100, version % 100);
            assert_eq!(format!("gfx{major}{minor}{stepping:x}"), target.name());
        }
    }
}
