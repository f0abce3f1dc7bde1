//! Each failure gives its cause and its fix, with an exit status and not an abort or a hang.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use test_support::{Compile, corpus, run};

use crate::folder::Folder;
use crate::{assert_says, program};

const GRID: &str = "--items 64 --group-size 64";

/// Runs a launch that would overwrite `c.npy`, and checks that the folder stays as it was.
#[track_caller]
fn fails(file: &Path, arguments: &str, status: i32, phrases: &[&str]) {
    let folder = Folder::new();
    folder.save("a.npy", "<f4", &[1f32; 64]);
    fs::write(folder.path("c.npy"), "precious").unwrap();
    let finished = folder.run(file, arguments).expect_code(status);
    assert_says(&finished.stderr, phrases);
    assert_eq!(finished.stdout, "");
    assert_eq!(fs::read_to_string(folder.path("c.npy")).unwrap(), "precious");
    assert_eq!(folder.names(), ["a.npy", "c.npy"]);
}

#[track_caller]
fn vadd_fails(arguments: &str, status: i32, phrases: &[&str]) {
    let arguments = arguments.replace("BUFFERS", "in:a.npy in:a.npy out:c.npy:f32:64");
    fails(&corpus("cl19-v5-gfx90a.co"), &arguments.replace("GRID", GRID), status, phrases);
}

/// The program, in a process where opening `/dev/kfd` fails with `errno` whatever the machine has.
pub(crate) fn with_driver_failing(arguments: &str, errno: &str) -> Command {
    let source = r#"
        #include <errno.h>
        #include <string.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int open(const char *path, int flags, int mode) {
          if (strcmp(path, "/dev/kfd") != 0) return syscall(SYS_openat, -100, path, flags, mode);
          errno = FAILURE;
          return -1;
        }"#;
    let shim = Compile::new("cc", "c", source).flags(&format!("-shared -fPIC -DFAILURE={errno}"));
    let mut command = program(arguments);
    command.env("LD_PRELOAD", shim.build());
    command
}

#[test]
fn a_named_runtime_that_is_missing_is_not_replaced_by_another() {
    let arguments = "vadd GRID BUFFERS u32:64 --runtime /nowhere/libhsa.so";
    vadd_fails(arguments, 1, &["/nowhere/libhsa.so", "No such file", "give the path"]);
}

#[test]
fn without_a_runtime_the_places_and_the_packages_are_listed() {
    if Path::new("/opt/rocm").exists() {
        return test_support::skip("the runtime in /opt/rocm cannot be hidden");
    }
    // The loader stops at a file of the right name, so this hides the system's.
    let folder = Folder::new();
    fs::write(folder.path("libhsa-runtime64.so.1"), "").unwrap();
    let mut command = program("demo");
    command.env("HSA_DISPATCH_RUNTIME", "").env("LD_LIBRARY_PATH", folder.path(""));
    command.env("ROCM_PATH", "/no/rocm").env("CONDA_PREFIX", "/no/conda");
    let places = ["/no/rocm/lib", "the loader's path", "/opt/rocm/lib", "/no/conda/lib"];
    let message = run(&mut command).expect_code(1).stderr;
    assert_says(&message, &places);
    assert_says(&message, &["libhsa-runtime64-1"]);
    assert!(places.map(|place| message.find(place)).is_sorted(), "{message}");
}

#[test]
fn hardware_that_is_not_there_is_an_error() {
    let finished = run(&mut with_driver_failing("--device hardware demo", "ENOENT")).expect_code(1);
    assert_says(&finished.stderr, &["no /dev/kfd", "--device"]);
}

#[test]
fn a_gpu_that_this_user_may_not_open_is_not_replaced_by_the_virtual_one() {
    for device in ["auto", "hardware"] {
        let mut command = with_driver_failing(&format!("--device {device} demo"), "EACCES");
        let finished = run(&mut command).expect_code(1);
        assert_says(&finished.stderr, &["no permission to open /dev/kfd", "group"]);
        assert!(!finished.stderr.contains("virtual"), "{}", finished.stderr);
    }
}

#[test]
fn a_limit_that_stops_the_virtual_gpu_is_named() {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -f 64 && exec \"$0\" --device virtual info"]);
    let stderr = run(command.arg(program("info").get_program())).expect_code(1).stderr;
    assert_says(&stderr, &["ulimit -f"]);
}

#[test]
fn an_address_limit_that_stops_the_runtime_is_named() {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -v 3000000 && exec \"$0\" --device virtual run \"$@\""]);
    command.arg(program("run").get_program()).arg(corpus("cl19-v5-gfx90a.co"));
    let stderr = run(command.arg("noargs").args(GRID.split(' '))).expect_code(1).stderr;
    assert_says(&stderr, &["4 GiB of addresses", "ulimit -v"]);
}

#[test]
fn a_device_without_end_is_refused_by_its_first_bytes() {
    // Reading on would run into this limit, and give another message.
    let limited = |arguments: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("ulimit -v 1000000 && exec \"$0\" {arguments}")]);
        run(command.arg(program("run").get_program())).expect_code(1).stderr
    };
    assert_says(&limited(&format!("run k.co k {GRID} in:/dev/zero")), &["not a .npy file"]);
    assert_says(&limited("inspect /dev/zero"), &["not a code object"]);
}

