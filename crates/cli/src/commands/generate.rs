//! `generate`: the man page and the shell completions, from the definition of the command line.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::Cli;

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
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let mut out = Vec::new();
    let mut complete =
        |shell| clap_complete::generate(shell, &mut Cli::command(), "hsa-dispatch", &mut out);
    match args.what {
        What::Bash => complete(Shell::Bash),
        What::Fish => complete(Shell::Fish),
        What::Zsh => complete(Shell::Zsh),
        What::Man => write_man_page(&mut out)?,
    }
    io::stdout().write_all(&out)?;
    Ok(ExitCode::SUCCESS)
}

/// One page for the whole program, with a section for each command.
fn write_man_page(out: &mut impl Write) -> io::Result<()> {
    let program = Cli::command();
    let page = Man::new(program.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_options_section(out)?;
    for command in program.get_subcommands() {
        let name = command.get_name();
        let help = command.clone().bin_name(format!("hsa-dispatch {name}")).render_help();
        writeln!(out, ".SH \"COMMAND: {name}\"\n.nf")?;
        for line in help.to_string().lines() {
            // `\&` keeps a line that starts with a dot or a quote from being read as a request.
            writeln!(out, "\\&{}", line.replace('\\', "\\e").replace('-', "\\-"))?;
        }
        writeln!(out, ".fi")?;
    }
    writeln!(out, ".SH \"EXIT STATUS\"\n0 for success, 1 for a failure, 2 for wrong usage.")
}
