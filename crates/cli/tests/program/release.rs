//! Scripts that were written against the last release still find their commands and options.

use test_support::run;

use crate::program;

#[test]
fn every_option_of_the_release_is_still_there() {
    let listing = include_str!("../../../../tests/release/options.txt");
    for line in listing.lines().filter(|line| !line.starts_with('#')) {
        let (command, options) = line.split_once(' ').unwrap();
        let help = run(program(command).arg("--help")).expect_code(0).stdout;
        let headings = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let offered: Vec<_> = headings
            .flat_map(|line| line.trim_start().split([' ', ',', '=', '[']).take(3))
            .collect();
        for option in options.split(' ') {
            assert!(offered.contains(&option), "`{command} {option}` is gone");
        }
    }
}
