//! Three random number generators, written for the host from their published definitions.
//!
//! Only the seeding and the order of the output are rocRAND's.

use std::array;

/// Philox4x32-10 (Salmon and others, 2011), with the seed as its key.
pub(super) fn philox(seed: u64, count: usize) -> Vec<u32> {
    let block = |counter: u32| {
        let (mut words, mut key) = ([counter, 0, 0, 0], [seed as u32, (seed >> 32) as u32]);
        for _ in 0..10 {
            let (a, b) = (0xd251_1f53 * u64::from(words[0]), 0xcd9e_8d57 * u64::from(words[2]));
            let mix = |product: u64, word: u32, key: u32| (product >> 32) as u32 ^ word ^ key;
            words = [mix(b, words[1], key[0]), b as u32, mix(a, words[3], key[1]), a as u32];
            key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
        }
        words
    };
    (0..).flat_map(block).take(count).collect()
}

/// The first `count` points of each of four Sobol dimensions (Joe and Kuo, 2008), in Gray order.
pub(super) fn sobol(count: usize) -> Vec<u32> {
    // A primitive polynomial's middle coefficients, and as many initial numbers as its degree.
    let polynomials: [(u32, &[u32]); 4] = [(0, &[1; 32]), (0, &[1]), (1, &[1, 3]), (1, &[1, 3, 1])];
    let dimension = |(coefficients, initial): (u32, &[u32])| {
        let degree = initial.len();
        let mut directions: Vec<u32> = (0..degree).map(|i| initial[i] << (31 - i)).collect();
        for i in degree..32 {
            let oldest = directions[i - degree];
            let taps = (1..degree).filter(|k| coefficients >> (degree - 1 - k) & 1 == 1);
            directions.push(taps.fold(oldest ^ oldest >> degree, |sum, k| sum ^ directions[i - k]));
        }
        (0..count).map(move |n| {
            let bits = (0..32).filter(|bit| (n ^ n >> 1) >> bit & 1 == 1);
            bits.fold(0, |sum, bit| sum ^ directions[bit])
        })
    };
    polynomials.into_iter().flat_map(dimension).collect()
}

type Matrix = [[u128; 3]; 3];

fn apply(matrix: &Matrix, vector: [u128; 3], modulus: u128) -> [u128; 3] {
    matrix.map(|row| (0..3).map(|i| row[i] * vector[i]).sum::<u128>() % modulus)
}

fn square(matrix: Matrix, modulus: u128) -> Matrix {
    let columns: Matrix = array::from_fn(|j| apply(&matrix, matrix.map(|row| row[j]), modulus));
    array::from_fn(|i| columns.map(|column| column[i]))
}

/// MRG32k3a (L'Ecuyer, 1999): the first value of each of `count` subsequences.
///
/// They are the usual 2^76 apart, although the comments in rocRAND's header say 2^67.
pub(super) fn mrg32k3a(seed: u64, count: usize) -> Vec<u32> {
    const M: [u128; 2] = [4_294_967_087, 4_294_944_443];
    let steps: [Matrix; 2] = [
        [[0, 1, 0], [0, 0, 1], [M[0] - 810_728, 1_403_580, 0]],
        [[0, 1, 0], [0, 0, 1], [M[1] - 1_370_589, 0, 527_612]],
    ];
    let jumps = [0, 1].map(|i| (0..76).fold(steps[i], |matrix, _| square(matrix, M[i])));
    let [x, y] = [seed as u32 ^ 0x5555_5555, (seed >> 32) as u32 ^ 0xaaaa_aaaa]
        .map(|half| u128::from(half) * u128::from(seed));
    let mut states = [[x, y, x].map(|word| word % M[0]), [y, x, y].map(|word| word % M[1])];
    let next = |_| {
        let [p, q] = [0, 1].map(|i| apply(&steps[i], states[i], M[i])[2]);
        states = [0, 1].map(|i| apply(&jumps[i], states[i], M[i]));
        let value = if p > q { p - q } else { p + M[0] - q };
        // Stretched from 1..=m1 to all 32-bit values.
        ((value - 1) as f64 * (f64::from(u32::MAX) / (M[0] - 1) as f64)) as u32
    };
    (0..count).map(next).collect()
}
