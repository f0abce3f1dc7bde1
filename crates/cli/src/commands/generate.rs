//! `generate`: the man page and the shell completions, from the definition of the command line, and
//! the device header of resident kernels.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::Cli;
use crate::console::Stdout;

const PROGRAM: &str = "hsa-dispatch";

const LAST_SECTIONS: &str = r#".SH ENVIRONMENT
.TP
\fBHSA_DISPATCH_DEVICE\fR, \fBHSA_DISPATCH_RUNTIME\fR
The defaults of \fB\-\-device\fR and \fB\-\-runtime\fR
.TP
\fBHSA_DISPATCH_VIRTUAL\fR
Options of the virtual GPU, separated by commas, such as harsh=7,check
.TP
\fBHSA_DISPATCH_LIB_DIR\fR
The folder with the shared libraries of \fBtrace\fR and \fBvirtual\fR
.SH "EXIT STATUS"
0 for success, 1 for a failure, 2 for wrong usage.
Once \fBtrace\fR or \fBvirtual\fR has started its program, the status is that program's.
.SH "SEE ALSO"
The manual, in \fIshare/doc/hsa\-dispatch\fR of the release tarball and \fIdocs\fR of the source.
"#;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What to print
    what: What,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum What {
    Man,
    Bash,
    Fish,
    Zsh,
    ResidentHeader,
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let text = match args.what {
        What::Bash => bash_completions(),
        What::Fish => completions(Shell::Fish, PROGRAM),
        What::Zsh => completions(Shell::Zsh, PROGRAM),
        What::Man => man_page()?,
        What::ResidentHeader => hsa_dispatch::Resident::HEADER.into(),
    };
    Stdout.write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn completions(shell: Shell, name: &'static str) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command().name(name), name, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// Mends two faults of clap_complete's script: with a hyphen in the program's name it matches no
/// command, and it takes the `virtual` after `--device` for the command.
fn bash_completions() -> String {
    const EACH_WORD: &str = r#"case "${cmd},${i}" in"#;
    const SKIP_DEVICE: &str = r#"if [[ $before == --device ]]; then
            [[ $i == = ]] || before=
            continue
        fi
        before=$i
        "#;
    completions(Shell::Bash, "hsa_dispatch")
        .replace("default hsa_dispatch\n", &format!("default {PROGRAM}\n"))
        .replacen("local i ", "local before= i ", 1)
        .replacen(EACH_WORD, &format!("{SKIP_DEVICE}{EACH_WORD}"), 1)
}

/// One page for the whole program, with a subsection for each command.
fn man_page() -> io::Result<String> {
    let program = Cli::command();
    let (top, mut page) = (Man::new(program.clone()), Vec::new());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    writeln!(page, ".SH SYNOPSIS\n{}", escaped(&usage(program.clone())))?;
    top.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    for command in program.get_subcommands() {
        write_command(&mut page, command)?;
    }
    Ok(String::from_utf8_lossy(&page).into_owned() + LAST_SECTIONS)
}

fn write_command(page: &mut impl Write, command: &Command) -> io::Result<()> {
    let name = command.get_name();
    let command = command.clone().bin_name(format!("{PROGRAM} {name}")).disable_help_flag(true);
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let usage = usage(command.clone());
    writeln!(page, ".SS {name}\n{}\n.PP\n{}.", escaped(&usage), escaped(&about))?;
    let mut options = Vec::new();
    Man::new(command.clone()).render_options_section(&mut options)?;
    // A heading of theirs would end the section of commands.
    for line in String::from_utf8_lossy(&options).lines().filter(|line| !line.starts_with(".SH")) {
        writeln!(page, "{line}")?;
    }
    let more = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    for line in more.lines() {
        // Below its title, it is a table whose columns are at least two spaces apart.
        match line.trim().split_once("  ") {
            Some((form, meaning)) => {
                writeln!(page, ".TP\n\\fB{}\\fR\n{}", escaped(form), escaped(meaning.trim()))?;
            }
            None => writeln!(page, ".PP\n{}", escaped(line))?,
        }
    }
    Ok(())
}

fn usage(mut command: Command) -> String {
    command.render_usage().to_string().replacen("Usage: ", "", 1)
}

/// `\&` keeps a line that starts with a dot or a quote from being read as a request.
fn escaped(line: &str) -> String {
    format!("\\&{}", line.replace('\\', "\\e").replace('-', "\\-"))
}
