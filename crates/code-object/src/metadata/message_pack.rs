//! MessagePack as tokens. `rmp` reads the start of a list or map and `rmpv` each scalar, so no
//! tree is built.

use rmp::Marker;
use rmp::decode::{read_array_len, read_map_len, read_str_from_slice};
use rmpv::ValueRef;

use super::reader::{Token, Tokens};
use crate::error::{Error, Result};

pub(super) struct MessagePack<'a> {
    rest: &'a [u8],
    size: usize,
    /// How many values each open list or map still holds, innermost last.
    remaining: Vec<u64>,
}

impl<'a> MessagePack<'a> {
    pub(super) fn new(note: &'a [u8]) -> Self {
        Self { rest: note, size: note.len(), remaining: Vec::new() }
    }

    fn read(&mut self) -> Option<Token<'a>> {
        use Marker::*;
        let marker = Marker::from_u8(*self.rest.first()?);
        // Most values are short strings, for which this is quicker than `rmpv`.
        if let FixStr(_) = marker
            && let Ok((text, rest)) = read_str_from_slice(self.rest)
        {
            self.rest = rest;
            return Some(Token::Text(text.into()));
        }
        let (token, count) = match marker {
            FixArray(_) | Array16 | Array32 => {
                (Token::List, read_array_len(&mut self.rest).ok()?.into())
            }
            FixMap(_) | Map16 | Map32 => {
                (Token::Map, 2 * u64::from(read_map_len(&mut self.rest).ok()?))
            }
            Reserved => return None,
            _ => return rmpv::decode::read_value_ref(&mut self.rest).ok().map(scalar),
        };
        self.remaining.push(count);
        Some(token)
    }
}

fn scalar(value: ValueRef<'_>) -> Token<'_> {
    match value {
        ValueRef::Integer(number) => number.as_u64().map_or(Token::Other, Token::Number),
        ValueRef::Boolean(flag) => Token::Number(flag.into()),
        ValueRef::Binary(bytes) => Token::Text(String::from_utf8_lossy(bytes)),
        ValueRef::String(text) => Token::Text(match text.into_str() {
            Some(valid) => valid.into(),
            None => String::from_utf8_lossy(text.as_bytes()).into_owned().into(),
        }),
        _ => Token::Other,
    }
}

impl<'a> Tokens<'a> for MessagePack<'a> {
    fn next_token(&mut self) -> Result<Token<'a>> {
        match self.remaining.last_mut() {
            Some(0) => {
                self.remaining.pop();
                return Ok(Token::End);
            }
            Some(remaining) => *remaining -= 1,
            None => {}
        }
        let (offset, size) = (self.size - self.rest.len(), self.size);
        self.read().ok_or_else(|| {
            Error::Metadata(format!(
                "the note is not MessagePack, or is cut short, at byte {offset} of {size}"
            ))
        })
    }
}
