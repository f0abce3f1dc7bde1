//! Runs bindgen for `cargo xtask bindings`: `generate-bindings WRAPPER INCLUDE_DIR OUTPUT_DIR`.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use bindgen::{Builder, CodegenConfig, EnumVariation, RustEdition, RustTarget};

const BANNER: &str = "// Written by `cargo xtask bindings` from wrapper.h. Do not edit.\n\n";

/// Prefixes of the functions that a supported runtime may lack.
const OPTIONAL: &[&str] = &[
    // Newer than ROCr 5.2.
    "hsa_amd_agent_set_async_scratch_limit",
    "hsa_amd_enable_logging",
    "hsa_amd_memory_async_copy_on_engine",
    "hsa_amd_memory_copy_engine_status",
    "hsa_amd_portable_",
    "hsa_amd_queue_get_info",
    "hsa_amd_spm_",
    "hsa_amd_vmem_",
    "hsa_ven_amd_pcs_",
    // Deprecated, so a later runtime may drop them.
    "hsa_code_object_deserialize",
    "hsa_code_object_destroy",
    "hsa_code_object_get_",
    "hsa_code_object_iterate_symbols",
    "hsa_code_object_serialize",
    "hsa_code_symbol_",
    "hsa_executable_load_code_object",
];

/// Functions that are declared but not exported: they are reached through an extension's table.
const IN_TABLES: &str = "hsa_ven_amd_loader_.*";

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [wrapper, include, output] = arguments.as_slice() else {
        bail!("run `cargo xtask bindings` instead");
    };
    let output = Path::new(output);
    let builder = builder(wrapper, include)?;

    let types = builder.clone().with_codegen_config(CodegenConfig::TYPES | CodegenConfig::VARS);
    fs::write(output.join("types.rs"), format!("{BANNER}{}", types.generate()?))?;

    let functions = builder.with_codegen_config(CodegenConfig::FUNCTIONS).merge_extern_blocks(true);
    fs::write(output.join("functions.rs"), function_list(&functions.generate()?.to_string())?)?;
    Ok(())
}

fn builder(wrapper: &str, include: &str) -> Result<Builder> {
    let rust = RustTarget::stable(85, 0).ok().context("bindgen does not know Rust 1.85")?;
    Ok(Builder::default()
        .header(wrapper)
        .clang_arg(format!("-I{include}"))
        .rust_target(rust)
        .rust_edition(RustEdition::Edition2024)
        .allowlist_item("(hsa|amd|HSA|AMD)_.*")
        .blocklist_function(IN_TABLES)
        .blocklist_function("hsa_ext_(image|sampler)_.*")
        // Commands for NPUs, which change from one release to the next.
        .blocklist_item("hsa_amd_aie_ert_.*|HSA_AMD_AIE_ERT_.*")
        .generate_comments(false)
        .disable_header_comment()
        .use_core()
        .wrap_unsafe_ops(true)
        .default_enum_style(EnumVariation::Consts)
        .prepend_enum_name(false)
        .derive_default(true)
        .derive_eq(true)
        .derive_hash(true))
}

/// Turns bindgen's `extern` block into the macro that lists every entry point.
fn function_list(extern_block: &str) -> Result<String> {
    let mut text = format!(
        "{BANNER}\
/// Calls the macro `$with` once, on the list of the runtime's entry points.
///
/// Each entry reads `required fn name(argument: Type, ...) -> Type;`, or starts with `optional`.
/// A function that returns nothing has no arrow. The types are this crate's, unqualified.
#[macro_export]
macro_rules! entry_points {{
    ($with:ident) => {{
        $with! {{\n"
    );
    for declaration in extern_block.split("pub fn ").skip(1) {
        let (signature, _) = declaration.split_once(';').context("a declaration has no end")?;
        let optional = OPTIONAL.iter().any(|prefix| signature.starts_with(prefix));
        let need = if optional { "optional" } else { "required" };
        writeln!(text, "            {need} fn {};", signature.replace('\n', "\n        "))?;
    }
    Ok(text + "        }\n    };\n}\n")
}
