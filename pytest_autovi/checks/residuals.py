"""`check`: the lineup test of a model's residuals."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_autovi.checks.bootstrap import with_bootstrap
from pytest_autovi.checks.case import case_of
from pytest_autovi.checks.lineups import Lineups
from pytest_autovi.checks.notes import notes_on, require_something_checked
from pytest_autovi.checks.outputs import check_each
from pytest_autovi.checks.plot_data import plot_data_of
from pytest_autovi.checks.verdict import conclude, plotted_severity
from pytest_autovi.diagnosis.diagnose import diagnose
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Symptom
from pytest_autovi.findings import PlotData
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.losses import metrics_of
from pytest_autovi.fits.partitions import Partitions
from pytest_autovi.fits.registry import as_fits
from pytest_autovi.lineup.lineup import LINEUP
from pytest_autovi.lineup.max_t import max_t
from pytest_autovi.lineup.severity import rank, severity_of_divergence
from pytest_autovi.options import Options
from pytest_autovi.result import Result
from pytest_autovi.vision.network import network


def check(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    alpha: float = 0.05,
    allow: str | Iterable[str] = (),
    against: str | Iterable[str] = "auto",
    extra: Any = None,
    time: Any = None,
    groups: Any = None,
    coords: Any = None,
    family: str | None = None,
    min_severity: str = "moderate",
    null_draws: int | None = None,
    boot_draws: int = 0,
    seed: int = 0,
    vss_model: str | os.PathLike[str] | None = None,
) -> Result:
    """Test whether a model's residual plots stand out from those of a correct model.

    Parameters
    ----------
    model : a fitted statsmodels result; a model with `predict`, with held-out `X` and `y`; or a
        `Fit`, such as `from_predictions` gives
    alpha : how often a correct model may fail
    allow : patterns to accept: "non-normality", "heteroskedasticity", "dispersion", "outliers",
        "interaction", "dependence"
    against : "auto" for the fitted values and each predictor, or the names of the views
    extra : a mapping or frame of further views
    time, groups, coords : how the rows are arranged, to test for dependence or to allow it. One
        value a row; `coords` has two columns. A datetime index serves as `time`.
    family : the distribution that held-out predictions are held to
    min_severity : the least severity that fails: "weak", "moderate" or "strong"
    null_draws : how many null plots; by default, as many as the verdict needs
    boot_draws : how many bootstrap refits; they never change the verdict
    seed : of the null plots
    vss_model : the path of your own .tflite network

    Raises
    ------
    CannotCheck
        If there can be no verdict. The message names the cause and the way out.

    References
    ----------
    Li, Cook, Tanaka, VanderPlas and Ackermann, "Automated Assessment of Residual Plots with
    Computer Vision Models", arXiv:2411.01001.

    Examples
    --------
    >>> import statsmodels.api as sm
    >>> engel = sm.datasets.engel.load().data
    >>> result = check(sm.OLS.from_formula("foodexp ~ income", engel).fit())
    >>> result.passed, result.findings[0].pattern
    (False, 'heteroskedasticity')
    """
    given, defaults = locals(), check.__kwdefaults__ or {}
    options = Options.of(
        {k: given[k] for k, default in defaults.items() if given[k] is not default}
    )
    if isinstance(model, Partitions):
        raise CannotCheck("A residual check needs its rows in memory. Compute a sample of them.")
    fits = as_fits(model, X, y, options.family)
    if isinstance(fits, Fit):
        return _check_one(fits, options)
    checks: Any = {name: partial(_check_one, fit) for name, fit in fits.parts().items()}
    result = replace(check_each(checks, options), model=fits.name)
    return replace(result, metrics=metrics_of(fits.joint)) if fits.joint else result


def _check_one(fit: Fit, options: Options) -> Result:
    case, notes = case_of(fit, options)
    views = case.views
    lineups = Lineups(case, options.seed, network(options.vss_model))
    for null in case.residuals.nulls:
        plots, parts = lineups.under(null)
        outcome = max_t(parts, options, case.residuals.available)
        if outcome.p_value > options.alpha:
            break

    symptoms: list[Symptom] = []
    if outcome.p_value <= options.alpha:
        seen = plotted_severity(outcome, len(views), fit.n)
        for symptom in diagnose(case):
            severities = [symptom.at_least, severity_of_divergence(symptom.divergence, fit.n)]
            # What the network saw goes to the likeliest cause.
            severity = max(severities if symptoms else [*severities, seen], key=rank)
            symptoms.append(replace(symptom, at_least=severity))

    def plot_data(view: int, reported: Sequence[Symptom]) -> PlotData:
        lineup = parts[0].first_plots(whole=(case.residuals.available or LINEUP) >= LINEUP - 1)
        return plot_data_of(lineups, plots, lineup, view, reported, options.vss_model)

    result = conclude(
        outcome,
        options,
        [view.name for view in views],
        [name for part in parts for name in part.names],
        symptoms,
        notes + notes_on(lineups, options),
        plot_data,
        n=fit.n,
        n_dropped=fit.rows.dropped,
        model=fit.name,
        metrics=metrics_of(fit),
    )
    if result.passed:
        require_something_checked(case, options.alpha)
    return with_bootstrap(result, lineups, options) if options.boot_draws else result
