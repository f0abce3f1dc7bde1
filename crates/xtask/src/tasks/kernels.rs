//! `cargo xtask kernels`

use std::path::Path;

use anyhow::{Context, Result};

use super::{Task, is_check};
use crate::setup::packages;
use crate::shell::{command, ensure_current, fresh_dir, root, run};

pub(super) const TASK: Task = Task {
    name: "kernels",
    options: "[--check]",
    about: "Recompile the built-in kernels for every target, or check that they are current",
    run: kernels,
};

/// Each source becomes a compressed bundle beside it, with the extension `hsaco`.
/// The number is its code object version: 5 is the newest that ROCr 5.2 loads, and 4 for HIP 5.2.
const SOURCES: &[(&str, u8)] = &[
    ("crates/cli/kernels/built_in.hip", 5),
    ("crates/lab/kernels/bench.hip", 4),
    ("crates/lab/kernels/v5.hip", 5),
    ("crates/ops/kernels/operators.hip", 5),
];

const TARGETS: &str = "\
    gfx803 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 \
    gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 \
    gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1200 gfx1201";

/// Grids may end in a partial group.
const FLAGS: &str = "\
    -x hip --cuda-device-only -nogpulib -nogpuinc -O2 -Wall -Werror --offload-compress \
    -fno-offload-uniform-block";

/// These keep paths and the distribution's name out of the output, so that it is reproducible.
const REPRODUCIBLE: &str = "-fno-ident -cuid=hsa-dispatch";

fn kernels(arguments: &[String]) -> Result<()> {
    let check = is_check(arguments)?;
    packages::ensure(&[packages::FOR_KERNELS])?;
    for (source, version) in SOURCES {
        let source = Path::new(source);
        let (folder, file) = source.parent().zip(source.file_name()).context("a bare source")?;
        let checked_in = root().join(folder);
        let output = if check { fresh_dir("generated/kernels")? } else { checked_in.clone() };
        run(command(
            "clang-19",
            &format!("{FLAGS} {REPRODUCIBLE} -mcode-object-version={version}"),
        )
        .current_dir(&checked_in)
        .args(TARGETS.split_whitespace().map(|target| format!("--offload-arch={target}")))
        .arg(file)
        .arg("-o")
        .arg(output.join(file).with_extension("hsaco")))?;
        ensure_current(&output, &checked_in, TASK.name)?;
    }
    Ok(())
}
