//! Linker options for the shared library.

fn main() {
    // No version in the name, since symbols are only ever added.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsad.so");
    // The runtime never shuts down and holds our callbacks, so `dlclose` must not unmap them.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
