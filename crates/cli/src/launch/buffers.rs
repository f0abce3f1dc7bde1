//! Arguments on their way from files to the GPU and back.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hsa_dispatch::code_object::Kernel;
use hsa_dispatch::{Arg, Buffer, Gpu};

use super::Argument;
use super::types::{self, Given};
use crate::failure::WrongUsage;
use crate::npy::{self, Array, Dtype};
use crate::output::OutputFile;

/// Arguments whose inputs have been read and whose outputs can be written. It takes no GPU.
#[derive(Debug)]
pub(crate) struct HostArguments(Vec<Slot<Contents>>);

/// Arguments whose buffers are on a GPU.
#[derive(Debug)]
pub(crate) struct GpuArguments(Vec<Slot<Buffer<u8>>>);

#[derive(Debug)]
enum Slot<Memory> {
    Plain(Plain),
    Buffer(Memory, Option<Output>),
}

#[derive(Debug)]
enum Plain {
    Number(Dtype, Vec<u8>),
    Bytes(Vec<u8>),
    Local(u32),
    Null,
}

#[derive(Debug)]
enum Contents {
    Data(Dtype, Vec<u8>),
    Zeros(Dtype, usize),
}

#[derive(Debug)]
struct Output {
    name: PathBuf,
    file: OutputFile,
    dtype: Dtype,
    shape: Vec<usize>,
}

impl HostArguments {
    pub(crate) fn read(arguments: &[Argument]) -> Result<Self> {
        let slots = arguments.iter().map(Slot::read).collect::<Result<Vec<_>>>()?;
        let mut files = Vec::new();
        for slot in &slots {
            let Slot::Buffer(_, Some(output)) = slot else { continue };
            let Some(file) = output.file.replaces() else { continue };
            let clash = || format!("two outputs would overwrite each other in {}", file.display());
            ensure!(!files.contains(&file), WrongUsage(clash()));
            files.push(file);
        }
        Ok(Self(slots))
    }

    /// A warning for each argument whose type is not that of its parameter.
    pub(crate) fn warnings(&self, kernel: &Kernel) -> Vec<String> {
        let given = self.0.iter().map(|slot| match *slot {
            Slot::Plain(Plain::Number(dtype, _)) => Given::Value(dtype),
            Slot::Buffer(Contents::Data(dtype, _), _) => Given::Input(dtype),
            Slot::Buffer(Contents::Zeros(dtype, _), _) => Given::Output(dtype),
            Slot::Plain(_) => Given::Untyped,
        });
        types::warnings(kernel, &given.collect::<Vec<_>>())
    }

    pub(crate) fn upload(self, gpu: Gpu) -> Result<GpuArguments> {
        let upload = |(index, slot)| match slot {
            Slot::Plain(plain) => Ok(Slot::Plain(plain)),
            Slot::Buffer(contents, output) => {
                let buffer = match contents {
                    Contents::Data(_, bytes) => gpu.upload(&bytes),
                    Contents::Zeros(_, size) => gpu.zeroed(size),
                };
                Ok(Slot::Buffer(buffer.with_context(|| format!("argument {index}"))?, output))
            }
        };
        self.0.into_iter().enumerate().map(upload).collect::<Result<_>>().map(GpuArguments)
    }
}

impl GpuArguments {
    /// What a launch takes. Nothing stops a kernel from writing to an input, so all count as written.
    pub(crate) fn args(&mut self) -> Vec<Arg<'_>> {
        let args = self.0.iter_mut().map(|slot| match slot {
            Slot::Plain(Plain::Number(_, bytes)) => Arg::number(bytes),
            Slot::Plain(Plain::Bytes(bytes)) => Arg::bytes(bytes),
            Slot::Plain(Plain::Local(size)) => Arg::local(*size),
            Slot::Plain(Plain::Null) => Arg::pointer(0),
            Slot::Buffer(buffer, _) => buffer.into(),
        });
        args.collect()
    }

    /// All of them as the fields of one C struct. `bytes:` has no alignment, so it can be padding.
    pub(crate) fn packed(&self) -> Vec<u8> {
        let mut packed = Vec::new();
        for slot in &self.0 {
            let field = match slot {
                Slot::Plain(Plain::Number(_, bytes) | Plain::Bytes(bytes)) => bytes.clone(),
                Slot::Plain(Plain::Local(size)) => size.to_le_bytes().into(),
                Slot::Plain(Plain::Null) => vec![0; 8],
                Slot::Buffer(buffer, _) => buffer.address().to_le_bytes().into(),
            };
            let align = if matches!(slot, Slot::Plain(Plain::Bytes(_))) { 1 } else { field.len() };
            packed.resize(packed.len().next_multiple_of(align), 0);
            packed.extend(field);
        }
        packed
    }

    /// Saves the outputs and returns their names. No file is replaced until all have been written.
    pub(crate) fn save(self) -> Result<Vec<PathBuf>> {
        let mut written = Vec::new();
        for slot in self.0 {
            let Slot::Buffer(buffer, Some(mut output)) = slot else { continue };
            let data = buffer.to_vec()?;
            output.file.write(|out| npy::write(out, output.dtype, &output.shape, &data))?;
            written.push(output);
        }
        written.into_iter().map(|output| output.file.commit().map(|()| output.name)).collect()
    }
}

impl Slot<Contents> {
    fn read(argument: &Argument) -> Result<Self> {
        Ok(match argument {
            Argument::Value(dtype, bytes) => Self::Plain(Plain::Number(*dtype, bytes.clone())),
            Argument::Bytes(bytes) => Self::Plain(Plain::Bytes(bytes.clone())),
            Argument::Local(size) => Self::Plain(Plain::Local(*size)),
            Argument::Null => Self::Plain(Plain::Null),
            Argument::In(path) => {
                let Array { dtype, data, .. } = read_array(path)?;
                Self::Buffer(Contents::Data(dtype, data), None)
            }
            Argument::Out { path, dtype, shape } => {
                // The parser has checked that this does not overflow.
                let size = shape.iter().fold(dtype.size(), |size, length| size * length);
                Self::Buffer(
                    Contents::Zeros(*dtype, size),
                    Some(Output::new(path, *dtype, shape.clone())?),
                )
            }
            Argument::InOut { from, to } => {
                let Array { dtype, shape, data } = read_array(from)?;
                Self::Buffer(Contents::Data(dtype, data), Some(Output::new(to, dtype, shape)?))
            }
        })
    }
}

impl Output {
    fn new(name: &Path, dtype: Dtype, shape: Vec<usize>) -> Result<Self> {
        Ok(Self { name: name.into(), file: OutputFile::create(name)?, dtype, shape })
    }
}

/// Reads no further than the header says, as a pipe or a device may have no end.
pub(crate) fn read_array(path: &Path) -> Result<Array> {
    const LONGEST_HEADER: usize = 1 << 20;
    let name = path.display();
    let unreadable =
        |cause| anyhow!("cannot read {name}: {cause}; give a file that `numpy.save` wrote");
    let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
    let mut read_more = |count: usize| {
        let read = (&file).take(count as u64).read_to_end(&mut bytes);
        read.map(|_| npy::parse(&bytes)).map_err(unreadable)
    };
    let array = match read_more(LONGEST_HEADER)? {
        Err(npy::Error::Truncated { needed, found }) => read_more(needed - found)?,
        other => other,
    };
    array.with_context(|| format!("cannot read {name}"))
}
