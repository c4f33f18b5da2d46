"""A data file, and what to make of its columns. Imports nothing heavy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from pytest_autovi.data.dialect import Dialect
from pytest_autovi.data.query import Query
from pytest_autovi.errors import CannotCheck
from pytest_autovi.options import levels_of, names_in, numbers_in, truth_of

# For the command and gate files: how text becomes each value, and the help line.
KEYS: dict[str, tuple[Callable[[str], Any], str]] = {
    "database": (str, "a SQLAlchemy URL, to read from in place of a file"),
    "sql": (str, "its query. ${NAME} is a bound parameter, with that environment variable's value"),
    "formula": (str, "fit this model, such as 'price ~ area + rooms'. A formula is code"),
    "y": (str, "the outcome's column; or several, comma-separated, for several outputs"),
    "prediction": (str, "the column of its predictions; or those of each output, bound or class"),
    "quantile": (numbers_in, "the quantile that each column of predictions is, such as 0.9"),
    "interval": (numbers_in, "the coverage, such as 0.8, if they are a lower and an upper bound"),
    "weights": (str, "a column of inverse variances; trials, for a binomial share"),
    "offset": (str, "a column to add to a formula's linear predictor"),
    "features": (names_in, "columns to plot against, comma-separated"),
    "extra": (names_in, "further columns to plot against, such as a date"),
    "time": (str, "the column that orders rows in time, to test for dependence"),
    "groups": (str, "the column that groups rows, to test for dependence"),
    "coords": (names_in, "the two columns that place rows in space, to test for dependence"),
    "period": (str, "the column that says which night a row is from (default: a date feature)"),
    "row_id": (names_in, "the columns of each row's key, by which a no-worse check pairs rows"),
    "categories": (names_in, "columns that hold categories, though they look like numbers"),
    "scheduler": (str, "the address of a Dask scheduler, whose workers read the Parquet files"),
    "separator": (str, "the character between cells, or 'tab' (default: from the file)"),
    "decimal": (str, "the decimal mark, '.' or ',' (default: from the file)"),
    "encoding": (str, "the text's encoding, such as cp1252 (default: UTF-8)"),
    "missing": (names_in, "marks of a missing value, such as '?', comma-separated"),
    "header_row": (int, "the line that names the columns, counted from 1"),
    "sheet": (str, "the sheet of a workbook that has several"),
    "day_first": (truth_of, "whether 01/02/2024 is the first of February"),
}
DIALECT_KEYS = tuple(f.name for f in fields(Dialect) if f.name in KEYS)
QUERY_KEYS = ("database", "sql")
ARRANGEMENT_KEYS = ("time", "groups", "coords")


@dataclass(frozen=True)
class Source:
    """A formula to fit; or predictions; or, with neither, fitted values and residuals."""

    data: Any  # a path, an upload or a query
    formula: str | None = None
    y: str | tuple[str, ...] | None = None  # a text with commas may name several columns
    prediction: str | tuple[str, ...] | None = None
    fitted: str = ".fitted"
    resid: str = ".resid"
    quantile: float | tuple[float, ...] | None = None
    interval: float | tuple[float, ...] | None = None
    features: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()  # features that the file may lack
    extra: tuple[str, ...] = ()
    time: str | None = None
    groups: str | None = None
    coords: tuple[str, ...] = ()
    period: str | None = None
    row_id: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    weights: str | None = None
    offset: str | None = None
    family: str | None = None
    scheduler: str | None = None
    dialect: Dialect = field(default_factory=Dialect)

    @classmethod
    def of(
        cls, data: Any, values: Mapping[str, Any], spelling: str = "{name}:", folder: Path = Path()
    ) -> "Source":
        """`spelling` is how messages name an option. A SQLite file is looked for in `folder`."""
        values = {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}
        url, sql = values.pop("database", None), values.pop("sql", None)
        if (url or sql) and data is not None:
            raise CannotCheck("Give a data file, or database and sql, but not both.")
        data = Query.of(url, sql, folder) if url or sql else data
        dialect = Dialect(
            **{k: values.pop(k) for k in DIALECT_KEYS if k in values}, spelling=spelling
        )
        return cls(data, **values, dialect=dialect)

    def __post_init__(self) -> None:
        quantiles = levels_of("quantile", self.quantile)
        if (levels_of("interval", self.interval) or quantiles[1:]) and not self.prediction:
            raise CannotCheck("An interval or several quantiles go with columns of predictions.")
        if self.formula:
            if self.y or self.prediction:
                raise CannotCheck("Give a formula, or y and prediction, but not both.")
            if self.features:
                raise CannotCheck("A formula's own columns are its features. Name more in extra.")
            if "~" not in self.formula:
                raise CannotCheck(f"The formula {self.formula!r} needs a ~, as in 'y ~ x'.")
        elif self.y and not self.prediction:
            raise _needs_both()
        elif self.offset:
            raise CannotCheck("An offset goes with a formula. Predictions must already include it.")
        elif not self.prediction and (
            self.weights or self.quantile or self.family not in (None, "normal")
        ):
            raise CannotCheck(
                "A family, a quantile or weights go with a formula, or with predictions."
            )
        for name in self.outcomes:
            if name in (*self.predictions, *self.features, *self.extra):
                raise CannotCheck(
                    f"{name!r} is the outcome, so it can't be a prediction or a view too."
                )
        if self.row_id and not self.prediction:
            raise CannotCheck("row_id goes with predictions.")
        if len(self.coords) not in (0, 2):
            raise CannotCheck("coords must name two columns.")

    @property
    def outcomes(self) -> tuple[str, ...]:
        return (self.y,) if isinstance(self.y, str) else self.y or ()

    @property
    def predictions(self) -> tuple[str, ...]:
        return (self.prediction,) if isinstance(self.prediction, str) else self.prediction or ()

    def require_labels(self) -> None:
        """Only a drift check, and its baseline, can do without."""
        if self.prediction and not self.y:
            raise _needs_both()

    def described(self, options: Mapping[str, Any]) -> dict[str, str]:
        """What was checked, for a report."""

        def listed(values: Mapping[str, Any]) -> str:
            texts = {
                k: ", ".join(map(str, v)) if isinstance(v, tuple | list) else str(v)
                for k, v in values.items()
            }
            return "; ".join(
                f"{name}: {text}"
                for name, text in texts.items()
                if values[name] not in (None, (), [])
            )

        columns = {name: getattr(self, name, None) for name in KEYS if name not in DIALECT_KEYS}
        columns["sql"] = getattr(self.data, "sql", "").replace("\\:", ":") or None
        if not (self.formula or self.prediction):
            columns |= {"fitted": self.fitted, "residuals": self.resid}
        settings = {"alpha": 0.05, "family": self.family, **options}
        settings |= {name: getattr(self.dialect, name) for name in DIALECT_KEYS}
        seed = settings.pop("seed", 0)
        return {
            "Data": str(self.data),
            "Columns": listed(columns),
            "Options": listed(settings),
            "Seed": str(seed),
        }


def _needs_both() -> CannotCheck:
    return CannotCheck("Give both y and prediction: the outcome's column, and its prediction's.")
