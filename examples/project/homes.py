"""`python homes.py FILE` writes yesterday's simulated sales, as CSV or, for a .db, into SQLite."""

import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd


def sales(seed: int, first_day: str, days: int) -> pd.DataFrame:
    rng, n = np.random.default_rng(seed), 100 * days
    area, rooms = rng.integers(40, 200, n), rng.integers(1, 7, n)
    city = rng.choice(["Lyon", "Oslo", "Pune"], n)
    predicted = 30 + 2 * area + 9 * rooms + 40 * (city == "Oslo")
    price = np.round(predicted + rng.normal(0, 15, n), 1)
    columns = {"area": area, "rooms": rooms, "city": city, "price": price, "predicted": predicted}
    return pd.DataFrame({**columns, "day": pd.date_range(first_day, periods=days).repeat(100)})


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = sales(1, str(date.today() - timedelta(days=1)), 1)
    if path.suffix == ".db":
        rows.assign(day=rows.day.dt.date.astype(str)).to_sql(
            "sales", f"sqlite:///{path}", index=False
        )
    else:
        rows.to_csv(path, index=False)
