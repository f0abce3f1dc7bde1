//! Typed reads from a stream of tokens.

use std::borrow::Cow;

use crate::error::{Error, Result, within_limit};
use crate::limits;

pub(super) enum Token<'a> {
    /// Keys and values follow in turn, until `End`.
    Map,
    /// Items follow, until `End`.
    List,
    End,
    /// A string, or any scalar of YAML.
    Text(Cow<'a, str>),
    /// An integer that is not negative, or a boolean as 0 or 1.
    Number(u64),
    /// A scalar of a type that the schema never uses.
    Other,
}

pub(super) trait Tokens<'a> {
    fn next_token(&mut self) -> Result<Token<'a>>;
}

/// Each method consumes one whole value.
pub(super) struct Reader<'a, T> {
    tokens: T,
    peeked: Option<Token<'a>>,
    depth: usize,
    /// The latest key, for messages.
    key: Cow<'a, str>,
}

impl<'a, T: Tokens<'a>> Reader<'a, T> {
    pub(super) fn new(tokens: T) -> Self {
        Self { tokens, peeked: None, depth: 0, key: "the document".into() }
    }

    fn next(&mut self) -> Result<Token<'a>> {
        if let Some(token) = self.peeked.take() {
            return Ok(token);
        }
        let token = self.tokens.next_token()?;
        match token {
            Token::Map | Token::List => {
                self.depth += 1;
                let limit = limits::METADATA_DEPTH as u64;
                within_limit("the metadata's depth of nesting", self.depth as u64, limit)?;
            }
            Token::End => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        Ok(token)
    }

    fn expected(&self, what: &str) -> Error {
        Error::Metadata(format!("expected {what} at `{}`", self.key.escape_debug()))
    }

    /// Calls `entry` with each key. It must consume the value.
    pub(super) fn map(
        &mut self,
        mut entry: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        let Token::Map = self.next()? else { return Err(self.expected("a map")) };
        loop {
            match self.next()? {
                Token::End => return Ok(()),
                Token::Text(key) => {
                    self.key.clone_from(&key);
                    entry(self, &key)?;
                }
                Token::Number(_) | Token::Other => self.skip()?,
                _ => return Err(self.expected("another key")),
            }
        }
    }

    pub(super) fn list<V>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<V>,
    ) -> Result<Vec<V>> {
        let Token::List = self.next()? else { return Err(self.expected("a list")) };
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Token::End => return Ok(items),
                first => self.peeked = Some(first),
            }
            items.push(item(self)?);
        }
    }

    /// Like [`Self::list`], where a scalar such as YAML's null stands for no items.
    pub(super) fn list_or_nothing<V>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<V>,
    ) -> Result<Vec<V>> {
        match self.next()? {
            Token::Text(_) | Token::Other => Ok(Vec::new()),
            first => {
                self.peeked = Some(first);
                self.list(item)
            }
        }
    }

    /// The next value, with a list or map skipped and given as [`Token::Other`].
    fn scalar(&mut self) -> Result<Token<'a>> {
        match self.next()? {
            first @ (Token::Map | Token::List | Token::End) => {
                self.peeked = Some(first);
                self.skip().map(|()| Token::Other)
            }
            scalar => Ok(scalar),
        }
    }

    /// `None` for a value of another type.
    pub(super) fn text(&mut self) -> Result<Option<Cow<'a, str>>> {
        Ok(match self.scalar()? {
            Token::Text(text) => Some(text),
            // The assembler guesses a scalar's type from its look, so `.name: n` becomes false.
            Token::Number(number) => Some(number.to_string().into()),
            _ => None,
        })
    }

    pub(super) fn string(&mut self) -> Result<Option<String>> {
        Ok(self.text()?.map(Cow::into_owned))
    }

    /// `None` for a value of another type, or beyond 32 bits.
    pub(super) fn number(&mut self) -> Result<Option<u32>> {
        Ok(match self.scalar()? {
            Token::Number(number) => u32::try_from(number).ok(),
            Token::Text(text) => match (&*text, text.strip_prefix("0x")) {
                ("false" | "False", _) => Some(0),
                ("true" | "True", _) => Some(1),
                (_, Some(digits)) => u32::from_str_radix(digits, 16).ok(),
                (digits, None) => digits.parse().ok(),
            },
            _ => None,
        })
    }

    /// A number that no other part of the file can stand in for.
    pub(super) fn required_number(&mut self) -> Result<u32> {
        self.number()?.ok_or_else(|| self.expected("a 32-bit number"))
    }

    pub(super) fn skip(&mut self) -> Result<()> {
        let mut open = 0_usize;
        loop {
            match self.next()? {
                Token::Map | Token::List => open += 1,
                Token::End => open = open.checked_sub(1).ok_or_else(|| self.expected("a value"))?,
                _ => {}
            }
            if open == 0 {
                return Ok(());
            }
        }
    }
}
