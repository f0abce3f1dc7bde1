//! The parsers, on real compilers' files and on damaged copies of them.

mod bad_input;
mod build;
mod containers;
mod effects;
mod kernels;
mod loader_checks;
mod names;
mod targets;

use code_object::{CodeObject, Container, Error, Kernel, TargetId};

fn read(name: &str) -> Vec<u8> {
    std::fs::read(test_support::corpus(name)).unwrap()
}

/// Every code object of `file`, or the first error.
fn parse_all(file: &[u8]) -> Result<Vec<CodeObject>, Error> {
    Container::parse(file)?.objects().map(|object| CodeObject::parse(object?.bytes())).collect()
}

#[track_caller]
fn assert_refused(file: &[u8], words: &str) {
    let message = parse_all(file).map(|_| ()).expect_err(words).to_string();
    assert!(message.contains(words), "`{words}` is not in: {message}");
}

fn kernel(file: &str, name: &str) -> Kernel {
    let kernels = parse_all(&read(file)).unwrap().remove(0).kernels;
    kernels.into_iter().find(|kernel| kernel.name == name).unwrap()
}

/// Target IDs, separated by spaces.
fn ids(text: &str) -> Vec<TargetId> {
    text.split_whitespace().map(|id| id.parse().unwrap()).collect()
}
