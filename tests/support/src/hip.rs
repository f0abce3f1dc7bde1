//! The HIP that goes with the runtime under test.

use std::path::PathBuf;

use crate::runtime_library;

/// The HIP that lies beside the runtime, or else the system's.
pub fn hip_library() -> PathBuf {
    let beside =
        ["libamdhip64.so.7", "libamdhip64.so.6"].map(|name| runtime_library().with_file_name(name));
    beside.into_iter().find(|path| path.exists()).unwrap_or_else(|| "libamdhip64.so".into())
}

/// Flags that link a program with [`hip_library`].
pub fn hip_link_flags() -> String {
    let hip = hip_library();
    match hip.parent().filter(|_| hip.is_absolute()) {
        // The linker would look for HIP's own dependencies among the system's older libraries.
        Some(folder) => {
            format!("{} -Wl,--allow-shlib-undefined,-rpath,{}", hip.display(), folder.display())
        }
        None => "-lamdhip64".into(),
    }
}
