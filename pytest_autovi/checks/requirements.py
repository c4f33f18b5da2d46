"""What any check needs of its rows, or else it can't check."""

import numpy as np

from pytest_autovi.arrays import Floats, Mask
from pytest_autovi.data.columns import Variable
from pytest_autovi.errors import CannotCheck, exact_fit, too_few_rows
from pytest_autovi.fits.fit import Fit
from pytest_autovi.views.view import View
from pytest_autovi.wording import counted

MIN_ROWS = 8

# Of the rows whose inputs are complete, this share may lack a prediction; and this share of all.
UNPREDICTED_SHARE, _MOST_UNPREDICTED = 0.05, 0.5

# They are gathered if a bin has this many of them, and they are this share of its rows.
_GATHERED_ROWS, _GATHERED_SHARE = 5, 0.5


def require_rows(n: int, dropped: int = 0, least: int = MIN_ROWS) -> None:
    if n < least:
        raise too_few_rows(n, dropped, least)


def require_residuals(y: Floats, fitted: Floats) -> None:
    """Data that was once float32 is exact to about seven digits of its range."""
    low, high = float(y.min()), float(y.max())
    if np.abs(y - fitted).max() <= max(3e-7 * (high - low), 1e-14 * max(high, -low), 1e-50):
        raise exact_fit()


def require_predictions(fit: Fit) -> None:
    """A model isn't excused the rows that it fails to predict, unless their inputs are missing."""
    table = fit.given
    if table is None or not fit.rows.dropped:
        return
    if "y_true" not in table.numbers:
        raise CannotCheck("There are no labels, and only check_drift can judge inputs alone.")
    y = table.numbers["y_true"]
    labelled = ~np.isnan(y)
    lacking = labelled & np.isnan(sum(v for k, v in table.numbers.items() if k != "y_true"))
    excused = np.zeros(len(y), bool)
    for feature in table.features.values():
        # A missing input explains it only if the model seldom predicts without that input.
        if (missing := feature.missing & labelled).any() and lacking[missing].mean() > 0.5:
            excused |= missing
    judged = labelled & ~excused
    too_many = lacking[judged].sum() > max(UNPREDICTED_SHARE * judged.sum(), 1)
    if too_many or lacking.sum() > _MOST_UNPREDICTED * labelled.sum():
        raise CannotCheck(
            f"Only {fit.n:,} of the {labelled.sum():,} labelled rows have a prediction. Mend what "
            "makes the others missing, or leave those rows out yourself."
        )
    for name, feature in {**table.features, "the outcome": Variable(y)}.items():
        if is_gathered(lacking[judged], feature.take(np.flatnonzero(judged))):
            raise CannotCheck(
                f"{counted(int(lacking[judged].sum()), 'labelled row')} have no "
                "prediction, and they "
                f"gather in one range or level of {name!r}. Mend what makes them missing, or leave "
                "those rows out yourself."
            )


def is_gathered(lacking: Mask, feature: Variable) -> bool:
    if lacking.sum() < _GATHERED_ROWS:
        return False
    values = feature.values
    if feature.levels is None:
        known = np.sort(values[lacking & ~np.isnan(values)])
        if len(known) >= _GATHERED_ROWS:  # a narrow range can lie across bins, or inside one
            low, high = known[len(known) // 4], known[3 * len(known) // 4]
            inside = lacking[(values >= low) & (values <= high)]
            if inside.mean() > _GATHERED_SHARE:
                return True
        values = View.of("", feature).bins
    counts = np.bincount(values, lacking)
    return bool(
        ((counts >= _GATHERED_ROWS) & (counts > _GATHERED_SHARE * np.bincount(values))).any()
    )
