"""statsmodels' MNLogit and OrderedModel: each class's probability, and an order's one slope."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.fits.fit import Constancy, Fit
from pytest_autovi.fits.kinds import new_rows, stored
from pytest_autovi.fits.kinds.columns import of_classes
from pytest_autovi.fits.several import Several
from pytest_autovi.nulls.design import Design
from pytest_autovi.patterns import NON_PROPORTIONAL_ODDS

_NEWTON_STEPS = 8


def in_sample(results: Any) -> Fit | Several:
    model, fields, labels = results.model, stored.common(results), _labels(results.model)
    stored.require_converged(results)
    chances, y = np.asarray(results.predict()), np.asarray(model.endog, np.intp)
    is_ordered = type(model).__name__ == "OrderedModel"
    whole = of_classes(np.array(labels)[y], chances, fields.pop("X"), type(model).__name__, labels)

    def own(part: Fit, is_first: bool) -> Fit:
        # An ordered model's slopes serve all classes, so fitting leaves each class's own in view.
        design = None if is_ordered else Design(model.exog, part.fitted * (1 - part.fitted))
        has_claim = is_ordered and is_first and len(labels) > 2
        claim = _constancy(results, labels) if has_claim else None
        return replace(part, **fields, design=design, constancy=claim, given=None, held_out=False)

    if isinstance(whole, Fit):
        return own(whole, is_first=True)
    parts = {name: own(part, not k) for k, (name, part) in enumerate(whole.parts().items())}
    return replace(whole, parts=parts.copy)


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit | Several:
    name, chances = f"{type(results.model).__name__}, held out", new_rows.predicted(results, X)
    if frame := stored.stored_frame(results.model):
        X = {k: X[k] for k in stored.columns_used(results.model.exog_names, frame)}
    return of_classes(y, chances, X, name, _labels(results.model))


def _labels(model: Any) -> list[str]:
    labels = model.labels if hasattr(model, "labels") else model._ynames_map.values()
    numbers = pd.to_numeric(pd.Series(list(labels), dtype=object), errors="coerce")
    is_whole = (numbers % 1 == 0).all()
    return [str(label) for label in (numbers.astype(int) if is_whole else labels)]


def _constancy(results: Any, labels: list[str]) -> Constancy:
    """A score test of a slope of its own at each cut (Peterson and Harrell, 1990)."""
    model, params = results.model, np.asarray(results.params)
    X, y, rows = (
        model.exog - model.exog.mean(axis=0),
        np.asarray(model.endog, np.intp),
        np.arange(model.nobs),
    )
    linear = model.predict(params, which="linpred")
    cuts = model.transform_threshold_params(params)[1:-1] - linear[:, None]
    below = model.cdf(cuts)
    slopes = model.pdf(cuts) / np.diff(below, prepend=0, append=1)[rows, y, None].clip(1e-12)
    places = np.arange(len(labels) - 1)
    by_cut = slopes * ((y[:, None] == places) * 1.0 - (y[:, None] == places + 1))
    own = Design(np.hstack([by_cut, X * by_cut.sum(axis=1, keepdims=True)])).projection()
    scores = own.residuals((X[:, :, None] * by_cut[:, None, 1:]).reshape(len(y), -1).T).T
    values = dict(zip(model.exog_names, params[: X.shape[1]].tolist(), strict=False))

    def by_part(k: int) -> dict[str, tuple[float, float]]:
        """With the other slopes held as they are."""
        columns, found = np.column_stack([np.ones(len(y)), -X[:, k]]), {}
        for cut in places:
            change = np.zeros(2)
            for _ in range(_NEWTON_STEPS):
                at = cuts[:, cut] + columns @ change
                chance = model.cdf(at).clip(1e-9, 1 - 1e-9)
                sd = np.sqrt(chance * (1 - chance))
                design = Design(columns, model.pdf(at) / sd)
                step = design.solve(((y <= cut) - chance) / sd)[0]
                change += step / max(np.std(columns @ step), 1)
            error = float(np.linalg.norm(design.influence([1])))
            found[f"for being above {labels[cut]}"] = (float(params[k] + change[1]), error)
        return found

    what = "log odds ratio" if model.distr.name == "logistic" else "coefficient"
    remedy = "a multinomial model (MNLogit), in which {name:name} has a slope for each class"
    return Constancy(
        NON_PROPORTIONAL_ODDS, values, scores.reshape(*X.shape, -1), by_part, what, remedy
    )
