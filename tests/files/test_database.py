"""Queries, on SQLite and on the PostgreSQL that `.ci/postgres` starts."""

import json
import os
import uuid

import pandas as pd
import pytest
import sqlalchemy
from click.testing import CliRunner

from pytest_autovi import CannotCheck
from pytest_autovi.cli import main
from pytest_autovi.data import database
from pytest_autovi.data.dialect import Dialect
from pytest_autovi.data.query import Query
from pytest_autovi.data.reader import open_table
from pytest_autovi.files.gate import read_gate
from tests.simulated import homes

POSTGRES = os.environ.get("AUTOVI_TEST_POSTGRES")
needs_postgres = pytest.mark.skipif(not POSTGRES, reason="AUTOVI_TEST_POSTGRES isn't set")
COLUMNS = ["--y", "price", "--prediction", "predicted", "--features", "area,city"]


@pytest.fixture
def rows(rng):
    frame = homes(rng, 600).assign(day=pd.date_range("2025-01-01", periods=2).repeat(300).date)
    return frame.assign(predicted=2 * frame.area + 9 * frame.rooms - 9 * (frame.city == "Oslo"))


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=needs_postgres)])
def stored(request, rows, tmp_path, monkeypatch):
    """The database's URL, and the name of the table that holds the rows."""
    monkeypatch.setattr(database, "_BATCH_ROWS", 70)
    url = POSTGRES if request.param == "postgres" else f"sqlite:///{tmp_path / 'd.db'}"
    name = f"t{uuid.uuid4().hex}"
    rows.to_sql(name, sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool), index=False)
    return url, name


def run(command, url, sql, *more):
    return CliRunner().invoke(
        main, [command, "--database", url, "--sql", sql, *COLUMNS, *map(str, more)]
    )


def test_a_query_gives_the_result_of_a_file_of_its_rows(stored, rows, tmp_path, monkeypatch):
    url, name = stored
    monkeypatch.setenv("DAY", "2025-01-02")
    rows[300:].to_parquet(path := tmp_path / "d.parquet")
    from_file = CliRunner().invoke(main, ["check", str(path), *COLUMNS, "--json"])
    for day in ("${DAY}", "'${DAY}'"):
        said = run("check", url, f"select *, '1:2' as t from {name} where day = {day}", "--json")
        assert (said.exit_code, said.stdout) == (1, from_file.stdout)


def test_a_number_is_compared_as_one_and_nothing_is_changed(stored, rows, monkeypatch):
    url, name = stored
    monkeypatch.setenv("MOST", "3")
    assert run("check", url, f"drop table {name}").exit_code == 2
    said = run("check", url, f"select * from {name} where abs(rooms) < ${{MOST}}", "--json")
    assert json.loads(said.stdout)["n"] == (rows.rooms < 3).sum()


def test_a_baseline_and_a_night_are_read_in_batches(stored, tmp_path):
    url, name = stored
    made = run("baseline", url, f"select * from {name}", "-o", tmp_path / "b.yaml")
    assert "600 rows" in made.output
    night = run("drift", url, f"select * from {name}", "--baseline", tmp_path / "b.yaml", "--json")
    assert (night.exit_code, json.loads(night.stdout)["n"]) == (0, 600)


def test_a_value_is_never_part_of_the_querys_text(stored, monkeypatch):
    url, name = stored
    monkeypatch.setenv("CITY", "x' or '1' = '1")
    said = run("check", url, f"select * from {name} where city = '${{CITY}}'")
    assert (said.exit_code, "has no rows" in said.stderr) == (2, True)


@pytest.mark.parametrize("sql", ["select * from t_${DAY}", "select 'on ${DAY}'", 'select "${DAY}"'])
def test_a_value_inside_a_name_or_a_text_is_refused(monkeypatch, sql):
    monkeypatch.setenv("DAY", "1")
    with pytest.raises(CannotCheck, match="is a value of its own"):
        Query.of("sqlite://", sql)


def test_a_query_that_breaks_off_gives_no_verdict(stored, tmp_path):
    url, name = stored
    run("baseline", url, f"select * from {name}", "-o", tmp_path / "b.yaml")
    late = "abs(-9223372036854775807 - (rooms > 0))" if "sqlite" in url else "1 / (rooms - rooms)"
    sql = f"select *, case when day > '2025-01-01' then {late} end as late from {name}"
    said = run(
        "drift", url, sql, "--baseline", tmp_path / "b.yaml", "--history", tmp_path / "h.json"
    )
    assert (said.exit_code, said.stdout) == (2, "")
    assert "overflow" in said.stderr or "division by zero" in said.stderr
    assert "passed" not in (tmp_path / "h.json").read_text()


@needs_postgres
def test_postgres_types_are_kept():
    sql = """select 1.25::numeric(5, 2) as a, null::int as b, '2025-01-31'::date as c,
        gen_random_uuid() as d, true as e"""
    frame = open_table(Query.of(POSTGRES, sql), (), Dialect()).read(dict.fromkeys("abcde"))
    assert [dtype.kind for dtype in frame.dtypes] == [*"ffMOb"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql+psycopg://me:hunter2@/d?host=/no/such/folder",
        "postgresql+psycopg://me@/d?host=/no/such/folder&sslmode=hunter2",
        "postgresql+psycopg//me:hunter2@host",
        "postgresql+psycopg://me:hunter2/d",
        "nodriver://me:hunter2@/d",
        pytest.param((POSTGRES or "").replace("@", "-hunter2@"), marks=needs_postgres),
    ],
)
def test_no_password_reaches_a_message_or_a_report(pytester, url):
    gate = f"checks:\n  a:\n    database: {url}\n    sql: select 1\n    y: y\n    prediction: p\n"
    pytester.makefile(".yaml", autovi=gate)
    done = pytester.runpytest("--junitxml=junit.xml", "--showlocals")
    done.assert_outcomes(failed=1)
    files = [pytester.path / "junit.xml", pytester.path / "autovi-results/results.json"]
    said = [
        done.stdout.str(),
        *(file.read_text() for file in files),
        run("check", url, "select 1").output,
    ]
    assert not [text for text in said if "hunter2" in text]


def test_a_gate_file_takes_values_from_the_environment(tmp_path, monkeypatch):
    def entry(lines):
        (tmp_path / "g.yaml").write_text(f"checks:\n  a: {{y: y, prediction: p, {lines}}}")
        return read_gate(tmp_path / "g.yaml", "g.yaml")[0].source

    monkeypatch.setenv("DAY", "2025-01-02")
    monkeypatch.setenv("SECRET", "p@ss/word")
    assert entry("data: 'day=${DAY}/$${X}'").data == tmp_path / "day=2025-01-02/${X}"
    query = entry("database: 'postgresql://me:${SECRET}@db/d', sql: a").data
    assert sqlalchemy.make_url(query.url).password == "p@ss/word"
    with pytest.raises(CannotCheck, match=r"g\.yaml:2.*NIGHT is unset"):
        entry("data: '${NIGHT}.csv'")
    with pytest.raises(CannotCheck, match="at line 2") as broken:
        entry("database: 'postgresql://me:hunter2@db")
    assert "hunter2" not in str(broken.value)
