//! Breaks of the PM4 encoder. The first seven are mistakes that other encoders have shipped with.

use super::Break;

const WORDS: &str = "graph/pm4/words.rs";
const PROGRAM: &str = "graph/pm4/program.rs";
const ENCODER: &str = "graph/pm4/encoder.rs";

#[rustfmt::skip]
pub(super) const BREAKS: &[Break] = &[
    swap("pm4-rsrc3-to-a-cu-mask", WORDS, "PGM_RSRC3: u32 = 0x228", "PGM_RSRC3: u32 = 0x223"),
    swap("pm4-tmpring-to-a-cu-mask", WORDS, "TMPRING_SIZE: u32 = 0x218", "TMPRING_SIZE: u32 = 0x216"),
    swap("pm4-relaunch", ENCODER, "writer.set(RESTART_X,", "writer.set(0x230, &[0]); writer.set(RESTART_X,"),
    swap("pm4-no-rsrc3", ENCODER, "writer.set(PGM_RSRC3, &[program.rsrc3]);", ""),
    swap("pm4-no-lds", PROGRAM, "lds_bytes.div_ceil(LDS_UNIT)", "lds_bytes.min(0)"),
    swap("pm4-preload", PROGRAM, "PRELOAD_LENGTH: u16 = 0x7f", "PRELOAD_LENGTH: u16 = 0"),
    swap("pm4-ordered-append", PROGRAM, "| wave_size,", "| wave_size | 1 << 3,"),
    swap("pm4-dropped-drain", ENCODER, "step.drains, step.caches", "false, step.caches"),
    swap("pm4-dropped-cache-action", ENCODER, "step.drains, step.caches", "step.drains, Scope::None"),
    swap("pm4-dropped-last-drain", ENCODER, "&mut writer, true, Scope::System", "&mut writer, false, Scope::System"),
    swap("pm4-dropped-write-back", ENCODER, "&mut writer, true, Scope::System", "&mut writer, true, Scope::None"),
    swap("pm4-stale-buffer", "graph/pm4/retained.rs", "{ &self.hot[..] }", "{ patched.as_slice() }"),
];

const fn swap(
    name: &'static str,
    file: &'static str,
    right: &'static str,
    wrong: &'static str,
) -> Break {
    Break { name, file, right, wrong }
}
