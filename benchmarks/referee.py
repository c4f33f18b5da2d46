"""Generated pull requests, held to a referee that sees both models' losses for every row.

Each crosses a kind of outcome, a harm that must be caught, and an oddity that must not matter.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, kl_div

from benchmarks.common import Rng, repeat, table
from pytest_autovi import Baseline, CannotCheck, check_no_worse, from_predictions

OUTCOMES = ("normal", "skewed amounts", "many zeros", "counts", "0/1", "ratings")
HARMS = ("none", "noise", "bias", "tied outcomes", "one level", "a crossed slice")
ODDITIES = (
    "none",
    "shuffled",
    "rows added",
    "rows dropped",
    "renamed",
    "batches",
    "Dask",
    "no features",
    "a wild row",
    "other units",
    "row ids",
    "the old model",
)
HARMFUL, HARMLESS, IN_DOUBT = "clearly harmful", "harmless", "in doubt"
_FEATURES = ["x", "z", "shop"]


@dataclass(frozen=True)
class PullRequest:
    outcome: str
    harm: str
    oddity: str
    rows: pd.DataFrame  # the features, y, both models' predictions, and which rows were harmed

    @property
    def family(self) -> str | None:
        return "poisson" if self.outcome == "counts" else None


def pull_request(rng: Rng, most_rows: int = 20_000, **chosen: str) -> PullRequest:
    drawn = {"outcome": OUTCOMES, "harm": HARMS, "oddity": ODDITIES}
    outcome, harm, oddity = (chosen.get(k) or str(rng.choice(v)) for k, v in drawn.items())
    n, levels = (int(np.exp(rng.uniform(*np.log(ends)))) for ends in ((500, most_rows), (5, 500)))
    sizes = rng.lognormal(0, 1, levels)
    shop = rng.choice(levels, n, p=sizes / sizes.sum())
    x, z = rng.normal(size=n), rng.uniform(size=n)
    signal = 0.5 * x + 0.5 * z + rng.normal(0, 0.6, levels)[shop]
    mean, y = _outcomes(rng, outcome, signal)

    def model() -> np.ndarray:
        """A fit's own noise, which is larger in small shops."""
        by_shop = rng.normal(size=levels) * 0.3 / np.sqrt(np.bincount(shop, minlength=levels) + 4)
        return signal + by_shop[shop] + rng.normal(0, 0.04, n)

    old = model()
    new = model() if harm == "none" or rng.random() < 0.5 else old
    harmed = np.full(n, harm != "none")
    if harm == "tied outcomes":
        harmed = y == pd.Series(y).mode()[0]
    elif harm == "one level":
        harmed = shop == rng.choice(
            np.flatnonzero(np.bincount(shop) >= min(100, np.bincount(shop).max()))
        )
    elif harm == "a crossed slice":
        harmed = (x > rng.uniform(0, 1)) & (z < rng.uniform(0.2, 0.5))
    is_noise = harm == "noise" or (harm != "bias" and rng.random() < 0.5)
    step = harmed * (rng.normal(size=n) if is_noise else rng.choice([-1, 1]))
    # Harms are sized to lie just past the referee's line, where they are hardest to see.
    is_part = harm in ("one level", "a crossed slice")
    wanted, judged = 1 + rng.uniform(1, 2) * (0.6 if is_part else 0.05), harmed | (not is_part)
    for size in np.geomspace(0.05, 6, 60):
        if _growth(outcome, y[judged], mean(old)[judged], mean(new + size * step)[judged]) > wanted:
            break
    new = new + size * step
    frame = {"x": x, "z": z, "shop": np.char.add("s", shop.astype(str)), "y": y, "harmed": harmed}
    rows = pd.DataFrame({**frame, "old": mean(old), "new": mean(new)})
    if oddity == "other units":
        scaled = ["x"] if outcome in ("counts", "0/1") else ["x", "y", "old", "new"]
        rows[scaled] *= 10.0 ** rng.choice([-6, 6])
    return PullRequest(outcome, harm, oddity, rows)


def _outcomes(rng: Rng, outcome: str, signal: np.ndarray) -> tuple[Any, np.ndarray]:
    """How a signal becomes a prediction, and the outcomes."""
    n, amount = len(signal), np.exp(signal)
    if outcome == "normal":
        return (lambda s: s), signal + rng.normal(size=n)
    if outcome == "skewed amounts":
        return np.exp, amount * rng.lognormal(-0.32, 0.8, n)
    if outcome == "many zeros":
        return np.exp, amount * (rng.random(n) < 0.4) * rng.gamma(3, 1 / 1.2, n)
    if outcome == "counts":
        return np.exp, rng.poisson(amount) * 1.0
    if outcome == "0/1":
        offset = rng.uniform(0, 2.5)
        return (lambda s: expit(s - offset)), (rng.random(n) < expit(signal - offset)) * 1.0
    return (lambda s: 3 + s), np.rint(3 + signal + rng.normal(0, 0.8, n)).clip(1, 5)


