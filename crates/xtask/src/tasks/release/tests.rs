//! Planted changes. Whether each breaks a program follows the Cargo Book's chapter on SemVer.

use std::collections::BTreeSet;
use std::{fs, slice};

use super::RUSTDOC_FLAGS;
use super::docs::{Crate, Names};
use super::promises::Promises;
use crate::shell::{command, fresh_dir, run};

/// A module's source before and after.
type Change = (&'static str, &'static str);

const BREAKING: &[Change] = &[
    ("pub fn f() {}", ""),
    ("pub fn f() {}", "pub(crate) fn f() {}"),
    ("pub fn f() {}", "#[doc(hidden)] pub fn f() {}"),
    ("pub fn f() {}", "pub unsafe fn f() {}"),
    ("pub fn f() {}", "pub async fn f() {}"),
    ("pub const fn f() {}", "pub fn f() {}"),
    ("pub extern \"C\" fn f() {}", "pub fn f() {}"),
    ("pub fn f(_: u32) {}", "pub fn f(_: u64) {}"),
    ("pub fn f(_: u32) {}", "pub fn f(_: u32, _: u32) {}"),
    ("pub fn f(_: fn(u8)) {}", "pub fn f(_: fn(i8)) {}"),
    ("pub fn f(_: &dyn Fn(u8)) {}", "pub fn f(_: &(dyn Fn(u8) + Sync)) {}"),
    ("pub fn f() -> Option<u8> { None }", "pub fn f() -> Option<i8> { None }"),
    ("pub fn f() -> std::io::Error { todo!() }", "pub fn f() -> std::fmt::Error { todo!() }"),
    ("pub fn f() -> impl Copy + Send {}", "pub fn f() -> impl Copy {}"),
    ("pub fn f<T>(_: T) {}", "pub fn f<T: Send>(_: T) {}"),
    ("pub fn f<T: ?Sized>(_: &T) {}", "pub fn f<T>(_: &T) {}"),
    ("pub fn f(_: &str) {}", "pub fn f(_: &'static str) {}"),
    ("pub const C: u32 = 1;", "pub const C: usize = 1;"),
    ("pub static C: [u8; 1] = [1];", "pub static C: [u8; 2] = [1, 2];"),
    ("pub type T = u8;", "pub type T = u16;"),
    ("pub mod m { pub struct S; } pub use m::S;", "pub mod m { pub struct S; }"),
    ("pub mod m { pub struct S; } pub use m::S;", "mod m { pub struct S; } pub use m::S;"),
    ("pub use std::io::Error;", "pub use std::fmt::Error;"),
    ("pub struct S { pub a: u8 }", "pub struct S { pub a: u8, pub b: u8 }"),
    ("pub struct S { pub a: u8 }", "pub struct S { pub a: u8, b: u8 }"),
    ("pub struct S { pub a: u8 }", "#[non_exhaustive] pub struct S { pub a: u8 }"),
    ("pub struct S { pub a: u8, b: u8 }", "pub struct S { pub a: i8, b: u8 }"),
    ("pub struct S(pub u8);", "pub struct S(u8);"),
    ("pub struct S;", "pub struct S {}"),
    ("pub struct S(u8);", "pub struct S(*const u8);"),
    ("pub struct S(u8);", "pub struct S(std::cell::Cell<u8>);"),
    ("pub struct S(u8);", "pub struct S(Box<dyn Send + Sync>);"),
    ("pub struct S(u8);", "pub struct S<T>(T);"),
    ("#[derive(Clone, Copy)] pub struct S;", "#[derive(Clone)] pub struct S;"),
    ("#[repr(C)] pub struct S(u8);", "pub struct S(u8);"),
    (
        "#[repr(C)] pub struct S { pub a: u8, pub b: u8 }",
        "#[repr(C)] pub struct S { pub b: u8, pub a: u8 }",
    ),
    (
        "pub struct S; impl S { pub fn f(&self) {} }",
        "pub struct S; impl S { pub fn f(&mut self) {} }",
    ),
    ("pub struct S; impl S { pub fn f(&self) {} }", "pub struct S; impl S { pub fn f(_: &S) {} }"),
    ("pub struct S; impl S { pub const C: u8 = 0; }", "pub struct S;"),
    (
        "pub struct S<T>(T); impl<T> S<T> { pub fn f() {} }",
        "pub struct S<T>(T); impl<T: Copy> S<T> { pub fn f() {} }",
    ),
    ("pub struct S; impl From<S> for u8 { fn from(_: S) -> u8 { 0 } }", "pub struct S;"),
    (
        "pub struct S; impl Iterator for S { type Item = u8; fn next(&mut self) -> Option<u8> { None } }",
        "pub struct S; impl Iterator for S { type Item = i8; fn next(&mut self) -> Option<i8> { None } }",
    ),
    ("pub enum E { A }", "pub enum E { A, B }"),
    ("pub enum E { A }", "#[non_exhaustive] pub enum E { A }"),
    ("pub enum E { A, B }", "pub enum E { B, A }"),
    ("#[non_exhaustive] pub enum E { A, B }", "#[non_exhaustive] pub enum E { A }"),
    ("pub enum E { A(u8) }", "pub enum E { A(u8, u8) }"),
    ("pub enum E { A { a: u8 } }", "pub enum E { #[non_exhaustive] A { a: u8 } }"),
    ("pub trait T {}", "pub trait T { fn f(&self); }"),
    ("pub trait T {}", "pub trait T { #[doc(hidden)] fn f(&self); }"),
    ("pub trait T {}", "pub trait T: Send {}"),
    ("pub trait T: Send {}", "pub trait T {}"),
    ("pub trait T {}", "pub unsafe trait T {}"),
    ("pub trait T {}", "pub trait T { fn f<A>(&self) {} }"),
    ("pub trait T {}", "mod m { pub trait S {} } pub trait T: m::S {}"),
    ("pub trait T { fn f(&self) {} }", "pub trait T { fn f(&self); }"),
    ("pub trait T { fn f(&mut self); }", "pub trait T { fn f(&self); }"),
    ("pub trait T { type A; }", "pub trait T { type A: Copy; }"),
    ("pub trait T {} impl T for u8 {}", "pub trait T {}"),
];

