//! The machines on which PM4 is allowed, and what differs between them.

use std::env;

use super::words::gcr::*;
use crate::error::{Error, Result, error};
use crate::runtime::Gpu;

/// Overrides whether waves run with `PRIV`, on which AMD's code and other encoders disagree.
const PRIV_VARIABLE: &str = "HSA_DISPATCH_PM4_PRIV";

#[derive(Debug, Clone, Copy)]
pub(super) struct Chip {
    /// The cache action that lets a dispatch read what a drained one wrote.
    pub(super) agent_caches: u32,
    /// The cache action that does so for the host and other devices too, in both directions.
    pub(super) system_caches: u32,
    pub(super) is_privileged: bool,
}

const GFX11: Chip = Chip {
    agent_caches: GLK_INV | GLV_INV | GL1_INV,
    system_caches: GFX12.system_caches | GL1_INV | GLM_WB | GLM_INV | GLK_WB | SEQ,
    is_privileged: false,
};

/// The bits of the metadata cache and of GL1 are reserved there.
const GFX12: Chip = Chip {
    agent_caches: GLK_INV | GLV_INV,
    system_caches: GLI_INV | GLK_INV | GLV_INV | GL2_INV | GL2_WB,
    is_privileged: false,
};

impl Chip {
    /// Fails with every reason against this machine, so that no one removes one in vain.
    pub(super) fn of(gpu: Gpu) -> Result<Self> {
        let chip = match &*gpu.properties().name {
            // AMD's code sets `PRIV` on gfx11.0, against a hang when waves are saved and restored.
            "gfx1100" => Some(Self { is_privileged: true, ..GFX11 }),
            "gfx1151" => Some(GFX11),
            "gfx1201" => Some(GFX12),
            _ => None,
        };
        let is_renamed = env::vars_os().any(|(name, value)| {
            name.as_encoded_bytes().starts_with(b"HSA_OVERRIDE_GFX_VERSION") && !value.is_empty()
        });
        // ROCr 6.2 reports the version of 6.3. This function came in the release that the flag did.
        let is_old = gpu.api().hsa_amd_enable_logging.is_none();
        let reasons = [
            (chip.is_none(), "it is no gfx1100, gfx1151 or gfx1201"),
            (is_renamed, "HSA_OVERRIDE_GFX_VERSION may hide which GPU it is"),
            (is_old, "a runtime before ROCr 6.3 cannot allocate executable memory"),
            (!gpu.runtime().has_mapped_doorbells(), "its driver is WSL's or a simulator's"),
        ];
        let reasons: Vec<_> = reasons.iter().filter(|it| it.0).map(|it| it.1).collect();
        let chip = chip.filter(|_| reasons.is_empty()).ok_or_else(|| {
            error!(Unsupported, "PM4 is not for {gpu}: {}", reasons.join(", and "))
        })?;
        Ok(Self { is_privileged: chosen_privilege()?.unwrap_or(chip.is_privileged), ..chip })
    }
}

fn chosen_privilege() -> Result<Option<bool>> {
    let value = env::var_os(PRIV_VARIABLE).unwrap_or_default();
    match value.as_encoded_bytes() {
        b"" => Ok(None),
        b"0" => Ok(Some(false)),
        b"1" => Ok(Some(true)),
        _ => Err(error!(InvalidInput, "{PRIV_VARIABLE} is {value:?}").with_fix("set it to 0 or 1")),
    }
}

/// A tool would see one packet in place of the launches, and may rewrite or serialize it.
#[cold]
pub(super) fn intercepted() -> Error {
    error!(Unsupported, "a tool intercepts the queue, and cannot see into PM4")
}
