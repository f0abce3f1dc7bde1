//! A folder to run the program in, with `.npy` files that are written and read without its help.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hsa_dispatch::bytemuck::{self, Pod};
use test_support::{Finished, run};

pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }

    /// Writes a one-dimensional array whose NumPy type is `descr`, such as `<f4`.
    pub(crate) fn save<T: Pod>(&self, name: &str, descr: &str, values: &[T]) {
        let count = values.len();
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({count},), }}");
        let header = format!("{header:<117}\n");
        let file = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), bytemuck::cast_slice(values)];
        fs::write(self.path(name), file.concat()).unwrap();
    }

    pub(crate) fn header(&self, name: &str) -> String {
        self.split(name).0
    }

    pub(crate) fn load<T: Pod>(&self, name: &str) -> Vec<T> {
        self.split(name).1.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    fn split(&self, name: &str) -> (String, Vec<u8>) {
        let file = fs::read(self.path(name)).unwrap();
        let (header, data) = file[10..].split_at(u16::from_le_bytes([file[8], file[9]]).into());
        (String::from_utf8(header.into()).unwrap(), data.into())
    }

    /// `hsa-dispatch run FILE ARGUMENTS` here, on the virtual gfx90a that the corpus is built for.
    pub(crate) fn command(&self, file: &Path, arguments: &str) -> Command {
        let mut command = crate::program("run");
        command.arg(file).args(arguments.split_whitespace());
        command.env("HSA_DISPATCH_DEVICE", "virtual:gfx90a").current_dir(&self.0);
        command
    }

    pub(crate) fn run(&self, file: &Path, arguments: &str) -> Finished {
        run(&mut self.command(file, arguments))
    }
}
