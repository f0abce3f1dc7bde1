//! The library stands in for any plugin that holds the virtual GPU, and that its host unloads.

use std::env;
use std::process::Command;

use test_support::{Compile, run, runtime_library};

const HOST: &str = r#"
    #include <dlfcn.h>
    int main(int count, char **paths) {
        void *runtime = dlopen(paths[1], RTLD_NOW), *plugin = dlopen(paths[2], RTLD_NOW);
        if (!runtime || !plugin) return 2;
        ((char *(*)(const char *))dlsym(plugin, "getenv"))("HSA_CHECK_FLAT_SCRATCH");
        dlclose(plugin);
        return ((int (*)(void))dlsym(runtime, "hsa_init"))() != 0;
    }"#;

#[test]
fn the_device_survives_a_dlclose_of_the_library_that_attached_it() {
    // Cargo puts the library beside this test.
    let plugin = env::current_exe().unwrap().with_file_name("libvirtual_gpu_preload.so");
    let host = Compile::new("cc", "c", HOST).flags("-ldl").build();
    run(Command::new(host).arg(runtime_library()).arg(plugin)).expect_code(0);
}
