//! The listing for programs: one object to a line, written as it is read.

use std::borrow::Cow;
use std::io::{self, Write};

use code_object::{Arg, Error, Kernel, KernelKind};
use serde::Serialize;

use super::Listed;

#[derive(Serialize)]
struct ObjectRecord<'a> {
    index: usize,
    target: String,
    version: u8,
    size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    extracted: Option<Cow<'a, str>>,
    kernels: Vec<KernelRecord<'a>>,
    variables: Vec<VariableRecord<'a>>,
    printf_formats: &'a [String],
    undefined_symbols: &'a [String],
}

#[derive(Serialize)]
struct KernelRecord<'a> {
    name: &'a str,
    symbol: &'a str,
    signature: String,
    kind: &'static str,
    kernarg_size: u32,
    kernarg_align: u32,
    group_segment_size: u32,
    private_segment_size: u32,
    uses_dynamic_stack: bool,
    max_group_size: Option<u32>,
    required_group_size: Option<[u32; 3]>,
    uniform_groups: bool,
    wavefront_size: u32,
    sgpr_count: Option<u32>,
    vgpr_count: Option<u32>,
    agpr_count: Option<u32>,
    sgpr_spill_count: Option<u32>,
    vgpr_spill_count: Option<u32>,
    has_metadata: bool,
    args: Vec<ArgRecord<'a>>,
}

#[derive(Serialize)]
struct ArgRecord<'a> {
    kind: String,
    offset: u32,
    size: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    type_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pointee_align: Option<u32>,
}

#[derive(Serialize)]
struct VariableRecord<'a> {
    name: &'a str,
    size: u64,
}

#[derive(Serialize)]
struct ProblemRecord {
    index: usize,
    message: String,
}

pub(super) fn object(output: &mut impl Write, listed: &Listed, is_first: bool) -> io::Result<()> {
    let Listed { index, size, code, extracted } = listed;
    let variables = code.variables.iter();
    let record = ObjectRecord {
        index: *index,
        target: code.target.to_string(),
        version: code.version,
        size: *size,
        extracted: extracted.as_ref().map(|path| path.to_string_lossy()),
        kernels: code.kernels.iter().map(kernel).collect(),
        variables: variables.map(|v| VariableRecord { name: &v.name, size: v.size }).collect(),
        printf_formats: &code.printf_formats,
        undefined_symbols: &code.undefined_symbols,
    };
    output.write_all(if is_first { b"{\"format\":1,\"objects\":[\n" } else { b",\n" })?;
    Ok(serde_json::to_writer(output, &record)?)
}

/// Closes what [`object`] opened.
pub(super) fn end(output: &mut impl Write, problems: &[(usize, Error)]) -> io::Result<()> {
    let record =
        |(index, error): &(_, Error)| ProblemRecord { index: *index, message: error.to_string() };
    let problems: Vec<_> = problems.iter().map(record).collect();
    writeln!(output, "\n],\"problems\":{}}}", serde_json::to_string(&problems)?)
}

fn kernel(kernel: &Kernel) -> KernelRecord<'_> {
    KernelRecord {
        name: &kernel.name,
        symbol: &kernel.symbol,
        signature: kernel.signature(),
        kind: match kernel.kind {
            KernelKind::Init => "init",
            KernelKind::Fini => "fini",
            _ => "normal",
        },
        kernarg_size: kernel.kernarg_size,
        kernarg_align: kernel.kernarg_align,
        group_segment_size: kernel.group_segment_size,
        private_segment_size: kernel.private_segment_size,
        uses_dynamic_stack: kernel.uses_dynamic_stack,
        max_group_size: kernel.max_group_size,
        required_group_size: kernel.required_group_size,
        uniform_groups: kernel.uniform_groups,
        wavefront_size: kernel.wavefront_size,
        sgpr_count: kernel.sgpr_count,
        vgpr_count: kernel.vgpr_count,
        agpr_count: kernel.agpr_count,
        sgpr_spill_count: kernel.sgpr_spill_count,
        vgpr_spill_count: kernel.vgpr_spill_count,
        has_metadata: kernel.args.is_some(),
        args: kernel.args.iter().flatten().map(arg).collect(),
    }
}

fn arg(arg: &Arg) -> ArgRecord<'_> {
    ArgRecord {
        kind: arg.kind.to_string(),
        offset: arg.offset,
        size: arg.size,
        name: arg.name.as_deref(),
        type_name: arg.type_name.as_deref(),
        pointee_align: arg.pointee_align,
    }
}
