//! The program's `.npy` reader. What it accepts must survive being written and read again.

#![no_main]

#[path = "../../crates/cli/src/npy/mod.rs"]
#[allow(unused, reason = "the program uses more of it")]
mod npy;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(array) = npy::parse(file) else { return };
    let mut written = Vec::new();
    npy::write(&mut written, array.dtype, &array.shape, &array.data).unwrap();
    assert_eq!(npy::parse(&written), Ok(array));
});
