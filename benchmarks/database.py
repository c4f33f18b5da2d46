"""Time a baseline and a night of ten million rows, read from a database by the command."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import sqlalchemy

from benchmarks.common import table

_TABLE = """create unlogged table benchmark as
    select area, rooms, 'city ' || k % 9 as city, 2 * area as predicted,
        2 * area + 30 * (random() - 0.5) as price
    from (select k, 40 + 160 * random() as area, 1 + k % 6 as rooms
        from generate_series(1, {rows}) as k) as homes"""


@click.command()
@click.argument("url")
def main(url: str) -> None:
    """URL is of a PostgreSQL in which a table may be made, such as `.ci/postgres` prints."""
    engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT")
    baseline = Path(tempfile.mkdtemp()) / "baseline.yaml"

    def timed(rows: int, *arguments: str) -> tuple[str, ...]:
        source = ["--database", url, "--sql", f"select * from benchmark limit {rows}"]
        columns = ["--y", "price", "--prediction", "predicted", "--features", "area,rooms,city"]
        start = time.perf_counter()
        autovi = Path(sys.executable).with_name("autovi")
        child = subprocess.Popen([autovi, *arguments, *source, *columns], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        seconds = time.perf_counter() - start
        return arguments[0], f"{rows:,}", f"{seconds:.1f}", f"{usage.ru_maxrss / 1000:.0f}"

    with engine.connect() as connection:
        connection.execute(sqlalchemy.text(_TABLE.format(rows=10**7)))
        try:
            runs = [(10**6, "baseline", "-o", str(baseline))]
            runs += [(rows, "drift", "--baseline", str(baseline)) for rows in (10**6, 10**7)]
            head = ("command", "rows", "seconds", "peak MB")
            table("PostgreSQL, five columns", head, (timed(*run) for run in runs))
        finally:
            connection.execute(sqlalchemy.text("drop table benchmark"))


if __name__ == "__main__":
    main()
