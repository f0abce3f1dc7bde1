//! The settings that the suite runs under, and which of its tests each repeats.

use std::path::PathBuf;

use super::device::HARDWARE;

/// The default virtual GPU is a gfx90a. These get passes of their own, each from the first major
/// version of ROCm that knows it.
const TARGETS: [(&str, u32); 4] = [("gfx1100", 6), ("gfx1151", 6), ("gfx1201", 6), ("gfx950", 7)];

/// Prefixes of the test programs that never load a runtime, so that one pass says all about them.
const WITHOUT_RUNTIME: &[&str] =
    &["amdgpu-isa/", "code-object/", "hsa-dispatch/", "timeline/", "xtask/"];

/// The tests of the Python package, as a test program.
pub(super) const PYTEST: &str = "python/pytest";

/// Test programs, each with the arguments that choose its tests.
type Selection = &'static [(&'static str, &'static str)];

/// Leaves out the library's tests in which another producer follows HSA's own protocol, which does
/// tear slots.
pub(crate) const SKIP_TEARING: &str = "--skip someone_else --skip another_producer --skip hip::";

const WITH_TORN_SLOTS: Selection = &[("library/library", SKIP_TEARING)];

const ON_EACH_TARGET: Selection = &[
    ("cli/program", "selftest::a_virtual_device_under_test"),
    ("library/library", ""),
    ("library/pm4", ""),
    ("ops/operators", "on_the_chosen_device"),
];

/// One run of the suite.
#[derive(Clone)]
pub(super) struct Pass {
    pub(super) name: String,
    pub(super) runtime: PathBuf,
    pub(super) device: String,
    pub(super) virtual_options: Option<String>,
    tests: Tests,
    /// The arguments that choose the Python tests, if it runs any.
    python: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum Tests {
    All,
    WithRuntime,
    Only(Selection),
}

/// A runtime that is installed beside the system's.
pub(super) struct Rocm {
    pub(super) major: u32,
    pub(super) runtime: PathBuf,
}

impl Pass {
    /// The arguments that choose the tests of `program`, unless this pass leaves it out.
    pub(super) fn filter(&self, program: &str) -> Option<&'static str> {
        match self.tests {
            _ if program == PYTEST => self.python,
            Tests::All => Some(""),
            Tests::WithRuntime => {
                (!WITHOUT_RUNTIME.iter().any(|prefix| program.starts_with(prefix))).then_some("")
            }
            Tests::Only(programs) => {
                programs.iter().find(|(name, _)| *name == program).map(|(_, filter)| *filter)
            }
        }
    }
}

/// The first pass runs every test on `runtime`. The others repeat those that depend on the runtime
/// or the device.
pub(super) fn all(device: &str, runtime: PathBuf, others: &[Rocm], seeds: &[u64]) -> Vec<Pass> {
    let name = format!("{device}, {}", runtime.file_name().unwrap_or_default().display());
    // Triton's tests take four targets, of which the system's runtime may know only one.
    let python = Some(if device == HARDWARE { "" } else { "--ignore python/tests/test_triton.py" });
    let (virtual_options, tests) = (None, Tests::All);
    let first = Pass { name, runtime, device: device.into(), virtual_options, tests, python };
    // A real GPU may be newer than the other runtimes, and has no harsh mode.
    if device == HARDWARE {
        return vec![first];
    }
    let on = |rocm: &Rocm| Pass {
        name: format!("{device}, ROCr {}", rocm.major),
        runtime: rocm.runtime.clone(),
        tests: Tests::WithRuntime,
        python: (rocm.major >= 7).then_some("python/tests/test_hip.py"),
        ..first.clone()
    };
    let mut passes: Vec<_> = [first.clone()].into_iter().chain(others.iter().map(on)).collect();
    for seed in seeds {
        let harsh = format!("harsh={seed},check,strict-doorbells");
        let base = others.first().map_or_else(|| first.clone(), on);
        passes.push(Pass {
            name: format!("{}, harsh with seed {seed}", base.name),
            virtual_options: Some(harsh.clone()),
            tests: Tests::WithRuntime,
            python: (!others.is_empty()).then_some(""),
            ..base
        });
        let newest = others.last().map_or_else(|| first.clone(), on);
        passes.push(Pass {
            name: format!("{}, torn slots, harsh with seed {seed}", newest.name),
            virtual_options: Some(format!("{harsh},torn-slots")),
            tests: Tests::Only(WITH_TORN_SLOTS),
            python: None,
            ..newest
        });
        for (target, since) in TARGETS {
            passes.extend(others.iter().filter(|rocm| rocm.major >= since).map(|rocm| Pass {
                name: format!("virtual:{target}, ROCr {}, harsh with seed {seed}", rocm.major),
                // As an option, the target also reaches the tests that choose the virtual GPU themselves.
                device: "virtual".into(),
                virtual_options: Some(format!("target={target},{harsh}")),
                tests: Tests::Only(ON_EACH_TARGET),
                python: None,
                ..on(rocm)
            }));
        }
    }
    passes
}
