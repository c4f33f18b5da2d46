"""Tell a GLM's exported residuals from those of least squares, which have the same columns."""

import numpy as np
import pandas as pd
from scipy.special import expit

from pytest_autovi.data.dialect import LABELS
from pytest_autovi.data.reader import DataFile
from pytest_autovi.errors import CannotCheck
from pytest_autovi.files.source import Source

_ROUNDING = 0.02  # of the residuals' SD, and of the rows: what a file's few digits can account for
_INVERSE_LINKS = (np.exp, expit, np.reciprocal, np.square, np.positive)


def require_least_squares(source: Source, file: DataFile, frame: pd.DataFrame) -> None:
    """Refuse residuals that have the sign of a column less its fitted mean, but not its size.

    Least squares on a transformed outcome has that too, but is orthogonal to its fitted values.
    """
    pair = frame[[source.fitted, source.resid]].dropna()
    fitted, resid = pair.to_numpy(np.float64).T
    size = _ROUNDING * float(np.sqrt(np.mean(resid**2))) if len(resid) else 0.0
    if abs(resid @ fitted) <= size * np.sqrt(fitted @ fitted):
        return
    others = [name for name in file.names if name and file.names.count(name) == 1]
    try:
        texts = next(file.batches(dict.fromkeys(others, LABELS)))
    except CannotCheck:
        return  # a column that no check uses is no reason to refuse
    texts, pair = texts.reset_index(drop=True).align(pair, "inner", axis=0)
    fitted, resid = pair.to_numpy(np.float64).T
    outcomes = {
        name: pd.to_numeric(column.astype(str).str.replace(",", "."), "coerce").to_numpy(np.float64)
        for name, column in texts.items()
        if not str(name).startswith(".") and name not in (source.fitted, source.resid)
    }
    with np.errstate(all="ignore"):
        means, whole = ([f(v) for f in _INVERSE_LINKS] for v in (fitted, fitted + resid))
    if any(np.allclose(y, v, _ROUNDING, size) for y in outcomes.values() for v in whole):
        return
    for name, y in outcomes.items():
        if any(np.mean(np.sign(y - mean) == np.sign(resid)) > 1 - _ROUNDING for mean in means):
            raise CannotCheck(
                f"{source.resid} looks like a GLM's residuals for {name!r}, not those of least "
                f"squares: {name!r} isn't {source.fitted} plus {source.resid}. Give the formula "
                "and its family; or the outcome, its predicted mean and the family."
            )
