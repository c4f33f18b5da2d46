"""A column keeps its type from any source, and no file is skipped or added in silence."""

import decimal

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from pytest_autovi import CannotCheck
from pytest_autovi.data.dialect import Dialect
from pytest_autovi.data.reader import open_table
from pytest_autovi.files.models import check_source
from pytest_autovi.files.source import Source

FRAME = pd.DataFrame(
    {"v": [1.5, 2.5], "zip": ["00501", "10001"], "day": ["2024-01-01", "2024-01-02"], "n": [7, 12]}
)


def read(path, names=FRAME.columns):
    return open_table(path, names, Dialect()).read(dict.fromkeys(names))


@pytest.fixture
def folder(tmp_path):
    FRAME.to_parquet(tmp_path / "table", partition_cols=["zip", "day", "n"])
    (tmp_path / "table/_SUCCESS").touch()
    return tmp_path / "table"


@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet"])
def test_a_folders_keys_have_the_types_of_columns(folder, pattern):
    frame = read(folder / pattern)
    assert frame.zip.tolist() == ["00501", "10001"]
    assert frame.day.dt.day.tolist() == [1, 2]
    assert frame.n.tolist() == [7, 12]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("_b.parquet", "may be data"),
        ("_temporary/0/part.parquet", "may be data"),
        ("_delta_log/1.json", "is a Delta table"),
        ("metadata/v1.metadata.json", "Iceberg table"),
    ],
)
@pytest.mark.parametrize("pattern", ["", "*"])
def test_files_in_doubt_are_named(folder, name, why, pattern):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    FRAME.to_parquet(folder / name)
    with pytest.raises(CannotCheck, match=why):
        read(folder / pattern)


def test_a_linked_folder_is_read_once(folder, tmp_path):
    (folder / "zip=10001").rename(tmp_path / "elsewhere")
    (folder / "zip=10001").symlink_to(tmp_path / "elsewhere")
    (folder / "zip=latest").symlink_to(tmp_path / "elsewhere")
    assert read(folder).v.tolist() == [1.5, 2.5]


def test_any_file_that_differs_is_named(tmp_path):
    pd.DataFrame().to_parquet(tmp_path / "0.parquet")
    FRAME.astype({"n": "int8"}).to_parquet(tmp_path / "b.parquet")
    assert (read(tmp_path).n ** 2).tolist() == [49, 144]
    FRAME.drop(columns="n").to_parquet(tmp_path / "a.parquet")
    with pytest.raises(CannotCheck, match=r"a\.parquet has no column 'n'"):
        read(tmp_path)
    FRAME.to_csv(tmp_path / "c.csv")
    with pytest.raises(CannotCheck, match=r"c\.csv isn't a Parquet file"):
        read(tmp_path)


def test_decimals_are_numbers_and_iso_texts_are_dates(tmp_path):
    frame = FRAME.assign(v=[decimal.Decimal("1.10"), None], month=["2010-01", "2010-02"])
    frame.to_parquet(tmp_path / "x.parquet.gzip", compression="gzip")
    frame.to_csv(tmp_path / "x.csv", index=False)
    for name in ("x.parquet.gzip", "x.csv"):
        found = read(tmp_path / name, ["v", "day", "month"])
        assert found.v.fillna(0).tolist() == [1.1, 0]
        assert found.day.dt.day.tolist() == found.month.dt.month.tolist() == [1, 2]


@pytest.mark.parametrize("family", [sm.families.Poisson(), sm.families.Binomial(), None])
def test_a_glms_export_is_not_taken_for_least_squares(rng, tmp_path, family):
    x = rng.normal(size=400)
    y = rng.poisson(np.exp(0.3 + x / 2))
    y = y.clip(0, 1) if isinstance(family, sm.families.Binomial) else y
    fit = sm.GLM(y if family else np.log(y := y + 1), sm.add_constant(x), family).fit()
    columns = {"y": y, ".fitted": fit.family.link(fit.mu), ".resid": fit.resid_deviance}
    pd.DataFrame(columns)[1:].round(4).to_csv(tmp_path / "a.csv", index=False)
    if family is None:
        assert check_source(Source(tmp_path / "a.csv"), {"fix": False}).n == 399
    else:
        with pytest.raises(CannotCheck, match="a GLM's residuals for 'y'"):
            check_source(Source(tmp_path / "a.csv"), {})
