//! LLVM's assembler and disassembler, as the independent judge of the decoder.

use std::collections::HashSet;
use std::process::Command;

use amdgpu_isa::Target;
use test_support::Compile;

/// An instruction as LLVM prints and encodes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Encoded {
    pub(crate) text: String,
    pub(crate) bytes: Vec<u8>,
}

/// Without the suffix that names the encoding.
pub(crate) fn mnemonic(text: &str) -> &str {
    let word = text.split(' ').next().unwrap();
    ["_e64_dpp", "_e32", "_e64", "_sdwa", "_dpp"]
        .iter()
        .find_map(|suffix| word.strip_suffix(suffix))
        .unwrap_or(word)
}

/// What makes LLVM name the halves of registers, on the targets that have them.
pub(crate) fn features(target: Target) -> Option<&'static str> {
    (target.has_wave32() && target != Target::Gfx1030).then_some("+real-true16")
}

/// What `llvm-mc` prints for `lines` and the indices of the lines that it refuses,
/// unless it crashes.
fn machine_code(
    target: Target,
    action: &str,
    lines: &[String],
) -> Option<(String, HashSet<usize>)> {
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, lines.join("\n") + "\n").unwrap();
    let mut command = Command::new("llvm-mc-22");
    command.args(["-triple=amdgcn", "-show-encoding", action, &format!("-mcpu={target}")]);
    command.args(features(target).map(|features| format!("-mattr={features}")));
    command.arg("--no-warn").env("LLVM_DISABLE_SYMBOLIZATION", "1");
    let output = command.arg(input.path()).output().expect("llvm-mc-22, from the package llvm-22");
    output.status.code()?;
    let errors = String::from_utf8(output.stderr).unwrap();
    let refused = errors.lines().filter(|line| line.contains(": error: "));
    let refused = refused.map(|line| line.split(':').nth(1).unwrap().parse::<usize>().unwrap() - 1);
    Some((String::from_utf8(output.stdout).unwrap(), refused.collect()))
}

fn encoded(line: &str) -> Option<Encoded> {
    let (text, bytes) = line.split_once("; encoding: [")?;
    let byte = |byte: &str| u8::from_str_radix(byte.get(2..4)?, 16).ok();
    Some(Encoded {
        text: text.trim().into(),
        bytes: bytes.split(',').map(byte).collect::<Option<_>>()?,
    })
}

/// One result for each line.
pub(crate) fn assemble(target: Target, lines: &[String]) -> Vec<Option<Encoded>> {
    // LLVM also prints some of what it refuses, so labels tell the lines apart.
    let labelled = Vec::from_iter((0..).zip(lines).map(|(at, line)| format!("line_{at}: {line}")));
    let (printed, refused) = machine_code(target, "-assemble", &labelled).expect("no crash");
    let results = printed.split("line_").skip(1).enumerate();
    let results =
        results.map(|(at, text)| text.lines().find_map(encoded).filter(|_| !refused.contains(&at)));
    let results: Vec<_> = results.collect();
    assert_eq!(results.len(), lines.len());
    results
}

/// Whatever LLVM finds in each run of words. Those that crash it are left out.
pub(crate) fn disassemble(target: Target, candidates: &[Vec<u32>]) -> Vec<Encoded> {
    let line = |words: &Vec<u32>| format!("{:?}", bytemuck::cast_slice::<u32, u8>(words));
    match machine_code(target, "-disassemble", &candidates.iter().map(line).collect::<Vec<_>>()) {
        Some((printed, _)) => printed.lines().filter_map(encoded).collect(),
        None if candidates.len() == 1 => Vec::new(),
        None => {
            let halves = candidates.chunks(candidates.len().div_ceil(2));
            halves.flat_map(|half| disassemble(target, half)).collect()
        }
    }
}

/// The code of programs whose instructions are separated by semicolons.
pub(crate) fn programs(target: Target, texts: &[String]) -> Vec<Vec<u8>> {
    let lines: Vec<String> =
        texts.iter().flat_map(|text| text.split(';')).map(|line| line.replace('\n', " ")).collect();
    let mut instructions = assemble(target, &lines).into_iter();
    let mut next = |line: &str| {
        instructions.next().flatten().unwrap_or_else(|| panic!("{target} has no `{line}`")).bytes
    };
    texts.iter().map(|text| text.split(';').flat_map(&mut next).collect()).collect()
}

/// As [`Compile::opencl`], with the oldest compiler here that knows `target`.
pub(crate) fn opencl(target: Target, source: &str) -> Compile {
    let compiler = if target == Target::Gfx950 { "clang-22" } else { "clang-19" };
    let flags = format!("-cl-std=CL2.0 --target=amdgcn-amd-amdhsa -nogpulib -O2 -mcpu={target}");
    Compile::new(compiler, "cl", source).flags(&flags)
}
