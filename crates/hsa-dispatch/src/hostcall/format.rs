//! C's `printf`, on the words that a kernel sends.
//!
//! The format comes first, then the arguments: one word for each number or pointer, and for each
//! string its bytes. A string ends with a NUL or with the message, and is padded to a whole word.

use std::ffi::{CString, c_int};

/// Bounds a field's width and precision, so that a wrong argument cannot ask for gigabytes.
const WIDEST: c_int = 1 << 20;

/// From a conversion that is unknown or has no argument left, the format is printed as it is:
/// Triton sends the source text of a failed assertion as a format, and that may hold a `%`.
pub(super) fn format(words: &[u64]) -> Vec<u8> {
    let mut arguments = Arguments(words);
    let format = arguments.string().unwrap_or_default();
    let (mut rest, mut text) = (&format[..], Vec::new());
    loop {
        text.extend(take_while(&mut rest, |byte| byte != b'%'));
        let unconverted = rest;
        match eat(&mut rest, b"%").then(|| convert(&mut rest, &mut arguments)).flatten() {
            Some(field) => text.extend(field),
            None => return [&text, unconverted].concat(),
        }
    }
}

struct Arguments<'a>(&'a [u64]);

impl Arguments<'_> {
    fn word(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    fn string(&mut self) -> Option<Vec<u8>> {
        self.0.first()?;
        let bytes = self.0.iter().flat_map(|word| word.to_le_bytes());
        let string: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        self.0 = self.0.get(string.len() / 8 + 1..).unwrap_or_default();
        Some(string)
    }
}

/// Formats the conversion at the start of `rest`, which follows a `%`.
///
/// The kernel's text never reaches the C library: the conversion is rebuilt from checked parts.
fn convert(rest: &mut &[u8], arguments: &mut Arguments<'_>) -> Option<Vec<u8>> {
    let flags = take_while(rest, |byte| b"-+ #0".contains(&byte));
    let width = number(rest, arguments)?;
    let precision = if eat(rest, b".") { number(rest, arguments)? } else { -1 };
    let unused_bits = match take_while(rest, |byte| b"hlLjzt".contains(&byte)) {
        b"hh" => 56,
        b"h" => 48,
        b"" => 32,
        _ => 0,
    };
    let conversion = *rest.split_off_first()?;
    let spec = |size: &[u8]| CString::new([b"%", flags, b"*.*", size, &[conversion]].concat()).ok();
    macro_rules! print {
        ($size:literal, $value:expr) => {{
            let (spec, value) = (spec($size)?, $value);
            // SAFETY: `spec` takes two ints and one value of this type, and the buffer has `size`
            // bytes.
            with_buffer(|buffer, size| unsafe {
                libc::snprintf(buffer, size, spec.as_ptr(), width, precision, value)
            })
        }};
    }
    match conversion {
        b'%' => Some(b"%".to_vec()),
        b'd' | b'i' => print!(b"ll", (arguments.word()? as i64) << unused_bits >> unused_bits),
        b'o' | b'u' | b'x' | b'X' => print!(b"ll", arguments.word()? << unused_bits >> unused_bits),
        b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
            print!(b"", f64::from_bits(arguments.word()?))
        }
        b'c' => print!(b"", arguments.word()? as c_int),
        b'p' => print!(b"", std::ptr::without_provenance::<u8>(arguments.word()? as usize)),
        b's' => {
            let string = CString::new(arguments.string()?).ok()?;
            print!(b"", string.as_ptr())
        }
        // There is nowhere to store the count.
        b'n' => arguments.word().map(|_| Vec::new()),
        _ => None,
    }
}

/// Calls `snprintf` to learn the length, and again to write.
fn with_buffer(snprintf: impl Fn(*mut libc::c_char, usize) -> c_int) -> Option<Vec<u8>> {
    let length = usize::try_from(snprintf(std::ptr::null_mut(), 0)).ok()?;
    let mut text = vec![0_u8; length + 1];
    snprintf(text.as_mut_ptr().cast(), text.len());
    text.truncate(length);
    Some(text)
}

/// A width or precision: digits, or `*` for the next argument.
fn number(rest: &mut &[u8], arguments: &mut Arguments<'_>) -> Option<c_int> {
    if eat(rest, b"*") {
        return Some((arguments.word()? as c_int).clamp(-WIDEST, WIDEST));
    }
    let digits = take_while(rest, |byte| byte.is_ascii_digit()).iter();
    Some(digits.fold(0, |number, digit| WIDEST.min(number * 10 + c_int::from(digit - b'0'))))
}

fn eat(rest: &mut &[u8], prefix: &[u8]) -> bool {
    rest.strip_prefix(prefix).inspect(|after| *rest = after).is_some()
}

fn take_while<'a>(rest: &mut &'a [u8], keep: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|&&byte| keep(byte)).count());
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    fn string(text: &str) -> Vec<u64> {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(text.len() / 8 * 8 + 8, 0);
        bytes.chunks(8).map(|word| u64::from_le_bytes(word.try_into().unwrap())).collect()
    }

    fn printed(text: &str, arguments: &[u64]) -> String {
        String::from_utf8(format(&[&string(text), arguments].concat())).unwrap()
    }

    #[test]
    fn an_integer_has_the_width_that_its_conversion_names() {
        let text = printed("%hhd %hu %d %u %ld %zx", &[0xffff_ffff; 6]);
        assert_eq!(text, "-1 65535 -1 4294967295 4294967295 ffffffff");
    }

    #[test]
    fn a_padded_or_cut_string_does_not_shift_later_arguments() {
        let arguments = [string("ab"), string("12345678"), vec![7]].concat();
        assert_eq!(printed("%-10s|%.3s|%d", &arguments), "ab        |123|7");
    }

    #[test]
    fn stars_take_arguments() {
        assert_eq!(printed("%*.*f%%", &[-7_i32 as u32 as u64, 2, 1.5_f64.to_bits()]), "1.50   %");
    }

    #[test]
    fn a_wrong_format_is_printed_as_it_is_and_writes_nowhere() {
        assert_eq!(printed("a%nb%d", &[8]), "ab%d");
        assert_eq!(printed("a%1$sb", &[8]), "a%1$sb");
        assert_eq!(printed("a%s", &[]), "a%s");
        assert_eq!(printed("a%s", &[u64::from_le_bytes(*b"no final")]), "ano final");
        assert_eq!(printed("%99999999999d", &[1]).len(), WIDEST as usize);
        assert_eq!(format(&[]), b"");
    }
}
