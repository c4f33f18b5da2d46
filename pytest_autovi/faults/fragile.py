"""Coefficients that rest on a few rows, or that collinear columns leave open."""

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.facts import Fact
from pytest_autovi.faults.costs import moved_by_rows, movement
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.fits.estimates import Estimates

_MOST_ROWS = 3
_COLLINEAR = 10  # the customary line for a variance inflation factor
_SCREENED_ROWS = 100


def notes(lineup: LineupRows, focus: list[int]) -> list[Fact]:
    """`focus` holds the places of the coefficients that matter; none for all."""
    if lineup.prepared.fit.regression is None:
        return []
    return [*_deciding_rows(lineup, focus), *_collinearity(lineup, focus)]


def _deciding_rows(lineup: LineupRows, focus: list[int]) -> list[Fact]:
    """Those that move a coefficient by a standard error, and any that pull half as hard."""
    fit, leverage = lineup.prepared.fit, lineup.sample.projection.leverage
    thinned = len(leverage) / fit.n
    if (thinned * leverage * np.square(lineup.real / (1 - leverage))).max() < 0.8:
        return []  # by Cook's distance, no row moves any coefficient that far
    estimates = Estimates.of(fit)
    stated = estimates.stated_errors()
    if not (places := [k for k in focus or estimates.slopes if stated[k] > 0]):
        return []
    pulls = estimates.scores(places) / np.sqrt(1 - estimates.leverage)[:, None] / stated[places]
    row, column = np.unravel_index(np.abs(pulls).argmax(), pulls.shape)
    if abs(pulls[row, column]) < 1:
        return []
    alike = pulls[:, column] / pulls[row, column]
    rows = np.argsort(-alike)[: min(np.count_nonzero(alike > 0.5), _MOST_ROWS)]
    rest, k = Estimates.of(fit, np.delete(np.arange(fit.n), rows)).refitted(), places[column]
    moved = movement(estimates, k, float(rest.values[k] - estimates.values[k]), float(stated[k]))
    cost = moved_by_rows("them" if len(rows) > 1 else "it", moved)
    text = "Much rests on {count:rows}, at {rows:at}: {cost:say}."
    return [Fact("deciding_rows", text, count=len(rows), rows=fit.rows.as_given(rows), cost=cost)]


def _collinearity(lineup: LineupRows, focus: list[int]) -> list[Fact]:
    """Among plain columns: powers, products and dummies are collinear by their making."""
    fit = lineup.prepared.fit
    assert fit.design is not None
    names = list(fit.design.coefficients)
    plain = [k for k, name in enumerate(names) if name in fit.X]
    if len(plain) < 2:
        return []
    screened = lineup.sample.rows[:: -(-len(lineup.real) // (_SCREENED_ROWS + 4 * len(plain)))]
    if _inflation(fit.design.matrix.take(screened, axis=0)[:, plain]).max() < _COLLINEAR / 2:
        return []
    estimates = Estimates.of(fit)
    inflation, stated = _inflation(fit.design.matrix[:, plain]), estimates.stated_errors()
    unsure = [
        (float(factor), names[k])
        for k, factor in zip(plain, inflation, strict=True)
        if factor > _COLLINEAR
        and k in (focus or plain)
        and abs(estimates.values[k]) < 2 * stated[k]
    ]
    if not unsure:
        return []
    factor, term = max(unsure)
    text = (
        "Collinearity leaves the sign of {term:name} open: other columns all but repeat it, which "
        "makes its standard error {times:2}x as large."
    )
    return [Fact("collinear", text, term=term, times=factor**0.5)]


def _inflation(columns: Floats) -> Floats:
    about = columns - columns.sum(axis=0) / len(columns)
    gram = about.T @ about
    squares = gram.diagonal() + 1e-100
    return np.asarray(np.linalg.inv(gram + np.diag(1e-12 * squares)).diagonal() * squares)
