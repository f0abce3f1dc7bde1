//! Percentiles, and Student's t for figures that vary from process to process.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

/// The smallest of `sorted` that at least `fraction` of them do not exceed.
pub(crate) fn percentile(sorted: &[f32], fraction: f64) -> Option<f32> {
    // The slack keeps a product such as 0.999 × 1000 from rounding up to the next rank.
    let rank = (fraction * sorted.len() as f64 - 1e-9).ceil() as usize;
    sorted.get(rank.max(1) - 1).copied()
}

/// The n of the rarest "one sample in n is slower" that this many samples support. With fewer than
/// ten beyond it, a percentile is the luck of a few samples.
pub(crate) fn rarest(samples: usize) -> f64 {
    samples as f64 / 10.0
}

pub(crate) fn sorted(values: impl IntoIterator<Item = f32>) -> Vec<f32> {
    let mut values: Vec<f32> = values.into_iter().collect();
    values.sort_by(f32::total_cmp);
    values
}

pub(crate) fn median(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    percentile(&sorted(values), 0.5)
}

/// Hundredths of a nanosecond are plenty, and print short.
pub(crate) fn to_hundredths(ns: f32) -> f32 {
    (ns * 100.0).round() / 100.0
}

/// The mean without the lowest and the highest fifth.
pub(crate) fn trimmed_mean(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    let kept = &values[values.len() / 5..values.len() - values.len() / 5];
    kept.iter().sum::<f64>() / kept.len() as f64
}

/// The sign test: the chance that a fair coin shows either side at least `heads` times in `throws`.
pub(crate) fn chance_of_heads(heads: usize, throws: usize) -> f64 {
    let coin = Binomial::new(0.5, throws as u64).ok().filter(|_| heads != 0);
    coin.map_or(1.0, |coin| (2.0 * coin.sf(heads as u64 - 1)).min(1.0))
}

/// How far the centre of some values may be off.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Spread {
    pub(crate) standard_error: f64,
    pub(crate) degrees_of_freedom: f64,
}

impl Spread {
    /// The error of a trimmed mean (Tukey and McLaughlin), as one process in five may have had a
    /// bad time. It needs two values.
    pub(crate) fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let (count, trimmed) = (values.len(), values.len() / 5);
        if count < 2 {
            return None;
        }
        let (low, high) = (values[trimmed], values[count - 1 - trimmed]);
        values.iter_mut().for_each(|value| *value = value.max(low).min(high));
        let mean = values.iter().sum::<f64>() / count as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let kept = (count - 2 * trimmed) as f64;
        let standard_error = (squares / (kept * (kept - 1.0))).sqrt();
        Some(Self { standard_error, degrees_of_freedom: kept - 1.0 })
    }

    /// The spread of the difference of two independent centres (Welch and Satterthwaite).
    pub(crate) fn of_difference(self, other: Self) -> Self {
        let (a, b) = (self.standard_error.powi(2), other.standard_error.powi(2));
        let weights = a * a / self.degrees_of_freedom + b * b / other.degrees_of_freedom;
        let degrees_of_freedom = if weights > 0.0 { (a + b).powi(2) / weights } else { 1.0 };
        Self { standard_error: (a + b).sqrt(), degrees_of_freedom }
    }

    /// With an independent error whose size is known.
    pub(crate) fn and(self, standard_error: f64) -> Self {
        /// Enough to make Student's distribution all but the normal one.
        const CERTAIN: f64 = 100.0;
        self.of_difference(Self { standard_error, degrees_of_freedom: CERTAIN })
    }

    /// The chance that noise alone moves the centre by `distance` or more, either way.
    pub(crate) fn chance_of(self, distance: f64) -> f64 {
        if distance == 0.0 {
            return 1.0;
        }
        self.distribution().map_or(1.0, |t| 2.0 * t.sf(distance.abs() / self.standard_error))
    }

    /// Half the width of the 95% confidence interval.
    pub(crate) fn margin(self) -> f64 {
        self.distribution().map_or(f64::INFINITY, |t| t.inverse_cdf(0.975) * self.standard_error)
    }

    fn distribution(self) -> Option<StudentsT> {
        StudentsT::new(0.0, 1.0, self.degrees_of_freedom).ok()
    }
}

/// The 95% confidence interval of `centre`, from the medians of the processes.
pub(crate) fn interval(centre: f32, medians: &[f32]) -> Option<[f32; 2]> {
    let values = medians.iter().map(|&median| f64::from(median));
    // Times scatter by a factor. A stage between two clocks can be negative, and has none.
    if centre > 0.0 && medians.iter().all(|&median| median > 0.0) {
        let factor = Spread::of(values.map(f64::ln))?.margin().exp().min(1e6) as f32;
        return Some([centre / factor, centre * factor]);
    }
    let margin = Spread::of(values)?.margin() as f32;
    Some([centre - margin, centre + margin])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_nearest_ranks() {
        let values = sorted((1..=1000).rev().map(|value| value as f32));
        let ranks = [0.0, 0.5, 0.9, 0.99, 0.999, 1.0].map(|part| percentile(&values, part));
        assert_eq!(ranks, [1.0, 500.0, 900.0, 990.0, 999.0, 1000.0].map(Some));
        assert_eq!(percentile(&[], 0.5), None);
    }

    #[test]
    fn critical_values_match_the_published_table() {
        for (degrees_of_freedom, t) in [(1.0, 12.706), (2.0, 4.303), (4.0, 2.776), (30.0, 2.042)] {
            let margin = Spread { standard_error: 1.0, degrees_of_freedom }.margin();
            assert!((margin - t).abs() < 0.002, "{degrees_of_freedom}: {margin}");
        }
        let spread = Spread { standard_error: 2.0, degrees_of_freedom: 10.0 };
        assert!((spread.chance_of(-2.0 * 4.587) - 0.001).abs() < 1e-5);
    }

    #[test]
    fn the_sign_test_counts_the_ways_that_coins_can_fall() {
        for (heads, ways) in [(11, 2.0), (10, 24.0), (0, 2048.0)] {
            assert!((chance_of_heads(heads, 11) - ways / 2048.0).abs() < 1e-9, "{heads}");
        }
    }

    #[test]
    fn one_bad_process_in_five_does_not_widen_the_interval() {
        let [calm, disturbed] = [103.0, 900.0].map(|last| [99.0, 100.0, 101.0, 102.0, last]);
        assert_eq!(interval(101.0, &calm), interval(101.0, &disturbed));
        assert_eq!(interval(101.0, &[101.0]), None);
    }
}
