//! The README's kernel, commands and code work as they are printed.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use test_support::{isolated_with, run, workspace_root};

use crate::folder::Folder;

include!("sample.rs");
include!("sample_test.rs");

fn readme() -> String {
    fs::read_to_string(workspace_root().join("README.md")).unwrap()
}

/// The text of the README's one code block that holds `phrase`.
fn block_with(phrase: &str) -> String {
    let readme = readme();
    let blocks = readme.split("```").skip(1).step_by(2);
    let found: Vec<_> = blocks.filter(|block| block.contains(phrase)).collect();
    assert_eq!(found.len(), 1, "blocks with {phrase:?}");
    found[0].split_once('\n').unwrap().1.to_owned()
}

pub(crate) fn shell(folder: &Folder, script: &str) {
    let bin = Path::new(env!("CARGO_BIN_EXE_hsa-dispatch")).parent().unwrap();
    let path = format!("{}:{}", bin.display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(folder.path("")).env("PATH", path);
    run(shell.env("HSA_DISPATCH_DEVICE", "virtual")).expect_code(0);
}

pub(crate) fn folder_with_kernel() -> Folder {
    let folder = Folder::new();
    fs::write(folder.path("vadd.cl"), block_with("kernel void vadd")).unwrap();
    shell(&folder, &block_with("clang-19"));
    folder
}

#[test]
fn the_code_runs() {
    assert_eq!(block_with("fn main"), include_str!("sample.rs"));
    assert_eq!(block_with("#[test]"), concat!("#[test]\n", include_str!("sample_test.rs")));
    isolated_with(&[("HSA_DISPATCH_DEVICE", "")], || {
        let folder = folder_with_kernel();
        env::set_current_dir(folder.path("")).unwrap();
        vadd_adds().unwrap();
    });
}

#[test]
fn the_commands_run() {
    let folder = folder_with_kernel();
    folder.save("a.npy", "<f4", &[1.5f32; 1024]);
    folder.save("b.npy", "<f4", &[2f32; 1024]);
    shell(&folder, &block_with("hsa-dispatch run"));
    assert_eq!(folder.load::<f32>("c.npy"), [3.5; 1024]);
}

#[test]
fn every_link_leads_to_a_page() {
    for link in readme().split("](docs/").skip(1) {
        let page = link.split([')', '#']).next().unwrap();
        assert!(workspace_root().join("docs").join(page).exists(), "there is no docs/{page}");
    }
}
