//! Choosing among GPUs, and work that crosses them.

use hsa_dispatch::{ErrorKind, Gpu};

use crate::fences::headers;
use crate::support::*;

fn second(first: Gpu) -> Gpu {
    first.runtime().gpu(1).unwrap()
}

#[test]
fn a_gpu_is_found_by_index_uuid_or_pci_address() {
    on_virtual("gpus=2", |first, _| {
        let runtime = first.runtime();
        for gpu in runtime.gpus() {
            let (uuid, address) = (
                gpu.properties().uuid.clone().unwrap(),
                gpu.properties().pci_address.unwrap().to_string(),
            );
            for name in
                [gpu.index().to_string(), uuid.to_uppercase(), address[5..].to_owned(), address]
            {
                assert_eq!(runtime.find_gpu(&name).unwrap(), gpu, "{name}");
            }
        }
        let known = second(first).properties().uuid.as_deref().unwrap();
        for name in ["2", "GPU-0", "ff:1f.7", ""] {
            refused(runtime.find_gpu(name), ErrorKind::NoGpu, &["choose from", known]);
        }
    });
}

#[test]
fn host_memory_comes_from_each_gpus_own_numa_node() {
    on_virtual("gpus=2", |first, _| {
        let owners = [first, second(first)].map(|gpu| gpu.alloc_host::<u8>(1).unwrap().owner());
        assert_eq!(owners.map(|cpu| cpu.properties().node), [0, 1]);
    });
}

#[test]
fn a_kernel_reaches_a_peers_buffer_once_allowed_and_with_system_scope() {
    // An integrated GPU's memory is out of its peers' reach.
    on_virtual("target=gfx90a,gpus=2", |first, device| {
        let ([fold_here], [fold_there]) =
            (kernels(first, ["fold"]), kernels(second(first), ["fold"]));
        let (mut here, mut there) = (first.stream().unwrap(), second(first).stream().unwrap());
        let (mut state, blocker) = (first.zeroed::<u32>(1).unwrap(), Blocker::new(first));
        refused(
            launch(&mut there, &fold_there, lanes(1), (&mut state, 0u32)),
            ErrorKind::Arguments,
            &["allow_access"],
        );
        refused(
            launch(&mut here, &fold_there, lanes(1), (&mut state, 0u32)),
            ErrorKind::Arguments,
            &["another GPU"],
        );
        refused(
            here.prepare(&fold_there, lanes(1), (&mut state, 0u32)),
            ErrorKind::Arguments,
            &["GPU 1"],
        );

        state.allow_access(second(first)).unwrap();
        let log = device.record();
        blocker.block(&mut here);
        for value in [1, 3u32] {
            launch(&mut here, &fold_here, lanes(1), (&mut state, value)).unwrap();
            launch(&mut there, &fold_there, lanes(1), (&mut state, value + 1)).unwrap();
        }
        assert_eq!(blocker.open_during(|| state.to_vec().unwrap()), [folded(1..=4)]);
        assert_eq!(headers(&log, &mut there)[..2], ["barrier system/none", "fold system/agent"]);
    });
}

fn copy_there_and_back(first: Gpu) {
    let ([fold], values) = (kernels(second(first), ["fold"]), [1u32, 2, 3]);
    let (mut here, mut there) = (first.stream().unwrap(), second(first).stream().unwrap());
    let (mut home, mut away) =
        (first.upload(&values).unwrap(), second(first).zeroed::<u32>(3).unwrap());
    here.copy(&mut away, &home).unwrap();
    there.wait(&here.record().unwrap()).unwrap();
    launch(&mut there, &fold, lanes(3), (&mut away, 7u32)).unwrap();
    here.copy(&mut home, &away).unwrap();
    assert_eq!(home.to_vec().unwrap(), values.map(|value| folded([value, 7])));
}

#[test]
fn peers_copy_directly() {
    on_virtual("gpus=2", |first, _| copy_there_and_back(first));
}

#[test]
fn gpus_that_are_not_peers_copy_through_the_host() {
    on_virtual("gpus=2,no-peers", |first, _| {
        refused(
            first.alloc::<u8>(1).unwrap().allow_access(second(first)),
            ErrorKind::Unsupported,
            &["copy the buffer"],
        );
        copy_there_and_back(first);
    });
}

fn assert_the_file_chooses(runtime: hsa_dispatch::Runtime, fitting: usize) {
    let file = code(runtime.gpu(fitting).unwrap());
    // SAFETY: the kernels have no constructors.
    unsafe {
        assert_eq!(runtime.load(&file).unwrap().gpu().index(), fitting);
        refused(
            runtime.gpu(1 - fitting).unwrap().load(&file),
            ErrorKind::CodeObject,
            &["gfx90a", "gfx1030"],
        );
    }
}

#[test]
fn a_file_goes_to_the_gpu_that_it_fits_whichever_comes_first() {
    on_virtual("target=gfx1030+gfx90a", |gpu, _| {
        [0, 1].into_iter().for_each(|fitting| assert_the_file_chooses(gpu.runtime(), fitting))
    });
}

#[test]
fn a_file_that_does_not_fit_the_first_gpu_names_the_one_that_it_fits() {
    on_virtual("target=gfx1030+gfx90a", |first, _| {
        // SAFETY: the kernels have no constructors.
        let module = unsafe { first.load(code(second(first))) };
        refused(module, ErrorKind::CodeObject, &["gfx1030", "code for GPU 1 (virtual gfx90a)"]);
    });
}
