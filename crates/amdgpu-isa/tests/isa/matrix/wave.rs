//! Runs instructions on given registers: A is in `v0` on, B in `v8`, C in `v32` and D in `v64`.

use amdgpu_isa::Target;

use crate::gpu::Gpu;
use crate::llvm;

pub(super) const FACTORS: [usize; 2] = [0, 8];
pub(super) const ADDEND: usize = 32;
pub(super) const RESULT: usize = 64;
const COUNT: usize = 96;

#[derive(Clone, PartialEq)]
pub(super) struct Registers(pub(super) Vec<[u32; 64]>);

impl Registers {
    pub(super) fn zero() -> Self {
        Self(vec![[0; 64]; COUNT])
    }

    /// Element `index` of a lane, where elements of `bits` bits are packed from register `first` on.
    pub(super) fn get(&self, first: usize, lane: usize, index: usize, bits: usize) -> u64 {
        let bit = |at: usize| u64::from(self.0[first + at / 32][lane] >> (at % 32) & 1);
        (0..bits).map(|n| bit(index * bits + n) << n).sum()
    }

    pub(super) fn set(&mut self, first: usize, lane: usize, index: usize, bits: usize, value: u64) {
        for (n, at) in (index * bits..).take(bits).enumerate() {
            let word = &mut self.0[first + at / 32][lane];
            *word = *word & !(1 << (at % 32)) | ((value >> n & 1) as u32) << (at % 32);
        }
    }
}

/// A program that loads all the registers, runs some instructions, and stores all the registers.
pub(super) struct Program {
    target: Target,
    code: Vec<u8>,
}

/// One for each text. WMMA is written with the register counts of a wave32, and has the same
/// encoding in a wave64.
pub(super) fn programs(target: Target, texts: &[String]) -> Vec<Program> {
    let each = |access: fn(usize) -> String| {
        let one = |n: usize| format!("v_or_b32 v255, {}, v254; {}", 256 * n, access(n));
        (0..COUNT).map(one).collect::<Vec<_>>().join(";")
    };
    let load = each(|n| format!("global_load_dword v{n}, v255, s[0:1]"));
    let store = each(|n| format!("global_store_dword v255, v{n}, s[0:1]"));
    let frame = [format!("v_lshlrev_b32 v254, 2, v0; {load}"), format!("{store}; s_endpgm")];
    let code = llvm::programs(target, &[&frame, texts].concat());
    let program =
        |middle: &Vec<u8>| Program { target, code: [&code[0][..], middle, &code[1]].concat() };
    code[2..].iter().map(program).collect()
}

impl Program {
    pub(super) fn new(target: Target, text: &str) -> Self {
        programs(target, &[text.into()]).remove(0)
    }

    #[track_caller]
    pub(super) fn run(&self, lanes: usize, registers: &Registers) -> Registers {
        let mut gpu = Gpu::with_code(self.target, &self.code);
        // The descriptor's properties: the arguments' address is wanted, and perhaps a wave32.
        gpu.write(gpu.kernel("main") + 56, &[1 << 3 | u16::from(lanes == 32) << 10]);
        let mut dispatch = gpu.linear("main", lanes as u32, lanes as u16, &[]);
        dispatch.kernarg_address = gpu.upload(&registers.0);
        gpu.run(&dispatch).unwrap_or_else(|fault| panic!("on {}: {fault}", self.target));
        Registers(gpu.read(dispatch.kernarg_address, COUNT))
    }
}
