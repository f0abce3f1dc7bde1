//! `cargo xtask test` refuses a device that it cannot use, before it installs or builds anything.

use std::fs::File;
use std::process::Command;

fn refusal(device: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    // Without programs to start, a task that wrongly goes on can do nothing.
    command.arg("test").env("HSA_DISPATCH_DEVICE", device).env("PATH", "").env_remove("CARGO");
    let ended = command.output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    String::from_utf8(ended.stderr).unwrap()
}

#[test]
fn hardware_is_refused_exactly_where_the_driver_does_not_open() {
    let opens = File::options().read(true).write(true).open("/dev/kfd").is_ok();
    let message = refusal("hardware");
    assert_eq!(message.contains("== set up"), opens, "{message}");
    assert_eq!(message.contains("/dev/kfd does not open"), !opens, "{message}");
}

#[test]
fn auto_is_refused() {
    assert!(refusal("auto").contains("the tests take hardware, virtual"));
}
