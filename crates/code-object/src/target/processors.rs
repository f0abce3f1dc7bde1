//! The processors that LLVM knows, and how an ELF header names them.

use Features::{Both, Neither, Xnack};

use super::TargetId;

/// Which of xnack and sramecc a processor has.
#[derive(Clone, Copy, PartialEq)]
enum Features {
    Neither,
    Xnack,
    Both,
}

/// The low byte of `e_flags`, the name, the features, and the generic target that covers it.
const PROCESSORS: &[(u8, &str, Features, Option<&str>)] = &[
    (0x20, "gfx600", Neither, None),
    (0x21, "gfx601", Neither, None),
    (0x3a, "gfx602", Neither, None),
    (0x22, "gfx700", Neither, None),
    (0x23, "gfx701", Neither, None),
    (0x24, "gfx702", Neither, None),
    (0x25, "gfx703", Neither, None),
    (0x26, "gfx704", Neither, None),
    (0x3b, "gfx705", Neither, None),
    (0x28, "gfx801", Xnack, None),
    (0x29, "gfx802", Neither, None),
    (0x2a, "gfx803", Neither, None),
    (0x3c, "gfx805", Neither, None),
    (0x2b, "gfx810", Xnack, None),
    (0x2c, "gfx900", Xnack, Some("gfx9-generic")),
    (0x2d, "gfx902", Xnack, Some("gfx9-generic")),
    (0x2e, "gfx904", Xnack, Some("gfx9-generic")),
    (0x2f, "gfx906", Both, Some("gfx9-generic")),
    (0x30, "gfx908", Both, None),
    (0x31, "gfx909", Xnack, Some("gfx9-generic")),
    (0x3f, "gfx90a", Both, None),
    (0x32, "gfx90c", Xnack, Some("gfx9-generic")),
    (0x40, "gfx940", Both, None),
    (0x4b, "gfx941", Both, None),
    (0x4c, "gfx942", Both, Some("gfx9-4-generic")),
    (0x4f, "gfx950", Both, Some("gfx9-4-generic")),
    (0x33, "gfx1010", Xnack, Some("gfx10-1-generic")),
    (0x34, "gfx1011", Xnack, Some("gfx10-1-generic")),
    (0x35, "gfx1012", Xnack, Some("gfx10-1-generic")),
    (0x42, "gfx1013", Xnack, Some("gfx10-1-generic")),
    (0x36, "gfx1030", Neither, Some("gfx10-3-generic")),
    (0x37, "gfx1031", Neither, Some("gfx10-3-generic")),
    (0x38, "gfx1032", Neither, Some("gfx10-3-generic")),
    (0x39, "gfx1033", Neither, Some("gfx10-3-generic")),
    (0x3e, "gfx1034", Neither, Some("gfx10-3-generic")),
    (0x3d, "gfx1035", Neither, Some("gfx10-3-generic")),
    (0x45, "gfx1036", Neither, Some("gfx10-3-generic")),
    (0x41, "gfx1100", Neither, Some("gfx11-generic")),
    (0x46, "gfx1101", Neither, Some("gfx11-generic")),
    (0x47, "gfx1102", Neither, Some("gfx11-generic")),
    (0x44, "gfx1103", Neither, Some("gfx11-generic")),
    (0x43, "gfx1150", Neither, Some("gfx11-generic")),
    (0x4a, "gfx1151", Neither, Some("gfx11-generic")),
    (0x55, "gfx1152", Neither, Some("gfx11-generic")),
    (0x58, "gfx1153", Neither, Some("gfx11-generic")),
    (0x57, "gfx1154", Neither, None),
    (0x5d, "gfx1170", Neither, None),
    (0x5e, "gfx1171", Neither, None),
    (0x5c, "gfx1172", Neither, None),
    (0x48, "gfx1200", Neither, Some("gfx12-generic")),
    (0x4e, "gfx1201", Neither, Some("gfx12-generic")),
    (0x49, "gfx1250", Both, Some("gfx12-5-generic")),
    (0x5a, "gfx1251", Both, Some("gfx12-5-generic")),
    (0x50, "gfx1310", Neither, None),
    (0x51, "gfx9-generic", Xnack, None),
    (0x5f, "gfx9-4-generic", Both, None),
    (0x52, "gfx10-1-generic", Xnack, None),
    (0x53, "gfx10-3-generic", Neither, None),
    (0x54, "gfx11-generic", Neither, None),
    (0x59, "gfx12-generic", Neither, None),
    (0x5b, "gfx12-5-generic", Both, None),
];

impl TargetId {
    /// The target in the ELF flags of code object v3 or later.
    ///
    /// A processor newer than the table gets the name that `ask` finds, or else its number.
    pub(crate) fn from_flags(flags: u32, version: u8, ask: impl FnOnce() -> Option<Self>) -> Self {
        let [code, bits, ..] = flags.to_le_bytes();
        let (processor, features) = match PROCESSORS.iter().find(|row| row.0 == code) {
            Some(&(_, name, features, _)) => (name.into(), features),
            None => (ask().map_or(format!("unknown-{code:#04x}"), |id| id.processor), Neither),
        };
        if version == 3 {
            // One bit each, so there is no way to say "any".
            let setting = |on: bool, supported: bool| (on || supported).then_some(on);
            let xnack = setting(bits & 1 != 0, features != Neither);
            return Self { processor, sramecc: setting(bits & 2 != 0, features == Both), xnack };
        }
        // Unsupported, any, off, on.
        let setting = |field: u8| [None, None, Some(false), Some(true)][usize::from(field & 3)];
        Self { processor, sramecc: setting(bits >> 2), xnack: setting(bits) }
    }

    /// The target in the ISA note of code object v2, as the runtime reads it.
    ///
    /// `xnack_flag` is the setting in the ELF flags, which counts only in the HSAIL finalizer's files.
    pub(crate) fn from_isa_note(isa: [u32; 3], xnack_flag: Option<bool>) -> Self {
        let ([major, minor, stepping], xnack) = match isa {
            [8, 0, 0] => ([8, 0, 2], false),
            [8, 0, 4] => ([8, 0, 3], false),
            [8, 0, 1] | [8, 1, 0] => (isa, true),
            [9, 0, stepping @ (1 | 3 | 5 | 7)] => ([9, 0, stepping - 1], true),
            _ => (isa, false),
        };
        let processor = format!("gfx{major}{minor}{stepping:x}");
        let features =
            PROCESSORS.iter().find(|row| row.1 == processor).map_or(Neither, |row| row.2);
        let xnack = xnack_flag.unwrap_or(xnack);
        Self {
            processor,
            sramecc: (features == Both).then_some(false),
            xnack: (xnack || features != Neither).then_some(xnack),
        }
    }

    /// The generic processor whose code runs on this one.
    pub(super) fn family(&self) -> Option<&'static str> {
        PROCESSORS.iter().find(|row| row.1 == self.processor)?.3
    }
}
