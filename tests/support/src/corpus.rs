//! The corpus in `tests/corpus`: files that are checked in, and files that are built on demand.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

use crate::{run, workspace_root};

const HOST_OBJECTS: &[&str] = &["host-a.o", "host-b.o"];

/// Files that link other people's code, so are not checked in: the name, the corpus files that it
/// is made from, and a shell command. `$S` is the folder of sources and `$OUT` the name.
const RECIPES: &[(&str, &[&str], &str)] = &[
    ("genco.hsaco", &[], "hipcc --genco --offload-arch=gfx90a $S/a.hip -o $OUT"),
    ("genco-printf.hsaco", &[], "hipcc --genco --offload-arch=gfx90a $S/b.hip -o $OUT"),
    (
        "genco-v3.hsaco",
        &[],
        "hipcc --genco --offload-arch=gfx906 -mcode-object-version=3 $S/a.hip -o $OUT",
    ),
    (
        "genco-multi.hsaco",
        &[],
        "hipcc --genco --offload-arch=gfx90a:xnack+ --offload-arch=gfx90a:xnack- \
         --offload-arch=gfx1030 $S/a.hip -o $OUT",
    ),
    ("host-a.o", &[], "hipcc -fPIC -c --offload-arch={gfx90a,gfx1030} $S/a.hip -o $OUT"),
    ("host-b.o", &[], "hipcc -fPIC -c --offload-arch={gfx90a,gfx1030} $S/b.hip -o $OUT"),
    ("host-rdc.o", &[], "hipcc -fPIC -fgpu-rdc -c --offload-arch=gfx90a $S/a.hip -o $OUT"),
    ("host.exe", HOST_OBJECTS, "hipcc --offload-arch=gfx90a host-a.o host-b.o -o $OUT"),
    ("host.so", HOST_OBJECTS, "clang-19 -shared host-a.o host-b.o -o $OUT"),
    ("host.a", HOST_OBJECTS, "ar rcs $OUT host-a.o host-b.o"),
    (
        "host-ccob-mixed.so",
        &["host-b.o"],
        "clang-19 -x hip -nogpulib -nogpuinc -include $S/stub.h -O2 -fPIC -c \
         --offload-arch=gfx90a --offload-compress $S/bare.hip $S/typical.hip \
         && ld.lld-19 -shared bare.o typical.o host-b.o -o $OUT",
    ),
    (
        "cl15-devlibs-gfx90a.co",
        &[],
        "clang-15 -x cl -cl-std=CL2.0 --target=amdgcn-amd-amdhsa -O2 -mcpu=gfx90a \
         --rocm-device-lib-path=$(echo /usr/lib/*/amdgcn/bitcode) $S/libs.cl -o $OUT",
    ),
    (
        "hip19-headers.hsaco",
        &[],
        "clang-19 -x hip --cuda-device-only --offload-arch=gfx90a --rocm-path=/usr -O2 \
         --rocm-device-lib-path=$(echo /usr/lib/*/amdgcn/bitcode) $S/a.hip -o $OUT",
    ),
    ("hiprtc52-gfx90a.co", &[], "python3 $S/hiprtc.py libamdhip64.so.5 gfx90a $OUT"),
];

/// The path of a file of the corpus, which is built first if it is not checked in.
#[track_caller]
pub fn corpus(name: &str) -> PathBuf {
    let checked_in = folder("files").join(name);
    if checked_in.exists() {
        return checked_in;
    }
    let Some(&(_, inputs, command)) = RECIPES.iter().find(|recipe| recipe.0 == name) else {
        panic!("the corpus has no {name}");
    };
    let cache = workspace_root().join(format!("target/test-builds/corpus-{:016x}", fingerprint()));
    fs::create_dir_all(&cache).expect("the cache folder");
    // hipcc takes seconds, so parallel tests wait for one build rather than repeat it.
    let lock = File::create(cache.join(format!("{name}.lock"))).expect("a lock file");
    let mut lock = fd_lock::RwLock::new(lock);
    let _held = lock.write().expect("the lock");
    let output = cache.join(name);
    if !output.exists() {
        let work = tempfile::tempdir_in(&cache).expect("a work folder");
        std::os::unix::fs::symlink(folder("src"), work.path().join("src")).expect("a link");
        for input in inputs {
            fs::copy(corpus(input), work.path().join(input)).expect("an input");
        }
        let mut shell = Command::new("bash");
        shell.args(["-c", command]).current_dir(&work).env("S", "src").env("OUT", name);
        run(&mut shell).expect_code(0);
        fs::rename(work.path().join(name), &output).expect("the recipe's output");
    }
    output
}

/// The name of every file of the corpus, sorted.
pub fn corpus_names() -> Vec<String> {
    let mut names = names_in("files");
    names.extend(RECIPES.iter().map(|recipe| recipe.0.to_owned()));
    names.sort();
    names
}

fn folder(name: &str) -> PathBuf {
    workspace_root().join("tests/corpus").join(name)
}

fn names_in(subfolder: &str) -> Vec<String> {
    let entries = fs::read_dir(folder(subfolder)).expect("the corpus");
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let mut names: Vec<_> = entries.map(|entry| name(entry.expect("an entry"))).collect();
    names.sort();
    names
}

/// Changes whenever a recipe or a source does.
fn fingerprint() -> u64 {
    let mut hasher = DefaultHasher::new();
    RECIPES.hash(&mut hasher);
    for source in names_in("src") {
        fs::read(folder("src").join(source)).ok().hash(&mut hasher);
    }
    hasher.finish()
}
