//! The device that the suite is to run on.

use std::fs::File;

use anyhow::{Result, bail, ensure};

use crate::shell::variable;

pub(super) const HARDWARE: &str = "hardware";
const VARIABLE: &str = "HSA_DISPATCH_DEVICE";

/// Fails at once, before anything is installed or built, if the suite cannot run there.
pub(super) fn chosen() -> Result<String> {
    let device = variable(VARIABLE).map_or("virtual".into(), |name| name.display().to_string());
    // With `auto`, the passes for the virtual GPU would run on a real one under their own names.
    ensure!(
        device == HARDWARE || device.split(':').next() == Some("virtual"),
        "{VARIABLE} is {device:?}, and the tests take hardware, virtual or virtual:TARGET"
    );
    if device == HARDWARE
        && let Err(cause) = File::options().read(true).write(true).open("/dev/kfd")
    {
        bail!(
            "{VARIABLE} asks for an AMD GPU, but its driver's /dev/kfd does not open: {cause}\n\
             fix: unset the variable to test on the virtual GPU, or see the cause with \
             `cargo run -p hsa-dispatch-cli -- --device hardware doctor`"
        );
    }
    Ok(device)
}
