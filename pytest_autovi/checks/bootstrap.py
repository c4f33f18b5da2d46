"""The papers' bootstrap: how the score varies when rows are resampled and the model refitted.

A resample draws about 63% of the rows, some of them repeatedly. Repeats would look like a pattern,
so each drawn row is used once.
"""

import math
from dataclasses import replace

import numpy as np

from pytest_autovi.arrays import Floats, log_density, rms
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.fits.errors import residuals_of
from pytest_autovi.nulls.noise import BOOTSTRAP, stream
from pytest_autovi.options import Options
from pytest_autovi.result import Result
from pytest_autovi.vision.network import network
from pytest_autovi.vision.plots import draw, draw_events
from pytest_autovi.vision.raster import Binning

_DRAWN = round(256 * (1 - math.exp(-1)))  # in 256ths
_FEATURES_KEPT = 100
_MAX_LOG_RATIO = 690  # the ratio stays finite, as JSON needs


def with_bootstrap(result: Result, lineup_rows: LineupRows, options: Options) -> Result:
    prepared, fit = lineup_rows.prepared, lineup_rows.prepared.fit
    if fit.refit is None:
        raise CannotCheck(
            f"boot_draws needs a refit function, which {fit.name} lacks. Leave it out."
        )
    bins = prepared.views[result.views.index(result.view)].bins
    ranks = np.argsort(prepared.order)
    rng = stream(options.seed, BOOTSTRAP)
    rasters: list[Floats] = []
    for _ in range(options.boot_draws):
        drawn = np.frombuffer(rng.bytes(fit.n), np.uint8) < _DRAWN
        rows = np.flatnonzero(drawn[ranks] & prepared.kept)
        try:
            again = residuals_of(fit.refit(rows), prepared.residuals.allowed, np.arange(len(rows)))
        except (ValueError, np.linalg.LinAlgError):
            continue
        binning, thinning = (
            [Binning.of(bins.take(rows))],
            max(len(rows) / len(lineup_rows.sample.rows), 1),
        )
        if again.chance is None:
            z = (again.values / (again.scale or rms(again.values) or 1)).astype(np.float32)
            rasters += draw(z[None], binning, lineup_rows.shown, thinning)
        else:
            rasters += draw_events(again.values[None], binning, again.chance, thinning)

    remarks = result.remarks
    if lost := options.boot_draws - len(rasters):
        remarks += (Fact("lost_resamples", count=lost, total=options.boot_draws),)
    if not rasters:
        return replace(result, remarks=remarks)
    boot, features = network(options.vss_model).read(np.concatenate(rasters)[:, 0])
    null, at = np.array(result.null_vss), np.array([result.vss])
    log_ratio = float(log_density(boot, at)[0] - log_density(null, at)[0])
    return replace(
        result,
        remarks=remarks,
        boot_vss=tuple(boot.tolist()),
        boot_p_value=(1 + int((null >= boot.mean()).sum())) / (1 + len(null)),
        boot_fail_share=float((boot > result.threshold).mean()),
        likelihood_ratio=math.exp(min(log_ratio, _MAX_LOG_RATIO)),
        plot_data=replace(
            result.plot_data, boot_features=features[:_FEATURES_KEPT].astype(np.float16)
        ),
    )
