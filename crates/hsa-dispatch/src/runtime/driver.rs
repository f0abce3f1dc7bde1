//! Why a machine cannot dispatch. The runtime reports every such cause as "out of resources".

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{env, fs, io};

use crate::error::{Error, Result, error};

pub(super) const NODE: &str = "dev/kfd";
/// Under WSL, the way to any of Windows' GPUs.
const WSL_NODE: &str = "dev/dxg";
/// Files that show ROCm's support for WSL: the bridge library, or the older runtime that had it built in.
const WSL_SUPPORT: [&str; 4] = [
    "opt/rocm/lib/librocdxg.so",
    "usr/lib/librocdxg.so",
    "usr/local/lib/librocdxg.so",
    "var/lib/dpkg/info/hsa-runtime-rocr4wsl-amdgpu.list",
];
const AMD_VENDOR: &str = "0x1002";
/// The PCI classes of display controllers and of processing accelerators.
const GPU_CLASSES: [&str; 2] = ["0x03", "0x12"];

/// The state of the kernel driver, `amdgpu`, as this user finds it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Driver {
    /// `/dev/kfd` opens.
    Ready,
    /// The machine has no AMD GPU.
    NoGpu,
    /// An AMD GPU is on the PCI bus, but `/dev/kfd` is missing.
    NotLoaded,
    /// This user may not open `/dev/kfd`.
    #[non_exhaustive]
    Denied {
        /// The group that owns the node, unless it cannot be told.
        group: Option<String>,
    },
    /// `/dev/kfd` fails to open for this other reason.
    Broken(String),
    /// This is WSL with ROCm's support for it, where Windows' driver takes the place of `/dev/kfd`.
    Wsl,
}

impl Driver {
    /// Looks at the machine. It needs no runtime.
    pub fn probe() -> Self {
        Self::probe_under(Path::new("/"))
    }

    fn probe_under(root: &Path) -> Self {
        let node = root.join(NODE);
        match open(&node) {
            Ok(()) => Self::Ready,
            Err(cause) => match cause.kind() {
                io::ErrorKind::NotFound if has_rocm_on_wsl(root) => Self::Wsl,
                io::ErrorKind::NotFound if has_amd_gpu(root) => Self::NotLoaded,
                io::ErrorKind::NotFound => Self::NoGpu,
                io::ErrorKind::PermissionDenied => Self::Denied { group: group_of(root, &node) },
                _ => Self::Broken(cause.to_string()),
            },
        }
    }

    /// Succeeds if the driver is ready, and otherwise gives the cause and the fix.
    pub fn check(&self) -> Result<()> {
        Err(match self {
            Self::Ready | Self::Wsl => return Ok(()),
            Self::NoGpu if Path::new("/").join(WSL_NODE).exists() => error!(
                NoGpu,
                "this is WSL, which has no /{NODE}, and ROCm's librocdxg is not installed"
            )
            .with_fix("install it for an AMD GPU, or use the virtual GPU (--device virtual)"),
            Self::NoGpu => error!(NoGpu, "this machine has no AMD GPU, and no /{NODE}")
                .with_fix("use the virtual GPU (HSA_DISPATCH_DEVICE=virtual, or --device virtual)"),
            Self::NotLoaded => error!(NoGpu, "this machine has an AMD GPU, but no /{NODE}")
                .with_fix(
                    "load the driver with `sudo modprobe amdgpu`, \
                 or start the container with `--device /dev/kfd --device /dev/dri`",
                ),
            Self::Denied { group } => {
                let fix = match group.as_deref() {
                    Some("root") | None => "give the node to a group (render) and join that",
                    Some(group) => &format!(
                        "run `sudo usermod -aG {group} $USER` to join its group, and log in again"
                    ),
                };
                error!(Permission, "no permission to open /{NODE}").with_fix(fix)
            }
            Self::Broken(cause) => error!(NoGpu, "cannot open /{NODE}: {cause}")
                .with_fix("see what the driver says in `sudo dmesg | grep -i -e amdgpu -e kfd`"),
        })
    }
}

