//! Text for terminals.

use std::fmt;

/// `text` with every character that could steer a terminal, or hide, written as an escape.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            ' '..='~' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// Nanoseconds, shown in the unit that suits them.
pub(crate) struct Span(pub(crate) u64);

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanoseconds = self.0 as f64;
        f.pad(&match self.0 {
            0..1_000 => format!("{} ns", self.0),
            1_000..999_950 => format!("{:.1} us", nanoseconds / 1e3),
            999_950..999_950_000 => format!("{:.1} ms", nanoseconds / 1e6),
            _ => format!("{:.2} s", nanoseconds / 1e9),
        })
    }
}

/// The text in `words`, up to its first zero byte.
pub(crate) fn from_words(words: &[u64]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}
