//! Writes the C library's header: `generate-header CRATE_FOLDER OUTPUT_FILE`.

use std::env;
use std::path::PathBuf;

use anyhow::{Error, Result, bail};
use cbindgen::{Builder, Config};

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [folder, output] = &paths[..] else {
        bail!("usage: generate-header CRATE_FOLDER OUTPUT_FILE");
    };
    let config = Config::from_file(folder.join("cbindgen.toml")).map_err(Error::msg)?;
    let header =
        Builder::new().with_config(config).with_src(folder.join("src/lib.rs")).generate()?;
    header.write_to_file(output);
    Ok(())
}
