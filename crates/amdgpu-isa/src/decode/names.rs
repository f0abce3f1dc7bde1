//! Generations renamed many instructions. The tables of `semantics` and the decoders know each
//! operation by one name, usually gfx9's, which these functions find. All lack the first word.

/// Replaces the first of `renames` that `name` contains.
fn renamed(name: &str, renames: &[(&str, &str)]) -> String {
    match renames.iter().find(|(new, _)| name.contains(new)) {
        Some((new, old)) => name.replacen(new, old, 1),
        None => name.into(),
    }
}

pub(super) fn scalar(name: &str) -> String {
    const RENAMES: &[(&str, &str)] = &[
        ("_not0", "n1"),
        ("_not1", "n2"),
        ("ctz_", "ff1_"),
        ("clz_i32_u", "flbit_i32_b"),
        ("cls_", "flbit_"),
        ("add_co_ci_", "addc_"),
        ("sub_co_ci_", "subb_"),
        ("_co_", "_"),
        ("_nc_", "_"),
        ("pk_rtz", "pkrtz"),
    ];
    renamed(name, RENAMES)
}

/// `adds_carry` is as in [`VectorLayout`](crate::target::encodings::VectorLayout).
pub(super) fn vector(name: &str, adds_carry: bool) -> String {
    const RENAMES: &[(&str, &str)] = &[
        ("add_co_ci_", "addc_co_"),
        ("sub_co_ci_", "subb_co_"),
        ("subrev_co_ci_", "subbrev_co_"),
        ("_nc_", "_"),
        ("mad_co_", "mad_"),
        ("_dx9_zero", "_legacy"),
        ("clz_i32_u32", "ffbh_u32"),
        ("ctz_i32_b32", "ffbl_b32"),
        ("cls_i32", "ffbh_i32"),
        ("cvt_nearest", "cvt_rpi"),
        ("cvt_floor", "cvt_flr"),
        ("pk_rtz", "pkrtz"),
        ("pk_norm", "pknorm"),
        ("dot2acc", "dot2c"),
    ];
    match name {
        "add_u32" | "sub_u32" | "subrev_u32" | "addc_u32" | "subb_u32" | "subbrev_u32"
            if adds_carry =>
        {
            name.replace("_u32", "_co_u32")
        }
        "movrels_b32" | "movreld_b32" | "movrelsd_b32" => "mov_b32".into(),
        _ if name.starts_with("accvgpr_") => "mov_b32".into(),
        _ if name.ends_with("16") && name.contains("_legacy") => name.replace("_legacy", ""),
        _ => renamed(name, RENAMES),
    }
}

pub(super) fn lds(name: &str) -> String {
    const VERBS: &[(&str, &str)] = &[
        // Unlike `ds_cmpst`, it takes the new value first.
        ("cmpstore", "cmpswap"),
        ("storexchg", "wrxchg"),
        ("store", "write"),
        ("load", "read"),
    ];
    renamed(&renamed(name, VERBS), &[("_2addr_stride64", "2st64"), ("_2addr", "2")])
}

/// For flat and buffer instructions, in which gfx11 puts `d16` before the type.
pub(super) fn memory(name: &str) -> String {
    match ["_d16_hi", "_d16"].into_iter().find(|part| name.contains(part)) {
        Some(part) => name.replacen(part, "", 1) + part,
        None => name.into(),
    }
}
