"""Nights among the baseline's own periods. Rows of one night share its weather, so nights vary."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.special import stdtr

from pytest_autovi.arrays import Floats
from pytest_autovi.compare.document import Column, Errors, Periods
from pytest_autovi.compare.metrics import Losses, Metric
from pytest_autovi.compare.scan import Scan, Segments, degree, has_rows, volume_growth
from pytest_autovi.compare.table import ERROR, WEIGHT, Sums
from pytest_autovi.data.columns import OF_PREDICTIONS
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED

# A period is wild, and set aside, if its log error is this many robust SDs above the median.
_WILD_SDS = 6.0
_MOST_DF = 12  # nights have long tails, however many there are
_WORST_DF = 4
_WINDOWS, LEAST_NIGHTS = (7, 10, 14), 3  # over which a loss may last
_MOST_OF_ONE_NIGHT = 2.5  # SDs; one bad night isn't a loss that lasts


class Nights:
    """The predictive distribution of one more period's errors, allowing for its volume."""

    def __init__(self, periods: Periods, errors: Errors, losses: Losses) -> None:
        assert periods.errors is not None
        self._noise, self._losses = errors.noise, losses
        self.overall = Sums.of_means([errors.overall], losses.names)[0]
        lines = Sums.of_means([periods.errors], losses.names)
        steady = ABSOLUTE if ABSOLUTE in errors.noise else SQUARED
        logs = self._logs(lines, steady, volume_growth(self.overall, lines))
        known, self.wild = ~np.isnan(logs), np.zeros(len(logs), bool)
        if known.any():
            lower, median, upper = np.quantile(logs[known], [0.25, 0.5, 0.75])
            sd = max((upper - lower) / 1.349, np.median(lines.rows[known]) ** -0.5)
            self.wild = logs > median + _WILD_SDS * sd
        self.ordinary = (lines.rows > 0) & ~self.wild
        self.lines = lines[self.ordinary]
        self._growth = volume_growth(self.overall, self.lines)
        self.usual_overall = None  # all rows together, if wild periods must be left out of them
        if self.wild.any():
            means = {loss: [self.usual(loss)] for loss in losses.names}
            usual = replace(errors.overall, bias=[self.usual(ERROR)], losses=means)
            self.usual_overall = Sums.of_means([usual], losses.names)[0]

    def usual(self, name: str) -> float:
        """The mean of a loss, or of the error, over the ordinary periods."""
        known = ~np.isnan(self.lines.sum(name))
        if not (self.wild.any() and known.any()):
            return float(self.overall.mean(name))
        return float(self.lines[known].total().mean(name))

    def centre_and_variance(self, loss: str) -> tuple[float, float]:
        """Of the periods' log losses. With under three of them, the variance is infinite."""
        logs = self._logs(self.lines, loss, self._growth)
        logs = logs[~np.isnan(logs)]
        if len(logs) < 3:
            return math.log(max(float(self.overall.mean(loss)), 1e-200)), math.inf
        return float(logs.mean()), float(logs.var(ddof=1))

    def variances(self, lines: Sums, loss: str) -> Floats:
        """Of each line's log loss. A smaller night than usual gets more room."""
        noise = self._noise[loss]
        more = np.log1p(noise / lines.rows) - math.log1p(noise / np.median(self.lines.rows))
        least = min(noise, degree(loss)) / lines.rows / 2 + 1e-12
        return np.asarray(np.maximum(self.centre_and_variance(loss)[1] + more.clip(0), least))

    def standings(self, lines: Sums, loss: str, growth: Floats, labelled: Any) -> Floats:
        """Each line's log loss, in SDs above the periods' mean. Rows with no label yet add none."""
        logs = self._logs(lines, loss, growth) + np.log(labelled)
        return np.asarray(
            (logs - self.centre_and_variance(loss)[0]) / np.sqrt(self.variances(lines, loss))
        )

    @property
    def rmse_range(self) -> tuple[float, float]:
        rmse = np.sqrt(np.append(self.lines.mean(SQUARED), self.usual(SQUARED)))
        return float(np.nanmin(rmse)), float(np.nanmax(rmse))

    def bias_standings(self, lines: Sums, growth: Floats) -> Floats:
        """The same of the mean error, with its sign."""
        biases = self.lines.mean(ERROR) / self._growth
        biases, quantile = biases[~np.isnan(biases)], self._losses.quantile
        if len(biases) < 3:
            return np.zeros(len(lines.rows))
        of_one_row = quantile * (1 - quantile) if quantile else self.usual(SQUARED)
        more = of_one_row * (1 / lines.rows - 1 / np.median(self.lines.rows)).clip(0)
        variance = np.maximum(biases.var(ddof=1) + more, of_one_row / lines.rows / 2)
        return np.asarray((lines.mean(ERROR) / growth - biases.mean()) / np.sqrt(variance + 1e-300))

    def p_value(self, standings: Floats) -> float:
        """That these periods together stand so high."""
        count = len(self.lines.rows)
        t = standings.mean() / math.sqrt(1 / len(standings) + 1 / count)
        return float(stdtr(max(min(count - 1, _MOST_DF * len(standings)), 1), -t))

    def lasting(self, standings: Floats) -> tuple[float, int]:
        """The p-value of a loss that lasts up to the last of these nights, and for how many."""
        found = [(1.0, 1)]
        for window in {min(window, len(standings)) for window in _WINDOWS}:
            recent = standings[-window:]
            if window >= LEAST_NIGHTS and not _has_ended(recent):
                found.append((self.p_value(recent.clip(None, _MOST_OF_ONE_NIGHT)), window))
        p_value, window = min(found)
        # It began where the sum of the excess, counted back from tonight, is greatest.
        excess = standings[::-1].clip(None, _MOST_OF_ONE_NIGHT)
        return p_value, int(np.cumsum(excess - excess[:window].mean() / 2).argmax()) + 1

    @staticmethod
    def _logs(lines: Sums, loss: str, growth: Floats) -> Floats:
        means = np.where(lines.rows > 0, lines.mean(loss).clip(1e-200), np.nan)
        return np.asarray(np.log(means) - degree(loss) * np.log(growth))


