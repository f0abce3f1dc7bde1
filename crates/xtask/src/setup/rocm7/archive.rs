//! Debian's development suites, read by an apt whose sources and state are its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::shell::{command, on_path, output, run};

/// A new version arrives in the first, and leaves it when it moves on to the second.
const SUITES: [&str; 2] = ["experimental", "sid"];
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const USUAL_MIRROR: &str = "http://deb.debian.org/debian";

pub(super) struct Archive {
    home: PathBuf,
}

impl Archive {
    pub(super) fn is_supported() -> bool {
        on_path("apt-get") && Path::new(KEYRING).exists()
    }

    /// Fetches the suites' lists of packages into the new folder `home`.
    pub(super) fn open(home: &Path) -> Result<Self> {
        for folder in ["lists/partial", "cache/archives/partial", "empty", "packages"] {
            fs::create_dir_all(home.join(folder))?;
        }
        let mirror = mirror();
        let sources =
            SUITES.map(|suite| format!("deb [signed-by={KEYRING}] {mirror} {suite} main\n"));
        fs::write(home.join("sources.list"), sources.concat())?;
        fs::write(home.join("status"), "")?;
        let archive = Self { home: home.into() };
        // A list that failed to arrive must not pass for one without our packages.
        run(&mut archive.apt("apt-get", "-qq update --error-on=any"))?;
        Ok(archive)
    }

    /// The first suite in which the version of each of `packages` starts with `version`.
    pub(super) fn suite_with(
        &self,
        packages: &[&str],
        version: &str,
    ) -> Result<Option<&'static str>> {
        let offers = output(self.apt("apt-cache", "madison").args(packages))?;
        Ok(first_suite_with(&offers, packages, version))
    }

    /// Returns the packages' files.
    pub(super) fn download(&self, packages: &[&str], suite: &str) -> Result<Vec<PathBuf>> {
        let folder = self.home.join("packages");
        let names = packages.iter().map(|name| format!("{name}/{suite}"));
        run(self.apt("apt-get", "-qq download").args(names).current_dir(&folder))?;
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
    }

    fn apt(&self, program: &str, arguments: &str) -> Command {
        let mut apt = command(program, arguments);
        for (option, path) in [
            ("State::Lists", "lists"),
            ("State::status", "status"),
            ("Etc::SourceList", "sources.list"),
            ("Etc::SourceParts", "empty"),
            ("Cache", "cache"),
        ] {
            apt.arg("-o").arg(format!("Dir::{option}={}", self.home.join(path).display()));
        }
        // apt's own user may have no way into the checkout. The rest saves downloads.
        apt.args(["-o", "APT::Sandbox::User=root", "-o", "Acquire::Languages=none"]);
        apt.args(["-o", "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false"]);
        apt
    }
}

/// The mirror that the system takes Debian from.
fn mirror() -> String {
    let mut targets = command("apt-get", "indextargets --format $(REPO_URI)");
    let mirrors = output(targets.arg("Label: Debian")).unwrap_or_default();
    mirrors.lines().next().unwrap_or(USUAL_MIRROR).to_owned()
}

/// Each line of `offers` is `PACKAGE | VERSION | MIRROR SUITE/main …`.
fn first_suite_with(offers: &str, packages: &[&str], version: &str) -> Option<&'static str> {
    let has = |suite: &str, package: &str| {
        offers.lines().any(|line| match line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
            [name, offered, source] => {
                name == package
                    && offered.starts_with(version)
                    && source.contains(&format!(" {suite}/"))
            }
            _ => false,
        })
    };
    SUITES.into_iter().find(|suite| packages.iter().all(|package| has(suite, package)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_come_from_one_suite_that_has_the_version_of_all() {
        let suite = |offers: &[(&str, &str, &str)]| {
            let line = |(name, version, suite): &(&str, &str, &str)| {
                format!("  {name} | {version} | {USUAL_MIRROR} {suite}/main amd64 Packages\n")
            };
            first_suite_with(&offers.iter().map(line).collect::<String>(), &["hsa", "hip"], "7.")
        };
        let (hsa, hip) = (("hsa", "7.2.4-1", "experimental"), ("hip", "7.2.4-2", "experimental"));
        assert_eq!(suite(&[hsa, ("hsa", "6.4.3-1", "sid"), hip]), Some("experimental"));
        let moved_on =
            [("hsa", "8.0-1", "experimental"), ("hsa", "7.2-1", "sid"), ("hip", "7.2-1", "sid")];
        assert_eq!(suite(&moved_on), Some("sid"));
        assert_eq!(suite(&[hsa, ("hip", "7.2.4-2", "sid")]), None);
        assert_eq!(suite(&[]), None);
    }
}
