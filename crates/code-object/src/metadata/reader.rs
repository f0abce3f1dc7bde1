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

    pub(super) fn expected(&self, what: &str) -> Error {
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

    pub(super) fn text(&mut self) -> Result<Cow<'a, str>> {
        match self.next()? {
            Token::Text(text) => Ok(text),
            // The assembler guesses a scalar's type from its look, so `.name: n` becomes false.
            Token::Number(number) => Ok(number.to_string().into()),
            _ => Err(self.expected("a string")),
        }
    }

    pub(super) fn string(&mut self) -> Result<String> {
        self.text().map(Cow::into_owned)
    }

    pub(super) fn number(&mut self) -> Result<u32> {
        let number = match self.next()? {
            Token::Number(number) => u32::try_from(number).ok(),
            Token::Text(text) => match &*text {
                "false" => Some(0),
                "true" => Some(1),
                digits => digits.parse().ok(),
            },
            _ => None,
        };
        number.ok_or_else(|| self.expected("a 32-bit number"))
    }

    pub(super) fn flag(&mut self) -> Result<bool> {
        Ok(self.number()? != 0)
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
