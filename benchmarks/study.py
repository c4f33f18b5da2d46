"""Power and accuracy on the published benchmarks."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import ALPHA, Rng, classical, ols, repeat, share, table
from pytest_autovi import check, from_residuals, score_lineup, vss
from tflite_models.training.divergence import divergence, target
from tflite_models.training.paper import fan, hermite
from tflite_models.training.scenario import orthonormal, stretch

# The design of Li, Cook, Tanaka and VanderPlas, "A Plot is Worth a Thousand Tests" (2024): three
# lineups in each cell, 1,116 in all.
_XS = {
    "uniform": lambda rng, n: rng.uniform(-1, 1, n),
    "normal": lambda rng, n: stretch(rng.normal(size=n)),
    "lognormal": lambda rng, n: stretch(rng.lognormal(0, 0.6, n)),
    "even_discrete": lambda rng, n: rng.choice(np.linspace(-1, 1, 5), n),
}
_FAULTS = [
    *((order, sigma, 0, 0) for order, sigma in product((2, 3, 6, 18), (0.5, 1, 2, 4))),
    *((0, 1, a, b) for a, b in product((-1, 0, 1), (0.25, 1, 4, 16, 64))),
]
_CELLS = list(product(_XS, (50, 100, 300), _FAULTS))

# The papers' examples: the model, and autovi's score and verdict.
_EXAMPLES = {
    "boston": ("MEDV ~ RM + LSTAT + PTRATIO", 6.48, "fails"),
    "mtcars": ("mpg ~ hp", 3.57, "fails"),
    "cars": ("dist ~ speed", 3.16, "borderline, p = 0.04"),
    "hidden_text": ("y ~ x1 + x2 + x3 + x4", 5.87, "fails"),
    "dino": (None, 3.85, "fails"),
    "skewed_predictor": (None, 1.53, "passes"),
}


def _lineup(rng: Rng, run: int) -> tuple[float, ...]:
    x_kind, n, (order, sigma, a, b) = _CELLS[run % len(_CELLS)]
    x = _XS[x_kind](rng, n)
    mean, sd = hermite(order, x) if order else np.zeros(n), sigma * fan(x, a, b)
    model = ols(x, 1 + x + mean + sd * rng.normal(size=n))
    result, p = check(model), classical(model)
    d = target(divergence(orthonormal(n, x), mean, sd))
    return result.p_value <= ALPHA, not result, min(p) <= ALPHA / 3, result.vss, d, order


def _rmse(errors: np.ndarray) -> str:
    return f"{np.sqrt(np.mean(np.square(errors))):.3f}"


def lineup_study(data: Path | None) -> None:
    significant, failed, theirs, score, d, order = repeat("study", _lineup, 9 * len(_CELLS)).T
    groups = {"all": order >= 0, "unequal spread": order == 0}
    groups |= {f"curve of order {k}": order == k for k in (2, 3, 6, 18)}
    table(
        f"The lineup study, simulated three times over ({len(d):,} plots)",
        ("fault", "p <= 0.05", "fails by default", "classical three", "RMSE"),
        (
            (
                name,
                *(share(v[rows]) for v in (significant, failed, theirs)),
                _rmse((score - d)[rows]),
            )
            for name, rows in groups.items()
        ),
    )
    print("\nautovi, as published: p <= 0.05 for 63.9%, RMSE 0.730.")
    if data:
        study = pd.read_csv(data / "lineup_study.csv").fillna(0)
        recorded = study.groupby(["x_dist", "n", "hermite_order", "sigma", "a", "b"]).true_d.agg(
            list
        )
        cells = len(_CELLS)
        keys = [(x, n, *fault) for x, n, fault in _CELLS]
        true_d = [recorded[keys[k % cells]][k // cells % 3] for k in range(len(d))]
        print(f"RMSE against the D of the study's own draws of x: {_rmse(score - true_d)}.")


def outside_data(data: Path) -> None:
    plots = dict(np.load(data / "simulated_plots.npz"))
    cuts = np.cumsum(plots["n"], dtype=int)[:-1]
    pairs = zip(np.split(plots["fitted"], cuts), np.split(plots["resid"], cuts), strict=True)
    errors = np.array([vss(*pair) for pair in pairs]) - plots["d"]
    ours = (
        _rmse(errors),
        f"{np.abs(errors).mean():.3f}",
        f"{1 - np.mean(errors**2) / plots['d'].var():.3f}",
    )
    table(
        "8,000 plots from the paper's generator",
        ("", "RMSE", "MAE", "R2"),
        [("pytest-autovi", *ours), ("autovi, on its own 8,000", "0.660", "0.434", "0.901")],
    )

    def example(name: str) -> tuple[object, ...]:
        formula, their_vss, their_verdict = _EXAMPLES[name]
        frame = pd.read_csv(data / "examples" / f"{name}.csv")
        if formula:
            from statsmodels.formula.api import ols as from_formula

            model = from_formula(formula, frame).fit()
        else:
            model = from_residuals(fitted=frame[".fitted"], resid=frame[".resid"])
        result = check(model, against="fitted")
        verdict = f"{'passes' if result else 'fails'}, p = {result.p_value:.2g}"
        return name, f"{result.vss:.2f}", verdict, their_vss, their_verdict

    head = ("data", "VSS", "verdict", "autovi's VSS", "autovi's verdict")
    table("The papers' examples, against fitted values", head, map(example, _EXAMPLES))
    for name, true in (("dino_lineup", 20), ("s_curve_lineup", 19)):
        top = score_lineup(pd.read_csv(data / "examples" / f"{name}.csv")).plots[0]
        print(f"{name}: plot {top.label} ranks first; the true plot is {true}.")
