//! The `ARG` forms of the command line.

use std::path::PathBuf;
use std::str::FromStr;

use half::f16;

use crate::npy::{Dtype, MAX_DIMENSIONS};

/// The forms, for `--help`.
pub(crate) const HELP: &str = "\
Forms of ARG:
  u32:7, f32:1.5        a value: i8 to i64, u8 to u64 (decimal or 0x), f16, f32, f64, bool
  bytes:00ff            a struct or vector by value, as hexadecimal bytes in memory order
  in:a.npy              a buffer with that array
  out:c.npy:f32:1024    a zeroed buffer of 1024 elements (or of a shape: 32x32), saved on success
  inout:x.npy:y.npy     a buffer read from the first file and saved to the second
  local:512             an OpenCL local pointer to that many bytes
  null                  a null pointer";

/// One kernel argument as the user wrote it. No file has been opened yet.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Argument {
    Value(Dtype, Vec<u8>),
    Bytes(Vec<u8>),
    In(PathBuf),
    Out { path: PathBuf, dtype: Dtype, shape: Vec<usize> },
    InOut { from: PathBuf, to: PathBuf },
    Local(u32),
    Null,
}

impl FromStr for Argument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "null" {
            return Ok(Self::Null);
        }
        let unknown = || format!("an argument starts with its type or kind\n\n{HELP}");
        let (kind, rest) = text.split_once(':').ok_or_else(unknown)?;
        match kind {
            "bytes" => hex_bytes(rest).map(Self::Bytes),
            "in" => path(rest).map(Self::In),
            "out" => out(rest),
            "inout" => inout(rest),
            "local" => rest.parse().map(Self::Local).map_err(|_| "expected local:BYTES".into()),
            _ => {
                let bytes = value(kind, rest).ok_or_else(unknown)??;
                Ok(Self::Value(kind.parse()?, bytes))
            }
        }
    }
}

/// The little-endian bytes of a value, or `None` if `kind` is no type.
fn value(kind: &str, text: &str) -> Option<Result<Vec<u8>, String>> {
    Some(match kind {
        "i8" => integer(text, 1, i8::MIN.into(), i8::MAX.into()),
        "i16" => integer(text, 2, i16::MIN.into(), i16::MAX.into()),
        "i32" => integer(text, 4, i32::MIN.into(), i32::MAX.into()),
        "i64" => integer(text, 8, i64::MIN.into(), i64::MAX.into()),
        "u8" => integer(text, 1, 0, u8::MAX.into()),
        "u16" => integer(text, 2, 0, u16::MAX.into()),
        "u32" => integer(text, 4, 0, u32::MAX.into()),
        "u64" => integer(text, 8, 0, u64::MAX.into()),
        "f16" => float(text, f16::is_infinite).map(|number| number.to_le_bytes().into()),
        "f32" => float(text, f32::is_infinite).map(|number| number.to_le_bytes().into()),
        "f64" => float(text, f64::is_infinite).map(|number| number.to_le_bytes().into()),
        "bool" => match text {
            "true" | "1" => Ok(vec![1]),
            "false" | "0" => Ok(vec![0]),
            _ => Err("expected true or false".into()),
        },
        _ => return None,
    })
}

fn integer(text: &str, size: usize, min: i128, max: i128) -> Result<Vec<u8>, String> {
    let number = match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16),
        None => text.parse(),
    };
    let number = number.ok().filter(|number| (min..=max).contains(number));
    let number = number.ok_or_else(|| format!("expected an integer from {min} to {max}"))?;
    Ok(number.to_le_bytes()[..size].into())
}

fn float<F: FromStr + Copy>(text: &str, is_infinite: fn(F) -> bool) -> Result<F, String> {
    let number = text.parse().map_err(|_| "expected a number, such as 1.5, -2e-3, inf or nan")?;
    if is_infinite(number) && !text.to_lowercase().contains("inf") {
        return Err(format!("{text} is too large for this type"));
    }
    Ok(number)
}

fn hex_bytes(text: &str) -> Result<Vec<u8>, String> {
    let digits: Option<Vec<u32>> = text.chars().map(|digit| digit.to_digit(16)).collect();
    let digits = digits.filter(|digits| digits.len().is_multiple_of(2));
    let digits = digits.ok_or("expected two hexadecimal digits for each byte, as in bytes:00ff")?;
    Ok(digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect())
}

