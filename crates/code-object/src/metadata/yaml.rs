//! YAML as tokens.

use std::borrow::Cow;

use saphyr_parser::{Event, Parser, StrInput};

use super::reader::{Token, Tokens};
use crate::error::{Error, Result};

pub(super) struct Yaml<'a>(Parser<'a, StrInput<'a>>);

/// The text of a note. Names and `printf` formats in it may be in any encoding.
pub(super) fn text_of(note: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(note.split(|&byte| byte == 0).next().unwrap_or(note))
}

impl<'a> Yaml<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self(Parser::new_from_str(text))
    }
}

impl<'a> Tokens<'a> for Yaml<'a> {
    fn next_token(&mut self) -> Result<Token<'a>> {
        for event in &mut self.0 {
            return Ok(match event.map_err(|error| invalid(&error.to_string()))?.0 {
                Event::MappingStart(..) => Token::Map,
                Event::SequenceStart(..) => Token::List,
                Event::MappingEnd | Event::SequenceEnd => Token::End,
                Event::Scalar(text, ..) => Token::Text(text),
                // No compiler writes aliases, and following them could take exponential time.
                Event::Alias(_) => Token::Other,
                _ => continue,
            });
        }
        Err(invalid("it ends early"))
    }
}

fn invalid(reason: &str) -> Error {
    Error::Metadata(format!("the note is not YAML: {reason}"))
}
