//! The metadata notes: YAML in code object v2, MessagePack from v3 on.
//!
//! Both become one stream of tokens, which `schema` reads without building a tree. So memory
//! follows what is kept, and a count that a file claims is never allocated.

mod message_pack;
mod reader;
mod schema;
mod yaml;

use crate::Kernel;
use crate::elf::Note;
use crate::error::Result;
use reader::Reader;

const YAML_NOTE: u32 = 10;
const MESSAGE_PACK_NOTE: u32 = 32;

/// What all the notes of one code object say.
#[derive(Default)]
pub(crate) struct Metadata {
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) printf_formats: Vec<String>,
    pub(crate) target: Option<String>,
}

impl Metadata {
    /// Merges the notes. Linking leaves one for each object that went in.
    pub(crate) fn read(notes: &[Note<'_>]) -> Result<Self> {
        let mut metadata = Self::default();
        for note in notes {
            match (note.owner, note.kind) {
                (b"AMDGPU", MESSAGE_PACK_NOTE) => {
                    let tokens = message_pack::MessagePack::new(note.body);
                    schema::document(&mut Reader::new(tokens), &mut metadata)?;
                }
                (b"AMD", YAML_NOTE) => {
                    let text = yaml::text_of(note.body);
                    schema::document(&mut Reader::new(yaml::Yaml::new(&text)), &mut metadata)?;
                }
                _ => {}
            }
        }
        Ok(metadata)
    }
}

/// The archives that a library's `.rocm_kpack_ref` section names, relative to the library.
pub(crate) fn kpack_paths(section: &[u8]) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    Reader::new(message_pack::MessagePack::new(section)).map(|reader, key| match key {
        "kpack_search_paths" => reader.list(Reader::string).map(|listed| paths = listed),
        _ => reader.skip(),
    })?;
    Ok(paths.into_iter().flatten().collect())
}
