//! Takes the names of the user and the machine out of what a report holds.

use std::env;
use std::ffi::{CStr, c_char};
use std::fs;

use serde_json::Value;

/// Fields whose values are the program's own words, which a user might be named after.
const FIXED_FIELDS: [&str; 8] =
    ["claim", "name", "outcome", "proof", "scenario", "target", "variant", "path"];

/// Each name with what takes its place, the longest first.
pub(super) struct Names(Vec<(String, &'static str)>);

impl Names {
    pub(super) fn of_this_machine() -> Self {
        let variable = |name| env::var(name).ok();
        let (account, its_home) = account().unzip();
        let users = ["USER", "LOGNAME", "SUDO_USER"].map(variable).into_iter().chain([account]);
        let host = fs::read_to_string("/proc/sys/kernel/hostname").ok();
        let hosts = [host, variable("HOSTNAME")].into_iter().flatten().flat_map(|host| {
            let host = host.trim();
            [host.to_owned(), host.split('.').next().unwrap_or(host).to_owned()]
        });
        let homes = [variable("HOME"), its_home].into_iter().flatten();
        let homes = homes.map(|home| (home.trim_end_matches('/').to_owned(), "~"));
        let users = users.flatten().map(|user| (user, "USER"));
        Self::new(homes.chain(users).chain(hosts.map(|host| (host, "HOST"))).collect())
    }

    fn new(mut names: Vec<(String, &'static str)>) -> Self {
        // A number names nobody, and would be found among the figures.
        names.retain(|(name, _)| name.chars().any(char::is_alphabetic));
        names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        Self(names)
    }

    /// Replaces each name where it is not part of a longer word, and anyone's folder in `/home`.
    pub(super) fn hide(&self, text: &str) -> String {
        let (mut hidden, mut rest, mut is_in_word) = (String::new(), text, false);
        while let Some(letter) = rest.chars().next() {
            let is_next = |(name, _): &&(String, _)| {
                let after = rest.strip_prefix(name.as_str());
                after.is_some_and(|after| !after.starts_with(char::is_alphanumeric))
            };
            let folder = rest.strip_prefix("/home/").map(|after| {
                let ends = |letter: char| letter.is_whitespace() || "/:\"',;)".contains(letter);
                "/home/".len() + after.find(ends).unwrap_or(after.len())
            });
            let (length, replacement) = match (self.0.iter().find(is_next), folder) {
                (Some((name, replacement)), _) if !is_in_word && folder <= Some(name.len()) => {
                    (name.len(), *replacement)
                }
                (_, Some(length)) => (length, "/home/USER"),
                _ => (letter.len_utf8(), &rest[..letter.len_utf8()]),
            };
            hidden += replacement;
            (rest, is_in_word) = (&rest[length..], letter.is_alphanumeric());
        }
        hidden
    }

    /// The same for the strings of a stored format, which has to stay readable.
    pub(super) fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    let is_word = value.as_str().is_some_and(|text| !text.contains('/'));
                    if !(is_word && FIXED_FIELDS.contains(&name.as_str())) {
                        self.hide_in(value);
                    }
                }
            }
            _ => {}
        }
    }
}

/// The name and the home folder of the account that runs this.
fn account() -> Option<(String, String)> {
    // SAFETY: the entry and its strings are valid until the next such call, and no other thread runs.
    unsafe {
        let text = |at: *const c_char| {
            (!at.is_null()).then(|| CStr::from_ptr(at).to_string_lossy().into())
        };
        let entry = libc::getpwuid(libc::getuid()).as_ref()?;
        text(entry.pw_name).zip(text(entry.pw_dir))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names() -> Names {
        let all =
            [("hip", "USER"), ("/srv/hip", "~"), ("lab-7", "HOST"), ("1000", "USER"), ("", "~")];
        Names::new(all.map(|(name, replacement)| (name.into(), replacement)).into())
    }

    #[test]
    fn names_go_and_longer_words_stay() {
        for (text, hidden) in [
            ("/srv/hip/lib:/srv/hipster/lib", "~/lib:/srv/hipster/lib"),
            (
                "hip@lab-7 has a chip, lab-70 and 1000 µs",
                "USER@HOST has a chip, lab-70 and 1000 µs",
            ),
            ("/tmp/build_hip/x /home/other.one/lib", "/tmp/build_USER/x /home/USER/lib"),
        ] {
            assert_eq!(names().hide(text), hidden);
        }
    }

    #[test]
    fn a_stored_format_keeps_its_own_words() {
        let mut run = json!({"hip": {"path": "/srv/hip/a.so"}, "rows": [{"path": "hip", "note": "on lab-7"}]});
        names().hide_in(&mut run);
        assert_eq!(
            run,
            json!({"hip": {"path": "~/a.so"}, "rows": [{"path": "hip", "note": "on HOST"}]})
        );
    }
}
