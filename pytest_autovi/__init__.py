"""Fail the build when a regression model's residuals show that it is misspecified.

Names load on first use, so that a pytest run which doesn't use them imports nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_autovi.baselines.baseline import Baseline
    from pytest_autovi.baselines.drift import check_drift
    from pytest_autovi.baselines.no_worse import check_no_worse
    from pytest_autovi.errors import CannotCheck, ResidualsNotOk
    from pytest_autovi.fits.fit import Fit
    from pytest_autovi.fits.predictions import from_predictions
    from pytest_autovi.fits.residuals import from_residuals
    from pytest_autovi.fits.simulations import from_simulations
    from pytest_autovi.lineup.check import check
    from pytest_autovi.lineup.ready_made import LineupScores, score_lineup, visual_p_value
    from pytest_autovi.lineup.result import Finding, Result
    from pytest_autovi.lineup.single import null_residuals, vss, vss_of_image
    from pytest_autovi.reports.plots import (
        plot_attention,
        plot_density,
        plot_features,
        plot_lineup,
        plot_pair,
        plot_rank,
        plot_report,
        plot_resid,
    )

_HOMES = {
    "Baseline": "baselines.baseline",
    "check_drift": "baselines.drift",
    "check_no_worse": "baselines.no_worse",
    "CannotCheck": "errors",
    "ResidualsNotOk": "errors",
    "Fit": "fits.fit",
    "from_predictions": "fits.predictions",
    "from_residuals": "fits.residuals",
    "from_simulations": "fits.simulations",
    "check": "lineup.check",
    "LineupScores": "lineup.ready_made",
    "score_lineup": "lineup.ready_made",
    "visual_p_value": "lineup.ready_made",
    "Finding": "lineup.result",
    "Result": "lineup.result",
    "null_residuals": "lineup.single",
    "vss": "lineup.single",
    "vss_of_image": "lineup.single",
}

__all__ = [
    "Baseline",
    "CannotCheck",
    "Finding",
    "Fit",
    "LineupScores",
    "ResidualsNotOk",
    "Result",
    "check",
    "check_drift",
    "check_no_worse",
    "from_predictions",
    "from_residuals",
    "from_simulations",
    "null_residuals",
    "plot_attention",
    "plot_density",
    "plot_features",
    "plot_lineup",
    "plot_pair",
    "plot_rank",
    "plot_report",
    "plot_resid",
    "score_lineup",
    "visual_p_value",
    "vss",
    "vss_of_image",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        hint = f": it is a fixture, so take {name} as a test's argument" * name.startswith(
            "assert_"
        )
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
    value = getattr(import_module(f"{__name__}.{_HOMES.get(name, 'reports.plots')}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return list(__all__)
