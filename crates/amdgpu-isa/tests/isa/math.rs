//! Division, and ROCm's math library, which is built on the approximating instructions.

use amdgpu_isa::Target;
use test_support::{Compile, skip};

use crate::gpu::Gpu;

const ID: &str =
    "uint id = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();";

/// Quotients of operands from the whole range, which reach every case of `v_div_scale`.
macro_rules! check_division {
    ($gpu:expr, $kernel:expr, $float:ty, $bits:ty, $random:expr) => {{
        let count = if crate::is_long() { 1 << 22 } else { 1 << 16 };
        let mut operands = || {
            Vec::from_iter(
                (0..count).map(|_| <$float>::from_bits(operand($random, <$bits>::BITS) as $bits)),
            )
        };
        let (a, b) = (operands(), operands());
        let (out, divisors) = ($gpu.upload(&a), $gpu.upload(&b));
        $gpu.call($kernel, count, 256, &[out, divisors]);
        for ((found, a), b) in $gpu.read::<$float>(out, a.len()).into_iter().zip(a).zip(b) {
            let is_right =
                found.to_bits() == (a / b).to_bits() || found.is_nan() && (a / b).is_nan();
            assert!(is_right, "{a:e} / {b:e} gave {found:e}, not {:e}", a / b);
        }
    }};
}

/// Any bits, but often with an exponent at either end or in the middle, or with few digits.
fn operand(random: &mut fastrand::Rng, bits: u32) -> u64 {
    let fraction_bits = if bits == 32 { 23 } else { 52 };
    let (top, near) = ((1 << (bits - 1 - fraction_bits)) - 1, random.u64(..4));
    let exponent = [near, top - near, top / 2 + near, random.u64(..top)][random.usize(..6).min(3)];
    let dropped = if random.bool() { 0 } else { random.u32(..=fraction_bits) };
    let fraction = random.u64(..1 << fraction_bits) >> dropped << (dropped * random.u32(..2));
    u64::from(random.bool()) << (bits - 1) | exponent << fraction_bits | fraction
}

#[test]
fn division_is_correctly_rounded_over_the_whole_range() {
    let source = format!(
        "kernel void single(global float *a, global float *b) {{ {ID} a[id] /= b[id]; }}
         kernel void twice(global double *a, global double *b) {{ {ID} a[id] /= b[id]; }}"
    );
    let mut gpu = Gpu::opencl(Target::Gfx90a, &source, "-cl-fp32-correctly-rounded-divide-sqrt");
    let random = &mut fastrand::Rng::with_seed(4);
    check_division!(gpu, "single", f32, u32, random);
    check_division!(gpu, "twice", f64, u64, random);
}

type Function = (&'static str, fn(f64) -> f64);

const FUNCTIONS: [Function; 12] = [
    ("sin(x)", f64::sin),
    ("cos(x)", f64::cos),
    ("tan(x)", f64::tan),
    ("exp(x)", f64::exp),
    ("exp2(x)", f64::exp2),
    ("log(x)", f64::ln),
    ("log2(x)", f64::log2),
    ("atan(x)", f64::atan),
    ("tanh(x)", f64::tanh),
    ("cbrt(x)", f64::cbrt),
    ("rsqrt(x)", |x| x.sqrt().recip()),
    ("pow(x, 2.5f)", |x| x.powf(2.5)),
];

#[test]
fn the_math_library_is_as_accurate_as_it_claims() {
    let folders = std::fs::read_dir("/usr/lib").unwrap().flatten();
    let Some(libraries) =
        folders.map(|entry| entry.path().join("amdgcn/bitcode")).find(|path| path.exists())
    else {
        return skip("rocm-device-libs is not installed");
    };
    let kernel = |name: &str, ty: &str| {
        let calls: String = (0..)
            .zip(FUNCTIONS)
            .map(|(at, (call, _))| format!("out[12 * id + {at}] = {call};"))
            .collect();
        format!(
            "kernel void {name}(global double *out, global {ty} *in) {{ {ID} {ty} x = in[id]; {calls} }}\n"
        )
    };
    let source = kernel("single", "float") + &kernel("twice", "double").replace("2.5f", "2.5");
    let random = &mut fastrand::Rng::with_seed(5);
    // Most are of moderate size, and the huge ones need the long reduction of an angle.
    let mut input = |largest: i32| {
        let exponent = if random.u8(..4) == 0 {
            random.i32(..largest).rem_euclid(largest)
        } else {
            random.i32(-8..5)
        };
        (f64::from(random.i32(..)) / 2f64.powi(31)) * 2f64.powi(exponent)
    };
    let doubles = Vec::from_iter((0..512).map(|_| input(1023)));
    let singles = Vec::from_iter((0..512).map(|_| input(127) as f32));

    // Debian's libraries are older than gfx942.
    for target in [Target::Gfx803, Target::Gfx90a, Target::Gfx1030] {
        let flags = format!(
            "--target=amdgcn-amd-amdhsa -O2 -mcpu={target} --rocm-device-lib-path={}",
            libraries.display()
        );
        let mut gpu =
            Gpu::new(target, &Compile::new("clang-15", "cl", &source).flags(&flags).build());
        let (out, inputs) =
            (gpu.upload(&[0f64; 512 * 12]), [gpu.upload(&singles), gpu.upload(&doubles)]);
        for (kernel, input) in ["single", "twice"].into_iter().zip(inputs) {
            gpu.call(kernel, 512, 256, &[out, input]);
            for (at, found) in gpu.read::<f64>(out, 512 * 12).into_iter().enumerate() {
                let (call, function) = FUNCTIONS[at % 12];
                let (x, expected, unit, tiny) = if kernel == "single" {
                    let x = f64::from(singles[at / 12]);
                    (
                        x,
                        f64::from(function(x) as f32),
                        f32::EPSILON.into(),
                        f32::MIN_POSITIVE.into(),
                    )
                } else {
                    (doubles[at / 12], function(doubles[at / 12]), f64::EPSILON, f64::MIN_POSITIVE)
                };
                let is_close = found == expected
                    || (found - expected).abs() <= 3.0 * unit * expected.abs() + tiny;
                assert!(
                    is_close || found.is_nan() && expected.is_nan(),
                    "{target} {kernel}: {call} of {x:e} gave {found:e}, not {expected:e}"
                );
            }
        }
    }
}
