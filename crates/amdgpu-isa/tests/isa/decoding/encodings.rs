//! The encodings as the ISA documents lay them out, written apart from the decoder's own tables.

use amdgpu_isa::Target;

/// A literal that is no instruction by itself.
pub(super) const LITERAL: u32 = 0xffff_ffff;

pub(super) struct Encoding {
    pub(super) name: &'static str,
    /// The fixed bits of the first word.
    pub(super) bits: u32,
    pub(super) opcode_at: u32,
    pub(super) opcodes: u32,
    /// The other bits of the first word.
    pub(super) fields: u32,
    /// Settings of those bits and of the following words, of which every opcode takes at least one.
    pub(super) samples: Vec<Vec<u32>>,
}

/// Every way to take one word from each list.
fn all(choices: &[&[u32]]) -> Vec<Vec<u32>> {
    choices.iter().fold(vec![Vec::new()], |starts, words| {
        let longer = |start: &Vec<u32>| {
            Vec::from_iter(words.iter().map(|&word| [&start[..], &[word]].concat()))
        };
        starts.iter().flat_map(longer).collect()
    })
}

pub(super) fn generation(target: Target) -> u32 {
    let name = target.name();
    name[3..name.len() - 2].parse().unwrap()
}

/// In the order of the opcode table.
#[rustfmt::skip]
pub(super) fn encodings(target: Target) -> Vec<Encoding> {
    let generation = generation(target);
    let pick = |gcn: u32, rdna: u32| if generation >= 10 { rdna } else { gcn };
    let new = |name, bits, opcode_at, opcodes, fields, samples| {
        Encoding { name, bits, opcode_at, opcodes, fields, samples }
    };
    let or_literal = |first: u32| vec![vec![first], vec![first, LITERAL]];
    let sources = [0, 0x100, 0x100 | 0x100 << 9, 0x100 | 0x100 << 9 | 0x100 << 18];
    let packed = [all(&[&[0], &sources]), all(&[&[1 << 14], &sources.map(|word| word | 3 << 27)])];
    let scalar_memory = match generation {
        12 => new("smem", 0xf400_0000, 13, 64, 0x1e0_1fff, all(&[&[0], &[0, 0xf800_0000]])),
        _ => new("smem", pick(0xc000_0000, 0xf400_0000), 18, 256, 0x3_ffff, all(&[&[0, 1 << 17], &[0, 0xfa00_0000]])),
    };
    let mut encodings = vec![
        new("sop2", 0x8000_0000, 23, 96, 0x7f_ffff, or_literal(0)),
        new("sopk", 0xb000_0000, 23, 29, 0x7f_ffff, or_literal(0)),
        new("sop1", 0xbe80_0000, 8, 256, 0x7f_00ff, all(&[&[0, 0xc1]])),
        new("sopc", 0xbf00_0000, 16, 128, 0xffff, all(&[&[0]])),
        new("sopp", 0xbf80_0000, 16, 128, 0xffff, all(&[&[0, 0xffff]])),
        scalar_memory,
        new("vop2", 0, 25, 62, 0x1ff_ffff, or_literal(0x100)),
        new("vop1", 0x7e00_0000, 9, 256, 0x1fe_01ff, all(&[&[0x100, 0]])),
        new("vopc", 0x7c00_0000, 17, 256, 0x1_ffff, all(&[&[0x100]])),
        new("vop3", pick(0xd000_0000, 0xd400_0000), 16, pick(896, 1024), 0xffff, all(&[&[0, 8], &sources])),
        new("vop3p", pick(0xd380_0000, 0xcc00_0000), 16, 128, 0xffff, packed.concat()),
        new("ds", 0xd800_0000, pick(17, 18), 256, pick(0x201_ffff, 0x3_ffff), all(&[&[0, 1 << pick(16, 17)], &[0]])),
    ];
    for (segment, name) in (0..).zip(["flat", "scratch", "global"]) {
        encodings.push(match generation {
            12 => new(name, 0xec00_0000 | segment << 24, 14, 256, 0x7f, all(&[&[0, 0x7c], &[0, 1 << 20, 1 << 17], &[0]])),
            11 => new(name, 0xdc00_0000 | segment << 16, 18, 128, 0xffff, all(&[&[0, 1 << 14], &[0, 0x7c << 16, 0xfc << 16]])),
            _ => new(name, 0xdc00_0000 | segment << 14, 18, 128, 0x203_3fff, all(&[&[0, 1 << 16], &[0, 0x7d << 16, 0x7f << 16]])),
        });
    }
    encodings.push(match generation {
        12 => new("mubuf", 0xc400_0000, 14, 128, 0x40_007f, all(&[&[0], &[1 << 23, 1 << 23 | 1 << 20], &[0]])),
        11 => new("mubuf", 0xe000_0000, 18, 256, 0x7fff, all(&[&[0, 1 << 14], &[0]])),
        _ => new("mubuf", 0xe000_0000, 18, 128, 0x3_ffff, all(&[&[0, 1 << 16], &[0]])),
    });
    // The second operation has all the opcodes of the first, and three more.
    let firsts = Vec::from_iter((0..14).map(|opcode| opcode << 22 | 0x100));
    encodings.push(new("vopd", 0xc800_0000, 17, 32, 0x1_ffff, all(&[&firsts, &[0x101, 0x101 | 1 << 9], &[LITERAL]])));
    encodings.retain(|encoding| match encoding.name {
        "vop3p" | "scratch" | "global" => generation >= 9,
        "vopd" => generation >= 11,
        _ => true,
    });
    encodings
}
