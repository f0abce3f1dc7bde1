//! The project's chores: `cargo xtask TASK`.

mod parallel;
mod setup;
mod shell;
mod tasks;

use std::env;
use std::process::ExitCode;

use tasks::TASKS;

fn main() -> ExitCode {
    let mut arguments = env::args().skip(1);
    let name = arguments.next().unwrap_or_default();
    let Some(task) = TASKS.iter().find(|task| task.name == name) else {
        let asked_for_help = matches!(name.as_str(), "help" | "--help" | "-h");
        eprintln!("usage: cargo xtask TASK");
        for task in TASKS {
            eprintln!("\n  {} {}\n      {}", task.name, task.options, task.about);
        }
        return ExitCode::from(if asked_for_help { 0 } else { 2 });
    };
    match (task.run)(&arguments.collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<tasks::WrongUsage>() => {
            eprintln!("usage: cargo xtask {} {}", task.name, task.options);
            ExitCode::from(2)
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
