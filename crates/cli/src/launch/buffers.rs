//! Arguments on their way from files to the GPU and back.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hsa_dispatch::{Arg, Buffer, Gpu};

use super::Argument;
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
    Number(Vec<u8>),
    Bytes(Vec<u8>),
    Local(u32),
    Null,
}

#[derive(Debug)]
enum Contents {
    Data(Vec<u8>),
    Zeros(usize),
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

    pub(crate) fn upload(self, gpu: Gpu) -> Result<GpuArguments> {
        let upload = |(index, slot)| match slot {
            Slot::Plain(plain) => Ok(Slot::Plain(plain)),
            Slot::Buffer(contents, output) => {
                let buffer = match contents {
                    Contents::Data(bytes) => gpu.upload(&bytes),
                    Contents::Zeros(size) => gpu.zeroed(size),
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
            Slot::Plain(Plain::Number(bytes)) => Arg::number(bytes),
            Slot::Plain(Plain::Bytes(bytes)) => Arg::bytes(bytes),
            Slot::Plain(Plain::Local(size)) => Arg::local(*size),
            Slot::Plain(Plain::Null) => Arg::pointer(0),
            Slot::Buffer(buffer, _) => buffer.into(),
        });
        args.collect()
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
            Argument::Value(bytes) => Self::Plain(Plain::Number(bytes.clone())),
            Argument::Bytes(bytes) => Self::Plain(Plain::Bytes(bytes.clone())),
            Argument::Local(size) => Self::Plain(Plain::Local(*size)),
            Argument::Null => Self::Plain(Plain::Null),
            Argument::In(path) => Self::Buffer(Contents::Data(read_array(path)?.data), None),
            Argument::Out { path, dtype, shape } => {
                // The parser has checked that this does not overflow.
                let size = shape.iter().fold(dtype.size(), |size, length| size * length);
                Self::Buffer(Contents::Zeros(size), Some(Output::new(path, *dtype, shape.clone())?))
            }
            Argument::InOut { from, to } => {
                let Array { dtype, shape, data } = read_array(from)?;
                Self::Buffer(Contents::Data(data), Some(Output::new(to, dtype, shape)?))
            }
        })
    }
}

impl Output {
    fn new(name: &Path, dtype: Dtype, shape: Vec<usize>) -> Result<Self> {
        Ok(Self { name: name.into(), file: OutputFile::create(name)?, dtype, shape })
    }
}

pub(crate) fn read_array(path: &Path) -> Result<Array> {
    let name = path.display();
    let file = fs::read(path).map_err(|cause| {
        anyhow!("cannot read {name}: {cause}; give a file that `numpy.save` wrote")
    })?;
    npy::parse(&file).with_context(|| format!("cannot read {name}"))
}
