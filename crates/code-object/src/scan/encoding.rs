//! Recognises a few instructions by their first word, for each generation of processors.

/// What an instruction can do that a launcher cares about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// A read-modify-write of memory outside LDS.
    Atomic,
    /// `s_getpc`, from which code works out the address of a variable or a function.
    ReadsPc,
    /// A call, or a jump to a computed address.
    Leaves,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Generation {
    /// gfx8 and gfx9.
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

impl Generation {
    /// `None` for a processor whose encodings are not known here.
    pub(super) fn of(processor: &str) -> Option<Self> {
        let is_any = |prefixes: &[&str]| prefixes.iter().any(|it| processor.starts_with(it));
        let generations = [
            (Self::Gfx9, is_any(&["gfx8", "gfx9"])),
            (Self::Gfx10, is_any(&["gfx10"])),
            (Self::Gfx11, is_any(&["gfx110", "gfx115", "gfx11-generic"])),
            (Self::Gfx12, is_any(&["gfx120", "gfx12-generic"])),
        ];
        generations.into_iter().find_map(|(generation, is_it)| is_it.then_some(generation))
    }

    /// What `word` does if an instruction starts with it.
    #[inline]
    pub(super) fn action(self, word: u32) -> Option<Action> {
        use Generation::*;
        // `s_getpc` is followed by `s_setpc` and `s_swappc`.
        let (getpc, call) = match self {
            Gfx9 => (0x1c, 21),
            Gfx10 => (0x1f, 22),
            Gfx11 | Gfx12 => (0x47, 20),
        };
        match word >> 23 {
            SOP1 => match (word >> 8 & 0xff).wrapping_sub(getpc) {
                0 => Some(Action::ReadsPc),
                1 | 2 => Some(Action::Leaves),
                _ => None,
            },
            format if format == SOPK | call => Some(Action::Leaves),
            _ => self.is_atomic(word).then_some(Action::Atomic),
        }
    }

    #[inline]
    fn is_atomic(self, word: u32) -> bool {
        use Generation::*;
        let opcode = word >> if self == Gfx12 { 14 } else { 18 } & 0xff;
        let low = opcode & 0x7f;
        match (self, word >> 26) {
            (Gfx9, FLAT | BUFFER) => (0x40..=0x6c).contains(&low),
            (Gfx9, SCALAR_GFX9) | (Gfx10, SCALAR_GFX10) => (0x40..=0xac).contains(&opcode),
            (Gfx9, IMAGE) => (0x10..=0x1c).contains(&low),
            (Gfx10, FLAT | BUFFER) => (0x30..=0x60).contains(&low),
            (Gfx10, IMAGE) => (0x0f..=0x1f).contains(&low),
            (Gfx11, FLAT | BUFFER) => (0x33..=0x56).contains(&low),
            (Gfx11, IMAGE) => (0x0a..=0x16).contains(&opcode),
            // The gaps are loads and stores of blocks, and transposing loads.
            (Gfx12, FLAT_GFX12 | BUFFER_GFX12) => {
                matches!(opcode, 0x33..=0x52 | 0x56 | 0x59 | 0x5a | 0x73)
            }
            (Gfx12, IMAGE_GFX12) => matches!(opcode, 0x0a..=0x16 | 0x83..=0x87),
            _ => false,
        }
    }
}

// The top nine bits of the scalar formats, without SOPK's opcode.
const SOP1: u32 = 0b1_0111_1101;
const SOPK: u32 = 0b1_0110_0000;

// The top six bits of the memory formats. The flat one includes global and scratch.
const FLAT: u32 = 0b11_0111;
const BUFFER: u32 = 0b11_1000;
const IMAGE: u32 = 0b11_1100;
const SCALAR_GFX9: u32 = 0b11_0000;
const SCALAR_GFX10: u32 = 0b11_1101;
const FLAT_GFX12: u32 = 0b11_1011;
const BUFFER_GFX12: u32 = 0b11_0001;
const IMAGE_GFX12: u32 = 0b11_0100;

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fmt::Write;
    use std::process::Command;

    use super::*;

    /// Every opcode of the scalar formats and of those of 64 bits or more, with operands and flags
    /// of the kinds that some instructions insist on.
    fn candidates(generation: Generation) -> BTreeSet<[u32; 2]> {
        let mut words = BTreeSet::new();
        for opcode in 0..256 {
            words.extend([[SOP1 << 23 | opcode << 8, 0], [(SOPK | opcode & 31) << 23, 0]]);
            for format in 0b11_0000..=0b11_1111 {
                let forms: &[[u32; 2]] = match generation {
                    Generation::Gfx9 => &[[0, 0], [0x8000, 0], [0x1300, 0]],
                    Generation::Gfx10 => &[[0, 0x7d_0000], [0xc000, 0], [0x8000, 0], [0x1300, 0]],
                    Generation::Gfx11 => &[[0x4000, 0x7c_0000], [0x2_4000, 0], [0x4300, 0]],
                    Generation::Gfx12 => &[[0x7c, 0], [2 << 24, 0], [0xc0_0000, 0], [0x40_0000, 0]],
                };
                let shift = if generation == Generation::Gfx12 { 14 } else { 18 };
                let word = format << 26 | opcode << shift;
                words.extend(forms.iter().map(|&[flags, next]| [word | flags, next]));
            }
        }
        words
    }

    /// LLVM's name for each candidate that it can decode, with the first word.
    fn disassemble(processor: &str, generation: Generation) -> Vec<(String, u32)> {
        // A symbol restarts the disassembler, whatever length it took the last instruction for.
        let mut source = String::new();
        for (index, [first, second]) in candidates(generation).into_iter().enumerate() {
            writeln!(source, "at{index}: .long {first}, {second}, 0").unwrap();
        }
        let flags = format!("-c --target=amdgcn-amd-amdhsa -mcpu={processor}");
        let object = test_support::Compile::new("clang-22", "s", &source).flags(&flags).build();
        let listing = test_support::run(Command::new("llvm-objdump-22").arg("-d").arg(object));
        let first_of = |block: &str| {
            let (text, encoding) = block.lines().next()?.split_once("// ")?;
            let word = u32::from_str_radix(encoding.split_whitespace().nth(1)?, 16).ok()?;
            Some((text.split_whitespace().next()?.to_owned(), word))
        };
        let named = listing.expect_code(0).stdout;
        named.split(">:\n").filter_map(first_of).filter(|(name, _)| name != ".long").collect()
    }

    #[test]
    fn every_opcode_does_what_llvms_name_for_it_says() {
        let processors = "gfx803 gfx906 gfx90a gfx950 gfx1010 gfx1030 gfx1100 gfx1151 gfx1201";
        for processor in processors.split(' ') {
            let generation = Generation::of(processor).unwrap();
            let (mut atomics, mut others) = (BTreeSet::new(), BTreeSet::new());
            for (name, word) in disassemble(processor, generation) {
                let expected = match &*name {
                    "s_getpc_b64" => Some(Action::ReadsPc),
                    "s_setpc_b64" | "s_swappc_b64" | "s_call_b64" => Some(Action::Leaves),
                    // It is part of a fence, and lies among the atomics.
                    "global_wbinv" => Some(Action::Atomic),
                    _ => name.contains("_atomic_").then_some(Action::Atomic),
                };
                assert_eq!(generation.action(word), expected, "{processor}: {name}, {word:#x}");
                match expected {
                    Some(Action::Atomic) => atomics.insert(name),
                    Some(_) => others.insert(name),
                    None => false,
                };
            }
            for format in ["flat_atomic", "buffer_atomic"] {
                let count = atomics.iter().filter(|name| name.starts_with(format)).count();
                assert!(count >= 26, "{processor} has {count} of {format}");
            }
            assert!(others.len() >= 3, "{processor}: {others:?}");
        }
    }
}
