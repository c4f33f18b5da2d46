"""Every figure in a finding can be recomputed from the rows."""

import ast
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings, strategies as st
from scipy import stats
from scipy.signal import lfilter

import pytest_autovi
from benchmarks import textbook
from benchmarks.kinds import KINDS
from pytest_autovi import check
from pytest_autovi.fits.registry import as_fit
from pytest_autovi.words.sentences import WORDING
from tests.simulated import ols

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
            yield number(size), resid[rows_in(frame, name, span)].std(ddof=0)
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
    rest = frame.drop([row for f in findings if f.pattern == "outliers" for row in f.rows])
    pairs = [
        pair
        for text in (f.description + (f"; {f.cost}" if f.rows else "") for f in findings)
        for pair in claims(rest if text.endswith("without the outliers") else frame, text)
    ]
    assert pairs, findings
    for said, true in pairs:
        assert said == pytest.approx(true, rel=0.08, abs=0.02 * unit), findings
    assert not re.search(
        r"\b[12],\d\d\d\b", " ".join(f.description for f in findings if f.view == "t" and unit < 2)
    )


def said(result, pattern):
    [text] = [f.description for f in result.findings if f.pattern == pattern][:1]
    return [number(figure) for figure in re.findall(rf"(?<![\w.]){NUMBER}", text)]


@pytest.mark.parametrize("kind", KINDS)
def test_the_figures_of_a_wrong_mean_are_those_of_the_rows_in_every_kind_of_model(kind, rng):
    data, fitter = KINDS[kind](rng, 1500, 0.6)
    fit = as_fit(fitter(**data))
    finding = next(
        f for f in check(fit).findings if f.effect.code in ("bend", "curve", "slope", "local")
    )
    drawn = data.get("drawn")  # simulations are plotted against the mean of all outcomes
    mean = fit.fitted if drawn is None else np.c_[drawn, fit.y].mean(axis=1)
    frame = pd.DataFrame({name: x.values for name, x in fit.X.items()} | {"fitted": mean})
    frame["weight"] = 1 if fit.weights is None else fit.weights
    frame["resid"] = fit.outcome - mean
    if finding.description.endswith("without the outliers"):
        frame = frame.drop([row for f in check(fit).findings for row in f.rows])
    place = rf"where (the prediction|\w+) is ({NUMBER}(?: to {NUMBER})?)"
    gaps = re.findall(
        rf"({NUMBER})(%(?: of outcomes)?| too low| too high) {place}", finding.description
    )
    assert gaps
    for size, way, name, span in gaps:
        rows = frame[rows_in(frame, name, span)]
        true = np.average(rows.resid, weights=rows.weight) * (1 if way == " too low" else -1)
        true = 100 * (rows.resid <= 0).mean() if "%" in way else true
        assert number(size) == pytest.approx(true, rel=0.01)


def test_the_figures_of_dependence_are_those_of_the_rows(rng):
    x, noise = rng.normal(size=(2, 600))
    group, coords = np.arange(600) % 30, rng.random((600, 2))
    model = ols(x, x + noise + rng.normal(size=30)[group])
    pairs = (group[:, None] == group) & ~np.eye(600, dtype=bool)
    true = np.outer(model.resid, model.resid)[pairs].mean() / model.resid.var()
    assert said(check(model, groups=group), "dependence") == pytest.approx([true, 30], abs=0.01)

    model = ols(x, x + noise + 2 * np.sin(6 * coords[:, 0]))
    nearest = np.square(coords[:, None] - coords).sum(axis=2).argsort(axis=1)[:, 1:7]
    true = model.resid @ model.resid[nearest].mean(axis=1) / model.ssr
    assert said(check(model, coords=coords), "dependence") == pytest.approx([true], abs=0.01)

    model = ols(x, x + lfilter([1], [1, 0, -0.6], noise))
    true = model.resid[2:] @ model.resid[:-2] / model.ssr
    weekly = check(model, time=pd.date_range("2020", periods=600, freq="W"))
    assert said(weekly, "dependence") == pytest.approx([true, 2, 14], abs=0.01)


def test_the_figures_of_counts_are_those_of_the_rows(rng):
    X = sm.add_constant(rng.normal(size=800))
    wide = sm.GLM(rng.poisson(rng.gamma(2, 3, 800)), X, sm.families.Poisson()).fit()
    assert said(check(wide), "dispersion") == pytest.approx([wide.pearson_chi2 / 800], rel=0.03)
    y = rng.poisson(4, 800) * (rng.random(800) < 0.7)
    model = sm.GLM(y, X, sm.families.Poisson()).fit()
    expected = [np.sum(y == 0), np.exp(-model.mu).sum()]
    assert said(check(model), "non-normality") == pytest.approx(expected, abs=0.5)


def test_an_outlier_has_one_size_in_the_text_and_in_the_figure(rng):
    x, y = rng.normal(size=(2, 60))
    x[5], y[5] = 4, 30
    model, rest = ols(x, y), ols(np.delete(x, 5), np.delete(y, 5))
    result = check(model)
    sds = (30 - rest.params @ [1, 4]) / rest.scale**0.5
    expected = [1, 5, 30, model.fittedvalues[5], sds]
    assert said(result, "outliers")[:5] == pytest.approx(expected, rel=0.03)
    assert result.plot_data.pictures[0].sds.max() == pytest.approx(sds)


def test_two_ranges_of_one_finding_never_overlap():
    result = check(
        smf.ols("brain ~ body", textbook.public("MASS::mammals")).fit(), allow="outliers"
    )
    for finding in result.findings:
        ends = sorted(
            (number(low), number(high))
            for low, high in re.findall(rf"is ({NUMBER}) to ({NUMBER})", finding.description)
        )
        assert all(a[1] < b[0] for a, b in pairwise(ends))
    assert result.findings


def test_the_spread_of_wages_is_said_to_grow_with_the_prediction():
    wages = textbook.public("wooldridge::wage1")
    result = check(smf.ols("wage ~ educ + exper + tenure + female", wages).fit())
    [effect] = [f.effect for f in result.findings if f.pattern == "heteroskedasticity"][:1]
    assert effect.widest.low > effect.narrowest.high


def test_every_fact_has_its_words():
    codes = set()
    for path in Path(pytest_autovi.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if (
                isinstance(node, ast.Call)
                and getattr(node.func, "id", "") == "Fact"
                and not node.args[1:]
            ):
                choices = [
                    node.args[0],
                    *(getattr(node.args[0], k, None) for k in ("body", "orelse")),
                ]
                codes |= {choice.value for choice in choices if isinstance(choice, ast.Constant)}
    assert len(codes) > 40
    assert codes <= {*WORDING}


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
