//! Types, bounds and signatures from rustdoc's JSON, spelled much as in Rust.
//!
//! What may be written in several ways is spelled in one: all bounds go into a sorted `where`
//! clause, `Self` is the type that it stands for, and parameters have no names.

use std::collections::BTreeSet;

use serde_json::Value;

use super::docs::{Crate, Names, list, tagged, text};

#[derive(Clone, Copy)]
pub(super) struct Speller<'a> {
    pub(super) docs: &'a Crate,
    pub(super) names: &'a Names,
    /// What `Self` stands for, inside an `impl`.
    pub(super) self_type: Option<&'a Value>,
}

pub(super) fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

/// `middle` between `before` and `after`, or nothing if it is empty.
pub(super) fn around(before: &str, middle: &str, after: &str) -> String {
    if middle.is_empty() { String::new() } else { format!("{before}{middle}{after}") }
}

pub(super) fn when(condition: &Value, word: &'static str) -> &'static str {
    if *condition == true { word } else { "" }
}

impl Speller<'_> {
    pub(super) fn name(self, id: &Value) -> String {
        self.names.of(self.docs, id)
    }

    pub(super) fn ty(self, ty: &Value) -> String {
        match tagged(ty) {
            ("generic", name) => match self.self_type {
                Some(ty) if name == "Self" => self.ty(ty),
                _ => text(name).into(),
            },
            ("primitive", name) => text(name).into(),
            ("resolved_path", path) => self.path(path),
            ("tuple", types) => format!("({})", self.types(types)),
            ("slice", element) => format!("[{}]", self.ty(element)),
            ("array", array) => format!("[{}; {}]", self.ty(&array["type"]), text(&array["len"])),
            ("borrowed_ref", to) => {
                let lifetime = around("", text(&to["lifetime"]), " ");
                format!("&{lifetime}{}{}", when(&to["is_mutable"], "mut "), self.ty(&to["type"]))
            }
            ("raw_pointer", to) => {
                let access = if to["is_mutable"] == true { "mut" } else { "const" };
                format!("*{access} {}", self.ty(&to["type"]))
            }
            ("function_pointer", function) => {
                let safety = when(&function["header"]["is_unsafe"], "unsafe ");
                format!("{safety}fn{}", self.signature(function))
            }
            ("impl_trait", bounds) => format!("impl {}", joined(self.bounds(bounds), " + ")),
            ("dyn_trait", object) => {
                let traits = list(&object["traits"]).iter().map(|bound| self.path(&bound["trait"]));
                let lifetime = around(" + ", text(&object["lifetime"]), "");
                format!("dyn {}{lifetime}", joined(traits.collect::<BTreeSet<_>>(), " + "))
            }
            ("qualified_path", path) => {
                let (owner, arguments) =
                    (self.ty(&path["self_type"]), self.arguments(&path["args"]));
                format!("<{owner}>::{}{arguments}", text(&path["name"]))
            }
            (other, _) => other.into(),
        }
    }

    fn types(self, types: &Value) -> String {
        joined(list(types).iter().map(|ty| self.ty(ty)), ", ")
    }

    pub(super) fn path(self, path: &Value) -> String {
        format!("{}{}", self.name(&path["id"]), self.arguments(&path["args"]))
    }

    fn arguments(self, arguments: &Value) -> String {
        let (style, arguments) = tagged(arguments);
        if style == "parenthesized" {
            let (inputs, output) =
                (self.types(&arguments["inputs"]), self.ty(&arguments["output"]));
            return format!("({inputs}){}", around(" -> ", &output, ""));
        }
        let constraint = |constraint: &Value| match tagged(&constraint["binding"]) {
            ("equality", term) => format!("{} = {}", text(&constraint["name"]), self.term(term)),
            (_, bounds) => {
                format!("{}: {}", text(&constraint["name"]), joined(self.bounds(bounds), " + "))
            }
        };
        let terms = list(&arguments["args"]).iter().map(|argument| self.term(argument));
        let constraints = list(&arguments["constraints"]).iter().map(constraint);
        around("<", &joined(terms.chain(constraints), ", "), ">")
    }

    fn term(self, term: &Value) -> String {
        match tagged(term) {
            ("type", ty) => self.ty(ty),
            ("lifetime", name) => text(name).into(),
            (_, constant) => text(&constant["expr"]).into(),
        }
    }

    pub(super) fn bounds(self, bounds: &Value) -> BTreeSet<String> {
        let bound = |bound| match tagged(bound) {
            ("trait_bound", bound) if bound["modifier"] == "maybe" => "?Sized".into(),
            ("trait_bound", bound) => self.path(&bound["trait"]),
            ("use", captured) => {
                let captured = list(captured).iter().map(|one| text(tagged(one).1).to_owned());
                format!("use<{}>", joined(captured, ", "))
            }
            (_, lifetime) => text(lifetime).into(),
        };
        list(bounds).iter().map(bound).collect()
    }

    /// `<'a, T = u8>`, without the parameters that stand for `impl Trait`.
    pub(super) fn parameters(self, generics: &Value) -> String {
        let parameter = |parameter: &Value| {
            let (name, (kind, detail)) = (text(&parameter["name"]), tagged(&parameter["kind"]));
            let default = around(" = ", &self.ty(&detail["default"]), "");
            match kind {
                "const" => format!("const {name}: {}{default}", self.ty(&detail["type"])),
                _ => format!("{name}{default}"),
            }
        };
        around("<", &joined(declared(generics).map(parameter), ", "), ">")
    }

    /// The `where` clause that has the bounds of all of `generics`.
    pub(super) fn clause(self, generics: &[&Value]) -> String {
        let mut all = BTreeSet::new();
        let mut add = |subject: &str, detail: &Value| {
            let lifetimes = list(&detail["outlives"]).iter().map(|name| text(name).to_owned());
            let bounds = self.bounds(&detail["bounds"]).into_iter().chain(lifetimes);
            all.extend(bounds.map(|bound| format!("{subject}: {bound}")));
        };
        for generics in generics {
            for parameter in declared(generics) {
                add(text(&parameter["name"]), tagged(&parameter["kind"]).1);
            }
            for (_, predicate) in list(&generics["where_predicates"]).iter().map(tagged) {
                add(&(self.ty(&predicate["type"]) + text(&predicate["lifetime"])), predicate);
            }
        }
        around(" where ", &joined(all, ", "), "")
    }

    /// `(A, B) -> C`, of a function or a pointer to one.
    pub(super) fn signature(self, function: &Value) -> String {
        let (signature, header) = (&function["sig"], &function["header"]);
        let input = |input: &Value| match input[0] == "self" {
            true => Self { self_type: None, ..self }.ty(&input[1]).replace("Self", "self"),
            false => self.ty(&input[1]),
        };
        let inputs = joined(list(&signature["inputs"]).iter().map(input), ", ");
        let more = when(&signature["is_c_variadic"], ", ...");
        let output = around(" -> ", &self.ty(&signature["output"]), "");
        let abi = match tagged(&header["abi"]) {
            ("Rust", _) => String::new(),
            (abi, detail) => format!(" [extern {abi}{}]", when(&detail["unwind"], "-unwind")),
        };
        format!("({inputs}{more}){output}{abi}{}", when(&header["is_async"], " [async]"))
    }
}

fn declared(generics: &Value) -> impl Iterator<Item = &Value> {
    list(&generics["params"]).iter().filter(|one| one["kind"]["type"]["is_synthetic"] != true)
}
