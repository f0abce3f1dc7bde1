//! MessagePack as tokens.

use rmp::Marker;

use super::reader::{Token, Tokens};
use crate::bytes::Cursor;
use crate::error::{Error, Result};

pub(super) struct MessagePack<'a> {
    cursor: Cursor<'a>,
    /// How many values each open list or map still holds, innermost last.
    remaining: Vec<u64>,
}

impl<'a> MessagePack<'a> {
    pub(super) fn new(note: &'a [u8]) -> Self {
        Self { cursor: Cursor::new(note, "a value in the metadata note", 0), remaining: Vec::new() }
    }

    /// A big-endian number of `size` bytes.
    fn unsigned(&mut self, size: u64) -> Result<u64> {
        Ok(self.cursor.take(size)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// The number that the marker holds, or that follows it: a value, a count or a size.
    fn operand(&mut self, marker: Marker) -> Result<u64> {
        use Marker::*;
        match marker {
            FixPos(n) | FixStr(n) | FixArray(n) | FixMap(n) => Ok(n.into()),
            False | Null | FixNeg(_) => Ok(0),
            True | FixExt1 => Ok(1),
            FixExt2 => Ok(2),
            FixExt4 => Ok(4),
            FixExt8 => Ok(8),
            FixExt16 => Ok(16),
            U8 | I8 | Str8 | Bin8 | Ext8 => self.unsigned(1),
            U16 | I16 | Str16 | Bin16 | Ext16 | Array16 | Map16 => self.unsigned(2),
            U32 | I32 | F32 | Str32 | Bin32 | Ext32 | Array32 | Map32 => self.unsigned(4),
            U64 | I64 | F64 => self.unsigned(8),
            Reserved => Err(Error::Metadata("the note is not MessagePack".into())),
        }
    }
}

impl<'a> Tokens<'a> for MessagePack<'a> {
    fn next_token(&mut self) -> Result<Token<'a>> {
        use Marker::*;
        match self.remaining.last_mut() {
            Some(0) => {
                self.remaining.pop();
                return Ok(Token::End);
            }
            Some(remaining) => *remaining -= 1,
            None => {}
        }
        let marker = Marker::from_u8(self.cursor.u8()?);
        let operand = self.operand(marker)?;
        let signed = |bits: u32| match operand >> (bits - 1) {
            0 => Token::Number(operand),
            _ => Token::Other,
        };
        Ok(match marker {
            FixPos(_) | U8 | U16 | U32 | U64 | False | True => Token::Number(operand),
            I8 => signed(8),
            I16 => signed(16),
            I32 => signed(32),
            I64 => signed(64),
            FixStr(_) | Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32 => {
                let bytes = self.cursor.take(operand)?;
                // The strict check is several times faster, and nearly always passes.
                let text = str::from_utf8(bytes);
                Token::Text(text.map_or_else(|_| String::from_utf8_lossy(bytes), Into::into))
            }
            FixArray(_) | Array16 | Array32 => {
                self.remaining.push(operand);
                Token::List
            }
            FixMap(_) | Map16 | Map32 => {
                self.remaining.push(operand * 2);
                Token::Map
            }
            FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32 => {
                self.cursor.take(operand + 1)?;
                Token::Other
            }
            Null | FixNeg(_) | F32 | F64 | Reserved => Token::Other,
        })
    }
}
