//! What a crate promises the programs that use it, as lines of text.
//!
//! A compatible change only adds lines. So where an addition would break a program, a line lists
//! all that there is: the variants of an exhaustive enum, the fields of a struct that a literal can
//! build, and what an implementation of a trait must define.

use std::collections::BTreeSet;

use serde_json::Value;

use super::docs::{Crate, Names, UNNAMEABLE, has_attribute, is_hidden, list, tagged, text};
use super::spell::{Speller, around, joined, when};

/// The auto traits that stable Rust can name.
const AUTO_TRAITS: [&str; 5] =
    ["marker::Send", "marker::Sync", "marker::Unpin", "panic::UnwindSafe", "panic::RefUnwindSafe"];

#[derive(Default)]
pub(super) struct Promises {
    pub(super) stated: BTreeSet<String>,
    /// Weaker forms of stated promises, which an earlier release may have made.
    implied: BTreeSet<String>,
}

impl Promises {
    pub(super) fn of(docs: &Crate, names: &Names) -> Self {
        let (mut promises, spell) = (Self::default(), Speller { docs, names, self_type: None });
        for (path, id) in &docs.exports {
            match spell.name(id) {
                name if name == *path => promises.add_item(spell, path, docs.item(id)),
                name => promises.add(format!("use {path} = {name}")),
            }
        }
        for item in docs.items().filter(|item| !is_hidden(item)) {
            if let ("impl", inner) = tagged(&item["inner"]) {
                promises.add_impl(spell, inner);
            }
        }
        promises
    }

    /// `features` is that field of the package's metadata.
    pub(super) fn add_features(&mut self, features: &Value) {
        for (name, enabled) in features.as_object().into_iter().flatten() {
            self.add(format!("feature {name}"));
            for other in list(enabled).iter().map(text).filter(|name| features.get(name).is_some())
            {
                self.add(format!("feature {name} enables {other}"));
            }
        }
    }