#[test]
fn a_hidden_gpu_names_the_variable_that_hides_it() {
    let finished = run(program("demo").env("ROCR_VISIBLE_DEVICES", "99")).expect_code(1);
    assert_says(&finished.stderr, &["no GPU", "ROCR_VISIBLE_DEVICES", "unset"]);
}

#[test]
fn a_wrong_gpu_or_target_lists_those_that_exist() {
    vadd_fails("vadd GRID BUFFERS u32:64 --gpu 7", 1, &["no GPU 7", "0 (gfx90a"]);
    vadd_fails("vadd GRID BUFFERS u32:64 --device virtual:gfx1", 2, &["gfx1", "gfx942"]);
}

#[test]
fn a_missing_file_is_named() {
    let arguments = format!("vadd {GRID} out:c.npy:f32:64");
    fails(&PathBuf::from("nothing.co"), &arguments, 1, &["nothing.co", "No such file"]);
    let arguments = "vadd GRID in:a.npy in:nothing.npy out:c.npy:f32:64 u32:64";
    vadd_fails(arguments, 1, &["nothing.npy", "No such file", "numpy.save"]);
    vadd_fails("vadd GRID in:a.npy in:c.npy out:c.npy:f32:64 u32:64", 1, &["c.npy", "not a .npy"]);
}

#[test]
fn an_output_that_cannot_be_written_spares_the_others() {
    let arguments =
        |output| format!("vadd GRID in:a.npy out:c.npy:f32:64 out:{output}:f32:64 u32:64");
    vadd_fails(&arguments("no/d.npy"), 1, &["no/d.npy", "folder does not exist"]);
    vadd_fails(&arguments("."), 1, &["cannot write .", "directory"]);
    vadd_fails(&arguments("new/"), 1, &["cannot write new/", "name of a folder"]);
    vadd_fails(&arguments("/dev/full"), 1, &["/dev/full", "No space left"]);
    vadd_fails(&arguments("./c.npy"), 2, &["two outputs", "c.npy"]);
}

#[test]
fn a_wrong_kernel_name_lists_the_near_ones() {
    vadd_fails("vad GRID BUFFERS u32:64", 1, &["`vad`", "vadd"]);
}

#[test]
fn wrong_arguments_are_compared_with_the_kernels() {
    vadd_fails("vadd GRID BUFFERS", 1, &["takes 4 arguments, but got 3", "vadd(float*"]);
    vadd_fails("vadd GRID BUFFERS u64:64", 1, &["argument 3", "4 bytes", "8"]);
    vadd_fails("vadd GRID BUFFERS local:4", 1, &["argument 3", "local"]);
    vadd_fails("vadd GRID u32:1 in:a.npy out:c.npy:f32:64 u32:64", 1, &["argument 0", "pointer"]);
    vadd_fails("vadd GRID BUFFERS 64", 2, &["'64'", "u32:7"]);
}

#[test]
fn a_bad_grid_names_the_limit() {
    vadd_fails("vadd --items 4096 --group-size 512 BUFFERS u32:64", 1, &["512", "256"]);
    vadd_fails("vadd --items 0 --group-size 64 BUFFERS u32:64", 1, &["grid", "0"]);
    vadd_fails("vadd --groups 4294967295 --group-size 64 BUFFERS u32:64", 1, &["4294967295"]);
    vadd_fails("vadd GRID --lds 70000 BUFFERS u32:64", 1, &["70000", "65536"]);
    vadd_fails("vadd --items 1,2,3,4 --group-size 1 BUFFERS u32:64", 2, &["one to three"]);
    vadd_fails("vadd --group-size 64 BUFFERS u32:64", 2, &["--items", "--groups"]);
    vadd_fails("vadd GRID --groups 1 BUFFERS u32:64", 2, &["--items", "--groups"]);
}

#[test]
fn a_buffer_larger_than_the_gpu_is_refused() {
    let arguments = "vadd GRID in:a.npy in:a.npy out:c.npy:f32:1000000000000 u32:64";
    vadd_fails(arguments, 1, &["argument 2", "4000000000000"]);
}

#[test]
fn a_memory_fault_names_the_kernel_and_the_address() {
    vadd_fails("vadd GRID null in:a.npy out:c.npy:f32:64 u32:64", 1, &["fault", "0x0", "vadd"]);
}

#[test]
fn a_kernel_that_never_ends_times_out() {
    let source = "kernel void spin(volatile global int *flag) { flag[1] = 1; while (!*flag); }";
    let arguments = format!("spin {GRID} --timeout 0.2 out:c.npy:i32:2");
    let phrases = ["timed out after 200ms", "spin", "allow more time"];
    fails(&Compile::opencl(source, "gfx90a").build(), &arguments, 1, &phrases);
    vadd_fails("vadd GRID --timeout 0 BUFFERS u32:64", 2, &["positive number of seconds"]);
}
