//! Each of the library's modules uses only those before it, in the order that the manual gives.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The names in the second column of the manual's table of layers.
fn layers() -> Vec<String> {
    let manual = fs::read_to_string(root().join("../../docs/architecture.md")).unwrap();
    let section =
        manual.split("\n## ").find(|text| text.starts_with("Inside the library")).unwrap();
    let table = section.split("\n\n").find(|text| text.starts_with('|')).unwrap();
    let cells = table.lines().filter_map(|line| line.split('|').nth(2));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The first name of each path in `source` that starts at the crate's root, comments aside.
fn used_from_root(source: &str) -> Vec<String> {
    let code: String = source.lines().filter_map(|line| line.split("//").next()).collect();
    let first_name = |path: &str| {
        path.trim().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect::<String>()
    };
    let names = |rest: &str| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').map(first_name).collect(),
        None => vec![first_name(rest)],
    };
    code.split("crate::").skip(1).flat_map(names).filter(|name| !name.is_empty()).collect()
}

#[test]
fn each_module_uses_only_those_before_it() {
    let (layers, source) = (layers(), root().join("src"));
    let mut uses = 0;
    for file in files(&source).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let inside = file.strip_prefix(&source).unwrap();
        let module = inside.iter().next().unwrap().to_str().unwrap();
        let position = layers.iter().position(|layer| layer == module);
        let allowed = &layers[..=position.unwrap_or_else(|| panic!("the manual lacks {module}"))];
        let text = fs::read_to_string(&file).unwrap();
        let to_root =
            "super::".repeat(inside.iter().count() - usize::from(file.ends_with("mod.rs")));
        assert!(!text.contains(&format!("\nuse {to_root}")), "{inside:?} imports through the root");
        for name in used_from_root(&text) {
            assert!(
                allowed.contains(&name),
                "{inside:?} uses {name}, which does not come before it"
            );
            uses += 1;
        }
    }
    assert!(uses > 100 && layers.iter().all(|layer| source.join(layer).is_dir()));
}
