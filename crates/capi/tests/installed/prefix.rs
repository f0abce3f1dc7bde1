//! A temporary installation outside the checkout, laid out as `cargo xtask dist` does.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use test_support::{Compile, run, runtime_library};

pub(crate) const SHARED: &str = "$(pkg-config --cflags --libs hsa-dispatch) \
    -Wl,-rpath,$(pkg-config --variable=libdir hsa-dispatch)";
pub(crate) const STRICT: &str = "-Wall -Wextra -Wpedantic -Werror";

pub(crate) struct Prefix(TempDir);

pub(crate) fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Prefix {
    /// Installs the library, and copies `sources` of the crate to the top folder.
    pub(crate) fn with(sources: &[&str]) -> Self {
        let prefix = Self(tempfile::tempdir().unwrap());
        let packaged = [("include/hsad.h", "include"), ("hsa-dispatch.pc", "lib/pkgconfig")];
        for (file, folder) in packaged.into_iter().chain(sources.iter().map(|file| (*file, ""))) {
            let (file, folder) = (source(file), prefix.path(folder));
            fs::create_dir_all(&folder).unwrap();
            fs::copy(&file, folder.join(file.file_name().unwrap())).unwrap();
        }
        // Cargo builds them beside this test. They are too large to copy each time.
        for library in ["libhsad.so", "libhsad.a"] {
            let built = env::current_exe().unwrap().with_file_name(library);
            symlink(built, prefix.path("lib").join(library)).unwrap();
        }
        prefix
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A program on the chosen device. A virtual one has its checker on, which fails the process.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("PKG_CONFIG_PATH", self.path("lib/pkgconfig"));
        // Cargo's would find the library even if the installation were wrong.
        command.env_remove("LD_LIBRARY_PATH");
        command.env(
            "HSA_DISPATCH_DEVICE",
            env::var("HSA_DISPATCH_DEVICE").unwrap_or("virtual".into()),
        );
        command.env("HSA_DISPATCH_VIRTUAL", virtual_options("check"));
        command
    }

    /// For a program that loads libstdc++ before the runtime, which may bring a newer one.
    pub(crate) fn cpp_command(&self, program: &str) -> Command {
        let (mut command, own) =
            (self.command(program), runtime_library().with_file_name("libstdc++.so.6"));
        if own.exists() {
            command.env("LD_PRELOAD", own);
        }
        command
    }

    #[track_caller]
    pub(crate) fn shell(&self, script: &str) -> String {
        run(self.command("sh").args(["-c", script])).expect_code(0).stdout
    }

    /// The processor of the chosen device, as the library tells it.
    pub(crate) fn target(&self) -> String {
        fs::copy(source("tests/installed/target.c"), self.path("target.c")).unwrap();
        self.shell(&format!("cc target.c {SHARED} -o target && ./target"))
    }

    /// Compiles an OpenCL file of the crate for the chosen device.
    pub(crate) fn kernels(&self, file: &str) -> PathBuf {
        Compile::opencl(&fs::read_to_string(source(file)).unwrap(), &self.target()).build()
    }
}

/// The suite's options for the virtual GPU, and `more`.
pub(crate) fn virtual_options(more: &str) -> String {
    let inherited = env::var("HSA_DISPATCH_VIRTUAL").unwrap_or_default();
    format!("{inherited},{more}").trim_start_matches(',').into()
}
