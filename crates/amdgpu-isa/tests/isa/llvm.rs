//! LLVM's assembler and disassembler, as the independent judge of the decoder.

use std::collections::HashSet;
use std::process::Command;

use amdgpu_isa::Target;

/// An instruction as LLVM prints and encodes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Encoded {
    pub(crate) text: String,
    pub(crate) bytes: Vec<u8>,
}

/// Without the suffix that names the encoding.
pub(crate) fn mnemonic(text: &str) -> &str {
    let word = text.split(' ').next().unwrap();
    ["_e32", "_e64", "_sdwa", "_dpp"]
        .iter()
        .find_map(|suffix| word.strip_suffix(suffix))
        .unwrap_or(word)
}

/// The instructions that `llvm-mc` prints for `lines` and the indices of the lines that it refuses,
/// unless it crashes.
fn machine_code(
    target: Target,
    action: &str,
    lines: &[String],
) -> Option<(Vec<Encoded>, HashSet<usize>)> {
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, lines.join("\n") + "\n").unwrap();
    let mut command = Command::new("llvm-mc-19");
    command.args(["-triple=amdgcn", "-show-encoding", action, &format!("-mcpu={target}")]);
    command.arg("--no-warn").env("LLVM_DISABLE_SYMBOLIZATION", "1");
    let output = command.arg(input.path()).output().expect("llvm-mc-19, from the package llvm-19");
    output.status.code()?;
    let printed = String::from_utf8(output.stdout).unwrap();
    let instructions = printed.lines().filter_map(|line| {
        let (text, bytes) = line.split_once("; encoding: [")?;
        let byte = |byte: &str| u8::from_str_radix(&byte[2..4], 16).unwrap();
        Some(Encoded { text: text.trim().into(), bytes: bytes.split(',').map(byte).collect() })
    });
    let errors = String::from_utf8(output.stderr).unwrap();
    let refused = errors.lines().filter(|line| line.contains(": error: "));
    let refused = refused.map(|line| line.split(':').nth(1).unwrap().parse::<usize>().unwrap() - 1);
    Some((instructions.collect(), refused.collect()))
}

/// One result for each line.
pub(crate) fn assemble(target: Target, lines: &[String]) -> Vec<Option<Encoded>> {
    let (instructions, refused) = machine_code(target, "-assemble", lines).expect("no crash");
    assert_eq!(instructions.len() + refused.len(), lines.len());
    let mut instructions = instructions.into_iter();
    (0..lines.len())
        .map(|line| if refused.contains(&line) { None } else { instructions.next() })
        .collect()
}

/// Whatever LLVM finds in each run of words. Those that crash it are left out.
pub(crate) fn disassemble(target: Target, candidates: &[Vec<u32>]) -> Vec<Encoded> {
    let line = |words: &Vec<u32>| format!("{:?}", bytemuck::cast_slice::<u32, u8>(words));
    match machine_code(target, "-disassemble", &candidates.iter().map(line).collect::<Vec<_>>()) {
        Some((instructions, _)) => instructions,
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