def _has_ended(standings: Floats) -> bool:
    """Whether the last few nights are back to the ordinary, and clearly below those before them."""
    last = np.arange(1, len(standings))
    after = np.cumsum(standings[:0:-1]) / last
    before = (standings.sum() - after * last) / last[::-1]
    is_lower = before - after > _MOST_OF_ONE_NIGHT * np.sqrt(1 / last + 1 / last[::-1])
    return bool((is_lower & (after < before / 3)).any())


def between_periods(cells: Sums, losses: Losses) -> tuple[float, float]:
    """By the method of moments: what bins (periods, bins) vary, beyond their rows' noise."""
    bins, rows, quantile = cells.total(), cells.rows.clip(1), losses.quantile
    square = np.full(bins.rows.shape, quantile * (1 - quantile)) if quantile else bins.mean(SQUARED)
    apart = 1 - cells.rows / bins.rows.clip(1)  # a period is itself part of its bin's mean
    weights = cells.rows * (apart > 0.1) * (square > 1e-100)
    if not weights.any():
        return 0.0, 0.0
    shifts = np.square(cells.mean(ERROR) - bins.mean(ERROR)) / square.clip(1e-100) / apart.clip(0.1)
    ratios = cells.mean(ABSOLUTE) / bins.mean(ABSOLUTE).clip(1e-100)
    growths = np.square(ratios - 1) / apart.clip(0.1) - bins.noise(ABSOLUTE) / rows
    shift, growth = (max(np.average(v, weights=weights), 0) for v in (shifts - 1 / rows, growths))
    return round(float(shift), 3), round(4 * math.log1p(growth), 3)


def worst_segments(
    views: list[Column], cells: Sums, losses: Losses, metric: Metric
) -> tuple[tuple[float, float], ...]:
    """The centre and SD of the scan's largest scores, with each period held to all the others."""
    segments = Segments.of_columns(views, losses, is_rounded=False)
    is_own = ~np.isin(segments.names, OF_PREDICTIONS)[segments.view]
    total, first, found = cells.total(), slice(0, views[0].axis.size), []
    whole = segments.members @ total.values
    for period in cells.values:
        new = cells.like(segments.members @ period)
        old = cells.like(whole - new.values)
        growth = volume_growth(total[first].total(), cells.like(period)[first].total())
        allowed = np.maximum(volume_growth(old, new), growth)
        scan = Scan(
            segments,
            old,
            new,
            has_rows(old, new) & is_own & (old.column(WEIGHT) > 0),
            losses,
            allowed,
        ).among_series()
        z, is_series = scan.worse_z(metric), segments.is_series
        of_series = [z[is_series].max()] if is_series.any() else []
        found.append([z[~is_series].max(initial=0), scan.bias_z().max(), *of_series])
    lower, median, upper = np.quantile(np.log1p(found), [0.16, 0.5, 0.84], axis=0)
    sds = np.maximum(np.maximum(upper - median, (upper - lower) / 2), 0.1)
    return tuple(
        (round(a, 2), round(b, 2)) for a, b in zip(median.tolist(), sds.tolist(), strict=True)
    )


def p_among_worst(z: Floats, worst: tuple[float, float], *, of_series: bool = False) -> Floats:
    """A wide segment has the long tail of whole nights, and the largest of many series hasn't."""
    df = _MOST_DF if of_series else _WORST_DF
    return np.asarray(stdtr(df, (worst[0] - np.log1p(z)) / worst[1]))
