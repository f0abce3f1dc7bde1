//! Bundles in a row, of any kind, with zeros between them.

use std::collections::HashSet;

use super::{Bundle, Object, Storage, bundle, compressed, offload_binary};
use crate::error::{Error, Result};

pub(crate) fn is_container(bytes: &[u8]) -> bool {
    [bundle::MAGIC, compressed::MAGIC, offload_binary::MAGIC].iter().any(|m| bytes.starts_with(m))
}

/// After damage it yields that error and ends, since the next bundle cannot be found.
pub(super) struct Bundles<'a> {
    region: &'a [u8],
    offset: usize,
}

impl<'a> Bundles<'a> {
    pub(super) fn new(region: &'a [u8]) -> Self {
        Self { region, offset: 0 }
    }

    /// What follows the padding.
    fn rest(&mut self) -> &'a [u8] {
        self.offset += self.region[self.offset..].iter().take_while(|&&byte| byte == 0).count();
        &self.region[self.offset..]
    }

    fn read(&mut self, rest: &'a [u8]) -> Result<Bundle<'a>> {
        if rest.starts_with(offload_binary::MAGIC) {
            return self.offload_binaries();
        }
        let (objects, size) = if rest.starts_with(bundle::MAGIC) {
            bundle::read(&Storage::File(rest))?
        } else if rest.starts_with(compressed::MAGIC) {
            let (plain, size) = compressed::expand(rest)?;
            (bundle::read(&Storage::Heap(plain.into()))?.0, size)
        } else if self.offset == 0 {
            (vec![Object::new(Storage::File(rest), 0..rest.len())], rest.len())
        } else {
            let offset = self.offset;
            return Err(Error::Corrupt(format!(
                "no bundle starts at offset {offset} of its GPU code"
            )));
        };
        self.offset += size;
        Ok(objects)
    }

    /// An offload binary has one image, so a run of them is a bundle until a target comes again.
    fn offload_binaries(&mut self) -> Result<Bundle<'a>> {
        let (mut objects, mut targets) = (Vec::new(), HashSet::new());
        while self.rest().starts_with(offload_binary::MAGIC) {
            let (object, size) = match offload_binary::read(self.rest()) {
                Ok(read) => read,
                Err(error) if objects.is_empty() => return Err(error),
                Err(_) => break,
            };
            if object.as_ref().is_ok_and(|object| !targets.insert(object.target.clone())) {
                break;
            }
            objects.push(object);
            self.offset += size;
        }
        Ok(objects)
    }
}

impl<'a> Iterator for Bundles<'a> {
    type Item = Bundle<'a>;

    fn next(&mut self) -> Option<Bundle<'a>> {
        let rest = Some(self.rest()).filter(|rest| !rest.is_empty())?;
        Some(self.read(rest).unwrap_or_else(|error| {
            self.offset = self.region.len();
            vec![Err(error)]
        }))
    }
}
