//! Settings as code to paste.

use crate::Factor;

/// Rust that makes a stream with these levels, or nothing if there are none.
pub(super) fn for_stream(levels: &[(Factor, &str)]) -> String {
    let level = |factor| levels.iter().find(|one| one.0 == factor).map(|one| one.1);
    let wait = |level| if level == "block" { "BLOCK" } else { "SPIN" };
    let size = level(Factor::QueueSize).and_then(|size| size.parse::<u32>().ok());
    let options = [
        level(Factor::KernargPlace).map(|_| "kernarg_place(KernargPlace::Device)".into()),
        level(Factor::WaitMode).map(|level| format!("wait(Wait::{})", wait(level))),
        size.map(|size| format!("queue(QueueOptions::new().size({size}))")),
    ];
    let options: String =
        options.into_iter().flatten().map(|call| format!("\n    .{call}")).collect();
    let (fences, overlaps) = (level(Factor::FenceScope), level(Factor::BarrierBit).is_some());
    let mut code = match options.as_str() {
        _ if levels.is_empty() => return String::new(),
        "" => "let mut stream = gpu.stream()?;".to_owned(),
        _ => format!("let mut stream = StreamOptions::new(){options}\n    .create(gpu)?;"),
    };
    if fences.is_some() || overlaps {
        let scope = match fences {
            Some("none") => "Scope::None",
            Some("system") => "Scope::System",
            _ => "Scope::Agent",
        };
        let barrier = if overlaps { ".with_barrier(false)" } else { "" };
        let condition = match overlaps || fences == Some("none") {
            true => {
                "only for prepared launches that have run once, and do not depend on each other"
            }
            false => "these fences are wider than the library's own",
        };
        code += &format!(
            "\nlet ordering = LaunchOrdering::new({scope}, {scope}){barrier};\n\
             // SAFETY: {condition}.\n\
             unsafe {{ stream.set_ordering(Some(ordering)) }}?;"
        );
    }
    code
}

#[cfg(test)]
mod tests {
    use hsa_dispatch::*;

    use super::*;

    #[rustfmt::skip]
    fn _pasted(gpu: Gpu) -> Result<Stream> {
let mut stream = StreamOptions::new()
    .kernarg_place(KernargPlace::Device)
    .wait(Wait::SPIN)
    .queue(QueueOptions::new().size(256))
    .create(gpu)?;
let ordering = LaunchOrdering::new(Scope::None, Scope::None).with_barrier(false);
// SAFETY: only for prepared launches that have run once, and do not depend on each other.
unsafe { stream.set_ordering(Some(ordering)) }?;
        Ok(stream)
    }

    #[test]
    fn the_code_is_what_compiles_above() {
        let code = for_stream(&[
            (Factor::FenceScope, "none"),
            (Factor::BarrierBit, "clear"),
            (Factor::KernargPlace, "device"),
            (Factor::WaitMode, "spin"),
            (Factor::QueueSize, "256"),
        ]);
        assert!(
            include_str!("code.rs").contains(&format!("Result<Stream> {{\n{code}\n")),
            "{code}"
        );
    }
}
