//! A launch has a fast form for routine cases, and so have the patches of a prepared launch. On
//! random kernels, grids and arguments, they give the verdicts and bytes of a fresh `prepare`, which
//! always takes the plain route.

use std::{ptr, slice};

use fastrand::Rng;
use hsa_dispatch::bytemuck::{self, Zeroable};
use hsa_dispatch::code_object::ArgKind;
use hsa_dispatch::raw::{DispatchPacket, Header, Packet};
use hsa_dispatch::{
    Arg, ArgList, ArgPointers, Args, Grid, Kernel, Packed, QueueOptions, Stream, StreamOptions,
};

use super::{assemble, load, on_virtual};
use crate::support::gpu;

const KERNELS: usize = 120;
const PACKETS: u32 = 1 << 14;

/// The hidden arguments of version 5, with their places and sizes in LLVM's AMDGPUUsage.
const BLOCK: [(&str, usize, usize); 15] = [
    ("block_count_x", 0, 4),
    ("block_count_y", 4, 4),
    ("block_count_z", 8, 4),
    ("group_size_x", 12, 2),
    ("group_size_y", 14, 2),
    ("group_size_z", 16, 2),
    ("remainder_x", 18, 2),
    ("remainder_y", 20, 2),
    ("remainder_z", 22, 2),
    ("global_offset_x", 40, 8),
    ("global_offset_y", 48, 8),
    ("global_offset_z", 56, 8),
    ("grid_dims", 64, 2),
    ("dynamic_lds_size", 120, 4),
    ("queue_ptr", 200, 8),
];

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// The code and the metadata of a kernel that does nothing.
fn random_kernel(random: &mut Rng, name: usize) -> (String, String) {
    let (mut args, mut end) = (Vec::new(), 0_usize);
    let mut declare = |kind: &str, offset: usize, size: usize| {
        args.push(format!("{{ .value_kind: {kind}, .offset: {offset}, .size: {size} }}"));
        offset + size
    };
    for position in 0..random.usize(..4) {
        let (pointer, word) = (("global_buffer", 8), ("by_value", 4));
        let others =
            [("by_value", 1), ("by_value", 8), ("image", 8), ("dynamic_shared_pointer", 4)];
        let usual = if position == 0 { pointer } else { word };
        let (kind, size) = if random.u8(..4) != 0 { usual } else { pick(random, &others) };
        if random.u8(..12) == 0 {
            end = declare("hidden_global_offset_x", end.next_multiple_of(8), 8);
        }
        end = declare(kind, end.next_multiple_of(size), size);
    }
    // None, all that compilers usually declare, some, or some in an order of their own.
    let (style, block) = (random.u8(..4), end.next_multiple_of(8));
    for (kind, place, size) in BLOCK {
        if style == 1 && kind != "queue_ptr" || style > 1 && random.u8(..4) == 0 {
            let offset = if style == 3 { end.next_multiple_of(size) } else { block + place };
            end = declare(&format!("hidden_{kind}"), offset, size);
        }
    }
    let size = if style == 1 || style == 2 { block + 256 } else { end };
    let (align, lds) = (pick(random, &[8, 8, 8, 128]), pick(random, &[0, 0, 12, 65_000]));
    let (most, registers) = (pick(random, &[256, 1024]), pick(random, &[8, 8, 200]));
    let extra = ["", "", ".uniform_work_group_size: 1,", ".reqd_workgroup_size: [64, 1, 1],"];
    let code = format!(
        ".text\n.p2align 8\n.globl k{name}\n.protected k{name}\nk{name}: s_endpgm
        .rodata\n.p2align 6\n.amdhsa_kernel k{name}\n.amdhsa_next_free_vgpr {registers}
        .amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset 4\n.end_amdhsa_kernel\n"
    );
    let entry = format!(
        "{{ .name: k{name}, .symbol: k{name}.kd, .args: [{}], {} .kernarg_segment_size: {size}, \
        .kernarg_segment_align: {align}, .group_segment_fixed_size: {lds}, .wavefront_size: 64, \
        .private_segment_fixed_size: 0, .sgpr_count: 8, .vgpr_count: {registers}, \
        .max_flat_workgroup_size: {most} }}",
        args.join(", "),
        pick(random, &extra),
    );
    (code, entry)
}

