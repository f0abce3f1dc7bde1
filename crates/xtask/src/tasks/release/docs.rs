//! rustdoc's JSON, and the paths by which a program can name its items.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

/// What stands for an item that no program can name.
pub(super) const UNNAMEABLE: &str = "{private}";

pub(super) struct Crate {
    json: Value,
    /// Each public path below the crate's root, with its item. Shorter paths come first.
    pub(super) exports: Vec<(String, Value)>,
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The name and contents of a variant of one of rustdoc's enumerations.
pub(super) fn tagged(value: &Value) -> (&str, &Value) {
    match value.as_object().and_then(|object| object.iter().next()) {
        Some((tag, contents)) => (tag, contents),
        None => (text(value), &Value::Null),
    }
}

pub(super) fn has_attribute(item: &Value, name: &str) -> bool {
    list(&item["attrs"]).iter().any(|attribute| attribute.to_string().contains(name))
}

pub(super) fn is_hidden(item: &Value) -> bool {
    has_attribute(item, "doc(hidden)")
}

impl Crate {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut docs = Self { json: serde_json::from_slice(&bytes)?, exports: Vec::new() };
        let mut exports = Vec::new();
        docs.export_contents(&docs.json["root"], "", &mut Vec::new(), &mut exports);
        exports.sort_by_key(|(path, _)| (path.matches("::").count(), path.clone()));
        docs.exports = exports;
        Ok(docs)
    }

    pub(super) fn name(&self) -> &str {
        text(&self.item(&self.json["root"])["name"])
    }

    /// Null if it belongs to another crate.
    pub(super) fn item(&self, id: &Value) -> &Value {
        let item = &self.json["index"][id.to_string()];
        if item["crate_id"] == 0 { item } else { &Value::Null }
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &Value> {
        let items = self.json["index"].as_object().into_iter().flat_map(|index| index.values());
        items.filter(|item| item["crate_id"] == 0)
    }

    /// Where an item of any crate is defined, and what it is.
    fn definition(&self, id: &Value) -> (Vec<&str>, &str) {
        let summary = &self.json["paths"][id.to_string()];
        (list(&summary["path"]).iter().map(text).collect(), text(&summary["kind"]))
    }

    /// `within` holds the modules that are being walked, as re-exports may form a circle.
    fn export_contents(
        &self,
        id: &Value,
        prefix: &str,
        within: &mut Vec<Value>,
        exports: &mut Vec<(String, Value)>,
    ) {
        if within.contains(id) {
            return;
        }
        within.push(id.clone());
        let (kind, inner) = tagged(&self.item(id)["inner"]);
        for member in list(&inner[if kind == "enum" { "variants" } else { "items" }]) {
            let item = self.item(member);
            if is_hidden(item) || kind == "module" && item["visibility"] != "public" {
                continue;
            }
            let (name, target) = match tagged(&item["inner"]) {
                ("use", import) if import["is_glob"] == true => {
                    self.export_contents(&import["id"], prefix, within, exports);
                    continue;
                }
                ("use", import) => (&import["name"], &import["id"]),
                _ => (&item["name"], member),
            };
            let path = format!("{prefix}{}", text(name));
            if tagged(&self.item(target)["inner"]).0 == "module" {
                self.export_contents(target, &format!("{path}::"), within, exports);
            }
            if !is_hidden(self.item(target)) {
                exports.push((path, target.clone()));
            }
        }
        within.pop();
    }
}

/// One name for each item, which does not depend on the private module that defines it.
pub(super) struct Names {
    /// By crate and the item's id in it.
    own: HashMap<(String, String), String>,
    /// By where the item is defined, which is all that another crate's JSON tells of it.
    foreign: HashMap<String, String>,
}

impl Names {
    /// An item with several paths is named by the one that the crate's `released` lines use.
    pub(super) fn new(crates: &[Crate], released: &[BTreeSet<String>]) -> Self {
        let (mut own, mut foreign) = (HashMap::new(), HashMap::new());
        for (docs, released) in crates.iter().zip(released) {
            let declared: HashSet<_> = (released.iter().filter(|line| !line.starts_with("use ")))
                .filter_map(|line| line.split_once(' ')?.1.split(['<', '(', ' ']).next())
                .collect();
            let (old, new): (Vec<_>, Vec<_>) =
                docs.exports.iter().partition(|(path, _)| declared.contains(&**path));
            for (path, id) in old.into_iter().chain(new) {
                if docs.item(id).is_null() {
                    continue;
                }
                own.entry((docs.name().into(), id.to_string())).or_insert(path.clone());
                let definition = format!("{:?}", docs.definition(id));
                foreign.entry(definition).or_insert(format!("{}::{path}", docs.name()));
            }
        }
        Self { own, foreign }
    }

    /// The name of the item `id`, as `docs` refers to it.
    pub(super) fn of(&self, docs: &Crate, id: &Value) -> String {
        let definition = docs.definition(id);
        let own = self.own.get(&(docs.name().into(), id.to_string()));
        if let Some(name) = own.or_else(|| self.foreign.get(&format!("{definition:?}"))) {
            return name.clone();
        }
        // Other crates move items between their private modules too, and so does std between its crates.
        match definition.0[..] {
            [first, ..] if first == docs.name() => UNNAMEABLE.into(),
            ["std" | "core" | "alloc", module, .., name] => format!("{module}::{name}"),
            [first, .., name] => format!("{first}::{name}"),
            [name] => name.into(),
            [] => UNNAMEABLE.into(),
        }
    }
}
