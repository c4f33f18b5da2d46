"""Every figure in a finding can be recomputed from the rows."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings, strategies as st
from scipy import stats

import pytest_autovi
from benchmarks import textbook
from pytest_autovi import check
from pytest_autovi.reports.figures.plots import _PANELS
from pytest_autovi.words.sentences import WORDING

FAULTS = {
    "bend": lambda f, e: e + 0.6 * (f.x - 5) ** 2 / 4,
    "wave": lambda f, e: e + 2 * np.sin(f.x),
    "trend": lambda f, e: e + 0.3 * f.t,
    "level": lambda f, e: e + 2 * (f.h == "q"),
    "fan": lambda f, e: e * np.exp(f.x / 4),
    "spread by level": lambda f, e: e * (1 + 3 * (f.g == "b")),
    "skew": lambda f, e: np.exp(0.8 * e),
    "tails": lambda f, e: np.sinh(1.3 * e),
    "humps": lambda f, e: e + 3 * np.sign(np.sin(999 * f.x)),
    "typo": lambda f, e: e + 40 * (f.index == 17),
    "product": lambda f, e: e + 0.5 * (f.x - 5) * (f.g == "a"),
}
NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"


def number(text):
    return float(text.replace(",", ""))


def rows_in(frame, name, extent):
    """By the printed words alone."""
    column = frame["fitted" if name == "the prediction" else name]
    if not re.match(NUMBER, extent):
        return column == extent
    ends = [number(end) for end in extent.split(" to ")]
    return column.between(*ends) if ends[1:] else (column - ends[0]).abs() < np.ptp(column) / 500


def claims(frame, text):
    """Each figure that the text gives, beside its value in the rows."""
    resid = frame.resid
    extent = rf"(?:{NUMBER}(?: to {NUMBER})?|[a-z]\b)"
    place = rf"where (the prediction|\w+) is ({extent})"
    for size, way, name, span in re.findall(rf"({NUMBER}) too (low|high) {place}", text):
        yield number(size) * (1 if way == "low" else -1), resid[rows_in(frame, name, span)].mean()
    if text.startswith("spread"):
        for size, name, span in re.findall(rf"({NUMBER}) {place}", text):
            yield number(size), (resid[rows_in(frame, name, span)] ** 2).mean() ** 0.5
    if found := re.search(rf"skewed to the (\w+).* ({NUMBER}) above.* ({NUMBER}) below", text):
        yield 1 if found[1] == "right" else -1, np.sign(stats.skew(resid))
        yield number(found[2]), resid.quantile(0.975) - resid.median()
        yield number(found[3]), resid.median() - resid.quantile(0.025)
    if found := re.search(rf"heavy tails: ({NUMBER})% .* over ({NUMBER})", text):
        far = (resid - resid.median()).abs()
        shares = [100 * (far > number(found[2]) * k).mean() for k in (1.05, 0.95)]  # two digits
        yield number(found[1]), np.clip(number(found[1]), *shares)
    if found := re.search(rf"two-humped: ({NUMBER})%", text):
        yield number(found[1]), 100 * (resid.abs() < 0.6745 * resid.std()).mean()
    if found := re.search(
        rf"1 outlier at position (\d+);.*coefficient of (\S+) goes from ({NUMBER}) to ({NUMBER})",
        text,
    ):
        for value, rows in ((found[3], frame), (found[4], frame.drop(int(found[1])))):
            yield number(value), smf.ols("y ~ x + g", rows).fit().params[found[2]]
    pattern = (
        rf"where (\w+) is ({extent}) rather than ({extent}),.* by ({NUMBER}) if (\w+) is "
        rf"({extent}), but by ({NUMBER}) if it is ({extent})"
    )
    if found := re.search(pattern, text):
        end, start = (rows_in(frame, found[1], found[k]) for k in (2, 3))
        for size, span in ((found[4], found[6]), (found[7], found[8])):
            inside = rows_in(frame, found[5], span)
            yield number(size), resid[inside & end].mean() - resid[inside & start].mean()


@pytest.mark.parametrize("fault", FAULTS)
@settings(max_examples=10)
@given(
    st.integers(0, 999),
    st.sampled_from([1, -1]),
    st.sampled_from([1e-3, 1, 1e5]),
    st.sampled_from([300, 2500]),
)
def test_figures_and_directions_are_those_of_the_rows(fault, seed, sign, unit, n):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.uniform(0, 10, n), "t": rng.integers(1990, 2005, n)})
    frame = frame.assign(g=rng.choice([*"abc"], n), h=rng.choice([*"pqr"], n))
    frame["y"] = unit * (frame.x + sign * FAULTS[fault](frame, rng.normal(size=n)))
    model = smf.ols("y ~ x + g", frame).fit()
    frame = frame.assign(resid=model.resid, fitted=model.fittedvalues)
    findings = check(model, extra=frame[["t", "h"]]).findings
    pairs = [pair for finding in findings for pair in claims(frame, finding.description)]
    assert pairs, findings
    for said, true in pairs:
        assert said == pytest.approx(true, rel=0.08, abs=0.02 * unit), findings
    assert not re.search(
        r"\b[12],\d\d\d\b", " ".join(f.description for f in findings if f.view == "t" and unit < 2)
    )


def test_every_fact_has_its_words_or_its_picture():
    codes = set()
    for path in Path(pytest_autovi.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Fact":
                choices = [
                    node.args[0],
                    *(getattr(node.args[0], k, None) for k in ("body", "orelse")),
                ]
                codes |= {choice.value for choice in choices if isinstance(choice, ast.Constant)}
    assert len(codes) > 80
    assert codes <= {*WORDING, *_PANELS}


@pytest.mark.parametrize(
    "case", [c for c in textbook.KNOWN if "Icecream" not in c.data], ids=lambda case: case.data
)
def test_a_textbook_cause_is_named_first(case):
    model, options = case.model()
    assert textbook.named(check(model, **options)) == case.cause


@pytest.mark.parametrize(
    ("formula", "never"),
    [
        ("np.log(y) ~ x", "log"),
        ("zeros ~ x", "log"),
        ("wave ~ bs(x, df=3)", "a squared or spline term"),
        ("wave ~ x + I(x ** 2)", "squared"),
    ],
)
def test_advice_knows_the_model(rng, formula, never):
    x, noise = rng.uniform(0, 10, 500), rng.normal(size=500)
    frame = pd.DataFrame(
        {"x": x, "y": np.exp(np.exp(x / 10 + 0.3 * noise)), "wave": np.sin(1.5 * x) + 0.3 * noise}
    )
    findings = check(smf.ols(formula, frame.assign(zeros=frame.y * (noise > -0.5))).fit()).findings
    assert findings
    assert never not in " ".join(finding.advice for finding in findings)


def test_outliers_are_at_their_positions_in_the_data_as_given(rng):
    frame = pd.DataFrame({"x": rng.normal(size=100), "y": rng.normal(size=100)}, range(500, 600))
    frame.iloc[:5, 0], frame.iloc[40, 1] = np.nan, 30
    assert check(smf.ols("y ~ x", frame).fit()).findings[0].rows == (40,)


def test_a_masked_cluster_of_bad_rows_is_named_and_not_the_good_rows_beside_it():
    model = smf.ols("Y ~ X1 + X2 + X3", textbook.public("robustbase::hbk")).fit()
    assert sorted(check(model).findings[0].rows) == list(range(10))
