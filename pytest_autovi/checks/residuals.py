"""`check`: the lineup test of a model's residuals."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_autovi.checks.bootstrap import with_bootstrap
from pytest_autovi.checks.notes import notes_on, require_something_checked
from pytest_autovi.checks.outputs import check_each
from pytest_autovi.checks.plot_data import plot_data_of
from pytest_autovi.checks.prepare import prepare
from pytest_autovi.checks.verdict import conclude, focused, plotted_severity
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.detectors.plots import ResidualPlots
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.faults import fragile
from pytest_autovi.faults.costs import cost_of
from pytest_autovi.faults.fault import Fault, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.search import FAULTS, diagnose
from pytest_autovi.findings import PlotData
from pytest_autovi.fits.estimates import places_named
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.losses import metrics_of
from pytest_autovi.fits.partitions import Partitions
from pytest_autovi.fits.registry import as_fits
from pytest_autovi.lineup.lineup import LINEUP, Lineup
from pytest_autovi.lineup.max_t import max_t
from pytest_autovi.lineup.severity import rank
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.options import Options
from pytest_autovi.patterns import OF_THE_MEAN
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
    focus: str | Iterable[str] | None = None,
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
        "interaction", "dependence", "non-proportional hazards", "non-proportional odds"
    against : "auto" for the fitted values and each predictor, or the names of the views
    extra : a mapping or frame of further views
    time, groups, coords : how the rows are arranged, to test for dependence or to allow it. One
        value a row; `coords` has two columns. A datetime index serves as `time`.
    focus : the terms or columns whose coefficients you will report. Only what biases those, or
        makes their intervals too narrow, then fails; other faults become notes.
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


def _lineups(
    lineup_rows: LineupRows, null: NullModel, options: Options
) -> tuple[ResidualPlots, list[Lineup], list[Fault | None]]:
    """The network's detector; every lineup; and each statistic's fault, or None for the network."""
    prepared, sample = lineup_rows.prepared, lineup_rows.sample
    chance = prepared.residuals.chance
    plots = ResidualPlots(
        prepared.views,
        sample.rows,
        lineup_rows.bins,
        lineup_rows.shown,
        network(options.vss_model),
        None if chance is None else (chance, lineup_rows.scale),
    )
    tests: list[tuple[Any, Any]] = [(None, plots)]
    tests += [(fault, test) for fault in FAULTS for test in fault.tests(lineup_rows, null)]
    tests.sort(key=lambda pair: isinstance(pair[1], Lineup))
    main = Lineup(
        lineup_rows.real,
        partial(null(sample).draw, lineup_rows.noise),
        [test for _, test in tests if isinstance(test, Detector)],
        rescale=prepared.residuals.scale is None,
        every_row=lineup_rows.z if lineup_rows.is_sampled else None,
    )
    others = [test for _, test in tests if isinstance(test, Lineup)]
    return plots, [main, *others], [fault for fault, test in tests for _ in test.weights]


def _own_remedy(symptom: Symptom, fit: Fit) -> Fact:
    key = symptom.view if symptom.pattern in OF_THE_MEAN else symptom.pattern
    return fit.remedies.get(key or "", symptom.remedy)


def _check_one(fit: Fit, options: Options) -> Result:
    places = places_named(fit, options.focus) if options.focus else []
    prepared, notes = prepare(fit, options)
    views, lineup_rows = prepared.views, LineupRows(prepared, options.seed)
    for null in prepared.residuals.nulls:
        plots, parts, owners = _lineups(lineup_rows, null, options)
        outcome = max_t(parts, options, prepared.residuals.available)
        if outcome.p_value > options.alpha:
            break

    symptoms: list[Symptom] = []
    if outcome.p_value <= options.alpha:
        significant = [owners[k] for k in outcome.significant]
        likeliest, *others = diagnose(prepared, [*dict.fromkeys(filter(None, significant))])
        # A pattern that the network rates as large enough fails, even if no fault measures it well.
        seen = min(plotted_severity(outcome, len(views), fit.n), options.min_severity, key=rank)
        symptoms = [replace(likeliest, severity=max(likeliest.severity, seen, key=rank)), *others]
        symptoms = [
            replace(s, cost=cost_of(s, prepared), remedy=_own_remedy(s, fit)) for s in symptoms
        ]

    p_value = None
    if places:
        p_value, symptoms, harmless = focused(prepared, places, symptoms, outcome.p_value, options)
        notes += harmless
    if all(rank(s.severity) < rank(options.min_severity) for s in symptoms):
        notes += fragile.notes(lineup_rows, places)

    def plot_data(view: int, reported: Sequence[Symptom]) -> PlotData:
        lineup = parts[0].first_plots(whole=(prepared.residuals.available or LINEUP) >= LINEUP - 1)
        return plot_data_of(lineup_rows, plots, lineup, view, reported, options.vss_model)

    result = conclude(
        outcome,
        options,
        [view.name for view in views],
        [name for part in parts for name in part.names],
        symptoms,
        notes + notes_on(lineup_rows, options),
        plot_data,
        p_of_focus=p_value,
        focus=options.focus,
        n=fit.n,
        n_dropped=fit.rows.dropped,
        model=fit.name,
        metrics=None if fit.is_censored else metrics_of(fit),
    )
    if result.passed:
        require_something_checked(prepared, options.alpha)
    return with_bootstrap(result, lineup_rows, options) if options.boot_draws else result
