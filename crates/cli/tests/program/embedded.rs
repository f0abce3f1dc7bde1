//! The C library inside a HIP program that runs under `virtual`.

use std::env;

use test_support::{Compile, hip_link_flags, run, runtime_library, workspace_root};

use crate::program;

const SOURCE: &str = r#"
    #include <stdio.h>
    #include <hsad.h>
    int hipMalloc(void **, size_t), hipMemset(void *, int, size_t), hipDeviceSynchronize(void);
    int main(void) {
      const hsad_gpu *gpu; hsad_stream *stream; void *memory; unsigned seen = 0;
      if (hipMalloc(&memory, 64) || hipMemset(memory, 0x2a, 64) || hipDeviceSynchronize()) return 2;
      int failed = hsad_gpu_get(0, &gpu) || hsad_stream_create(gpu, NULL, &stream)
          || hsad_import(gpu, memory, 64) || hsad_download(stream, &seen, memory, sizeof seen);
      printf("%x%s", seen, hsad_last_error());
      return failed;
    }"#;

#[test]
fn the_library_uses_the_virtual_gpu_that_hip_is_already_on() {
    // Cargo puts the C library and the preload library, both dev-dependencies, beside this test.
    let libraries = env::current_exe().unwrap().parent().unwrap().to_owned();
    let (include, folder) = (workspace_root().join("crates/capi/include"), libraries.display());
    let flags = format!("-I{} -L{folder} -Wl,-rpath,{folder} -lhsad", include.display());
    let embedder = Compile::new("cc", "c", SOURCE).flags(&flags).flags(&hip_link_flags()).build();
    let mut command = program("--device virtual:gfx90a virtual --");
    command.env("HSA_DISPATCH_RUNTIME", runtime_library()).env("HSA_DISPATCH_LIB_DIR", &libraries);
    assert_eq!(run(command.arg(embedder)).expect_code(0).stdout, "2a2a2a2a");
}
