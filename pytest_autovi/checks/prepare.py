"""A model made ready for the test, or refused if it can't be judged."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, rms
from pytest_autovi.checks.requirements import require_predictions, require_residuals, require_rows
from pytest_autovi.data.columns import MOST_ROWS_NAMED, variable
from pytest_autovi.data.terms import names_in
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.faults import interaction, outliers
from pytest_autovi.faults.fault import CLEAR
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.fits.errors import refitted, residuals_of
from pytest_autovi.fits.fit import Fit, Residuals
from pytest_autovi.nulls.design import Design, Projection
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.nulls.wild import Wild, WildCluster
from pytest_autovi.options import Options
from pytest_autovi.patterns import (
    DEPENDENCE,
    DISPERSION,
    INTERACTION,
    OUTLIERS,
    SPREAD_AND_SHAPE,
)
from pytest_autovi.views.arrangement import Arrangement
from pytest_autovi.views.order import row_order
from pytest_autovi.views.view import choose_views

# Time and space are cut into this many blocks: few, so that neighbours share one, yet enough for
# their signs to make many different nulls. A smaller alpha gets more.
_BLOCKS = 16
_SPARE_CLUSTERS = 4  # beyond those whose signs could only just reach alpha

_NO_ROWS = np.empty(0, np.intp)
_ACCEPTED_INTERACTIONS, _MOST_ROWS_WITH_INTERACTIONS = 5, 2_000_000


def prepare(fit: Fit, options: Options) -> tuple[PreparedFit, list[Fact]]:
    """The prepared fit, and notes on what was left out or assumed."""
    require_predictions(fit)
    require_rows(fit.n, fit.rows.dropped)
    outcome = fit.outcome
    require_residuals(outcome, fit.fitted)
    extra = fit.rows.columns(options.extra, "extra")
    if extra:  # a whole frame often still holds the outcome, and residuals always rise with that
        own = names_in(fit.target or "")
        own = own if len(set(own) - {"np"}) == 1 else ()
        extra = {
            k: v for k, v in extra.items() if k not in own and not np.array_equal(v.values, outcome)
        }
    arrangement, notes = arrangement_of(fit, options), list(fit.notes)

    keys = [column.values for column in (*fit.X.values(), *extra.values())] + arrangement.keys()
    # In sample, fitted values add nothing to the predictors but rounding noise.
    keys += [fit.fitted] if fit.held_out or not fit.X else []
    order = row_order(keys if fit.weights is None else [*keys, fit.weights], outcome)

    is_given = any(v is not None for v in (options.time, options.groups, options.coords))
    if is_given and fit.arrangement and DEPENDENCE in fit.allow and not options.focus:
        notes.append(Fact("own_arrangement"))
    allowed = options.allow | fit.allow
    clustered = DEPENDENCE in allowed and bool(arrangement)
    if clustered:
        allowed |= SPREAD_AND_SHAPE | {DISPERSION}
    residuals = residuals_of(fit, allowed, order)
    if clustered and not residuals.keeps_dependence:
        residuals = _keeping_dependence(residuals, arrangement, options.alpha)
    elif DEPENDENCE in allowed and not residuals.keeps_dependence:
        if DEPENDENCE in fit.allow:
            raise CannotCheck(
                f"{fit.name} says that its rows depend on each other. Say how these are arranged, "
                "with groups=, time= or coords=."
            )
        notes.append(Fact("no_arrangement"))

    axis = next(v for v in (fit.axis, residuals.axis, fit.fitted) if v is not None)
    # Without a slope, fitted values differ only by rounding, and that has no pattern to show.
    if abs(axis[0] - axis[-1]) < 1e-9 * rms(fit.resid) and np.ptp(axis) < 1e-10 * np.ptp(outcome):
        axis = np.full(fit.n, axis.mean())
    views, left_out = choose_views(axis, fit.X, extra, options.against)
    prepared = PreparedFit(fit, residuals, views, order, arrangement, allowed, _NO_ROWS)
    if OUTLIERS in options.allow and residuals.chance is None:
        prepared = _without_outliers(prepared)
        if len(prepared.aside):
            rows = fit.rows.as_given(prepared.aside[:MOST_ROWS_NAMED])
            notes.append(Fact("outliers_set_aside", count=len(prepared.aside), rows=rows))
    if INTERACTION in options.allow and residuals.chance is None and not residuals.keeps_dependence:
        prepared = _without_interactions(prepared)
    return prepared, notes + left_out


def arrangement_of(fit: Fit, options: Options) -> Arrangement:
    """What the user says of the rows, and then what the model knows."""
    known, time = fit.arrangement, options.time
    groups = options.groups
    if time is None and not known and fit.rows.labels is not None:
        time, series = _dates_in(fit.rows.labels)
        groups = series if groups is None else groups
    if time is None and groups is None and options.coords is None:
        return known
    given = Arrangement.of(fit.rows, time, groups, options.coords)
    if known and DEPENDENCE in fit.allow:
        return known  # its standard errors rest on this arrangement, and no other
    return replace(
        given,
        time=known.time if given.time is None else given.time,
        groups=known.groups if given.groups is None else given.groups,
    )


def _dates_in(index: Any) -> tuple[Any, Any]:
    """An index's dates, as `time`; and, if it has one other level, that as `groups`."""
    levels = [index.get_level_values(k) for k in range(index.nlevels)]
    kinds = ("datetime64", "datetime", "date", "period", "timedelta64")
    dated = [level for level in levels if level.inferred_type in kinds and level.notna().any()]
    if not dated:
        return None, None
    days = variable(dated[0], "time")
    # Rows with no date count as one more time, after all the others.
    days = replace(days, values=np.nan_to_num(days.values, nan=np.nanmax(days.values) + 1))
    others = [level for level in levels if level is not dated[0] and level.notna().all()]
    series = {others[0].name or "groups": others[0].astype(str)} if len(others) == 1 else None
    return {dated[0].name or "time": days}, series


