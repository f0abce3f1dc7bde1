//! Finding kernels by name.

use code_object::{Kernel, LookupError, demangle, find_kernel};

/// As clang mangles them.
const NAMES: [&str; 9] = [
    "vadd",
    "_Z4fillIfEvPT_S0_",         // void fill<float>(float*, float)
    "_Z4fillIiEvPT_S0_",         // void fill<int>(int*, int)
    "_Z5scalePf",                // scale(float*)
    "_Z5scalePd",                // scale(double*)
    "_ZN2ns4vaddEPf",            // ns::vadd(float*)
    "_ZN2ns6reduceILi64EEEvPKj", // void ns::reduce<64>(unsigned int const*)
    "_ZL9same_namePi",
    "_ZL9same_namePi.intern.1f2e",
];

fn find(name: &str) -> Result<usize, LookupError> {
    let kernels = NAMES.map(|name| {
        let mut kernel = Kernel::default();
        (kernel.name, kernel.symbol) = (name.into(), format!("{name}.kd"));
        kernel
    });
    find_kernel(&kernels, name)
}

#[test]
fn every_spelling_of_a_name_finds_its_kernel() {
    for (name, index) in [
        ("vadd", 0),
        ("vadd.kd", 0),
        ("_Z4fillIiEvPT_S0_", 2),
        ("fill<int>", 2),
        ("fill<int>(int *,int)", 2),
        ("void fill<float>(float*, float)", 1),
        ("scale(double*)", 4),
        ("void scale(double*)", 4),
        ("ns::vadd", 5),
        ("vadd(float*)", 5),
        ("ns::reduce<64>", 6),
        ("ns::reduce", 6),
        ("reduce<64>", 6),
        ("reduce", 6),
    ] {
        assert_eq!(find(name), Ok(index), "{name}");
    }
}

#[test]
fn an_ambiguous_name_lists_its_candidates_and_a_number_picks_one() {
    let message = find("scale").unwrap_err().to_string();
    assert!(message.ends_with("`scale#1`:\n  #1 scale(float*)\n  #2 scale(double*)"), "{message}");
    assert_eq!([find("same_name#1"), find("same_name#2")], [Ok(7), Ok(8)]);
    for name in ["fill", "same_name", "scale#0", "scale#3"] {
        assert!(matches!(find(name), Err(LookupError::Ambiguous { .. })), "{name}");
    }
}

#[test]
fn a_miss_lists_the_nearest_names_first() {
    for (name, nearest) in [("sacle", "scale"), ("Reduce", "ns::reduce<64>"), ("same", "same_name")]
    {
        let Err(LookupError::NotFound { near, .. }) = find(name) else { panic!("{name}") };
        assert_eq!(near[0], nearest);
    }
    assert!(find_kernel([], "vadd").unwrap_err().to_string().contains("has no kernels"));
}

#[test]
fn a_name_that_demangles_to_exponential_length_stays_mangled() {
    // Each parameter is a pair of the one before it.
    let pairs = |count| (0..count).map(|n| format!("S_IS{n:X}_S{n:X}_E")).collect::<String>();
    let name = |count| format!("_Z1f1pIiiE{}", pairs(count));
    assert_eq!(demangle(&name(1)).unwrap(), "f(p<int, int>, p<p<int, int>, p<int, int> >)");
    assert_eq!(demangle(&name(16)), None);
}
