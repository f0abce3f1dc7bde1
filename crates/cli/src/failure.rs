//! How the program fails: one message, and status 1, or 2 for wrong usage.

use std::process::ExitCode;

use crate::console::remark;

/// A command line that is wrong whatever the machine and the files hold.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct WrongUsage(pub(crate) String);

/// Prints `error` and returns the exit status for it.
pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    remark!("error: {}", describe(error));
    ExitCode::from(if error.is::<WrongUsage>() { 2 } else { 1 })
}

/// The error and its causes, without those that an outer message already quotes.
pub(crate) fn describe(error: &anyhow::Error) -> String {
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}
