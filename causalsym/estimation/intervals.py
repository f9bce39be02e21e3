"""Computes standard errors and intervals, from resamples or from a covariance matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, inf, sqrt
from operator import itemgetter
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from causalsym.tables.levels import Floats

Statistic = Callable[[Any], Any]
"""A function that does arithmetic on a sequence of estimates, each of which may be an array."""

_STEP = 1e-100
_LARGEST_EXPONENT = 500


class Summary(NamedTuple):
    """A value, with its standard error and confidence interval where those are known."""

    value: float
    standard_error: float | None = None
    interval: tuple[float, float] | None = None


class Richer(NamedTuple):
    """How each of some estimates would change, were its models given more terms."""

    shifts: Floats
    widenings: Floats
    """The factor by which each standard error would grow."""


@dataclass(frozen=True)
class Estimates:
    """Point estimates from the same data, with their resamples or covariance if there are any."""

    points: Floats
    resampled: Floats | None = None
    """A row of resampled values for each estimate."""
    covariance: Floats | None = None
    freedom: Floats | float = inf
    """The degrees of freedom for Student's t: one number for all estimates, or one for each."""
    shrinkage: Floats | float = 1.0
    """The share of the true spread that the resamples show, where fits or strata have few rows."""
    withheld: str | None = None
    """Why there is no interval, if the data are too few for one."""
    is_never_negative: bool = False
    """Whether every mean in the estimates is of values that are 0 or more, as a risk is."""
    richer: Richer | None = None
    """Set if the data cast doubt on the models' form. Intervals then cover the richer models'."""

    @property
    def errors(self) -> Floats:
        """The standard error of each estimate."""
        places = range(len(self.points))
        return np.array([self.summary(itemgetter(at), 0.95).standard_error for at in places])

    def summary(self, statistic: Statistic, confidence: float, is_ratio: bool = False) -> Summary:
        """The value, standard error and interval of a statistic of the estimates.

        Without resamples, a ratio of positive means gets an interval that is symmetric in its
        logarithm.
        """
        slopes = derivatives(statistic, self.points)
        freedom = float(np.where(slopes != 0, self.freedom, inf).min())
        shrinkage = float(np.where(slopes != 0, self.shrinkage, 1).min())
        value, reach = float(statistic(self.points)), t_quantile(confidence, freedom)
        if self.resampled is not None:
            values = statistic(self.resampled)
            # The Bayesian bootstrap's variance is short by this factor.
            widening = sqrt(1 + 2 / freedom)
            tail = (1 - confidence) / 2
            ends = np.quantile(values, [tail, 1 - tail], method="weibull")
            # Stretched, since the resamples of a few units do not reach as far as Student's t.
            stretch = reach * widening / shrinkage / t_quantile(confidence, inf) - 1
            in_logs = is_ratio and min(value, *ends) > 0
            sides = (np.log(ends / value) if in_logs else ends - value) * (1 + stretch)
            if self.richer is not None:
                shift = slopes @ self.richer.shifts / (value if in_logs else 1)
                others = shift + sides * np.where(slopes != 0, self.richer.widenings, 1).max()
                sides = np.array([min(sides[0], others[0]), max(sides[1], others[1])])
            low, high = (value * np.exp(sides) if in_logs else value + sides).tolist()
            return Summary(value, float(np.std(values) * widening / shrinkage), (low, high))
        if self.covariance is None:
            return Summary(value)
        error = sqrt(max(float(slopes @ self.covariance @ slopes), 0))
        if is_ratio and value > (0 if self.is_never_negative else reach * error):
            factor = exp(min(reach * error / value, _LARGEST_EXPONENT))
            return Summary(value, error, (value / factor, value * factor))
        return Summary(value, error, (value - reach * error, value + reach * error))


def derivatives(statistic: Statistic, points: Floats) -> Floats:
    """The gradient of `statistic` at `points` (on the last axis), by a complex step."""
    moved = points[:, None] + 1j * _STEP * np.eye(len(points))
    return np.asarray(np.imag(statistic(moved)) / _STEP)


def t_quantile(confidence: float, freedom: float) -> float:
    """Student's t quantile for a two-sided interval, by its series in 1 / freedom."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))
