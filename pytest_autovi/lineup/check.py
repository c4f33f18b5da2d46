"""`check`: the lineup test of a model's residuals."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.fit import Symptom
from pytest_autovi.fits.variables import FITTED
from pytest_autovi.lineup import contest
from pytest_autovi.lineup.bootstrap import with_bootstrap
from pytest_autovi.lineup.case import Case, canvas_for
from pytest_autovi.lineup.contest import LINEUP, Contest, Plots
from pytest_autovi.lineup.diagnosis import CLEAR, diagnose
from pytest_autovi.lineup.notes import notes_on
from pytest_autovi.lineup.result import Result
from pytest_autovi.lineup.severity import severity_of_divergence
from pytest_autovi.lineup.shape import shape_symptom
from pytest_autovi.lineup.sketch import EXTREMES, POINTS, Sketch
from pytest_autovi.lineup.verdict import Subject, conclude
from pytest_autovi.options import NON_NORMALITY, Options
from pytest_autovi.vision.network import network
from pytest_autovi.vision.reading import Reading, borrowed

# Nulls come in batches of about this many residuals, and this many rasters, to stay in cache.
_RESIDUALS_AT_ONCE = 100_000
_RASTERS_AT_ONCE = 100

# A view whose score is this far below the best one's is unlikely to be where the fault is.
_RUNNER_UP = 0.8

# A column's name tells the user more than the fitted values do, so it wins a near tie.
_VAGUE = 0.85


def check(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    alpha: float = 0.05,
    allow: str | Iterable[str] = (),
    against: str | Iterable[str] = "auto",
    extra: Any = None,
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
    allow : patterns to accept: "non-normality", "heteroskedasticity", "dispersion"
    against : "auto" for the fitted values and each predictor, or the names of the views
    extra : a mapping or frame of further views, such as time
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
    options = Options.of(
        {
            "alpha": alpha,
            "allow": allow,
            "against": against,
            "extra": extra,
            "family": family,
            "min_severity": min_severity,
            "null_draws": null_draws,
            "boot_draws": boot_draws,
            "seed": seed,
            "vss_model": vss_model,
        }
    )
    case = Case.of(model, X, y, options)
    fit, views, nulls = case.fit, case.views, case.nulls
    canvases = case.canvases(nulls.rows)
    size = int(canvases[0].n)
    if nulls.rows is not None and size == fit.n:
        real = case.plots(case.z[None, nulls.rows], canvases)
    else:
        real = case.plots(case.z[None], case.canvases())
    known = _unplotted_symptoms(case)
    if known and case.reading is not Reading.ALL:
        real = replace(real, at_least=contest.score_of_surprise(max(s.surprise for s in known)))

    points = np.arange(size) if size <= POINTS else np.arange(POINTS) * size // POINTS
    lineup: list[Floats] = []

    def draw(count: int) -> Plots:
        z = nulls.draw(count)
        if missing := LINEUP - 1 - sum(map(len, lineup)):
            lineup.append(z[:missing].take(points, axis=1))
        plots = case.plots(z, canvases)
        if nulls.draw_again:
            again = case.plots(nulls.draw_again(count), canvases)
            return replace(plots, at_least=again.read(network(options.vss_model))[0])
        return plots

    most = min(_RESIDUALS_AT_ONCE // size, max(_RASTERS_AT_ONCE // len(views), LINEUP))
    at_once = most // LINEUP * LINEUP or max(most, 1)  # whole batches for the network
    outcome = contest.run(real, draw, options, at_once=at_once, available=nulls.available)

    def symptoms() -> list[Symptom]:
        favour = np.where(outcome.margins > outcome.margins.max() - _RUNNER_UP, 1, 0.5)
        favour[0] *= _VAGUE if views[0].name == FITTED else 1
        return diagnose(fit, views, case.allowed, favour, known)

    def sketch(shown: int) -> Sketch:
        rows = points if nulls.rows is None else nulls.rows[points]
        return _sketch(
            case, outcome, shown, rows, np.concatenate(lineup), real.rasters[shown][0], options
        )

    names = tuple(view.name for view in views)
    subject = Subject(
        "residuals", fit.name, names, fit.n, fit.rows.dropped, fit.n, notes_on(case, options)
    )
    result = conclude(subject, outcome, options, symptoms, sketch)
    return with_bootstrap(result, case, options) if options.boot_draws else result


def _unplotted_symptoms(case: Case) -> list[Symptom]:
    """Faults that are measured apart from the plot.

    Where only the plot's mean is read, these keep up the model's other claims. Each is built to
    be less surprising than chance when its claim holds, so it adds next to nothing to alpha.
    """
    fit = case.fit
    found = list(fit.origin.symptoms)
    if case.spread is not None and NON_NORMALITY not in case.allowed:
        plain = fit.resid if fit.origin.unit == "residual" else None
        found.append(shape_symptom(case.z / case.spread, plain, slack=True))
    if case.reading is Reading.ALL:
        return found
    return [
        replace(s, at_least=severity_of_divergence(s.divergence, fit.n))
        if s.surprise > CLEAR and s.at_least == "weak"
        else s
        for s in found
    ]


def _sketch(
    case: Case,
    outcome: Contest,
    shown: int,
    rows: Floats,
    nulls: Floats,
    raster: Floats,
    options: Options,
) -> Sketch:
    view, z = case.views[shown], case.z
    totals = view.canvas.totals
    variance = totals
    if known := canvas_for(case.fit, view.canvas).known:
        variance = known.variances
    elif case.reading is Reading.MEAN:
        variance = borrowed(view.sums(z * z), totals)
    far = np.argpartition(np.abs(z), -EXTREMES)[-EXTREMES:] if len(z) > len(rows) else rows[:0]
    return Sketch(
        axis=view.variable.take(rows[:0]),
        unit=case.fit.origin.unit,
        scale=case.scale,
        x=view.x[rows],
        z=z[rows].astype(np.float32),
        nulls=nulls.clip(-6e4, 6e4).astype(np.float16),
        extremes=np.array([view.x[far], z[far]]),
        totals=totals,
        centres=view.centres,
        means=view.means(z),
        noise=variance / np.maximum(totals, 1) ** 2,
        missing=view.has_missing,
        raster=raster.copy(),
        features=outcome.features[shown].astype(np.float16),
        vss_model=options.vss_model,
    )
