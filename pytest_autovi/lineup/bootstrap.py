"""The papers' bootstrap: how the score varies when rows are resampled and the model refitted."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from pytest_autovi.arrays import Floats
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.variables import FITTED, Variable
from pytest_autovi.lineup.case import Case, canvas_for
from pytest_autovi.lineup.nulls import standardised
from pytest_autovi.lineup.result import Result
from pytest_autovi.lineup.streams import BOOTSTRAP, stream
from pytest_autovi.lineup.views import View
from pytest_autovi.options import Options
from pytest_autovi.vision.network import network

_FEATURES_KEPT = 100
_MAX_LOG_RATIO = 690  # the ratio stays finite, as JSON needs


def with_bootstrap(result: Result, case: Case, options: Options) -> Result:
    fit, n = case.fit, case.fit.n
    if fit.refit is None:
        raise CannotCheck(
            "boot_draws needs a Fit with a refit function. Give one, or leave it out."
        )
    view = case.views[result.views.index(result.view)]
    rng, reader = stream(options.seed, BOOTSTRAP), network(options.vss_model)
    vss, features = [], []
    for _ in range(options.boot_draws):
        rows = case.order[np.sort(rng.integers(0, n, n))]
        try:
            again = fit.refit(rows).under(options.allow, np.arange(n))
        except (ValueError, np.linalg.LinAlgError):
            continue
        if view.name == FITTED:
            canvas = View.of(FITTED, Variable(again.fitted)).canvas
        else:
            canvas = view.canvas_of(rows)
        z = standardised(fit, again.resid)[None]
        score, seen = case.plots(z, [canvas_for(again, canvas)]).read(reader)
        vss.append(float(score[0, 0]))
        features.append(seen[0, 0])

    notes = result.notes
    if lost := options.boot_draws - len(vss):
        notes += (f"{lost} of the {options.boot_draws} bootstrap resamples couldn't be fitted.",)
    if not vss:
        return replace(result, notes=notes)
    boot, null = np.array(vss), np.array(result.null_vss)
    log_ratio = log_density(boot, np.array([result.vss])) - log_density(
        null, np.array([result.vss])
    )
    return replace(
        result,
        notes=notes,
        boot_vss=tuple(vss),
        boot_p_value=(1 + int((null >= boot.mean()).sum())) / (1 + len(null)),
        boot_fail_share=float((boot > result.threshold).mean()),
        likelihood_ratio=math.exp(min(float(log_ratio[0]), _MAX_LOG_RATIO)),
        sketch=replace(
            result.sketch, boot_features=np.array(features[:_FEATURES_KEPT], np.float16)
        ),
    )


def log_density(sample: Floats, at: Floats) -> Floats:
    """A Gaussian kernel estimate at Silverman's bandwidth, which copes with a constant sample."""
    sample = sample[:5000]
    width = max(1.06 * float(sample.std()) * len(sample) ** -0.2, 0.01)
    exponents = -0.5 * ((at[:, None] - sample) / width) ** 2
    return np.asarray(
        logsumexp(exponents, axis=1) - math.log(len(sample) * width * math.sqrt(math.tau))
    )
