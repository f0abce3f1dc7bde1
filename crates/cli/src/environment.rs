//! The environment variables that change what the runtime does.

use std::collections::BTreeMap;
use std::env;

const PREFIXES: [&str; 4] = ["HSA_", "HSAKMT_", "ROCR_", "ROCM_"];
const OTHERS: [&str; 3] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "LD_PRELOAD"];

/// Those that are set, with their values.
pub(crate) fn runtime_variables() -> BTreeMap<String, String> {
    let matters = |name: &str| {
        PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || OTHERS.contains(&name)
    };
    env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
        .filter(|(name, _)| matters(name))
        .collect()
}