/// Opens the node with the call that the runtime makes, so that both get the same answer.
fn open(node: &Path) -> io::Result<()> {
    let node = CString::new(node.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string, and the descriptor is ours to close.
    unsafe {
        match libc::open(node.as_ptr(), libc::O_RDWR | libc::O_CLOEXEC) {
            ..0 => return Err(io::Error::last_os_error()),
            descriptor => libc::close(descriptor),
        };
    }
    Ok(())
}

/// The node alone says nothing of the GPU's maker.
fn has_rocm_on_wsl(root: &Path) -> bool {
    let is_asked_for = env::var_os("HSA_ENABLE_DXG_DETECTION").is_some_and(|value| value == "1");
    root.join(WSL_NODE).exists()
        && (is_asked_for || WSL_SUPPORT.iter().any(|file| root.join(file).exists()))
}

fn has_amd_gpu(root: &Path) -> bool {
    let devices = fs::read_dir(root.join("sys/bus/pci/devices")).into_iter().flatten().flatten();
    devices.into_iter().any(|device| {
        let read = |file| fs::read_to_string(device.path().join(file)).unwrap_or_default();
        let class = read("class");
        read("vendor").trim() == AMD_VENDOR && GPU_CLASSES.iter().any(|gpu| class.starts_with(gpu))
    })
}

/// The group's name, or its number, which `usermod` takes as well.
fn group_of(root: &Path, node: &Path) -> Option<String> {
    let id = fs::metadata(node).ok()?.gid().to_string();
    let groups = fs::read_to_string(root.join("etc/group")).unwrap_or_default();
    let line = groups.lines().find(|line| line.split(':').nth(2) == Some(&id));
    Some(line.and_then(|line| line.split(':').next()).map_or(id.clone(), str::to_owned))
}

pub(crate) fn explain_failed_start(failure: Error, is_virtual: bool) -> Error {
    if is_virtual {
        return failure.with_fix(
            "the virtual GPU is attached, so check `ulimit -a`, or run `hsa-dispatch doctor`",
        );
    }
    let driver = Driver::probe();
    match (driver.check(), failure.status()) {
        (Err(cause), Some(status)) => cause.with_status(status),
        _ if driver == Driver::Wsl => failure.with_fix(
            "WSL needs a runtime with support for it (ROCm 7.2 also HSA_ENABLE_DXG_DETECTION=1), \
             and AMD's driver in Windows",
        ),
        _ => {
            failure.with_fix("check the rights on /dev/dri/renderD*, or run `hsa-dispatch doctor`")
        }
    }
}

/// The GPUs that the runtime will find through the driver.
pub(crate) fn visible_gpus() -> usize {
    let nodes = fs::read_dir("/sys/class/kfd/kfd/topology/nodes").into_iter().flatten().flatten();
    let ids = nodes.filter_map(|node| fs::read_to_string(node.path().join("gpu_id")).ok());
    let listed = env::var("ROCR_VISIBLE_DEVICES").map(|list| list.split_terminator(',').count());
    ids.filter(|id| id.trim() != "0").count().min(listed.unwrap_or(usize::MAX))
}

/// Fails if `ulimit -v` leaves no room for the scratch memory of `gpus`. The runtime reserves that
/// as it starts, and otherwise aborts or fails later without a reason, by its version.
pub(crate) fn check_address_space(gpus: usize) -> Result<()> {
    const SCRATCH_BYTES: usize = 4 << 30;
    /// For the stacks and heaps of the threads that start before it is reserved.
    const MARGIN: usize = 256 << 20;
    let (bytes, flags) = (gpus * SCRATCH_BYTES + MARGIN, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: this maps new addresses, and unmaps only those.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0);
        if start != libc::MAP_FAILED {
            libc::munmap(start, bytes);
            return Ok(());
        }
    }
    Err(error!(OutOfResources, "the runtime reserves 4 GiB of addresses for each GPU, and this process may not map {} MiB more", bytes >> 20)
        .with_fix("raise its limit, as with `ulimit -v unlimited`; addresses take no memory"))
}

/// Says where the runtime has left a core dump. From ROCm 6 on it writes one before it reports the
/// first queue error, unless `ulimit -c` is 0 or the driver makes the dumps.
pub(crate) fn mention_core_dump(failure: Error) -> Error {
    let name = format!("gpucore.{}", std::process::id());
    let mut files = [format!("{name}.gpu"), name].into_iter();
    match (files.find(|file| Path::new(file).exists()), failure.fix()) {
        (Some(file), Some(fix)) => {
            let fix = format!("{fix}; the runtime wrote {file}, which `ulimit -c 0` prevents");
            failure.with_fix(fix)
        }
        _ => failure,
    }
}

/// The runtime started, but lists no GPU.
pub(crate) fn no_agents(library: &Path) -> Error {
    let failure = error!(NoGpu, "{} lists no GPU", library.display());
    match env::var("ROCR_VISIBLE_DEVICES") {
        Ok(filter) => failure.with_fix(format_args!(
            "ROCR_VISIBLE_DEVICES={filter:?} may hide it, so unset that \
             (HIP_VISIBLE_DEVICES does not apply here)"
        )),
        Err(_) => failure.with_fix(
            "a GPU that is newer than the runtime is left out, and so is gfx8 by ROCm 7, so try \
             another ROCm, and check the rights on /dev/dri/renderD* (ROCR_VISIBLE_DEVICES is not \
             set)",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    #[test]
    fn a_gpu_without_its_driver_is_told_from_no_gpu() {
        let probe = |vendor, class| {
            let files =
                [("sys/bus/pci/devices/a/vendor", vendor), ("sys/bus/pci/devices/a/class", class)];
            Driver::probe_under(machine(&files).path())
        };
        assert_eq!(probe("0x1002\n", "0x030000\n"), Driver::NotLoaded);
        assert_eq!(probe("0x1002\n", "0x120000\n"), Driver::NotLoaded);
        assert_eq!(probe("0x1002\n", "0x040300\n"), Driver::NoGpu, "an audio function");
        assert_eq!(probe("0x10de\n", "0x030000\n"), Driver::NoGpu);
        assert_eq!(Driver::probe_under(machine(&[(NODE, "")]).path()), Driver::Ready);
    }

    #[test]
    fn wsl_counts_as_a_gpu_only_with_rocms_support_for_it() {
        let probe = |files: &[_]| Driver::probe_under(machine(files).path());
        let (node, bridge) = (("dev/dxg", ""), ("opt/rocm/lib/librocdxg.so", ""));
        assert_eq!(probe(&[node, bridge]), Driver::Wsl);
        assert_eq!([probe(&[node]), probe(&[bridge])], [Driver::NoGpu, Driver::NoGpu]);
    }

    #[test]
    fn a_refusal_names_the_group_that_owns_the_node() {
        let root = machine(&[(NODE, ""), ("etc/group", "")]);
        let node = root.path().join(NODE);
        let id = fs::metadata(&node).unwrap().gid();
        let groups = format!("render:x:{}:\nvideo:x:{id}:me\n", id + 1);
        fs::write(root.path().join("etc/group"), groups).unwrap();
        let refusal = Driver::Denied { group: group_of(root.path(), &node) }.check().unwrap_err();
        assert_eq!(refusal.kind(), crate::error::ErrorKind::Permission);
        assert!(refusal.to_string().contains("usermod -aG video"), "{refusal}");
    }
}
