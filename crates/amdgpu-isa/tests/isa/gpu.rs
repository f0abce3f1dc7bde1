//! The smallest device: buffers at addresses unlike the host's, and a loader for code objects.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use amdgpu_isa::{
    Access, CodeCache, Counters, Device, Dispatch, Executor, Fault, KernelInfo, Launch, Location,
    Mapping, Progress, Target,
};
use bytemuck::Pod;
use object::{Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use crate::llvm;

pub(crate) const LDS_APERTURE: u64 = 1 << 48;
pub(crate) const SCRATCH_APERTURE: u64 = 2 << 48;
pub(crate) const BUDGET: u64 = 20_000;
pub(crate) const CYCLES_PER_TICK: u64 = 17;

/// Where the workgroup with this number runs.
pub(crate) fn location(workgroup: u64) -> Location {
    let mut location = Location::default();
    [location.compute_unit, location.array, location.engine, location.die] =
        [11, 2, 7, 5].map(|count| (workgroup % count) as u8);
    location
}

#[derive(Clone)]
pub(crate) struct Region {
    address: u64,
    size: u64,
    words: Arc<[AtomicU64]>,
    pub(crate) writable: bool,
    pub(crate) executable: bool,
}

/// Clones share the memory that exists, so each thread can have one.
#[derive(Clone)]
pub(crate) struct Gpu {
    pub(crate) code: CodeCache,
    pub(crate) regions: Vec<Region>,
    kernels: HashMap<String, u64>,
    ticks: u64,
    pub(crate) interrupts: Vec<u32>,
    pub(crate) tolerated: Vec<Fault>,
    pub(crate) accesses: Arc<Mutex<Vec<Access>>>,
}

// SAFETY: regions are never removed, and each is aligned to 8 bytes on both sides.
unsafe impl Device for Gpu {
    fn translate(&mut self, address: u64) -> Option<Mapping> {
        let Region { address, size, ref words, writable, executable } = *self.region(address)?;
        let mut mapping = Mapping::read_only(address, size, words.as_ptr().cast_mut().cast());
        (mapping.writable, mapping.executable) = (writable, executable);
        Some(mapping)
    }

    fn clock(&mut self) -> u64 {
        self.ticks += 100;
        self.ticks
    }

    fn shader_clock(&mut self) -> u64 {
        CYCLES_PER_TICK * self.clock()
    }

    fn locate(&mut self, workgroup: u64) -> Location {
        location(workgroup)
    }

    fn observe_tolerated(&mut self, fault: Fault) {
        self.tolerated.push(fault);
    }

    fn interrupt(&mut self, m0: u32) {
        self.interrupts.push(m0);
    }

    fn observe(&mut self, access: Access) {
        self.accesses.lock().unwrap().push(access);
    }
}

impl Gpu {
    fn empty(target: Target) -> Self {
        Self {
            code: CodeCache::new(target),
            regions: Vec::new(),
            kernels: HashMap::new(),
            ticks: 1 << 32,
            interrupts: Vec::new(),
            tolerated: Vec::new(),
            accesses: Arc::default(),
        }
    }

    pub(crate) fn new(target: Target, code_object: &Path) -> Self {
        let mut gpu = Self::empty(target);
        gpu.load(&std::fs::read(code_object).unwrap());
        gpu
    }

    /// With one kernel, `main`, whose mapping ends where `code` does. Its waves have 64 lanes, keep
    /// denormals, and start with the arguments' address in `s[0:1]` and the workgroup's id in `s2`.
    pub(crate) fn with_code(target: Target, code: &[u8]) -> Self {
        let mut gpu = Self::empty(target);
        let mut descriptor = [0u32; 64];
        descriptor[4] = 256;
        descriptor[12..15].copy_from_slice(&[
            0xf0 << 12 | 1 << 21 | 1 << 23,
            2 << 1 | 1 << 7,
            1 << 3,
        ]);
        let address = gpu.upload(&[bytemuck::cast_slice(&descriptor), code].concat());
        gpu.regions[0].executable = true;
        gpu.kernels.insert("main".into(), address);
        gpu
    }

    /// As [`Self::with_code`], from instructions separated by semicolons.
    pub(crate) fn assembled(target: Target, text: &str) -> Self {
        Self::with_code(target, &llvm::programs(target, &[text.into()])[0])
    }

    /// With OpenCL C compiled for `target`.
    pub(crate) fn opencl(target: Target, source: &str, flags: &str) -> Self {
        Self::new(target, &llvm::opencl(target, source).flags(flags).build())
    }

    fn load(&mut self, bytes: &[u8]) {
        let elf = object::File::parse(bytes).unwrap();
        let end = elf.segments().map(|segment| segment.address() + segment.size()).max().unwrap();
        let base = self.upload(&vec![0u8; end as usize]);
        self.regions.last_mut().unwrap().executable = true;
        for segment in elf.segments() {
            self.write(base + segment.address(), segment.data().unwrap());
        }
        let symbols = elf.dynamic_symbol_table().unwrap();
        for (offset, relocation) in elf.dynamic_relocations().into_iter().flatten() {
            let symbol = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    symbols.symbol_by_index(index).unwrap().address()
                }
                _ => 0,
            };
            self.write(base + offset, &[(base + symbol).wrapping_add_signed(relocation.addend())]);
        }
        let named = symbols
            .symbols()
            .map(|symbol| (symbol.name().unwrap().into(), base + symbol.address()));
        self.kernels.extend(named);
    }

    fn region(&self, address: u64) -> Option<&Region> {
        self.regions.iter().find(|region| address.wrapping_sub(region.address) < region.size)
    }

    fn host(&self, address: u64, bytes: usize) -> *mut u8 {
        let region = self.region(address).expect("a mapped address");
        let offset = (address - region.address) as usize;
        assert!(offset + bytes <= region.size as usize);
        region.words.as_ptr().cast_mut().cast::<u8>().wrapping_add(offset)
    }

    /// A new buffer, which nothing is mapped next to.
    pub(crate) fn upload<T: Pod>(&mut self, values: &[T]) -> u64 {
        self.upload_at(0x7000_0000_0000 + ((self.regions.len() as u64) << 30), values)
    }

    pub(crate) fn upload_at<T: Pod>(&mut self, address: u64, values: &[T]) -> u64 {
        assert_eq!(address % 8, 0);
        let size = size_of_val(values) as u64;
        let words = (0..size.div_ceil(8)).map(|_| AtomicU64::new(0)).collect();
        self.regions.push(Region { address, size, words, writable: true, executable: false });
        self.write(address, values);
        address
    }

    pub(crate) fn write<T: Pod>(&self, address: u64, values: &[T]) {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        // SAFETY: `host` checked the range, which consists of atomics, and no kernel is running.
        unsafe { self.host(address, bytes.len()).copy_from(bytes.as_ptr(), bytes.len()) };
    }

    pub(crate) fn read<T: Pod>(&self, address: u64, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        // SAFETY: as in `write`.
        unsafe { self.host(address, bytes.len()).copy_to(bytes.as_mut_ptr(), bytes.len()) };
        values
    }

    /// A word that the host may use while kernels run.
    pub(crate) fn word(&self, address: u64) -> &AtomicU64 {
        let region = self.region(address).unwrap();
        &region.words[(address - region.address) as usize / 8]
    }

    pub(crate) fn kernel(&self, name: &str) -> u64 {
        *self.kernels.get(&format!("{name}.kd")).or(self.kernels.get(name)).expect("the kernel")
    }

    /// A dispatch whose arguments are all 8 bytes, with its packet, queue and hidden arguments.
    pub(crate) fn dispatch(
        &mut self,
        name: &str,
        grid: [u32; 3],
        group: [u16; 3],
        arguments: &[u64],
    ) -> Dispatch {
        let kernel_object = self.kernel(name);
        let info = KernelInfo::read(self.code.target(), kernel_object, self).unwrap();
        let stack = if info.dynamic_stack { 4096 } else { 0 };
        let apertures = [LDS_APERTURE, SCRATCH_APERTURE].map(|base| (base >> 32) as u32);

        let queue_address = self.upload(&[0u8; 256]);
        self.write(queue_address + 64, &apertures);
        let packet_address = self.upload(&[0u8; 64]);
        self.write(packet_address + 4, &group);
        self.write(packet_address + 12, &grid);
        let kernarg_address = self.upload(&[arguments, &[0; 40]].concat());
        let hidden = kernarg_address + size_of_val(arguments) as u64;
        self.write(hidden, &[0, 1, 2].map(|axis| grid[axis] / u32::from(group[axis])));
        self.write(hidden + 12, &group);
        self.write(
            hidden + 18,
            &[0, 1, 2].map(|axis| (grid[axis] % u32::from(group[axis])) as u16),
        );
        self.write(hidden + 192, &[apertures[1], apertures[0]]);
        let mut dispatch = Dispatch::default();
        dispatch.kernel_object = kernel_object;
        dispatch.packet_address = packet_address;
        dispatch.queue_address = queue_address;
        dispatch.kernarg_address = kernarg_address;
        dispatch.dispatch_id = 7;
        dispatch.grid = grid;
        dispatch.group = group;
        dispatch.group_segment_size = info.group_segment_size;
        dispatch.private_segment_size = info.private_segment_size + stack;
        dispatch.lds_aperture = LDS_APERTURE;
        dispatch.scratch_aperture = SCRATCH_APERTURE;
        dispatch
    }

    /// A one-dimensional [`Self::dispatch`].
    pub(crate) fn linear(
        &mut self,
        name: &str,
        items: u32,
        group: u16,
        arguments: &[u64],
    ) -> Dispatch {
        self.dispatch(name, [items, 1, 1], [group, 1, 1], arguments)
    }

    pub(crate) fn launch(&mut self, dispatch: &Dispatch) -> Launch {
        Launch::new(&self.code.clone(), dispatch, self).unwrap()
    }

    pub(crate) fn run(&mut self, dispatch: &Dispatch) -> Result<Counters, Fault> {
        self.run_on(&mut Executor::new(&self.code), dispatch)
    }

    pub(crate) fn run_on(
        &mut self,
        executor: &mut Executor,
        dispatch: &Dispatch,
    ) -> Result<Counters, Fault> {
        let launch = Launch::new(&self.code.clone(), dispatch, self)?;
        for _ in 0..100_000 {
            if executor.run(&launch, self, BUDGET)? == Progress::Finished {
                return Ok(launch.counters());
            }
        }
        panic!("the kernel does not end");
    }

    /// Runs a one-dimensional dispatch that must succeed.
    #[track_caller]
    pub(crate) fn call(
        &mut self,
        name: &str,
        items: u32,
        group: u16,
        arguments: &[u64],
    ) -> Counters {
        let dispatch = self.linear(name, items, group, arguments);
        match self.run(&dispatch) {
            Ok(counters) => counters,
            Err(fault) => panic!("{name} on {}: {fault}", self.code.target()),
        }
    }
}
