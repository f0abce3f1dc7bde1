//! Choosing a target, for agents that the virtual GPU lacks as well.

use std::process::Command;

use code_object::{Container, TargetId, choose_target};
use test_support::run;

use crate::build::Patch;
use crate::{ids, parse_all, read};

fn choose(offered: &str, isas: &str) -> Result<String, String> {
    let offered = ids(offered);
    let chosen = choose_target(&offered, &ids(isas));
    chosen.map(|index| offered[index].to_string()).map_err(|mismatch| mismatch.to_string())
}

fn select(file: &str, isas: &str) -> Result<String, String> {
    let file = read(file);
    let object = Container::parse(&file).unwrap().select(&ids(isas)).next().unwrap();
    object.map(|object| object.target().to_string()).map_err(|error| error.to_string())
}

#[test]
fn ids_are_read_after_any_triple() {
    for (text, id) in [
        ("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack-"),
        ("gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-"),
        ("hip-amdgcn-amd-amdhsa-gfx906", "gfx906"),
        ("hipv4-amdgcn-amd-amdhsa--gfx10-3-generic", "gfx10-3-generic"),
        ("amdgpu9.0a-amd-amdhsa-unknown-gfx90a", "gfx90a"),
    ] {
        assert_eq!(text.parse::<TargetId>().unwrap().to_string(), id);
    }
    for text in ["", "gfx", "sm_80", "gfx90a:", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "gfx9/.."] {
        assert!(text.parse::<TargetId>().is_err(), "{text}");
    }
}

#[test]
fn the_most_specific_fit_wins_in_any_order() {
    let mut offered =
        ["gfx942", "gfx942:xnack-", "gfx942:sramecc+:xnack-", "gfx9-4-generic:xnack+"];
    for _ in 0..offered.len() {
        offered.rotate_left(1);
        for (gpu, features, best) in [
            ("gfx942", ":sramecc+:xnack-", "gfx942:sramecc+:xnack-"),
            ("gfx942", ":sramecc-:xnack-", "gfx942:xnack-"),
            ("gfx942", ":sramecc+:xnack+", "gfx942"),
            ("gfx950", ":sramecc+:xnack+", "gfx9-4-generic:xnack+"),
        ] {
            let isas = format!("{gpu}{features} gfx9-4-generic{features}");
            assert_eq!(choose(&offered.join(" "), &isas).unwrap(), best);
        }
    }
}

#[test]
fn the_xnack_setting_picks_the_object() {
    assert_eq!(select("genco-multi.hsaco", "gfx90a:sramecc+:xnack-").unwrap(), "gfx90a:xnack-");
    assert_eq!(select("genco-multi.hsaco", "gfx90a:sramecc+:xnack+").unwrap(), "gfx90a:xnack+");
}

#[test]
fn a_mismatch_names_both_sides_the_feature_and_the_flag() {
    assert_eq!(
        select("cl19-features-gfx90a.co", "gfx90a:sramecc+:xnack+").unwrap_err(),
        "the file has code for gfx90a:sramecc+:xnack-, but the GPU is gfx90a:sramecc+:xnack+; \
         gfx90a:sramecc+:xnack- needs xnack off, and the GPU has it on (HSA_XNACK=0 switches it \
         where the driver can); compile with --offload-arch=gfx90a (HIP) or -mcpu=gfx90a (OpenCL)"
    );
}

#[test]
fn an_agent_without_a_suffix_refuses_a_stated_feature() {
    for (offered, agent) in [("gfx90c:xnack-", "gfx90c"), ("gfx1250:xnack+", "gfx1250")] {
        assert!(choose(offered, agent).unwrap_err().contains("the GPU reports no xnack setting"));
    }
}

#[test]
fn a_generic_target_is_the_second_choice_and_needs_a_runtime_that_reports_it() {
    assert_eq!(select("bundle22.hsaco", "gfx1100 gfx11-generic").unwrap(), "gfx1100");
    assert_eq!(select("bundle22.hsaco", "gfx1151 gfx11-generic").unwrap(), "gfx11-generic");
    let message = select("bundle22.hsaco", "gfx1151").unwrap_err();
    assert!(message.contains("gfx11-generic covers this GPU, but the HSA runtime is too old"));
    assert!(!choose("gfx9-generic", "gfx90a").unwrap_err().contains("too old"));
}

#[test]
fn of_an_integrated_and_a_discrete_gpu_only_one_fits() {
    assert!(select("cl22-gfx1100.co", "gfx1036 gfx10-3-generic").is_err());
    assert!(select("cl22-gfx1100.co", "gfx1100 gfx11-generic").is_ok());
}

#[test]
fn old_versions_state_their_features_as_the_runtime_reads_them() {
    let target = |file| parse_all(&read(file)).unwrap()[0].target.to_string();
    assert_eq!(target("cl15-v2-gfx906.co"), "gfx906:sramecc-:xnack+");
    assert_eq!(target("cl15-v3-gfx906.co"), "gfx906:sramecc+:xnack+");
    assert_eq!(target("cl15-v4-gfx906.co"), "gfx906");
}

#[test]
fn every_processor_code_has_the_name_that_llvm_gives_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut readelf = Command::new("llvm-readelf-19");
    let mut ours = Vec::new();
    for code in 0x20..=0x7f_u8 {
        let file = Patch::of("nometa.co").set(48, &[code, 0]).0;
        ours.push(parse_all(&file).unwrap()[0].target.to_string());
        std::fs::write(folder.path().join(code.to_string()), file).unwrap();
        readelf.arg(code.to_string());
    }
    let listing = run(readelf.arg("--file-header").current_dir(&folder)).expect_code(0).stdout;
    let flags = listing.lines().filter(|line| line.contains("Flags:"));
    let named: Vec<_> = flags.zip(&ours).filter(|(line, _)| line.contains("gfx")).collect();
    assert!(named.len() >= 45, "{listing}");
    for (line, ours) in named {
        assert_eq!(line.split(", ").nth(1), Some(ours.as_str()));
    }
}

#[test]
fn an_unknown_processor_takes_its_name_from_the_metadata() {
    let file = Patch::of("cl19-v5-gfx90a.co");
    let name = file.after(b"amdhsa--");
    let file = file.set(48, &[0xee]).set(name, b"gfx99z").0;
    assert_eq!(parse_all(&file).unwrap()[0].target.to_string(), "gfx99z");
    let file = Patch::of("nometa.co").set(48, &[0xee]).0;
    assert_eq!(parse_all(&file).unwrap()[0].target.to_string(), "unknown-0xee");
}

#[test]
fn the_newest_processors_are_known_by_number_without_metadata() {
    // From LLVM's `EF_AMDGPU_MACH` values.
    for (number, name) in [
        (0x50, "gfx1310"),
        (0x57, "gfx1154"),
        (0x5c, "gfx1172"),
        (0x5d, "gfx1170"),
        (0x5e, "gfx1171"),
    ] {
        let file = Patch::of("nometa.co").set(48, &[number, 0]).0;
        assert_eq!(parse_all(&file).unwrap()[0].target.processor(), name);
    }
}
