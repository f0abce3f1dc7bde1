//! Command buffers built by hand. Their numbers are written out, and shared with nothing.

mod findings;
mod launches;
mod ordering;

use std::collections::BTreeMap;

use hsa_sys::HSA_QUEUE_TYPE_SINGLE;
use virtual_gpu::{Finding, FindingKind, Target};

use crate::hsa::{Buffer, Hsa, Kernel, where_known};
use crate::queue::{Packet, Queue};

const NONE: Buffer = Buffer::NONE;
const DRAIN: [u32; 2] = [0xc000_4600, 0x407];
/// `GCR_CNTL` for all caches, with a write-back.
const SYSTEM: u32 = 0xc3f1;

/// Runs `test` on each GPU that decodes PM4, on a device with `options`.
#[track_caller]
fn on_each(options: &str, test: impl Fn(&Gpu)) {
    where_known(&format!("target=gfx1100+gfx1151+gfx1201,{options}"), |hsa| {
        for (index, &target) in hsa.device.config().targets().iter().enumerate() {
            println!("on {target}");
            test(&Gpu { hsa, index, target });
        }
    });
}

fn acquire(control: u32) -> [u32; 8] {
    [0xc006_5800, 0, u32::MAX, 0xff, 0, 0, 4, control]
}

fn set(offset: u32, value: u32) -> [u32; 3] {
    [0xc001_7600, offset, value]
}

fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

/// The registers of a dispatch, and its command.
#[derive(Clone)]
struct Launch {
    registers: BTreeMap<u32, u32>,
    size: [u32; 3],
    initiator: u32,
    kernel: Kernel,
    kernargs: Buffer,
}

impl Launch {
    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    fn set(&self, offset: u32, value: u32) -> Self {
        self.with(|launch| _ = launch.registers.insert(offset, value))
    }

    fn flip(&self, offset: u32, bits: u32) -> Self {
        self.set(offset, self.registers[&offset] ^ bits)
    }

    fn without(&self, offset: u32) -> Self {
        self.with(|launch| _ = launch.registers.remove(&offset))
    }

    fn command(&self) -> [u32; 5] {
        [0xc003_1502, self.size[0], self.size[1], self.size[2], self.initiator]
    }

    fn words(&self) -> Vec<u32> {
        let writes = self.registers.iter().flat_map(|(&offset, &value)| set(offset, value));
        writes.chain(self.command()).collect()
    }

    /// A whole buffer of this dispatch.
    fn alone(&self) -> Vec<u32> {
        [&self.words()[..], &DRAIN].concat()
    }
}

struct Gpu<'a> {
    hsa: &'a Hsa,
    index: usize,
    target: Target,
}

impl Gpu<'_> {
    fn is_gfx12(&self) -> bool {
        self.target == Target::Gfx1201
    }

    /// What goes between two dependent dispatches.
    fn edge(&self) -> Vec<u32> {
        [&DRAIN[..], &acquire(if self.is_gfx12() { 0x180 } else { 0x380 })].concat()
    }

    fn zeros(&self, length: usize) -> Buffer {
        self.hsa.host(length).write(std::iter::repeat(0))
    }

    fn launch(&self, name: &str, items: u32, to: Buffer, from: Buffer, n: u32) -> Launch {
        let kernel = self.hsa.kernel_in(self.hsa.executables[self.index], self.index, name);
        self.launch_of(kernel, items, self.hsa.kernargs(to, from, n))
    }

    /// A right launch in groups of 64, from the kernel's descriptor.
    fn launch_of(&self, kernel: Kernel, items: u32, kernargs: Buffer) -> Launch {
        let descriptor = Buffer { start: kernel.object as *mut u32, length: 16 }.read();
        let offset = u64::from(descriptor[5]) << 32 | u64::from(descriptor[4]);
        let (entry, properties) = (kernel.object.wrapping_add(offset), descriptor[14]);
        let mut user_data = Vec::new();
        if properties & 1 << 1 != 0 {
            let packet = [0, 64 | 1 << 16, 1, items, 1, 1, 0, kernel.group_bytes];
            user_data.extend(halves(self.zeros(16).write(packet).address()));
        }
        if properties & 1 << 2 != 0 {
            user_data.extend([0, 0]);
        }
        if properties & 1 << 3 != 0 {
            user_data.extend(halves(kernargs.address()));
        }
        if properties & 1 << 4 != 0 {
            user_data.extend([0, 0]);
        }
        let mut registers = BTreeMap::from([
            (0x207, 64),
            (0x208, 1),
            (0x209, 1),
            (0x20c, (entry >> 8) as u32),
            (0x20d, (entry >> 40) as u32),
            (0x212, descriptor[12]),
            (0x213, descriptor[13] | kernel.group_bytes.div_ceil(512) << 15),
            (0x215, 0),
            (0x218, 0),
            (0x228, descriptor[11]),
        ]);
        registers.extend((0x240..).zip(user_data));
        let initiator = if properties & 1 << 10 != 0 { 0x8025 } else { 0x25 };
        Launch { registers, size: [items, 1, 1], initiator, kernel, kernargs }
    }

    fn queue(&self) -> Queue {
        self.hsa.queue_on(self.index, HSA_QUEUE_TYPE_SINGLE)
    }

    fn buffer(&self, words: &[u32]) -> Buffer {
        self.hsa.executable_host(words.len()).write(words.iter().copied())
    }

    fn packet(&self, words: &[u32]) -> Packet {
        jump(self.buffer(words), |_| {})
    }

    /// Runs `packet` on a new queue, until its waves have ended too, and returns the findings.
    #[track_caller]
    fn run_packet(&self, packet: Packet) -> Vec<Finding> {
        let queue = self.queue();
        queue.run(packet);
        queue.drain();
        queue.destroy();
        self.hsa.device.take_findings()
    }

    #[track_caller]
    fn run(&self, words: &[u32]) -> Vec<Finding> {
        self.run_packet(self.packet(words))
    }

    /// Submits `packet`, which must stop its queue, and returns the findings and the logged fault.
    #[track_caller]
    fn refuse(&self, packet: Packet) -> (Vec<Finding>, String) {
        let queue = self.queue();
        let done = queue.start(packet);
        queue.error();
        let fault = virtual_gpu::why_stopped(queue.raw as u64).unwrap();
        assert_eq!(done.value(), 1);
        queue.destroy();
        (self.hsa.device.take_findings(), fault)
    }
}

/// The vendor packet for `buffer`, with the barrier bit and system fences, after a `change`.
fn jump(buffer: Buffer, change: impl FnOnce(&mut [u32; 16])) -> Packet {
    let ([low, high], mut words) = (halves(buffer.address()), [0; 16]);
    let control = buffer.length as u32 | 1 << 23;
    words[..6].copy_from_slice(&[0x0001_1500, 0xc002_3f00, low, high, control, 10]);
    change(&mut words);
    Packet::of(&words)
}

/// Asserts that there are findings, all of `kind`, and that the first says `text`.
#[track_caller]
fn assert_found(findings: &[Finding], kind: FindingKind, text: &str) {
    let is_right = findings.iter().all(|finding| finding.kind == kind)
        && findings.first().is_some_and(|first| first.detail.contains(text));
    assert!(is_right, "expected {kind}: {text}, and found {findings:#?}");
}
