//! Compiles the C baselines.

fn main() {
    println!("cargo::rerun-if-changed=src/paths/loops.c");
    // A baseline is optimised whatever the profile of the code that it is compared with.
    cc::Build::new().file("src/paths/loops.c").opt_level(3).std("c11").compile("loops");
    let level = std::env::var("OPT_LEVEL").unwrap_or_default();
    println!("cargo::rustc-env=LAB_OPT_LEVEL={level}");
}
