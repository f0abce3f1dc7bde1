//! The start of a `.npy` file: magic, version, length, and a dictionary such as
//! `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.

use std::io;

use super::{Dtype, Error};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
pub(crate) const MAX_DIMENSIONS: usize = 64;
const CUT_SHORT: Error = Error::Header("the file ends inside it");

pub(super) struct Header {
    pub(super) dtype: Dtype,
    pub(super) big_endian: bool,
    pub(super) fortran_order: bool,
    pub(super) shape: Vec<usize>,
}

impl Header {
    /// Also returns what follows the header.
    pub(super) fn parse(file: &[u8]) -> Result<(Self, &[u8]), Error> {
        let not_npy = if file.starts_with(b"PK") { Error::Archive } else { Error::NotNpy };
        let (length, rest) = match *file.strip_prefix(MAGIC).ok_or(not_npy)? {
            [1, 0, a, b, ref rest @ ..] => (u16::from_le_bytes([a, b]).into(), rest),
            [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
            [] | [_] | [1..=3, 0, ..] => return Err(CUT_SHORT),
            [major, minor, ..] => return Err(Error::Version(major, minor)),
        };
        let (text, data) = rest.split_at_checked(length as usize).ok_or(CUT_SHORT)?;
        // Only the field names of records can be other than ASCII, and records are refused.
        Ok((Literal(&String::from_utf8_lossy(text)).dictionary()?, data))
    }
}

/// The part of the dictionary that has not been read.
struct Literal<'a>(&'a str);

impl<'a> Literal<'a> {
    fn dictionary(mut self) -> Result<Header, Error> {
        let (mut dtype, mut fortran_order, mut shape) = (None, None, None);
        self.expect("{")?;
        while !self.eat("}") {
            let key = self.string()?;
            self.expect(":")?;
            match key {
                "descr" if self.eat("[") => return Err(Error::Dtype("records with fields".into())),
                "descr" => dtype = Some(Dtype::from_descr(self.string()?)?),
                "fortran_order" if self.eat("True") => fortran_order = Some(true),
                "fortran_order" => fortran_order = self.expect("False").map(|()| Some(false))?,
                "shape" => shape = Some(self.shape()?),
                _ => return Err(Error::Header("it has an unknown key")),
            }
            self.eat(",");
        }
        match (dtype, fortran_order, shape) {
            (Some((dtype, big_endian)), Some(fortran_order), Some(shape)) => {
                Ok(Header { dtype, big_endian, fortran_order, shape })
            }
            _ => Err(Error::Header("it lacks descr, fortran_order or shape")),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(token).inspect(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(Error::Header("it is not NumPy's dictionary")) }
    }

    fn string(&mut self) -> Result<&'a str, Error> {
        let quote = if self.eat("\"") { '"' } else { self.expect("'").map(|()| '\'')? };
        let (text, rest) = self.0.split_once(quote).ok_or(Error::Header("a string has no end"))?;
        self.0 = rest;
        Ok(text)
    }

    fn shape(&mut self) -> Result<Vec<usize>, Error> {
        let mut shape = Vec::new();
        self.expect("(")?;
        while !self.eat(")") {
            if shape.len() == MAX_DIMENSIONS {
                return Err(Error::Header("its shape has more than 64 dimensions"));
            }
            let (digits, rest) =
                self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
            shape.push(
                digits.parse().map_err(|_| Error::Header("its shape is not a list of sizes"))?,
            );
            self.0 = rest;
            // Python 2 marks long integers.
            self.eat("L");
            self.eat(",");
        }
        Ok(shape)
    }
}

/// A version 1.0 header, padded as NumPy does so that the data is aligned to 64 bytes.
pub(super) fn format(dtype: Dtype, shape: &[usize]) -> io::Result<Vec<u8>> {
    let lengths: String = shape.iter().map(|length| format!("{length},")).collect();
    let descr = dtype.descr();
    let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({lengths}), }}");
    let before = MAGIC.len() + 4;
    let length = (before + text.len() + 1).next_multiple_of(64) - before;
    let stated = u16::try_from(length).map_err(|_| io::Error::other("too many dimensions"))?;
    let text = format!("{text:width$}\n", width = length - 1);
    Ok([MAGIC, &[1, 0], &stated.to_le_bytes(), text.as_bytes()].concat())
}
