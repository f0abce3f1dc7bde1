//! Kernels and programs for tests, compiled on demand.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

use crate::{run, workspace_root};

/// One compiler run. Its output is cached under `target`, keyed by the command and the source.
#[derive(Debug, Clone, Hash)]
pub struct Compile {
    compiler: String,
    extension: String,
    source: String,
    flags: Vec<String>,
}

/// clang 19, unless only clang 22 knows `target`.
fn clang_for(target: &str) -> &'static str {
    let is_new = ["gfx950", "gfx1153"].iter().any(|new| target.starts_with(new));
    if is_new || target.contains("-generic") { "clang-22" } else { "clang-19" }
}

impl Compile {
    /// `source`, saved with `extension`, for any compiler that takes `FILE FLAGS -o OUTPUT`.
    pub fn new(compiler: &str, extension: &str, source: &str) -> Self {
        let (compiler, extension, source) = (compiler.into(), extension.into(), source.into());
        Self { compiler, extension, source, flags: Vec::new() }
    }

    /// OpenCL C 2.0 without device libraries, as a code object for `target`.
    pub fn opencl(source: &str, target: &str) -> Self {
        Self::new(clang_for(target), "cl", source)
            .flags("-cl-std=CL2.0 --target=amdgcn-amd-amdhsa -nogpulib -O2")
            .flags(&format!("-mcpu={target}"))
    }

    /// HIP without headers or device libraries, as a code object for `target`.
    pub fn bare_hip(source: &str, target: &str) -> Self {
        Self::new(clang_for(target), "hip", source)
            .flags("--cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc -O2")
            .flags(&format!("--offload-arch={target}"))
    }

    /// HIP with its headers and device libraries, as a host program or, with `--genco`, a bundle.
    pub fn hipcc(source: &str, target: &str) -> Self {
        Self::new("hipcc", "hip", source).flags(&format!("--offload-arch={target}"))
    }

    /// Appends flags, separated by spaces.
    #[must_use]
    pub fn flags(mut self, flags: &str) -> Self {
        self.flags.extend(flags.split_whitespace().map(String::from));
        self
    }

    /// Compiles, unless the output exists, and returns its path.
    #[track_caller]
    pub fn build(&self) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        let cache = workspace_root().join("target/test-builds");
        let output = cache.join(format!("{:016x}", hasher.finish()));
        if !output.exists() {
            fs::create_dir_all(&cache).expect("the cache folder");
            // Parallel tests may build the same thing, so the output appears in one rename.
            let work = tempfile::tempdir_in(&cache).expect("a work folder");
            let source = format!("source.{}", self.extension);
            fs::write(work.path().join(&source), &self.source).expect("the source file");
            let mut command = Command::new(&self.compiler);
            command.current_dir(&work).arg(source).args(&self.flags).args(["-o", "output"]);
            run(&mut command).expect_code(0);
            fs::rename(work.path().join("output"), &output).expect("the compiler's output");
        }
        output
    }
}
