//! Files that an earlier version wrote. `format-1.tar.gz` holds the records, the trace and the
//! output of `raw.cpp`'s basic scene. A new format gets a new sample, and this one stays.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hsa_dispatch_timeline::format::Filter;
use hsa_dispatch_timeline::format::events::{CHUNK_BYTES, HEADER_BYTES};
use hsa_dispatch_timeline::{Outputs, Reader};
use test_support::run;

use super::{Trace, command, names};
use crate::assert_says;
use crate::folder::Folder;

/// The unpacked sample, and its one process's definitions.
fn sample() -> (Folder, PathBuf) {
    let folder = Folder::new();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/program/trace/format-1.tar.gz");
    run(Command::new("tar").args(["-xzf", archive]).current_dir(folder.path(""))).expect_code(0);
    let definitions = hsa_dispatch_timeline::recordings(&folder.path("records")).unwrap().remove(0);
    (folder, definitions)
}

#[test]
fn stored_records_still_give_the_stored_trace() {
    let (folder, _) = sample();
    let converted = run(&mut command(&folder, "trace --from records -o new")).expect_code(0);
    assert_says(&converted.stderr, &["(./raw)", "  mark\n"]);
    let (old, new) = (Trace::read(&folder.path("trace.pftrace")), Trace::read(&folder.path("new")));
    assert_eq!(old.labels, ["hsa-dispatch trace format 1"]);
    assert_eq!((&old.labels, &old.slices), (&new.labels, &new.slices));
    let output = fs::read_to_string(folder.path("output.txt")).unwrap();
    let calls: Vec<_> = output.lines().filter_map(|line| line.strip_prefix("call ")).collect();
    assert_eq!(names(new.hsa_calls()), calls);
    new.assert_valid_order();
}

#[test]
fn records_of_a_later_version_are_refused() {
    let versions: [(&str, &[u8], &[u8]); 3] = [
        ("json", b"\"version\":1", b"\"version\":2"),
        ("definitions", b"\"version\":1", b"\"version\":2"),
        ("events", b"HSATRACE\x01", b"HSATRACE\x02"),
    ];
    for (extension, old, new) in versions {
        let (folder, definitions) = sample();
        let stem = if extension == "json" { folder.path("records/settings") } else { definitions };
        let path = stem.with_extension(extension);
        let mut bytes = fs::read(&path).unwrap();
        let at = bytes.windows(old.len()).position(|found| found == old).unwrap();
        bytes[at..at + old.len()].copy_from_slice(new);
        fs::write(path, bytes).unwrap();
        let before = fs::read(folder.path("trace.pftrace")).unwrap();
        let refused = run(&mut command(&folder, "trace --from records")).expect_code(1);
        assert_says(&refused.stderr, &[&format!(".{extension} is in version 2")]);
        assert_eq!(fs::read(folder.path("trace.pftrace")).unwrap(), before);
        run(&mut command(&folder, "trace --from records -o new")).expect_code(1);
        assert!(!folder.path("new").exists());
    }
}

/// Reads the records into every output.
fn convert(definitions: &Path) -> Result<(), hsa_dispatch_timeline::Error> {
    let mut reader = Reader::open(definitions, &Filter::default())?;
    let mut outputs = Outputs::new(reader.process(), 0, Vec::new(), Some(Vec::new()));
    reader.read(&mut outputs)?;
    reader.finish(&mut outputs)?;
    let _ = (outputs.tables(10), outputs.warnings());
    Ok(())
}

#[test]
fn damaged_records_give_an_error_and_no_panic() {
    let (_folder, definitions) = sample();
    let path = definitions.with_extension("events");
    let intact = fs::read(&path).unwrap();
    let mut refused = 0;
    // The calls are in the first chunk, and the executions in the second.
    let calls = (0..250).step_by(5).map(|word| HEADER_BYTES + word * 8);
    for at in calls.chain((0..36).map(|word| HEADER_BYTES + CHUNK_BYTES + word * 8)) {
        let mut damaged = intact.clone();
        damaged[at..at + 8].fill(0xff);
        fs::write(&path, damaged).unwrap();
        if let Err(error) = convert(&definitions) {
            assert_says(&error.to_string(), &["events is damaged: "]);
            refused += 1;
        }
    }
    assert!(refused > 0);
    fs::write(&path, &intact[..HEADER_BYTES + 100]).unwrap();
    assert!(convert(&definitions).is_err());
}
