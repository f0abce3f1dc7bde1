//! Finding a kernel by the name that its source gives it.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, DemangleWrite, Symbol};

use crate::{Kernel, KernelKind, limits};

/// How many names an error lists.
const LISTED: usize = 10;

/// Why a name does not pick out one kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum LookupError {
    /// No kernel has the name.
    #[non_exhaustive]
    NotFound {
        /// The name that was asked for.
        name: String,
        /// The names most like it, nearest first.
        near: Vec<String>,
        /// How many names there are to choose from.
        total: usize,
    },
    /// Several kernels have the name.
    #[non_exhaustive]
    Ambiguous {
        /// The name that was asked for.
        name: String,
        /// Their signatures. `name#1` picks the first.
        candidates: Vec<String>,
    },
}

/// Returns the position among `kernels` of the one that `name` means.
///
/// The first of these spellings that matches anything decides. Spaces do not count.
///
/// 1. The mangled name or the symbol: `_ZN2ns4fillIfEEvPT_S1_`.
/// 2. The demangled name, with or without its parameters: `ns::fill<float>(float*, float)`.
/// 3. That without template arguments: `ns::fill`.
/// 4. Either without leading namespaces: `fill<float>`, `fill`.
///
/// `fill#2` is the second kernel that `fill` matches, which tells apart even `static` kernels of
/// one name from two source files.
pub fn find_kernel<'k>(
    kernels: impl IntoIterator<Item = &'k Kernel>,
    name: &str,
) -> Result<usize, LookupError> {
    let kernels: Vec<&Kernel> = kernels.into_iter().collect();
    let (stem, number) = match name.rsplit_once('#').map(|(stem, n)| (stem, n.parse::<usize>())) {
        Some((stem, Ok(number))) => (stem, Some(number)),
        _ => (name, None),
    };
    let found = best_matches(&kernels, stem);
    match (found.as_slice(), number) {
        ([], _) => Err(not_found(&kernels, name)),
        (&[only], None) => Ok(only),
        (_, Some(number)) if (1..=found.len()).contains(&number) => Ok(found[number - 1]),
        _ => Err(LookupError::Ambiguous {
            name: stem.into(),
            candidates: found.iter().map(|&index| kernels[index].signature()).collect(),
        }),
    }
}

fn best_matches(kernels: &[&Kernel], name: &str) -> Vec<usize> {
    let is_exact = |&index: &usize| kernels[index].name == name || kernels[index].symbol == name;
    let exact: Vec<_> = (0..kernels.len()).filter(is_exact).collect();
    if !exact.is_empty() {
        return exact;
    }
    let name = without_spaces(name);
    let ranks: Vec<_> = kernels.iter().map(|kernel| rank(kernel, &name)).collect();
    let Some(&best) = ranks.iter().flatten().min() else { return Vec::new() };
    (0..kernels.len()).filter(|&index| ranks[index] == Some(best)).collect()
}

/// How loosely `name` spells the kernel's source name, if at all. Lower is closer.
fn rank(kernel: &Kernel, name: &str) -> Option<u8> {
    let unqualified = |full: &str| full.strip_suffix(name).is_some_and(|rest| rest.ends_with("::"));
    if name.ends_with(')') {
        let signature = kernel.signature();
        // Kernels return nothing, and only the mangled name of a template says so.
        let signature = without_spaces(signature.strip_prefix("void ").unwrap_or(&signature));
        if signature == name || name.strip_prefix("void") == Some(&signature) {
            return Some(0);
        }
        return unqualified(&signature).then_some(2);
    }
    let short = without_spaces(&short_name(kernel));
    let bare = without_template_arguments(&short);
    let spellings = [short == name, bare == name, unqualified(&short), unqualified(bare)];
    (0..).zip(spellings).find_map(|(rank, matches)| matches.then_some(rank))
}

fn not_found(kernels: &[&Kernel], name: &str) -> LookupError {
    let start = |text: &str| text.chars().take(100).collect::<String>().to_lowercase();
    let wanted = start(name);
    let distance = |candidate: &str| {
        let bare = start(without_template_arguments(candidate));
        let last = bare.rsplit("::").next().unwrap_or(&bare);
        let edits = [&bare, last].map(|spelling| strsim::osa_distance(spelling, &wanted));
        edits[0].min(edits[1]).min(if bare.contains(&wanted) { 2 } else { usize::MAX })
    };
    let launchable = kernels.iter().filter(|kernel| kernel.kind == KernelKind::Normal);
    let names = launchable.map(|kernel| short_name(kernel));
    let mut names: Vec<_> = names.map(|name| (distance(&name), name)).collect();
    names.sort();
    names.dedup();
    let total = names.len();
    let near = names.into_iter().take(LISTED).map(|(_, name)| name).collect();
    LookupError::NotFound { name: name.into(), near, total }
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

fn without_template_arguments(name: &str) -> &str {
    name.split('<').next().unwrap_or(name)
}

/// The demangled name without its parameters.
fn short_name(kernel: &Kernel) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    demangle_with(&kernel.name, &options).unwrap_or_else(|| kernel.name.clone())
}

/// The source form of a mangled C++ name, or `None` if it is not one.
pub fn demangle(name: &str) -> Option<String> {
    demangle_with(name, &DemangleOptions::new())
}

fn demangle_with(name: &str, options: &DemangleOptions) -> Option<String> {
    // With -fgpu-rdc, clang makes a static name unique by a suffix such as `.intern.1f2e`.
    let mangled = name.split('.').next().filter(|name| name.starts_with("_Z"))?;
    let mut text = BoundedText::default();
    Symbol::new(mangled.as_bytes()).ok()?.structured_demangle(&mut text, options).ok()?;
    Some(text.0)
}

/// Back-references let a short mangled name stand for an exponentially long one.
#[derive(Default)]
struct BoundedText(String);

impl DemangleWrite for BoundedText {
    fn write_string(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > limits::DEMANGLED_SIZE {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

impl fmt::Display for LookupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound { name, total: 0, .. } => {
                write!(f, "there is no kernel `{name}`: the file has no kernels")
            }
            Self::NotFound { name, near, total } => {
                write!(f, "there is no kernel `{name}`; ")?;
                if *total > near.len() {
                    write!(f, "the nearest of {total} are {}", near.join(", "))
                } else {
                    write!(f, "the file has {}", near.join(", "))
                }
            }
            Self::Ambiguous { name, candidates } => {
                write!(
                    f,
                    "`{name}` is ambiguous; give a full name, or a number as in `{name}#1`:"
                )?;
                for (number, candidate) in (1..).zip(candidates).take(LISTED) {
                    write!(f, "\n  #{number} {candidate}")?;
                }
                match candidates.len().saturating_sub(LISTED) {
                    0 => Ok(()),
                    more => write!(f, "\n  and {more} more"),
                }
            }
        }
    }
}

impl std::error::Error for LookupError {}
