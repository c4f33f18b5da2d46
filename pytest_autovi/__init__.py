"""Fail the build when a regression model's residuals show that it is misspecified.

Names load on first use, so that a pytest run which doesn't use them imports nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_autovi.checks.drift import check_drift as check_drift
    from pytest_autovi.checks.no_worse import check_no_worse as check_no_worse
    from pytest_autovi.checks.ready_made import (
        LineupScores as LineupScores,
        score_lineup as score_lineup,
        visual_p_value as visual_p_value,
    )
    from pytest_autovi.checks.residuals import check as check
    from pytest_autovi.checks.single import (
        null_residuals as null_residuals,
        vss as vss,
        vss_of_image as vss_of_image,
    )
    from pytest_autovi.compare.baseline import Baseline as Baseline
    from pytest_autovi.compare.history_figure import plot_history as plot_history
    from pytest_autovi.errors import CannotCheck as CannotCheck, ResidualsNotOk as ResidualsNotOk
    from pytest_autovi.findings import Finding as Finding
    from pytest_autovi.fits.families import Family as Family
    from pytest_autovi.fits.fit import Fit as Fit, Residuals as Residuals
    from pytest_autovi.fits.kinds.predictions import from_predictions as from_predictions
    from pytest_autovi.fits.kinds.residuals import from_residuals as from_residuals
    from pytest_autovi.fits.kinds.simulations import from_simulations as from_simulations
    from pytest_autovi.fits.registry import register as register
    from pytest_autovi.fixes.fix import Fix as Fix
    from pytest_autovi.fixes.search import suggest_fix as suggest_fix
    from pytest_autovi.keywords import (
        AssertNoDrift as AssertNoDrift,
        AssertResidualsNoWorse as AssertResidualsNoWorse,
        AssertResidualsOk as AssertResidualsOk,
    )
    from pytest_autovi.nulls.design import Design as Design
    from pytest_autovi.reports.figures.plots import (
        plot_attention as plot_attention,
        plot_density as plot_density,
        plot_features as plot_features,
        plot_lineup as plot_lineup,
        plot_pair as plot_pair,
        plot_rank as plot_rank,
        plot_report as plot_report,
        plot_resid as plot_resid,
    )
    from pytest_autovi.result import Result as Result

_HOMES = {
    "compare.baseline": "Baseline",
    "compare.history_figure": "plot_history",
    "checks.drift": "check_drift",
    "checks.no_worse": "check_no_worse",
    "checks.ready_made": "LineupScores score_lineup visual_p_value",
    "checks.residuals": "check",
    "checks.single": "null_residuals vss vss_of_image",
    "errors": "CannotCheck ResidualsNotOk",
    "fits.families": "Family",
    "fits.fit": "Fit Residuals",
    "fits.kinds.predictions": "from_predictions",
    "fits.kinds.residuals": "from_residuals",
    "fits.kinds.simulations": "from_simulations",
    "fits.registry": "register",
    "fixes.fix": "Fix",
    "fixes.search": "suggest_fix",
    "keywords": "AssertNoDrift AssertResidualsNoWorse AssertResidualsOk",
    "nulls.design": "Design",
    "reports.figures.plots": "plot_attention plot_density plot_features plot_lineup "
    "plot_pair plot_rank plot_report plot_resid",
    "findings": "Finding",
    "result": "Result",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        hint = f": it is a fixture, so take {name} as a test's argument"
        hint = hint if name.startswith("assert_") else ""
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
    value = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return list(__all__)
