//! Text from users and from files: target IDs and kernel names, one to a line.

#![no_main]

use code_object::{Kernel, TargetId, choose_target, find_kernel};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lines: Vec<_> = text.lines().take(4).collect();
    let targets: Vec<TargetId> = lines.iter().filter_map(|line| line.parse().ok()).collect();
    for target in &targets {
        assert_eq!(target.to_string().parse().as_ref(), Ok(target));
    }
    if let Some((isa, offered)) = targets.split_first() {
        match choose_target(offered, std::slice::from_ref(isa)) {
            Ok(index) => assert!(offered[index].runs_on(isa)),
            Err(mismatch) => assert!(mismatch.to_string().contains(isa.processor())),
        }
    }

    let Some((wanted, names)) = lines.split_first() else { return };
    let kernel = |name: &&str| {
        let mut kernel = Kernel::default();
        kernel.name = name.to_string();
        kernel
    };
    let kernels: Vec<_> = names.iter().map(kernel).collect();
    match find_kernel(&kernels, wanted) {
        Ok(index) => assert!(index < kernels.len()),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