fn random_grid(random: &mut Rng) -> Grid {
    let group = pick(random, &[64_u64, 64, 64, 64, 7, 256, 257, 512, 513, 1025, 65_600, 0]);
    let items = pick(random, &[64_u64, 128, 1024, 1024, 100, 513, 3, u32::MAX.into(), 1 << 32, 0]);
    let grid = match random.u8(..4) {
        0 => Grid::items([items, 5]).group_size([group, random.u64(1..3)]),
        1 => Grid::groups([items, 1, 3]).group_size(group),
        _ => Grid::items(items).group_size(group),
    };
    match random.u8(..10) {
        0 | 1 => grid.lds(pick(random, &[16, 536, 537, 65_524, 65_525, u32::MAX])),
        2 => grid.stack(pick(random, &[64, 1 << 20])),
        3 => grid.offset([random.u32(..2), random.u32(..2) * 9]),
        _ => grid,
    }
}

/// A packet, and its segment without the padding between explicit arguments, which no one clears.
fn contents(kernel: &Kernel, packet: &Packet) -> (DispatchPacket, Vec<u8>) {
    let (mut packet, metadata) = (bytemuck::cast::<_, DispatchPacket>(*packet), kernel.metadata());
    let start = ptr::with_exposed_provenance(packet.kernarg_address as usize);
    assert_eq!(packet.kernarg_address % u64::from(metadata.kernarg_align), 0);
    // SAFETY: the segment is host memory, and its stream or prepared launch is alive.
    let segment = unsafe { slice::from_raw_parts(start, metadata.kernarg_size as usize) };
    let end = metadata.explicit_args().map(|arg| arg.offset + arg.size).max().unwrap_or(0);
    let declared = metadata.args.iter().flatten();
    let declared = declared.map(|arg| &segment[arg.offset as usize..][..arg.size as usize]);
    (packet.header, packet.kernarg_address, packet.completion_signal) = (Header::zeroed(), 0, 0);
    (packet, declared.chain([&segment[end as usize..]]).flatten().copied().collect())
}

/// Launches and prepares alike, and returns whether that was accepted.
fn compare(stream: &mut Stream, kernel: &Kernel, grid: Grid, args: impl Args + Copy) -> bool {
    let plain = stream.prepare(kernel, grid, args);
    let plain = plain.as_ref().map(|it| contents(kernel, it.packet())).map_err(ToString::to_string);
    // SAFETY: the kernel does nothing.
    let launched = unsafe { stream.launch(kernel, grid, args) }.map(|()| {
        let slot = (stream.queue().write_index().unwrap() - 1) as usize % PACKETS as usize;
        // SAFETY: the GPU is held, so the packet stays in its slot. The kernarg ring is far from
        // full, and the bytes after this launch's segment are not in use yet.
        unsafe {
            let packet = *(*stream.queue().as_raw()).base_address.cast::<Packet>().add(slot);
            let end = bytemuck::cast::<_, DispatchPacket>(packet).kernarg_address
                + u64::from(kernel.metadata().kernarg_size);
            ptr::with_exposed_provenance_mut::<u8>(end as usize).write_bytes(0xa5, 1024);
            contents(kernel, &packet)
        }
    });
    assert_eq!(launched.map_err(|it| it.to_string()), plain, "{:?} {grid:?}", kernel.metadata());
    plain.is_ok()
}

/// Usually an argument that fits.
fn random_arg<'a>(random: &mut Rng, kind: &ArgKind, size: u32, bytes: &'a [u8]) -> Arg<'a> {
    let value = |size: usize| Arg::bytes(&bytes[..size]);
    let (pointer, local) = (Arg::pointer(random.u64(..)), Arg::local(random.u32(..600)));
    match kind {
        _ if random.u8(..8) == 0 => pick(random, &[pointer, local, value(4), value(8)]),
        ArgKind::ByValue => value(size as usize),
        ArgKind::DynamicSharedPointer => local,
        _ => pointer,
    }
}

