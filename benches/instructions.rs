//! `cargo bench -p hsa-dispatch-benches --bench instructions [FILTER]`: instructions of the calling
//! thread for each operation. It runs itself under callgrind.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use hsa_dispatch_benches::{BATCH, HOT_PATHS, HotPath, Rig};
use hsa_dispatch_lab::callgrind;

const IS_COUNTED: &str = "HSA_DISPATCH_COUNTED";
const WARM_UP_BATCHES: u32 = 4;
/// More than a ring of packets.
const BATCHES: u32 = 34;

fn count(index: usize, path: &HotPath) -> Result<()> {
    let mut rig = Rig::new()?;
    (0..WARM_UP_BATCHES).try_for_each(|_| rig.sample(path, |run| run()))?;
    callgrind::instrument(true);
    for _ in 0..BATCHES {
        rig.sample(path, |run| callgrind::count(run))?;
    }
    callgrind::keep(0, index, BATCHES * BATCH, path.0);
    callgrind::instrument(false);
    rig.check()
}

fn main() -> Result<()> {
    let filter =
        env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    if env::var_os(IS_COUNTED).is_some() {
        let mut chosen = HOT_PATHS.iter().enumerate().filter(|(_, path)| path.0.contains(&filter));
        return chosen.try_for_each(|(index, path)| count(index, path));
    }
    let profile = tempfile::NamedTempFile::new()?;
    let mut counted = Command::new(env::current_exe()?);
    counted.arg(&filter).env(IS_COUNTED, "1");
    let status = callgrind::wrap(&counted, profile.path()).status().context("install valgrind")?;
    ensure!(status.success(), "the counted run ended with {status}");
    println!("instructions for each operation, on the {} device", Rig::new()?.device());
    for ((_, index), mean) in callgrind::means(&fs::read_to_string(profile.path())?) {
        println!("{:<28}{mean:>8.1}", HOT_PATHS[index].0);
    }
    Ok(())
}
