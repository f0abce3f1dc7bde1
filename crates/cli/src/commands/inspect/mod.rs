//! `inspect`: what a file holds. It needs no runtime.
//!
//! The file is mapped, and each object is printed before the next is read, so a library of
//! gigabytes takes the memory of one object.

mod json;
mod text;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use code_object::{CodeObject, Container, Error, Object};

use crate::console::{Stdout, remark};
use crate::output::OutputFile;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A code object, an offload bundle, or a host program, library or archive with kernels
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write each code object to DIR, as NUMBER-TARGET.co
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    extract: Option<PathBuf>,
}

/// One object, ready to print.
struct Listed {
    /// Its position in the file, counting entries that cannot be listed too.
    index: usize,
    size: usize,
    code: CodeObject,
    extracted: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let name = args.file.display();
    let bytes = contents(&args.file).with_context(|| format!("cannot read {name}"))?;
    let container = Container::parse(&bytes).with_context(|| name.to_string())?;
    let mut output = BufWriter::with_capacity(64 << 10, Stdout);
    let (mut listed, mut problems) = (0, Vec::new());
    for (index, object) in container.objects().enumerate() {
        let extracted = match (&object, &args.extract) {
            (Ok(object), Some(folder)) => Some(extract(object, index, folder)?),
            _ => None,
        };
        let size = object.as_ref().map_or(0, |object| object.bytes().len());
        match object.and_then(|object| CodeObject::parse(object.bytes())) {
            Ok(code) => {
                let print = if args.json { json::object } else { text::object };
                print(&mut output, &Listed { index, size, code, extracted }, listed == 0)?;
                listed += 1;
            }
            Err(error) => problems.push((index, error)),
        }
    }
    if let (0, [(_, first), rest @ ..]) = (listed, problems.as_slice())
        && rest.iter().all(|(_, error)| error == first)
    {
        return Err(first.clone()).with_context(|| name.to_string());
    }
    if args.json && listed > 0 {
        json::end(&mut output, &problems)?;
    }
    output.flush()?;
    // Bitcode or SPIR-V beside machine code is no fault of the file's.
    let is_harmless = |error: &Error| listed > 0 && matches!(error, Error::NotLoadable(_));
    for (index, error) in &problems {
        let level = if is_harmless(error) { "note" } else { "error" };
        remark!("{level}: {name}, object {index}: {error}");
    }
    let succeeded = problems.iter().all(|(_, error)| is_harmless(error));
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn contents(path: &Path) -> io::Result<Box<dyn Deref<Target = [u8]>>> {
    let file = File::open(path)?;
    // SAFETY: the mapping is only read, by a parser without `unsafe`. If another program rewrites
    // the file meanwhile, this one misreports it or dies of SIGBUS, as any tool that maps it does.
    match unsafe { memmap2::Mmap::map(&file) } {
        Ok(mapping) if !mapping.is_empty() => Ok(Box::new(mapping)),
        _ => Ok(Box::new(code_object::read_unmapped(file)?)),
    }
}

fn extract(object: &Object<'_>, index: usize, folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    // `run` splits its arguments at colons, and some file systems refuse them.
    let path = folder.join(format!("{index}-{}.co", object.target()).replace(':', "_"));
    let mut file = OutputFile::create(&path)?;
    file.write(|output| output.write_all(object.bytes()))?;
    file.commit()?;
    Ok(path)
}
