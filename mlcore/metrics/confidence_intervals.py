"""95% confidence intervals. `draws` holds a statistic, then its values on bootstrap resamples."""

import numpy as np
from scipy.special import stdtrit

NORMAL_QUANTILE_95 = 1.959964
MIN_BOOTSTRAP_DRAWS = 30
MIN_DRAWS_FOR_RAW_SKEW = 500
UPPER_QUANTILE = 0.975
MIN_DEGREES_OF_FREEDOM = 3
ZERO_TOLERANCE = 1e-9
MAX_WIDENING = 1.5  # The largest multiple of the t quantile, for a difference that is not a loss.
MAX_EXPONENT = 50  # Prevents overflow in np.exp.


def compute_wilson_interval(
    proportion: np.ndarray, sample_size: np.ndarray, z: float = NORMAL_QUANTILE_95
) -> tuple[np.ndarray, ...]:
    """Return the Wilson interval of `proportion`. Unlike the Wald interval, it has width at 0 and 1."""
    with np.errstate(all="ignore"):
        center = (proportion + z**2 / (2 * sample_size)) / (1 + z**2 / sample_size)
        half_width = (
            z
            * np.sqrt(proportion * (1 - proportion) / sample_size + z**2 / (4 * sample_size**2))
            / (1 + z**2 / sample_size)
        )
    return np.clip(center - half_width, 0, proportion), np.clip(center + half_width, proportion, 1)


def _compute_standard_error(draws: np.ndarray, unit_count: int) -> tuple[float, float]:
    """Return the standard error of `draws`, and the t quantile of a two-sided 95% interval."""
    draws = draws[1:][np.isfinite(draws[1:])]
    if unit_count < 2 or len(draws) < MIN_BOOTSTRAP_DRAWS:
        return np.nan, np.nan
    standard_error = draws.std(ddof=1) * np.sqrt(unit_count / (unit_count - 1))
    return float(standard_error), float(stdtrit(min(unit_count, len(draws)) - 1, UPPER_QUANTILE))


def _estimate_skew(draws: np.ndarray) -> float:
    draws = draws[1:][np.isfinite(draws[1:])]
    skew = np.mean(((draws - draws.mean()) / draws.std()) ** 3)
    if len(draws) >= MIN_DRAWS_FOR_RAW_SKEW:
        return skew
    # Few draws can be skewed by sampling noise alone, so shrink by two standard errors.
    standard_error = np.sqrt(6 / len(draws))
    return np.sign(skew) * max(abs(skew) - 2 * standard_error, 0)


def _invert_hall_transformation(quantiles: np.ndarray, skew: float) -> np.ndarray:
    return 3 / skew * (np.cbrt(1 + skew * (quantiles - skew / 6)) - 1)


def compute_difference_interval(
    draws: np.ndarray, unit_count: int, is_loss: bool = False
) -> tuple[float, float]:
    """Return the t interval of `draws`, widened toward a long tail by Hall's transformation.

    A sample tends to omit the largest errors, and then underestimates both the score and its
    standard error.
    """
    standard_error, t_quantile = _compute_standard_error(draws, unit_count)
    quantiles = np.array([t_quantile, -t_quantile])
    if standard_error > ZERO_TOLERANCE * abs(draws[0]) and (skew := _estimate_skew(draws)):
        if is_loss:
            # A few large errors dominate a loss's variance, so it has few degrees of freedom.
            degrees_of_freedom = max(0.5 / skew**2, MIN_DEGREES_OF_FREEDOM)
            widening = max(stdtrit(degrees_of_freedom, UPPER_QUANTILE) / t_quantile, 1)
            adjusted_quantiles = _invert_hall_transformation(quantiles * widening, skew)
        else:
            # The cube root is steep near zero, where one outlier would move a gain's bound widely.
            limit = MAX_WIDENING * t_quantile
            adjusted_quantiles = np.clip(
                _invert_hall_transformation(quantiles, skew), -limit, limit
            )
        quantiles = np.r_[quantiles, adjusted_quantiles]
    return draws[0] - quantiles.max() * standard_error, draws[0] - quantiles.min() * standard_error


def compute_score_interval(
    scale: str, draws: np.ndarray, unit_count: int, fallback_size: float
) -> tuple[float, float]:
    """Return an interval of `draws` that stays inside the range of a metric on `scale`.

    `fallback_size` is the sample size used for a perfect score, such as that of the smallest class.
    """
    value = draws[0]
    standard_error, t_quantile = _compute_standard_error(draws, unit_count)
    if scale == "unbounded":
        return compute_difference_interval(draws, unit_count)
    if scale == "proportion":
        proportion = float(np.clip(value, 0, 1))
        effective_size = (
            proportion * (1 - proportion) / standard_error**2
            if standard_error > ZERO_TOLERANCE and 0 < proportion < 1
            else fallback_size
        )
        low, high = compute_wilson_interval(
            np.array(proportion), np.array(effective_size), t_quantile
        )
        return float(low), float(high)
    # Losses, and the distance of R² from 1, are positive and right-skewed.
    distances = draws if scale in ("loss", "root_loss") else 1 - draws
    distance = distances[0]
    power = 2 if scale == "root_loss" else 1
    factor = (
        np.exp(min(t_quantile * standard_error / distance, MAX_EXPONENT)) if distance > 0 else 1.0
    )
    _, mean_loss_high = compute_difference_interval(distances**power, unit_count, is_loss=True)
    distance_low = distance / factor
    distance_high = np.maximum(distance * factor, mean_loss_high ** (1 / power))
    if scale == "below_one":
        return 1 - distance_high, 1 - distance_low
    return distance_low, distance_high