const COMPATIBLE: &[Change] = &[
    ("", "pub fn f() {} pub struct S; pub mod m {}"),
    ("pub fn f(a: u8) {}", "pub const fn f(b: u8) {}"),
    ("pub unsafe fn f() {}", "pub fn f() {}"),
    ("pub fn f<T: Send + Copy>(_: T) {}", "pub fn f<T>(_: T) where T: Copy, T: Send {}"),
    ("#[doc(hidden)] pub fn f() {}", ""),
    ("pub struct S; pub fn f(_: S) {}", "mod m { pub struct S; } pub use m::*; pub fn f(_: S) {}"),
    ("pub struct S; pub fn f(_: S) {}", "pub struct A; pub use A as S; pub fn f(_: A) {}"),
    (
        "pub mod m { pub struct S; pub fn f(_: S) {} }",
        "pub mod m { pub struct S; pub fn f(_: S) {} } pub use m::S;",
    ),
    (
        "pub struct S { pub a: u8, b: u8 }",
        "#[derive(Debug)] pub struct S { pub c: u8, pub a: u8, d: u64 }",
    ),
    (
        "pub struct S; impl S { pub fn f(&mut self) -> S { S } }",
        "pub struct S; impl S { pub fn f(&self) -> Self { S } }",
    ),
    (
        "#[non_exhaustive] pub struct S { pub a: u8 }",
        "#[non_exhaustive] pub struct S { pub a: u8, pub b: u8 }",
    ),
    ("#[non_exhaustive] pub enum E { A }", "#[non_exhaustive] pub enum E { A, B }"),
    ("pub trait T {}", "pub trait T { fn f(&self) {} }"),
    (
        "mod m { pub trait S {} } pub trait T: m::S {}",
        "mod m { pub trait S {} } pub trait T: m::S { fn f(&self); }",
    ),
];

/// What a crate promises that has one module, `caseN`, for each of `sources`.
fn promises<'a>(
    folder: &str,
    sources: impl Iterator<Item = &'a str>,
    released: &BTreeSet<String>,
) -> Promises {
    let folder = fresh_dir(&format!("tmp/planted/{folder}")).unwrap();
    let module = |(index, source)| format!("pub mod case{index} {{ {source} }}\n");
    fs::write(folder.join("planted.rs"), sources.enumerate().map(module).collect::<String>())
        .unwrap();
    let flags = format!("--edition 2024 --cap-lints allow {RUSTDOC_FLAGS} --out-dir");
    let mut rustdoc = command("rustdoc", &flags);
    run(rustdoc.arg(&folder).arg(folder.join("planted.rs")).env("RUSTC_BOOTSTRAP", "1")).unwrap();
    let docs = Crate::read(&folder.join("planted.json")).unwrap();
    Promises::of(&docs, &Names::new(slice::from_ref(&docs), slice::from_ref(released)))
}

/// Each change with the promises that it breaks.
fn verdicts(name: &str, changes: &[Change]) -> Vec<(Change, Vec<String>)> {
    let released = promises(name, changes.iter().map(|change| change.0), &BTreeSet::new()).stated;
    let broken = promises(name, changes.iter().map(|change| change.1), &released).broken(&released);
    let verdict = |(index, &change)| {
        let own = broken.iter().filter(|line| line.contains(&format!("case{index}::")));
        (change, own.copied().cloned().collect())
    };
    changes.iter().enumerate().map(verdict).collect()
}

#[test]
fn every_breaking_change_breaks_a_promise() {
    let mut missed = verdicts("breaking", BREAKING);
    missed.retain(|(_, broken)| broken.is_empty());
    assert_eq!(missed, []);
}

#[test]
fn no_compatible_change_breaks_a_promise() {
    let mut refused = verdicts("compatible", COMPATIBLE);
    refused.retain(|(_, broken)| !broken.is_empty());
    assert_eq!(refused, []);
}

#[test]
fn a_feature_must_stay_and_stay_a_default() {
    let of = |features| {
        let mut promises = Promises::default();
        promises.add_features(&features);
        promises
    };
    let released = of(serde_json::json!({"default": ["a"], "a": ["dep:x"], "b": []})).stated;
    let broken = of(serde_json::json!({"default": [], "a": ["dep:y"]})).broken(&released);
    assert_eq!(broken, ["feature b", "feature default enables a"]);
}
