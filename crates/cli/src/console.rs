//! Standard output and error, without the panic of `println!` on a full disk.

use std::io::{self, Write};

/// Standard output, with errors that name it.
pub(crate) struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).map_err(named)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().map_err(named)
    }
}

fn named(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write to standard output: {error}"))
}

/// Prints a line of the result, or returns why it cannot.
macro_rules! say {
    ($($line:tt)*) => {{
        use std::io::Write as _;
        writeln!($crate::console::Stdout, $($line)*)
    }};
}

/// Prints a line on standard error. A failure to do so has nowhere to be reported.
macro_rules! remark {
    ($($line:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($line)*);
    }};
}

pub(crate) use {remark, say};
