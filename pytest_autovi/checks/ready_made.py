"""Lineups that were made elsewhere, or that are shown to people."""

import os
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.checks.single import vss
from pytest_autovi.data.columns import named_columns, vector
from pytest_autovi.errors import CannotCheck, choices

COLUMNS = (".fitted", ".resid", ".sample")
MAX_PLOTS = 10_000


@dataclass(frozen=True)
class PlotScore:
    label: str
    vss: float
    rank: int  # 1 stands out most; tied plots share the worse rank


@dataclass(frozen=True)
class LineupScores:
    plots: tuple[PlotScore, ...]  # by rank
    true: str | None
    p_value: float | None
    n_dropped: int = 0  # rows with no label, fitted value or residual

    def stands_out(self, alpha: float) -> bool:
        """Whether the true plot does, at this level."""
        if 1 / len(self.plots) > alpha:
            raise CannotCheck(
                f"With {len(self.plots)} plots, p can't reach alpha = {alpha:g}. Raise "
                "alpha, or add plots."
            )
        return self.p_value is not None and self.p_value <= alpha

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "plots": [asdict(plot) for plot in self.plots]}


def plots_of(lineup: Any) -> dict[str, pd.DataFrame]:
    """Each plot's `.fitted` and `.resid`, by label."""
    columns = dict(named_columns(lineup, "The lineup"))
    for name in COLUMNS:
        if name not in columns:
            raise CannotCheck(
                f"A lineup needs the columns {', '.join(COLUMNS)}, and has no {name}. "
                f"{choices(name, columns)}"
            )
    if len({len(columns[name]) for name in COLUMNS}) > 1:
        raise CannotCheck(f"The columns {', '.join(COLUMNS)} differ in length.")
    points = pd.DataFrame({name: vector(columns[name], name) for name in COLUMNS[:2]})
    labels = pd.Series(np.asarray(columns[".sample"], object))
    groups = points.dropna().groupby(labels, sort=False)
    if not 2 <= groups.ngroups <= MAX_PLOTS:
        raise CannotCheck(
            f"A lineup has 2 to {MAX_PLOTS:,} plots; .sample names {groups.ngroups:,}."
        )
    plots = {label_of(label): plot for label, plot in groups}
    return {label: plots[label] for label in sorted(plots, key=lambda label: (len(label), label))}


def label_of(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def score_lineup(
    lineup: Any, true: Any = None, *, vss_model: str | os.PathLike[str] | None = None
) -> LineupScores:
    """Score and rank the plots of a frame with the columns `.fitted`, `.resid` and `.sample`.

    If `true` names the real plot's `.sample`, p is the share of plots that score at least as high.
    """
    scores, by_label = {}, plots_of(lineup)
    dropped = len(dict(named_columns(lineup, ""))[".sample"]) - sum(map(len, by_label.values()))
    for label, plot in by_label.items():
        try:
            scores[label] = vss(plot[".fitted"], plot[".resid"], vss_model=vss_model)
        except CannotCheck as error:
            raise CannotCheck(f"Plot {label!r}: {error}") from None
    ranks = pd.Series(scores).rank(method="max", ascending=False)
    plots = sorted(
        (PlotScore(k, v, int(ranks[k])) for k, v in scores.items()), key=lambda p: p.rank
    )
    if true is None:
        return LineupScores(tuple(plots), None, None, dropped)
    if (true := label_of(true)) not in scores:
        raise CannotCheck(f"The lineup has no plot {true!r}. {choices(true, scores, 20)}")
    return LineupScores(tuple(plots), true, float(ranks[true] / len(plots)), dropped)


def visual_p_value(
    picks: int, viewers: int, *, plots: int = 20, concentration: float = 1.0
) -> float:
    """The chance that `picks` or more of `viewers` people choose the real plot, if it is a null.

    People who see the same lineup tend to agree on a null that happens to look odd, so the count
    is beta-binomial. `concentration` is the Dirichlet parameter of the plots' appeal: the smaller
    it is, the more they agree, and as it grows the count becomes binomial.

    References
    ----------
    VanderPlas, Roettger, Cook and Hofmann (2021), "Statistical significance calculations for
    scenarios in visual inference", Stat 10(1).

    Examples
    --------
    >>> round(visual_p_value(1, 1), 3)
    0.05
    """
    from scipy.stats import betabinom

    whole = all(isinstance(count, int | np.integer) for count in (picks, viewers, plots))
    if not (whole and 0 <= picks <= viewers and viewers >= 1 and plots >= 2 and concentration > 0):
        raise CannotCheck(
            "visual_p_value needs whole numbers with 0 <= picks <= viewers and plots >= 2, and a "
            f"concentration above 0; it got {picks}, {viewers}, {plots} and {concentration}."
        )
    return float(betabinom.sf(picks - 1, viewers, concentration, (plots - 1) * concentration))
