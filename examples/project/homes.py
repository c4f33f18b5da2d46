"""Stands in for a database: `python homes.py FILE [SEED]` exports simulated, scored sales."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def sales(seed: int, n: int = 2000) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    area, rooms = rng.integers(40, 200, n), rng.integers(1, 7, n)
    city = rng.choice(["Lyon", "Oslo", "Pune"], n)
    predicted = 30 + 2 * area + 9 * rooms + 40 * (city == "Oslo")
    price = np.round(predicted + rng.normal(0, 15, n), 1)
    return pd.DataFrame(
        {"area": area, "rooms": rooms, "city": city, "price": price, "predicted": predicted}
    )


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.parent.mkdir(parents=True, exist_ok=True)
    sales(int(sys.argv[2]) if sys.argv[2:] else 1).to_csv(path, index=False)