fn compare_patches(stream: &Stream, kernel: &Kernel, grids: [Grid; 2], lists: [&[Arg<'_>]; 2]) {
    let Ok(mut patched) = stream.prepare(kernel, grids[0], lists[0]) else { return };
    let (mut grid, mut list) = (grids[0], lists[0].to_vec());
    let is_valid = stream.prepare(kernel, grids[1], &list).is_ok();
    assert_eq!(patched.set_grid(grids[1]).is_ok(), is_valid);
    grid = if is_valid { grids[1] } else { grid };
    for (index, &arg) in lists[1].iter().enumerate() {
        let old = std::mem::replace(&mut list[index], arg);
        let is_valid = stream.prepare(kernel, grid, &list).is_ok();
        assert_eq!(patched.set_arg(index, arg).is_ok(), is_valid);
        list[index] = if is_valid { arg } else { old };
    }
    let fresh = stream.prepare(kernel, grid, &list).unwrap();
    assert_eq!(contents(kernel, patched.packet()), contents(kernel, fresh.packet()));
}

#[test]
fn the_fast_forms_give_the_verdicts_and_bytes_of_the_plain_one() {
    on_virtual("target=gfx90a", || {
        let random = &mut Rng::with_seed(1);
        let (code, entries): (String, Vec<_>) =
            (0..KERNELS).map(|name| random_kernel(random, name)).unzip();
        let metadata =
            format!("{{ amdhsa.version: [1, 2], amdhsa.kernels: [{}] }}", entries.join(", "));
        let source = format!("{code}.amdgpu_metadata\n{metadata}\n.end_amdgpu_metadata\n");
        let module = load(assemble(&source, "gfx90a"));
        let options = StreamOptions::new().queue(QueueOptions::new().size(PACKETS));
        let stream = Box::leak(Box::new(options.kernarg_bytes(16 << 20).create(gpu()).unwrap()));
        // Nothing ever runs, so a grid may have any size.
        std::mem::forget(virtual_gpu::attached().unwrap().hold());

        let mut accepted = [0; 4];
        for kernel in (0..KERNELS).map(|name| module.kernel(&format!("k{name}")).unwrap()) {
            for _ in 0..40 {
                let grids = [random_grid(random), random_grid(random)];
                // Each word is also a size of local memory that may fit.
                let words: Vec<u32> = (0..16).map(|_| random.u32(..600)).collect();
                let bytes: &[u8] = bytemuck::cast_slice(&words);
                let parameters = || kernel.metadata().explicit_args();
                let [list, other] = [0, 4].map(|start| {
                    let each = parameters()
                        .map(|it| random_arg(random, &it.kind, it.size, &bytes[start..]));
                    each.collect::<Vec<_>>()
                });
                compare_patches(stream, &kernel, grids, [&list, &other]);
                let (grid, count) = (grids[0], list.len().saturating_sub(random.usize(..10) / 9));
                accepted[0] += u32::from(compare(stream, &kernel, grid, &list[..count]));
                compare(stream, &kernel, grid, &ArgList::from_iter(list[..count].iter().copied()));

                let pointers: Vec<_> =
                    words[..count].iter().map(|it| ptr::from_ref(it).cast()).collect();
                // SAFETY: no parameter reaches past the end of `words`.
                let pointers = unsafe { ArgPointers::new(&pointers) };
                accepted[1] += u32::from(compare(stream, &kernel, grid, pointers));
                let packed = Packed(&bytes[..random.usize(..=64)]);
                accepted[2] += u32::from(compare(stream, &kernel, grid, packed));
                let (pointer, word) = (bytes.as_ptr(), words[0]);
                accepted[3] += u32::from(match list.len() {
                    0 => compare(stream, &kernel, grid, ()),
                    1 => compare(stream, &kernel, grid, (pointer,)),
                    2 => compare(stream, &kernel, grid, (pointer, word)),
                    _ => compare(stream, &kernel, grid, (pointer, list[1], word)),
                });
            }
        }
        assert!(accepted.iter().all(|count| (500..3000).contains(count)), "{accepted:?}");
    });
}
