//! Finding and loading the real runtime.

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, ptr};

use hsa_sys::{HSA_STATUS_ERROR_NOT_INITIALIZED, Library};
use test_support::{isolated, isolated_with, run, runtime_library};

fn library_under_test() -> Library {
    Library::open(Some(&runtime_library())).unwrap()
}

#[test]
fn functions_reach_the_runtime() {
    let api = *library_under_test().api();
    let mut text = ptr::null();
    // SAFETY: neither call needs an initialised runtime, and the text is a static C string.
    let text = unsafe {
        assert_eq!((api.hsa_shut_down)(), HSA_STATUS_ERROR_NOT_INITIALIZED);
        (api.hsa_status_string)(HSA_STATUS_ERROR_NOT_INITIALIZED, &mut text);
        CStr::from_ptr(text).to_string_lossy()
    };
    assert!(text.starts_with("HSA_STATUS_ERROR_NOT_INITIALIZED"), "{text}");
}

#[test]
fn a_named_runtime_is_that_one_or_an_error() {
    for (path, reason) in [
        ("/nowhere/libhsa-runtime64.so.1", "No such file"),
        ("libm.so.6", "not ROCr 5.2 or later"),
        ("", "the path is empty"),
    ] {
        let error = Library::open(Some(Path::new(path))).unwrap_err();
        assert_eq!(error.attempts().len(), 1);
        let message = error.to_string();
        assert!(message.contains(reason) && message.contains("fix:"), "{message}");
    }
}

/// Not by loading it: that would give whichever runtime another test has loaded.
fn system_runtime() -> PathBuf {
    let found =
        run(Command::new("cc").arg("-print-file-name=libhsa-runtime64.so.1")).expect_code(0);
    let places = [found.stdout.trim(), "/opt/rocm/lib/libhsa-runtime64.so.1"].map(PathBuf::from);
    places.into_iter().find(|place| place.exists()).expect("a runtime on the system")
}

/// Runs `body` in a process whose `ROCM_PATH` holds a copy of the system's runtime.
fn with_rocm_path(body: impl FnOnce(&Path)) {
    let rocm = tempfile::tempdir().unwrap();
    let in_child = || body(Path::new(&env::var("ROCM_PATH").unwrap()));
    if env::var_os("ROCM_PATH_IS_A_COPY").is_none() {
        fs::create_dir(rocm.path().join("lib")).unwrap();
        fs::copy(system_runtime(), rocm.path().join("lib/libhsa-runtime64.so.1")).unwrap();
    }
    let rocm = rocm.path().canonicalize().unwrap();
    isolated_with(&[("ROCM_PATH", rocm.to_str().unwrap()), ("ROCM_PATH_IS_A_COPY", "1")], in_child);
}

#[test]
fn rocm_path_comes_before_the_loaders_path() {
    with_rocm_path(|rocm| assert!(Library::open(None).unwrap().path().starts_with(rocm)));
}

#[test]
fn the_runtime_in_the_process_comes_first() {
    with_rocm_path(|_| {
        let loaded = library_under_test();
        assert_eq!(Library::open(None).unwrap().handle(), loaded.handle());
    });
}

#[test]
fn the_path_is_the_file_that_was_loaded() {
    isolated(|| {
        let path = library_under_test().path().display().to_string();
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        assert!(maps.lines().any(|line| line.ends_with(&path)), "{path}");
    });
}