def _keeping_dependence(residuals: Residuals, arrangement: Arrangement, alpha: float) -> Residuals:
    least = math.ceil(math.log2(1 / alpha)) + _SPARE_CLUSTERS
    ways = arrangement.clusterings(max(_BLOCKS, least + _SPARE_CLUSTERS))
    for clusters in ways:
        sizes = np.bincount(clusters)
        # A cluster with most of the rows leaves the others next to no say.
        count = min(len(sizes), round(2 * sizes.sum() ** 2 / (sizes @ sizes)))
        if count < least:
            unequal = f" ({len(sizes):,}, but a few hold most rows)" if count < len(sizes) else ""
            raise CannotCheck(
                f"Too few clusters: there are in effect {count}{unequal}, and nulls that keep "
                f"their dependence need {least} to reach alpha = {alpha:g}. Put the clusters into "
                "the model as fixed effects, with plain or HC3 standard errors, or use a baseline."
            )
    by_cluster = (partial(WildCluster, clusters=clusters) for clusters in ways)
    skewed = (null for null in residuals.nulls if null is not Wild)
    nulls: tuple[NullModel, ...] = (*by_cluster, *skewed)
    return replace(residuals, nulls=nulls, clusters=tuple(ways), counts=None)


def _without_outliers(prepared: PreparedFit) -> PreparedFit:
    """Their residuals become zero, and the others' are those of a fit without them."""
    residuals = prepared.residuals
    trimmed = prepared.trimmed
    rows, evidence = outliers.wild(prepared.fit, trimmed.sizes, np.arange(prepared.fit.n))
    rows = rows if evidence >= CLEAR else rows[:0]
    if not residuals.allowed & SPREAD_AND_SHAPE:
        rows = np.union1d(rows, trimmed.far)
    if not len(rows):
        return prepared
    kept = np.ones(prepared.fit.n)
    kept[rows] = 0
    design = residuals.design.scaled(kept) if residuals.design else None
    return replace(_with(prepared, residuals.values * kept, design, kept), aside=rows)


def _without_interactions(prepared: PreparedFit) -> PreparedFit:
    """Clear products are fitted, or their trace in the plots would fail as another pattern."""
    residuals, n = prepared.residuals, prepared.fit.n
    if n > _MOST_ROWS_WITH_INTERACTIONS:
        raise CannotCheck(
            f"allow='interaction' takes up to {_MOST_ROWS_WITH_INTERACTIONS:,} rows. Sample them."
        )
    projection, found = Projection.of(residuals.design, np.arange(n)), []
    for _ in range(_ACCEPTED_INTERACTIONS):
        errors = projection.residuals(residuals.values)
        likeliest = interaction.likeliest(errors, prepared.views, projection)
        if likeliest is None or likeliest[1].evidence < CLEAR / 2:
            break
        found.append(likeliest[1].basis)
        projection = projection.with_columns(found[-1])
    if not found:
        return prepared
    old = residuals.design or Design(np.empty((n, 0)))
    scale = np.ones(n) if old.scale is None else np.where(old.scale == 0, 1, old.scale)
    design = replace(old, matrix=np.column_stack([old.matrix, np.hstack(found) / scale[:, None]]))
    return _with(prepared, residuals.values, design, 1.0)


def _with(prepared: PreparedFit, values: Floats, design: Design | None, kept: Any) -> PreparedFit:
    errors = None if prepared.residuals.errors is None else prepared.residuals.errors * kept
    changed = replace(
        prepared.residuals, values=refitted(values, design), design=design, errors=errors
    )
    return replace(prepared, residuals=changed)
