//! Where things are on the machine that runs the tests.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The root of the checkout.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("tests/support has a root")
}

/// The HSA runtime under test: `HSA_DISPATCH_RUNTIME`, or else the system's.
pub fn runtime_library() -> PathBuf {
    env::var_os("HSA_DISPATCH_RUNTIME")
        .map_or_else(|| "libhsa-runtime64.so.1".into(), PathBuf::from)
}

/// Whether the runtime in the file `runtime` knows `target`, or all of `a+b`. It has the name of each that it does.
pub fn runtime_knows(runtime: &Path, target: &str) -> bool {
    let bytes = fs::read(runtime).expect("the runtime's file");
    let text = String::from_utf8_lossy(&bytes);
    // ROCr 7, which brought gfx950, keeps the name gfx803 but no longer starts on that GPU.
    let knows = |name| text.contains(name) && !(name == "gfx803" && text.contains("gfx950"));
    target.split('+').all(knows)
}

/// Says why the calling test cannot run on this machine. In CI that is a failure.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(env::var_os("CI").is_none(), "CI may not skip a test: {reason}");
    eprintln!("skipped: {reason}");
}
