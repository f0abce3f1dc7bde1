use hsa_dispatch::code_object::{CodeObject, Container};

const CODE_OBJECTS: &[u8] = include_bytes!("../../kernels/operators.hsaco");

#[test]
fn no_kernel_spills_registers_or_needs_scratch_on_any_target() {
    let mut targets = Vec::new();
    for object in Container::parse(CODE_OBJECTS).unwrap().objects().map(Result::unwrap) {
        let (target, code) = (object.target().to_string(), CodeObject::parse(object.bytes()));
        let kernels = code.unwrap().kernels;
        assert_eq!(kernels.len(), 5, "{target}");
        for kernel in kernels {
            let which = format!("{} on {target}", kernel.name);
            assert_eq!([kernel.sgpr_spill_count, kernel.vgpr_spill_count], [Some(0); 2], "{which}");
            assert!(kernel.private_segment_size == 0 && !kernel.uses_dynamic_stack, "{which}");
            let is_rdna = target.starts_with("gfx1");
            assert_eq!(kernel.wavefront_size, if is_rdna { 32 } else { 64 }, "{which}");
        }
        targets.push(target);
    }
    for wanted in
        ["gfx803", "gfx900", "gfx908", "gfx942", "gfx950", "gfx1010", "gfx1153", "gfx1201"]
    {
        assert!(targets.iter().any(|target| target == wanted), "{wanted} is not in {targets:?}");
    }
}