fn path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("the file name is missing".into()) } else { Ok(text.into()) }
}

/// Splits from the right, so that the path may hold colons.
fn out(text: &str) -> Result<Argument, String> {
    let [shape, dtype, file] = text.rsplitn(3, ':').collect::<Vec<_>>()[..] else {
        return Err("expected out:FILE:TYPE:COUNT, as in out:c.npy:f32:1024".into());
    };
    let dtype: Dtype = dtype.parse()?;
    let lengths: Result<Vec<usize>, _> = shape.split(['x', ',']).map(str::parse).collect();
    let lengths = lengths.map_err(|_| format!("{shape} is no count (1024) or shape (32x32)"))?;
    if lengths.len() > MAX_DIMENSIONS {
        return Err(format!("NumPy reads at most {MAX_DIMENSIONS} dimensions"));
    }
    let size = lengths.iter().try_fold(dtype.size(), |size, &length| size.checked_mul(length));
    size.filter(|&size| isize::try_from(size).is_ok())
        .ok_or_else(|| format!("{shape} elements are more than an address space holds"))?;
    Ok(Argument::Out { path: path(file)?, dtype, shape: lengths })
}

/// Where the paths hold colons themselves, the first one ends at `.npy`.
fn inout(text: &str) -> Result<Argument, String> {
    let middle = match text.matches(':').count() {
        1 => text.find(':'),
        _ => text.find(".npy:").map(|start| start + ".npy".len()),
    };
    let middle = middle.ok_or("expected inout:FROM:TO, as in inout:x.npy:y.npy")?;
    Ok(Argument::InOut { from: path(&text[..middle])?, to: path(&text[middle + 1..])? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_little_endian() {
        for (text, bytes) in [
            ("i8:-128", &[0x80][..]),
            ("u16:0x1234", &[0x34, 0x12]),
            ("i32:-2", &[0xfe, 0xff, 0xff, 0xff]),
            ("u64:18446744073709551615", &[0xff; 8]),
            ("f16:1.5", &[0x00, 0x3e]),
            ("f16:-inf", &[0x00, 0xfc]),
            ("f32:1.5", &[0, 0, 0xc0, 0x3f]),
            ("f64:-2", &[0, 0, 0, 0, 0, 0, 0, 0xc0]),
            ("bool:true", &[1]),
        ] {
            let dtype = text.split(':').next().unwrap().parse().unwrap();
            assert_eq!(text.parse(), Ok(Argument::Value(dtype, bytes.into())), "{text}");
        }
        assert_eq!("bytes:00fF".parse(), Ok(Argument::Bytes(vec![0, 255])));
    }

    #[test]
    fn paths_may_hold_colons() {
        assert_eq!("in:12:00.npy".parse(), Ok(Argument::In("12:00.npy".into())));
        let out = Argument::Out { path: "a:b.npy".into(), dtype: Dtype::U8, shape: vec![2, 3] };
        assert_eq!("out:a:b.npy:u8:2x3".parse(), Ok(out));
        let inout = Argument::InOut { from: "a:b.npy".into(), to: "c:d.npy".into() };
        assert_eq!("inout:a:b.npy:c:d.npy".parse(), Ok(inout));
    }

    #[test]
    fn a_malformed_argument_says_what_was_expected() {
        for (text, expected) in [
            ("7", "u32:7"),
            ("int:7", "u32:7"),
            ("u8:256", "from 0 to 255"),
            ("u32:-1", "from 0 to 4294967295"),
            ("i32:1.5", "an integer"),
            ("f32:1,5", "a number"),
            ("f32:1e39", "too large"),
            ("f16:70000", "too large"),
            ("bytes:0", "two hexadecimal digits"),
            ("bytes:é0", "two hexadecimal digits"),
            ("in:", "file name"),
            ("out:c.npy", "out:FILE:TYPE:COUNT"),
            ("out:c.npy:f32:-1", "no count"),
            ("out:c.npy:f32:4611686018427387904", "address space"),
            (&format!("out:c.npy:f32:1{}", "x1".repeat(64)), "64 dimensions"),
            ("inout:x.npy", "inout:FROM:TO"),
            ("local:many", "local:BYTES"),
        ] {
            let message = text.parse::<Argument>().unwrap_err();
            assert!(message.contains(expected), "{text}: {message}");
        }
    }
}
