"""What every kind of model becomes. Nothing after this step knows which kind it was."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.columns import variables, vector
from pytest_autovi.data.rows import Rows, Table
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.counts import Counts
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.joint import Joint
from pytest_autovi.nulls.design import Design
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.options import allowed_patterns
from pytest_autovi.views.arrangement import Arrangement


@dataclass(frozen=True, kw_only=True, eq=False)
class Residuals:
    """What is plotted, what is claimed of it, and how it would look if the claims were true."""

    values: Floats
    allowed: frozenset[str]  # the patterns about which nothing is claimed
    # There are several where none is right for all errors. A plot must stand out from each.
    nulls: tuple[NullModel, ...]
    design: Design | None
    unit: str = "residual"  # the label of the y axis
    scale: float | None = None  # the SD that `values` should have, if the model says
    errors: Floats | None = None  # which average zero, where `values` are a transform of them
    chance: Floats | None = None  # where `values` are 0/1 events less this chance of them
    axis: Floats | None = None  # to plot against, in place of the fitted values
    available: int | None = None  # how many nulls there are, if only so many
    keeps_dependence: bool = False  # whether the nulls' rows depend on each other as the data's do
    clusters: tuple[Ints, ...] = ()  # each way in which they are cut into independent parts
    rate_margin: float | None = None  # a mean that is off by this share of itself matters
    counts: Counts | None = None  # where outcomes are whole counts of a stated family


@dataclass(frozen=True, eq=False)
class Regression:
    """What it takes to judge the coefficients of a fit's design, and to refit them."""

    standard_errors: Callable[[], Any]  # as the model states them
    linear: Any = None  # a GLM's linear predictor
    inverse_link: Callable[[Floats], tuple[Floats, Floats]] | None = None  # the mean, its slope


@dataclass(frozen=True, eq=False)
class Constancy:
    """The claim that each coefficient is the same in every part: of time, or of a scale."""

    pattern: str
    coefficients: dict[str, float]
    scores: Floats  # (rows, coefficients, df) of their changing, less the model's own scores
    by_part: Callable[[int], dict[str, tuple[float, float]]]  # one's estimates, with their SEs
    what: str  # a coefficient is, such as "log hazard ratio"
    remedy: str  # a template, which may use {name}


class ErrorModel(Protocol):
    """What a model assumes about its errors."""

    def residuals(self, fit: "Fit", allowed: frozenset[str], order: Ints) -> Residuals:
        """`order` is the rows' canonical order, which any randomness must follow."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """A model's residuals, and what it claims of them.

    Provisional: the fields may change between minor versions.

    Parameters
    ----------
    fitted, resid : one finite number a row
    y : the outcome, so that findings can give sizes in its units
    X : a frame or mapping of predictors, each of which becomes a view
    weights : inverse variances, for metrics and averages; `resid` must already be weighted
    nulls : a function ``(rng, count)`` that returns ``count`` rows of null residuals, or an array
        of them with shape (draws, rows). Without it, nulls are normal noise.
    design : the matrix (rows, coefficients) that `resid` is orthogonal to, or a `Design`
    allow : the patterns about which the model claims nothing
    family : the outcome's distribution about `fitted`; residuals are then made from `y`
    quantile : the quantile of `y` that `fitted` is, if it isn't the mean
    errors : an `ErrorModel`, where `nulls`, `family` and `quantile` don't say enough
    axis : what to plot against in place of `fitted`, where that shares the outcome's error
    held_out : whether the model was fitted to other rows
    refit : a function from row positions to the `Fit` of those rows; `boot_draws` needs it
    name, target, unit : what reports call the model, its outcome and its residuals
    """

    fitted: Floats
    resid: Floats
    y: Floats | None = None
    X: Any = None
    weights: Floats | None = None
    nulls: Callable[[np.random.Generator, int], Any] | Floats | None = None
    design: Any = None
    allow: Any = frozenset()
    family: Family | None = None
    quantile: float | None = None
    errors: ErrorModel | None = None
    held_out: bool = False
    refit: "Callable[[Ints], Fit] | None" = None
    regression: Regression | None = None
    axis: Floats | None = None
    constancy: Constancy | None = None
    remedies: dict[str, Fact] = field(default_factory=dict)  # by pattern, or by a wrong mean's view
    is_censored: bool = False  # so that `fitted` is the events expected by each row's own time
    name: str = "custom fit"
    target: str | None = None
    unit: str = "residual"
    arrangement: Arrangement = field(default_factory=Arrangement)  # as the model knows it
    rows: Any = None  # `Rows`: where these rows are among those that the user gave
    given: Table | None = None  # all those rows, incomplete ones too
    joint: Joint | None = None  # of those rows too, where `fitted` stands for several columns
    notes: tuple[Fact, ...] = ()

    def __post_init__(self) -> None:
        given = {name: getattr(self, name) for name in ("fitted", "resid", "y", "weights")}
        settled: dict[str, Any] = {k: vector(v, k) for k, v in given.items() if v is not None}
        n = len(settled["resid"])
        for name, values in settled.items():
            if len(values) != n:
                raise CannotCheck(f"{name} has {len(values):,} rows, but resid has {n:,}.")
            if math.isnan(values.sum()):
                raise CannotCheck(
                    "Some fitted values or residuals are missing. Drop incomplete rows before "
                    "fitting (missing='drop' in statsmodels), and check that the fit converged."
                )
        settled |= {"X": variables(self.X, n), "rows": self.rows or Rows(n)}
        if not isinstance(self.allow, frozenset):
            settled["allow"] = allowed_patterns(self.allow)
        if self.design is not None and not isinstance(self.design, Design):
            settled["design"] = Design(np.asarray(self.design, np.float64).reshape(n, -1))
        if isinstance(self.family, str):
            settled["family"] = Family.named(self.family)
        self.__dict__.update(settled)

    @property
    def n(self) -> int:
        return len(self.resid)

    @property
    def outcome(self) -> Floats:
        return self.fitted + self.resid if self.y is None else self.y

    def with_resid(self, resid: Floats) -> "Fit":
        return replace(self, resid=resid)

    def arranged(self, arrangement: Arrangement) -> "Fit":
        return replace(self, arrangement=arrangement)

    def __repr__(self) -> str:
        return f"<Fit: {self.name}, {self.n or self.rows.given:,} rows>"
