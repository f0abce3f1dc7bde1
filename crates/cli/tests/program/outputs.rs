//! Awkward places to write to.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use test_support::{corpus, run};

use crate::folder::Folder;
use crate::{assert_says, program};

fn full_disk() -> File {
    File::options().write(true).open("/dev/full").unwrap()
}

/// A launch that saves 64 twos to `output`.
fn vadd_into(folder: &Folder, output: &str) -> Command {
    folder.save("a.npy", "<f4", &[1f32; 64]);
    let arguments =
        format!("vadd --items 64 --group-size 64 in:a.npy in:a.npy out:{output}:f32:64 u32:64");
    folder.command(&corpus("cl19-v5-gfx90a.co"), &arguments)
}

#[test]
fn a_full_standard_output_is_an_error_that_names_it() {
    for arguments in ["demo", "doctor", "info", "selftest --check doorbells", "generate man"] {
        let mut command = program(&format!("--device virtual {arguments}"));
        let ended = command.stdout(full_disk()).output().unwrap();
        let stderr = String::from_utf8_lossy(&ended.stderr);
        assert_eq!(ended.status.code(), Some(1), "{arguments}: {stderr}");
        assert_says(&stderr, &["cannot write to standard output", "No space left"]);
    }
}

#[test]
fn a_full_standard_error_changes_no_result() {
    let folder = Folder::new();
    assert!(vadd_into(&folder, "c.npy").stderr(full_disk()).status().unwrap().success());
    assert_eq!(folder.load::<f32>("c.npy"), [2.0; 64]);
    assert_eq!(program("inspect nothing").stderr(full_disk()).status().unwrap().code(), Some(1));
}

#[test]
fn standard_output_keeps_what_its_file_held() {
    let folder = Folder::new();
    fs::write(folder.path("log"), "earlier").unwrap();
    let log = File::options().append(true).open(folder.path("log")).unwrap();
    let mut command = vadd_into(&folder, "/dev/stdout");
    assert!(command.stdout(log).stderr(Stdio::null()).status().unwrap().success());
    assert!(fs::read(folder.path("log")).unwrap().starts_with(b"earlier\x93NUMPY"));
}

#[test]
fn a_link_stays_even_if_its_file_is_new() {
    let folder = Folder::new();
    symlink("c.npy", folder.path("link")).unwrap();
    run(&mut vadd_into(&folder, "link")).expect_code(0);
    assert!(folder.path("link").is_symlink());
    assert_eq!(folder.load::<f32>("c.npy"), [2.0; 64]);

    symlink("loop", folder.path("loop")).unwrap();
    assert_says(&run(&mut vadd_into(&folder, "loop")).expect_code(1).stderr, &["symbolic links"]);
}
