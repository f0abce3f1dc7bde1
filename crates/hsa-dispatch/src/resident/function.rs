//! The functions of a resident kernel, from the table that the header puts in its code object.
//!
//! The table has 32-bit words: the protocol's version; for each function its crew, the number of its
//! parameters, and the codes of its result and its parameters; and a 0. The text of the macro's list
//! follows. A code has a letter for the kind of the type, the log of its alignment, and its size.
//! That of a pointer has the letter and the size of what it points to in place of those two.

use std::fmt;
use std::sync::Arc;

use code_object::{Arg, ArgKind};

use super::ring::{self, FIRST_FUNCTION, LONGEST_REQUEST, RESULT_BYTES};
use crate::error::{Result, error};
use crate::launch::{Kernel, Plan};

const VERSION: u32 = 1;

/// Who calls a [`Function`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Crew {
    /// The first wave of the first group: `hsad::on_wave(f)`.
    Wave,
    /// The first group.
    Group,
    /// Every group: `hsad::on_grid(f)`.
    Grid,
}

/// A function of a [`Resident`](super::Resident) kernel. It is cheap to clone.
#[derive(Clone)]
pub struct Function(pub(super) Arc<State>);

pub(super) struct State {
    /// The address of the kernel's descriptor, which no other has while `_kernel` is loaded.
    pub(super) kernel_object: u64,
    pub(super) header: u32,
    /// Checks the arguments, as if the function were a kernel.
    pub(super) plan: Plan,
    pub(super) words: usize,
    pub(super) result_bytes: u32,
    result: Option<Arg>,
    crew: Crew,
    _kernel: Kernel,
}

impl Function {
    /// Its name, as the list of `HSAD_RESIDENT` has it.
    pub fn name(&self) -> &str {
        &self.0.plan.metadata.name
    }

    /// Who calls it.
    pub fn crew(&self) -> Crew {
        self.0.crew
    }

    /// That of its kernel, with its own name and parameters. These lie as in a C struct of them.
    ///
    /// A parameter's type is `struct`, a number by its name in OpenCL C, or a pointer to a number or
    /// to `void`, such as `uint const*`.
    pub fn metadata(&self) -> &code_object::Kernel {
        &self.0.plan.metadata
    }

    /// The size and the type of what it returns, unless that is `void`.
    pub fn result(&self) -> Option<&Arg> {
        self.0.result.as_ref()
    }

    pub(super) fn all_of(kernel: &Kernel, table: &[u8]) -> Result<Vec<Self>> {
        let name = kernel.name();
        let mut table = Table(table);
        if let Some(version) = table.word().filter(|&version| version != VERSION) {
            let versions = format!("version {version} of the protocol, not {VERSION}");
            return Err(error!(Unsupported, "the resident kernel {name} has {versions}")
                .with_fix("compile it with this library's hsad_resident.h"));
        }
        table.functions(kernel).ok_or_else(|| {
            error!(CodeObject, "the resident kernel {name} has a damaged table of functions")
                .with_fix("make it with HSAD_RESIDENT, and compile it again")
        })
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function({})", self.0.plan.metadata.signature())
    }
}

/// What is left of the table.
struct Table<'a>(&'a [u8]);

impl Table<'_> {
    fn word(&mut self) -> Option<u32> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u32::from_le_bytes(*word))
    }

    fn functions(mut self, kernel: &Kernel) -> Option<Vec<Function>> {
        let mut signatures = Vec::new();
        while let Some(crew) = self.word()?.checked_sub(1) {
            let crew = *[Crew::Wave, Crew::Group, Crew::Grid].get(crew as usize)?;
            let (count, result) = (self.word()?, self.word()?);
            let codes: Vec<u32> = (0..count).map(|_| self.word()).collect::<Option<_>>()?;
            signatures.push((crew, result, codes));
        }
        let names = names_in(str::from_utf8(self.0).ok()?.trim_end_matches('\0'));
        let link = kernel.metadata().explicit_args().next()?;
        if names.len() != signatures.len()
            || names.len() > usize::from(u16::MAX) - FIRST_FUNCTION as usize
        {
            return None;
        }
        let function = |((name, (crew, result, codes)), operation): ((_, (_, _, Vec<_>)), _)| {
            let (mut metadata, mut end) = (kernel.metadata().clone(), 0);
            let args: Vec<_> =
                codes.iter().map(|&code| described(link, code, &mut end)).collect::<Option<_>>()?;
            let words = 1 + args.iter().map(|arg| arg.size.div_ceil(4) as usize).sum::<usize>();
            (metadata.name, metadata.args, metadata.kernarg_size) = (name, Some(args), end);
            let result = if result == 0 { None } else { Some(described(link, result, &mut 0)?) };
            let result_bytes = result.as_ref().map_or(0, |result| result.size as usize);
            if words > LONGEST_REQUEST || result_bytes > RESULT_BYTES {
                return None;
            }
            Some(Function(Arc::new(State {
                kernel_object: kernel.symbol().object,
                header: ring::header(operation, words - 1),
                plan: kernel.plan().for_function(&metadata).ok()?,
                words,
                result_bytes: result_bytes as u32,
                result,
                crew,
                _kernel: kernel.clone(),
            })))
        };
        names.iter().cloned().zip(signatures).zip(FIRST_FUNCTION..).map(function).collect()
    }
}

/// A copy of `any` that has the type of `code`, and comes next in a struct that has reached `end`.
fn described(any: &Arg, code: u32, end: &mut u32) -> Option<Arg> {
    let ([letter, middle, ..], low) = (code.to_be_bytes(), code & 0xffff);
    let pointer = |suffix| format!("{}{suffix}", number_name(middle, low).unwrap_or("void"));
    let (kind, name, size, align) = match letter {
        b'p' => (ArgKind::GlobalBuffer, pointer("*"), 8, 3),
        b'c' => (ArgKind::GlobalBuffer, pointer(" const*"), 8, 3),
        _ => (ArgKind::ByValue, number_name(letter, low).unwrap_or("struct").into(), low, middle),
    };
    let offset = end.checked_next_multiple_of(1u32.checked_shl(align.into())?)?;
    let mut arg = any.clone();
    (arg.name, arg.type_name, arg.kind) = (None, Some(name), kind);
    (arg.offset, arg.size, *end) = (offset, size, offset.checked_add(size)?);
    Some(arg)
}

fn number_name(letter: u8, size: u32) -> Option<&'static str> {
    let names: &[_] = match letter {
        b'i' => &["char", "short", "int", "long"],
        b'u' => &["uchar", "ushort", "uint", "ulong"],
        b'f' => &["struct", "half", "float", "double"],
        b'b' => &["bool"],
        _ => return None,
    };
    names.get(size.checked_ilog2()? as usize).copied()
}

/// The names in a list such as `f, hsad::on_wave(g<int, 2>)`.
fn names_in(list: &str) -> Vec<String> {
    let mut depth = 0;
    let ends_entry = |letter| {
        depth += i32::from(matches!(letter, '(' | '<')) - i32::from(matches!(letter, ')' | '>'));
        letter == ',' && depth == 0
    };
    let name = |entry: &str| {
        let inner = entry.trim().strip_suffix(')').and_then(|call| call.split_once('('));
        inner.map_or(entry, |(_, name)| name).trim().trim_start_matches('&').to_owned()
    };
    list.split(ends_entry).map(name).collect()
}
