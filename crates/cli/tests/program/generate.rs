//! `generate`: the man page and the completions.

use std::process::Command;

use test_support::{Compile, run};

use crate::{assert_says, program};

fn generated(what: &str) -> String {
    run(program("generate").arg(what)).expect_code(0).stdout
}

#[test]
fn each_has_the_commands_and_their_options() {
    for what in ["man", "bash", "fish", "zsh"] {
        let text = generated(what).replace(r"\-", "-");
        assert_says(&text, &["hsa-dispatch", "selftest", "inspect", "group-size", "barrier-bit"]);
    }
    let sections = [".SS run", "inout:x.npy:y.npy", "HSA_DISPATCH_VIRTUAL", "EXIT STATUS"];
    assert_says(&generated("man"), &sections);
}

#[test]
fn the_header_of_resident_kernels_needs_only_clang() {
    let source = generated("resident-header")
        + "__device__ int twice(int x) { return 2 * x; } HSAD_RESIDENT(worker, twice)";
    let code = Compile::bare_hip(&source, "gfx90a").flags("-Wall -Wextra -Werror").build();
    let listed = run(program("inspect").arg(code)).expect_code(0).stdout;
    assert_says(&listed, &["worker", "worker_hsad_functions"]);
}

#[test]
fn bash_completes_commands_options_and_values() {
    let script = generated("bash")
        + r#"
        [[ $(complete -p hsa-dispatch) =~ -F\ ([^ ]+) ]]
        COMP_WORDS=(hsa-dispatch "$@") COMP_CWORD=$#
        "${BASH_REMATCH[1]}" hsa-dispatch "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [
        ("self", "selftest"),
        ("run --group", "--groups --group-size"),
        ("--device virtual selftest --check barrier", "barrier-packets barrier-bit"),
        ("--device = virtual trace --liv", "--live"),
        ("virtual --har", "--harsh"),
    ] {
        let mut bash = Command::new("bash");
        let finished = run(bash.args(["-c", &script, "bash"]).args(typed.split(' ')));
        assert_eq!(finished.expect_code(0).stdout.trim(), offered, "{typed}");
    }
}
