//! `cargo xtask kernels`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Task, is_check};
use crate::parallel;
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
    ("crates/hsa-dispatch/kernels/blit.hip", 5),
    (TRIAL, 5),
    ("crates/lab/kernels/bench.hip", 4),
    ("crates/lab/kernels/resident.hip", 5),
    ("crates/lab/kernels/step.hip", 4),
    ("crates/lab/kernels/v5.hip", 5),
    ("crates/ops/kernels/operators.hip", 5),
];

/// This source is only for the GPUs that take PM4.
const TRIAL: &str = "crates/hsa-dispatch/kernels/trial.hip";
const PM4_TARGETS: &[(&str, &str)] = &[("clang-19", "gfx1100 gfx1151 gfx1201")];

/// Each compiler with its targets. A GPU that is not among them gets its family's generic target.
const TARGETS: &[(&str, &str)] = &[
    (
        "clang-19",
        "gfx803 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 \
         gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 \
         gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1200 gfx1201",
    ),
    (
        "clang-22",
        "gfx950 gfx1153 \
         gfx9-generic gfx9-4-generic gfx10-1-generic gfx10-3-generic gfx11-generic gfx12-generic",
    ),
];

/// Generic targets came with this code object version. Only runtimes that load it ask for them.
const GENERIC_VERSION: u8 = 6;

/// Grids may end in a partial group.
const FLAGS: &str = "\
    -x hip --cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc -O2 -Wall -Werror \
    -fno-offload-uniform-block";

/// These keep paths and the distribution's name out of the output, so that it is reproducible.
const REPRODUCIBLE: &str = "-fno-ident -cuid=hsa-dispatch";

fn kernels(arguments: &[String]) -> Result<()> {
    let check = is_check(arguments)?;
    packages::ensure(&[packages::FOR_KERNELS])?;
    for &(source, version) in SOURCES {
        let targets = if source == TRIAL { PM4_TARGETS } else { TARGETS };
        let source = root().join(source);
        let (checked_in, file) =
            source.parent().zip(source.file_name()).context("a bare source")?;
        let output = if check { fresh_dir("generated/kernels")? } else { checked_in.into() };
        let objects = compile(checked_in, Path::new(file), version, targets)?;
        bundle(&objects, &output.join(file).with_extension("hsaco"))?;
        ensure_current(&output, checked_in, TASK.name)?;
    }
    Ok(())
}

/// Returns each target with its code object.
fn compile(
    folder: &Path,
    file: &Path,
    version: u8,
    targets: &[(&str, &'static str)],
) -> Result<Vec<(&'static str, PathBuf)>> {
    let work = fresh_dir("generated/code-objects")?;
    let jobs: Vec<_> = targets
        .iter()
        .flat_map(|&(clang, targets)| targets.split_whitespace().map(move |name| (clang, name)))
        .collect();
    let objects = parallel::map(&jobs, |&(clang, target)| {
        let version = if target.ends_with("-generic") { GENERIC_VERSION } else { version };
        let flags = format!(
            "{FLAGS} {REPRODUCIBLE} -mcode-object-version={version} --offload-arch={target} -o"
        );
        let object = work.join(target);
        run(command(clang, &flags).arg(&object).arg(file).current_dir(folder))?;
        Ok((target, object))
    });
    objects.into_iter().collect()
}

/// As clang bundles them: after an empty entry for the host.
fn bundle(objects: &[(&str, PathBuf)], output: &Path) -> Result<()> {
    let mut bundler = command(
        "clang-offload-bundler-19",
        "-type=o -bundle-align=4096 -compress -targets=host-x86_64-unknown-linux -input=/dev/null",
    );
    for (target, object) in objects {
        bundler
            .arg(format!("-targets=hipv4-amdgcn-amd-amdhsa--{target}"))
            .arg("-input")
            .arg(object);
    }
    run(bundler.arg("-output").arg(output))
}
