//! Any file: containers, decompression, ELF, the loader's checks and both forms of metadata.

#![no_main]

use code_object::{CodeObject, Container};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(container) = Container::parse(file) else { return };
    let mut items = 0;
    for object in container.objects() {
        items += 1;
        let Ok(object) = object else { continue };
        let Ok(code) = CodeObject::parse(object.bytes()) else { continue };
        let _ = code_object::Scan::new(object.bytes());
        let _ = code_object::functions_with_grid_sync(object.bytes());
        assert_eq!(&code.target, object.target());
        for kernel in &code.kernels {
            assert!(kernel.kernarg_align.is_power_of_two());
            for arg in kernel.args.iter().flatten() {
                assert!(arg.offset + arg.size <= kernel.kernarg_size);
            }
        }
    }
    assert!(items > 0);
    let gpu = ["gfx90a:sramecc+:xnack-".parse().unwrap()];
    for selected in container.select(&gpu) {
        match selected {
            Ok(object) => assert!(object.target().runs_on(&gpu[0])),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
});