    /// Those of `released` that no longer hold.
    pub(super) fn broken<'a>(&self, released: &'a BTreeSet<String>) -> Vec<&'a String> {
        let holds = |line| self.stated.contains(line) || self.implied.contains(line);
        released.iter().filter(|line| !holds(*line)).collect()
    }

    /// The new promise about the same item as a `broken` one, if there is one.
    pub(super) fn successor(&self, broken: &str, released: &BTreeSet<String>) -> Option<&String> {
        let subject = |line: &str| line.find(['(', '{', '=']).map(|end| line[..end].to_owned());
        let wanted = subject(broken)?;
        let mut new = self.stated.iter().filter(|line| !released.contains(*line));
        new.find(|line| subject(line).as_ref() == Some(&wanted))
    }

    fn add(&mut self, line: String) {
        self.stated.insert(line);
    }

    fn add_item(&mut self, spell: Speller<'_>, path: &str, item: &Value) {
        let (kind, inner) = tagged(&item["inner"]);
        let generics = &inner["generics"];
        let head = format!("{path}{}{}", spell.parameters(generics), spell.clause(&[generics]));
        match kind {
            "struct" | "union" | "enum" | "trait" => self.add(format!("{kind} {head}")),
            "module" => self.add(format!("mod {path}")),
            _ => self.add_member(spell, path, item, &Value::Null),
        }
        match kind {
            "struct" => self.add_fields(spell, path, item, &inner["kind"]),
            "union" => self.add_fields(spell, path, item, &item["inner"]),
            "enum" => self.add_variants(spell, path, item, inner),
            "trait" => self.add_trait(spell, path, inner),
            _ => {}
        }
        for (_, repr) in list(&item["attrs"]).iter().map(tagged).filter(|(tag, _)| *tag == "repr") {
            let parts = ["kind", "int", "align", "packed"].into_iter();
            let parts = parts.filter(|part| !repr[part].is_null());
            let parts = parts.map(|part| format!("{part} {}", repr[part]).replace('"', ""));
            self.add(format!("repr {path} = {}", joined(parts, ", ")));
        }
    }

    /// A function, constant, type or macro, which may be inside something that has `outer` generics.
    fn add_member(&mut self, spell: Speller<'_>, path: &str, item: &Value, outer: &Value) {
        let (kind, inner) = tagged(&item["inner"]);
        let (generics, ty) = (&inner["generics"], spell.ty(&inner["type"]));
        let (parameters, clause) = (spell.parameters(generics), spell.clause(&[outer, generics]));
        match kind {
            "function" => {
                let line = format!("fn {path}{parameters}{}{clause}", spell.signature(inner));
                self.add_function(&line, &inner["header"]);
            }
            "constant" | "assoc_const" => self.add(format!("const {path} = a {ty}{clause}")),
            "static" => {
                self.add(format!(
                    "static {path} = a {}{ty}",
                    when(&inner["is_mutable"], "mutable ")
                ));
            }
            "type_alias" | "assoc_type" => {
                self.add(format!("type {path}{parameters}{}{clause}", around(" = ", &ty, "")));
                for bound in spell.bounds(&inner["bounds"]) {
                    self.add(format!("type {path} is {bound}"));
                }
            }
            _ => self.add(format!("{kind} {path}")),
        }
    }

    /// A call also compiles if the function has since become `const` or safe, or takes `&self`.
    fn add_function(&mut self, line: &str, header: &Value) {
        let constness = when(&header["is_const"], " [const]");
        let safety = when(&header["is_unsafe"], " [unsafe]");
        self.add(format!("{line}{constness}{safety}"));
        for line in [line.to_owned(), line.replacen("(&self", "(&mut self", 1)] {
            for (constness, safety) in [("", safety), ("", " [unsafe]"), (constness, " [unsafe]")] {
                self.implied.insert(format!("{line}{constness}{safety}"));
            }
            self.implied.insert(format!("{line}{constness}{safety}"));
        }
    }

    /// The fields of a struct, union or variant, which `shape` lists.
    fn add_fields(&mut self, spell: Speller<'_>, path: &str, item: &Value, shape: &Value) {
        let (form, contents) = tagged(shape);
        let ids = list(if contents.is_array() { contents } else { &contents["fields"] });
        let fields = ids.iter().map(|id| spell.docs.item(id));
        let public: Vec<_> = fields.filter(|field| !field.is_null() && !is_hidden(field)).collect();
        for field in &public {
            let (name, ty) = (text(&field["name"]), spell.ty(tagged(&field["inner"]).1));
            self.add(format!("field {path}.{name} = a {ty}"));
        }
        let mut names: Vec<_> = public.iter().map(|field| text(&field["name"])).collect();
        if has_attribute(item, r#""kind":"c""#) {
            for (position, name) in names.iter().enumerate() {
                self.add(format!("field {path}.{name} is number {position}"));
            }
        }
        let is_whole = public.len() == ids.len() && contents["has_stripped_fields"] != true;
        if is_whole && form != "union" && !has_attribute(item, "non_exhaustive") {
            names.sort_unstable();
            let names = names.join(", ");
            self.add(match form {
                "tuple" => format!("literal {path}({names})"),
                _ if contents.is_null() => format!("literal {path}"),
                _ => format!("literal {path} {{ {names} }}"),
            });
        }
    }

    fn add_variants(&mut self, spell: Speller<'_>, path: &str, item: &Value, inner: &Value) {
        let variants: Vec<_> =
            list(&inner["variants"]).iter().map(|id| spell.docs.item(id)).collect();
        let kind = |variant: &Value| variant["inner"]["variant"]["kind"].clone();
        // Only then can a program see the discriminants, with `as` or through a pointer.
        let has_numbers =
            variants.iter().all(|variant| kind(variant) == "plain") || has_attribute(item, "repr");
        let mut number = -1;
        for variant in &variants {
            let given = text(&variant["inner"]["variant"]["discriminant"]["value"]);
            number = given.parse::<i128>().unwrap_or(number + 1);
            if !is_hidden(variant) {
                let path = format!("{path}::{}", text(&variant["name"]));
                let number = if has_numbers { format!(" = {number}") } else { String::new() };
                self.add(format!("variant {path}{number}"));
                self.add_fields(spell, &path, variant, &kind(variant));
            }
        }
        if !has_attribute(item, "non_exhaustive") {
            let names: BTreeSet<_> = variants.iter().map(|one| text(&one["name"]).into()).collect();
            self.add(format!("match {path} {{ {} }}", joined(names, ", ")));
        }
    }

    fn add_trait(&mut self, spell: Speller<'_>, path: &str, inner: &Value) {
        let supertraits = spell.bounds(&inner["bounds"]);
        for supertrait in supertraits.iter().filter(|name| !name.contains(UNNAMEABLE)) {
            self.add(format!("trait {path} is {supertrait}"));
        }
        if inner["is_dyn_compatible"] == true {
            self.add(format!("dyn {path}"));
        }
        let is_sealed = supertraits.iter().any(|name| name.starts_with(UNNAMEABLE));
        let mut required = BTreeSet::new();
        for member in list(&inner["items"]).iter().map(|id| spell.docs.item(id)) {
            let (name, (kind, detail)) = (text(&member["name"]), tagged(&member["inner"]));
            let has_default = match kind {
                "function" => detail["has_body"] == true,
                "assoc_const" => !detail["value"].is_null(),
                _ => !detail["type"].is_null(),
            };
            if !has_default {
                let bounds = joined(spell.bounds(&detail["bounds"]), " + ");
                required.insert(format!("{name}{}", around(": ", &bounds, "")));
            }
            if !is_hidden(member) {
                let mut own = Self::default();
                own.add_member(spell, &format!("{path}::{name}"), member, &Value::Null);
                self.stated.append(&mut own.stated);
                // An implementation repeats the signature, so for it a weaker form will not do.
                if is_sealed {
                    self.implied.append(&mut own.implied);
                }
            }
        }
        if !is_sealed {
            let (safety, above) =
                (when(&inner["is_unsafe"], " [unsafe]"), joined(supertraits, " + "));
            let required = joined(required, ", ");
            self.add(format!(
                "implement {path} {{ {required} }}{}{safety}",
                around(" and ", &above, "")
            ));
        }
    }

    fn add_impl(&mut self, spell: Speller<'_>, inner: &Value) {
        let spell = Speller { self_type: Some(&inner["for"]), ..spell };
        let (ty, generics) = (spell.ty(&inner["for"]), &inner["generics"]);
        let members = list(&inner["items"]).iter().map(|id| spell.docs.item(id));
        let members = members.filter(|member| !is_hidden(member));
        // A blanket implementation is listed where it is written, and not for each type.
        if ty.contains(UNNAMEABLE)
            || !inner["blanket_impl"].is_null()
            || inner["is_negative"] == true
        {
            return;
        }
        if inner["trait"].is_null() {
            for member in members.filter(|member| member["visibility"] == "public") {
                self.add_member(
                    spell,
                    &format!("{ty}::{}", text(&member["name"])),
                    member,
                    generics,
                );
            }
            return;
        }
        let name = spell.path(&inner["trait"]);
        if name.contains(UNNAMEABLE)
            || inner["is_synthetic"] == true && !AUTO_TRAITS.contains(&&*name)
        {
            return;
        }
        self.add(format!("impl {ty}: {name}{}", spell.clause(&[generics])));
        for member in members.filter(|member| tagged(&member["inner"]).0 == "assoc_type") {
            let path = format!("<{ty} as {name}>::{}", text(&member["name"]));
            self.add_member(spell, &path, member, &Value::Null);
        }
    }
}
