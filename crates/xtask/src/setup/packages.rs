//! System packages: found by what they provide, so that AMD's own ROCm packages count too.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use hsa_sys::Library;

use self::Proof::{Installed, Program, RocmFile, Runtime};
use crate::shell::{command, on_path, output, run};

/// A Debian or Ubuntu package, and how to tell that it is not needed.
pub(crate) type Package = (&'static str, Proof);

pub(crate) enum Proof {
    /// An HSA runtime can be loaded.
    Runtime,
    /// This program is on `PATH`.
    Program(&'static str),
    /// The package is installed, or this file is under `/opt/rocm` or `/usr`.
    RocmFile(&'static str),
    /// The package is installed. Other systems cannot be asked, and are taken to have it.
    Installed,
}

pub(crate) const FOR_DEMO: &[Package] = &[("libhsa-runtime64-1", Runtime)];

pub(crate) const FOR_KERNELS: &[Package] = &[
    ("clang-19", Program("clang-19")),
    ("clang-tools-19", Program("clang-offload-bundler-19")),
    ("lld-19", Program("ld.lld-19")),
    ("clang-22", Program("clang-22")),
    ("clang-tools-22", Program("clang-offload-bundler-22")),
    ("lld-22", Program("ld.lld-22")),
];

/// The tools that fit ROCm 7 to this system, and the libraries that it takes from it.
pub(crate) const FOR_ROCM_7: &[Package] = &[
    ("g++", Program("g++")),
    ("libdrm-amdgpu1", Installed),
    ("libelf1", Installed),
    ("libllvm22", Installed),
    ("libnuma1", Installed),
    ("patchelf", Program("patchelf")),
];

pub(crate) const FOR_BINDINGS: &[Package] = &[("libclang-19-dev", Installed)];

/// What the tests need beside the lists above.
pub(crate) const FOR_TESTS: &[Package] = &[
    ("chromium", Program("chromium")),
    ("g++", Program("g++")),
    ("hipcc", Program("hipcc")),
    ("libdrm-dev", Installed),
    ("libhsa-runtime-dev", RocmFile("include/hsa/hsa.h")),
    ("librocrand-dev", RocmFile("include/rocrand/rocrand.h")),
    ("llvm-19", Program("llvm-objdump-19")),
    ("llvm-22", Program("llvm-objdump-22")),
    ("pkg-config", Program("pkg-config")),
    ("python3", Program("python3")),
    ("rocm-device-libs", RocmFile("amdgcn/bitcode/ockl.bc")),
    ("rocminfo", Program("rocminfo")),
    ("valgrind", Program("valgrind")),
];

const ON_OTHER_SYSTEMS: &str = "\
The runtime is rocm-runtime on Fedora, hsa-rocr on Arch, and rocr-runtime on conda-forge.
The tests also need HIP (rocm-hip-devel, hip-runtime-amd), rocRAND, and LLVM as clang-19 and clang-22.";

/// Installs those packages of `lists` that are missing.
pub(crate) fn ensure(lists: &[&[Package]]) -> Result<()> {
    let packages = lists.iter().copied().flatten();
    let missing: Vec<_> = packages.filter(|package| !is_present(package)).map(|p| p.0).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    if !on_path("apt-get") {
        bail!("install your system's equivalent of Debian's {names}\n{ON_OTHER_SYSTEMS}");
    }
    eprintln!("missing: {names}; installing with apt-get");
    // A list that cannot be refreshed may still hold our packages, so only the install must work.
    if let Err(error) = run(&mut apt_get("update")) {
        eprintln!("warning: {error:#}");
    }
    run(apt_get("install --yes --no-remove --no-install-recommends").args(&missing))
        .with_context(|| format!("as root, run `apt-get install {names}`"))
}

fn apt_get(arguments: &str) -> Command {
    let is_root = fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
    let arguments = format!("DEBIAN_FRONTEND=noninteractive apt-get -qq {arguments}");
    if is_root { command("env", &arguments) } else { command("sudo", &format!("env {arguments}")) }
}

fn is_present((name, proof): &Package) -> bool {
    match proof {
        Runtime => Library::open(None).is_ok(),
        Program(program) => on_path(program),
        RocmFile(file) => {
            ["/opt/rocm", "/usr"].iter().any(|prefix| Path::new(prefix).join(file).exists())
                || is_installed(name)
        }
        Installed => !on_path("dpkg-query") || is_installed(name),
    }
}

fn is_installed(name: &str) -> bool {
    let list =
        output(&mut command("dpkg-query", "--show --showformat=${Package}:${db:Status-Status}\\n"));
    list.is_ok_and(|list| list.lines().any(|line| line == format!("{name}:installed")))
}
