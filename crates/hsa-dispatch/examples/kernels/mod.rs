//! Compiles an example's kernels for the GPU at hand. A real program would ship them compiled.

use std::error::Error;
use std::io::Write;
use std::process::{Command, Stdio};

const COMPILERS: [&str; 4] = ["clang-22", "clang-19", "/opt/rocm/llvm/bin/clang", "clang"];

/// Turns OpenCL C (`cl`) or HIP without headers (`hip`) into a bare code object.
pub(crate) fn compile(
    language: &str,
    source: &str,
    processor: &str,
) -> Result<Vec<u8>, Box<dyn Error>> {
    let flags = match language {
        "cl" => format!("--target=amdgcn-amd-amdhsa -mcpu={processor}"),
        _ => format!(
            "--cuda-device-only --no-gpu-bundle-output -nogpuinc --offload-arch={processor}"
        ),
    };
    let start = |compiler| {
        let mut command = Command::new(compiler);
        command.args([
            "-x",
            language,
            "-O2",
            "-nogpulib",
            "-mcode-object-version=5",
            "-",
            "-o",
            "-",
        ]);
        command.args(flags.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()
    };
    let mut compiler =
        COMPILERS.into_iter().find_map(start).ok_or("the examples need clang and lld")?;
    compiler.stdin.take().ok_or("the compiler has no input")?.write_all(source.as_bytes())?;
    let output = compiler.wait_with_output()?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err("the kernels do not compile".into())
    }
}
