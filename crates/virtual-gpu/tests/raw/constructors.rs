//! Using the GPU from a library's constructor, while `dlopen` holds the loader's lock.

use std::env;
use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;

use test_support::{Compile, isolated_with};

use crate::hsa::{Buffer, Hsa, eventually, settle};

/// Its constructor calls the function whose address is in a variable.
const PLUGIN: &str = r#"
    #include <stdlib.h>
    __attribute__((constructor)) static void start(void) {
        ((void (*)(void))strtoul(getenv("CONSTRUCTOR"), NULL, 10))();
    }"#;

extern "C" fn use_every_thread() {
    let hsa = Hsa::start("check");
    // The runtime's event thread goes to sleep in the driver.
    settle();
    let (endless, counter) = (hsa.queue(), hsa.host(256).write([0]));
    endless.submit(hsa.dispatch("forever", 256, counter, Buffer::NONE, 1));
    eventually(|| counter.read()[0] != 0);
    let (queue, out) = (hsa.queue(), hsa.host(64));
    queue.run(hsa.dispatch("use_scratch", 64, out, Buffer::NONE, 3));
    assert_eq!(out.read(), Vec::from_iter((0..64).map(|item| 3 * item)));
    endless.destroy();
    println!("the constructor is done");
}

#[test]
fn a_constructor_can_start_the_runtime_and_dispatch() {
    let finished = isolated_with(&[], || {
        let plugin = Compile::new("cc", "c", PLUGIN).flags("-shared -fPIC").build();
        let plugin = CString::new(plugin.into_os_string().into_vec()).unwrap();
        // SAFETY: no other thread reads the environment, and the plugin only calls our function.
        unsafe {
            env::set_var("CONSTRUCTOR", (use_every_thread as *const () as usize).to_string());
            assert!(!libc::dlopen(plugin.as_ptr(), libc::RTLD_NOW).is_null());
        }
    });
    assert!(finished.is_none_or(|child| child.stdout.contains("the constructor is done")));
}
