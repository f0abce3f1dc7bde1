//! The operators against references on the host, which share no code with them.

mod conv2d;
#[path = "../../examples/conv2d.rs"]
mod conv2d_example;
mod elementwise;
mod kernels;
mod rig;
mod sgemm;
#[path = "../../examples/sgemm.rs"]
mod sgemm_example;

use rig::Rig;

fn agree_with_the_references(rig: &mut Rig) {
    elementwise::fills_agree(rig);
    elementwise::sums_agree(rig);
    sgemm::products_agree(rig);
    conv2d::convolutions_agree(rig);
}

macro_rules! on_each_target {
    ($($target:ident)*) => {
        mod operators_agree_with_the_references_on {
            $(#[test]
            fn $target() {
                crate::rig::on_virtual(stringify!($target), crate::agree_with_the_references);
            })*
        }

        #[test]
        fn every_virtual_target_is_tested() {
            let targets: Vec<_> = virtual_gpu::Target::ALL.iter().map(|gpu| gpu.name()).collect();
            assert_eq!(targets, [$(stringify!($target)),*]);
        }
    };
}

on_each_target!(gfx803 gfx906 gfx90a gfx942 gfx1030 gfx950 gfx1100 gfx1151 gfx1201);

#[test]
fn operators_agree_with_the_references_on_the_chosen_device() {
    rig::on_chosen_device(agree_with_the_references);
}

#[test]
fn the_examples_run() {
    rig::on_chosen_device(|_| {
        sgemm_example::main().unwrap();
        conv2d_example::main().unwrap();
    });
}