def referee(change: PullRequest) -> str:
    """Clearly harmful: 5% overall, or 60% in a segment of 40 rows that the check was given the
    means to find, with a paired t of 7. Harmless: a reseed that moved the metric by under 1%."""
    rows, outcome = change.rows, change.outcome

    def worse(part: pd.DataFrame, by: float) -> bool:
        added = _losses(outcome, part.y, part.new) - _losses(outcome, part.y, part.old)
        is_sure = len(part) >= 40 and added.mean() >= 7 * added.std() / np.sqrt(len(part))
        return is_sure and _growth(outcome, part.y, part.old, part.new) >= 1 + by

    findable = {
        "one level": change.oddity != "no features",
        "a crossed slice": change.oddity in ("row ids", "the old model"),
    }
    if worse(rows, 0.05) or (findable.get(change.harm) and worse(rows[rows.harmed], 0.6)):
        return HARMFUL
    moved = abs(_growth(outcome, rows.y, rows.old, rows.new) - 1)
    return HARMLESS if change.harm == "none" and moved < 0.01 else IN_DOUBT


def _losses(outcome: str, y: Any, predicted: Any) -> Any:
    if outcome == "0/1":
        return -np.log(np.where(y == 1, predicted, 1 - predicted).clip(1e-15))
    return kl_div(y, predicted) if outcome == "counts" else (y - predicted) ** 2


def _growth(outcome: str, y: Any, old: Any, new: Any) -> float:
    """The new metric over the old."""
    ratio = _losses(outcome, y, new).sum() / (_losses(outcome, y, old).sum() + 1e-300)
    return float(ratio if outcome in ("counts", "0/1") else ratio**0.5)


def is_red(change: PullRequest, rng: Rng, folder: Path) -> bool:
    before = after = change.rows
    oddity, few = change.oddity, rng.integers(1, 6)
    if oddity == "a wild row" and change.outcome != "0/1":
        before = after = pd.concat([before, before[:1].assign(y=np.rint(1e4 * before.y.std()))])
    before = before[few:] if oddity == "rows added" else before
    after = after[few:] if oddity == "rows dropped" else after
    after = after.sample(frac=1, random_state=0) if oddity in ("shuffled", "row ids") else after

    def fit(rows: Any, side: str) -> Any:
        X = None if oddity == "no features" else rows[_FEATURES]
        if oddity == "renamed" and side == "new":
            X = X.add_prefix("new_")
        more = {"row_id": rows.index} if oddity == "row ids" else {}
        return from_predictions(rows.y, rows[side], X=X, family=change.family, **more)

    baseline = fit(before, "old")
    if oddity != "the old model":
        Baseline.of(baseline).save(baseline := folder / "baseline.yaml")
    today = fit(after, "new")
    if oddity == "batches":
        today = (fit(after[start : start + 700], "new") for start in range(0, len(after), 700))
    elif oddity == "Dask":
        import dask.dataframe as dd

        today = fit(dd.from_pandas(after, npartitions=3), "new")
    try:
        return not check_no_worse(today, baseline=baseline)
    except CannotCheck:
        return True


def results(runs: int, name: str = "referee") -> pd.DataFrame:
    def trial(rng: Rng, run: int) -> tuple[str, ...]:
        change = pull_request(rng)
        ruling, red = referee(change), False
        if ruling != IN_DOUBT:
            with tempfile.TemporaryDirectory() as folder:
                red = is_red(change, rng, Path(folder))
        return change.outcome, change.harm, change.oddity, ruling, str(red)

    found = pd.DataFrame(
        repeat(name, trial, runs), columns=["outcome", "harm", "oddity", "ruling", "red"]
    )
    return found.assign(red=found.red == "True")


def report(runs: int) -> None:
    found = results(4 * runs)

    def row(name: str, part: pd.DataFrame) -> tuple[str, ...]:
        harmful, harmless = (part.red[part.ruling == ruling] for ruling in (HARMFUL, HARMLESS))
        return name, *(f"{v.sum():,} of {len(v):,}" for v in (~harmful, harmless))

    parts = [("all", found), *found.groupby("outcome"), *found.groupby("harm")]
    parts += [(f"oddity: {name}", part) for name, part in found.groupby("oddity")]
    head = ("", "clearly harmful, passed", "harmless, red")
    table("Pull requests, against a referee", head, (row(*part) for part in parts))
