"""lifelines' Cox and accelerated-failure-time models, with the frame of their fit."""

from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.data.rows import Rows
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import stored
from pytest_autovi.fits.survival import RiskSets, cox_fit, parametric_fit
from pytest_autovi.nulls.design import Design


def in_sample(model: Any) -> Fit:
    return held_out(model, None, None, None)


def held_out(model: Any, frame: Any, y: Any, family: str | None) -> Fit:
    name = type(model).__name__
    _require_its_own_rows(model, frame, y)
    time = frame[model.duration_col].to_numpy(np.float64)
    event = frame[model.event_col].to_numpy(bool) if model.event_col else np.ones(len(time), bool)
    entry = frame[model.entry_col].to_numpy(np.float64) if model.entry_col else None
    matrices = model.regressors.transform_df(frame)
    is_cox = name == "CoxPHFitter"
    params = model.params_ if not is_cox else model.params_.get("beta_", model.params_)
    main = "beta_" if is_cox else model._primary_parameter_name
    columns = matrices[main].drop(columns="Intercept", errors="ignore")
    values = (params if is_cox else params[main])[columns.columns].to_dict()
    rows = Rows(len(frame), labels=frame.index)
    every = {str(k): column.to_numpy() for (_, k), column in matrices.items()}
    used = {k: frame[k] for k in stored.columns_used(list(every), frame)}
    fields = {"X": stored.predictors(every, used, rows), "rows": rows, "name": name}
    if cluster := getattr(model, "cluster_col", None):
        fields |= stored.robust_errors("clustered", stored.clustered(frame[cluster].factorize()[0]))
    matrix = columns.to_numpy(np.float64)
    linear = matrix @ np.array([*values.values()])
    if is_cox:
        strata = frame.groupby(model.strata).ngroup().to_numpy() if model.strata else None
        design = Design(matrix, None, () if strata is None else (strata,), values)
        return cox_fit(RiskSets(time, event, entry, strata), design, linear, **fields)

    by_name = {key: params[key][matrices[key].columns].to_numpy() for key in params.index.levels[0]}
    arrays = {key: matrices[key].to_numpy() for key in by_name}
    hazards = np.zeros((2, len(time)))
    for k, times in ((0, entry), (1, time)):
        if times is not None:
            hazards[k] = model._cumulative_hazard(by_name, times.clip(1e-300), arrays) * (times > 0)
    return parametric_fit(event, hazards, Design(matrix, coefficients=values), -linear, **fields)


def _require_its_own_rows(model: Any, frame: Any, y: Any) -> None:
    name = type(model).__name__
    if not hasattr(model, "params_"):
        raise CannotCheck(f"This {name} isn't fitted.")
    is_plain = getattr(model, "baseline_estimation_method", "breslow") == "breslow"
    if (
        np.any(model.penalizer)
        or model.weights_col
        or model._censoring_type.name != "RIGHT"
        or not is_plain
    ):
        raise CannotCheck(
            f"This {name} has a penalizer, weights, a modelled baseline or other than right "
            "censoring, so its residuals have no known null. Check a fit without them."
        )
    if not isinstance(frame, pd.DataFrame) or y is not None:
        raise CannotCheck(
            f"A {name} keeps no rows. Give the frame that it was fitted to, and no y: "
            "check(model, frame)."
        )
    if not np.isclose(len(frame) * model.score(frame), model.log_likelihood_, rtol=1e-4):
        raise CannotCheck(
            f"This frame doesn't give the {name}'s own likelihood, so its rows or values differ. "
            "Give the frame that it was fitted to."
        )
