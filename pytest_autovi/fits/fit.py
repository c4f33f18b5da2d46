"""What every kind of model becomes. Nothing after this step knows which kind it was."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.rows import Rows
from pytest_autovi.fits.variables import variables, vector
from pytest_autovi.options import HETEROSKEDASTICITY, NON_NORMALITY

MEAN_ONLY = frozenset({HETEROSKEDASTICITY, NON_NORMALITY})


@dataclass(frozen=True)
class Symptom:
    """A measured departure, which becomes a finding if the check fails."""

    pattern: str
    surprise: float  # about -log of its own p-value
    divergence: float  # its KL, summed over rows
    description: str
    advice: str
    view: str | None = None  # None for one that shows in every view
    at_least: str = "weak"  # a severity that it has whatever its divergence


@dataclass(frozen=True, kw_only=True, eq=False)
class Origin:
    """What a built-in kind knows beyond its residuals."""

    y: Floats | None = None
    rows: Rows | None = None
    weights: Floats | None = None
    target: str | None = None
    family: str | None = None
    in_sample: bool = True
    unit: str = "residual"  # the label of the y axis; "residual" means the data's own units
    notes: tuple[str, ...] = ()
    allowed: frozenset[str] = frozenset()  # patterns that the model makes no claim about
    pearson: Floats | None = None  # errors that average zero, where `resid` is a transform of them
    symptoms: tuple[Symptom, ...] = ()  # faults that only this kind can name

    # Without `Fit.nulls`, a null is noise that has been through the fit: what it has in the span
    # of `design`, whose rows are scaled by `design_scale`, is taken out.
    design: Floats | None = None
    design_scale: Floats | None = None
    coupling: float = 1.0  # the correlation of `resid` with the errors that the fit minimised
    scale: float | None = None  # the SD that `resid` should have, if the model says
    binary: bool = False  # `resid` is y - fitted, for a y that is 1 with chance `fitted`

    # For kinds whose residuals depend on what is allowed: (allow, row order) -> the fit to test.
    under: "Callable[[frozenset[str], Ints], Fit] | None" = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """A model's residuals, and the residuals that it would have if it were right.

    Provisional: the fields may change between minor versions.

    Parameters
    ----------
    fitted, resid : one finite number a row
    nulls : a function ``(rng, count)`` that returns ``count`` rows of null residuals, or an array
        of them with shape (draws, rows). Without it, nulls are independent normal noise.
    X : a frame or mapping of predictors, each of which becomes a view
    refit : a function from row positions to the `Fit` of those rows; `boot_draws` needs it
    name : what reports call the model
    origin : used by the built-in kinds; leave it out
    """

    fitted: Floats
    resid: Floats
    nulls: Callable[[np.random.Generator, int], Any] | Floats | None = None
    X: Any = None
    refit: "Callable[[Ints], Fit] | None" = None
    name: str = "custom fit"
    origin: Origin = field(default_factory=Origin)

    def __post_init__(self) -> None:
        fitted, resid = vector(self.fitted, "fitted"), vector(self.resid, "resid")
        if len(fitted) != len(resid):
            raise CannotCheck(f"fitted has {len(fitted):,} rows, but resid has {len(resid):,}.")
        if np.isnan(fitted.sum() + resid.sum()):
            raise CannotCheck(
                "Some fitted values or residuals are missing. Drop incomplete rows before fitting "
                "(missing='drop' in statsmodels), and check that the fit converged."
            )
        object.__setattr__(self, "fitted", fitted)
        object.__setattr__(self, "resid", resid)
        object.__setattr__(self, "X", variables(self.X, len(resid)))

    @property
    def n(self) -> int:
        return len(self.resid)

    @property
    def y(self) -> Floats:
        return self.fitted + self.resid if self.origin.y is None else self.origin.y

    @property
    def rows(self) -> Rows:
        return self.origin.rows or Rows(self.n)

    def under(self, allow: frozenset[str], order: Ints) -> "Fit":
        """The fit to test when `allow` is accepted."""
        return self.origin.under(allow, order) if self.origin.under else self

    def __repr__(self) -> str:
        return f"<Fit: {self.name}, {self.n:,} rows>"
