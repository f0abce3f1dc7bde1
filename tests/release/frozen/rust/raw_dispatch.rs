//! One dispatch with the raw level alone: regions, an executable, a packet, a queue and a signal.

mod kernels;

use std::error::Error;
use std::time::Duration;

use hsa_dispatch::raw::{DispatchPacket, Executable, Grain, Header, Loader, PacketKind, Region};
use hsa_dispatch::{Runtime, Scope, Wait};

const ITEMS: u16 = 64;

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let runtime = Runtime::open()?;
    let gpu = runtime.gpu(0)?;
    let regions = gpu.agent().regions()?;
    let is_fine = |region: &&Region| region.properties().grain == Some(Grain::Fine);
    let fine_grained = regions.iter().find(is_fine).ok_or("no fine-grained region")?;
    let kernarg =
        regions.iter().find(|region| region.properties().kernarg).ok_or("no kernarg region")?;

    let code =
        kernels::compile("cl", include_str!("kernels/hello_world.cl"), &gpu.properties().name)?;
    let executable = Executable::from_bytes(gpu, &code, Loader::Deserialize)?;
    let kernel = executable.kernel("hello_world")?;

    let values: Vec<f32> = (0..ITEMS).map(|index| f32::from(index) / 4.0).collect();
    let mut input = fine_grained.alloc::<f32>(values.len())?;
    let mut output = fine_grained.alloc::<f32>(values.len())?;
    input.write(&values)?;
    output.fill(f32::NAN)?;

    let mut arguments = kernarg.alloc::<u64>(kernel.descriptor.kernarg_size.div_ceil(8) as usize)?;
    arguments.fill(0)?;
    arguments.slice_mut(..2)?.write(&[input.address(), output.address()])?;

    let done = runtime.signal(1)?;
    let packet = DispatchPacket {
        header: Header::new(PacketKind::DISPATCH).with_fences(Scope::System, Scope::System),
        setup: 1,
        group_size: [ITEMS, 1, 1],
        reserved0: 0,
        grid_size: [ITEMS.into(), 1, 1],
        private_segment_size: kernel.descriptor.private_segment_size,
        group_segment_size: kernel.descriptor.group_segment_size,
        kernel_object: kernel.object,
        kernarg_address: arguments.address(),
        reserved1: 0,
        completion_signal: done.as_raw().handle,
    };

    // Declared last, so that on an error it is destroyed before what its packet names.
    let mut queue = gpu.queue()?;
    let mut batch = queue.reserve(1, Wait::default())?;
    // SAFETY: the kernel copies 64 floats between two buffers that outlive the queue.
    unsafe { batch.push(packet) }?;
    batch.submit();
    queue.wait(&done, Wait::default().timeout(Duration::from_secs(60)))?;

    assert_eq!(output.to_vec()?, values);
    println!("{gpu} copied {ITEMS} floats");
    Ok(())
}
