"""Textbook regressions, whose fault is well known: is it named first, and is there a fix?"""

import contextlib
import keyword
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

from benchmarks.common import Rng, public, repeat, share, table
from benchmarks.planted import numeric_frames
from pytest_autovi import CannotCheck, Fix, Result, check, suggest_fix

CURVE, SPREAD, SHAPE = "non-linearity", "heteroskedasticity", "non-normality"
PASSES, LONE_ROW = "passes", "a note on a lone row"


@dataclass(frozen=True)
class Case:
    data: str
    formula: str
    cause: str
    kind: str = "ols"
    arranged: dict[str, str] = field(default_factory=dict)  # option: column
    fit: dict[str, Any] = field(default_factory=dict)

    def model(self) -> tuple[Any, dict[str, Any]]:
        frame = public(self.data)
        if self.kind == "random walk":
            return sm.tsa.ARIMA(np.log(frame.value.to_numpy()), order=(0, 1, 0)).fit(), {}
        if self.kind == "mixedlm":
            return smf.mixedlm(self.formula, frame, groups=self.arranged["groups"]).fit(), {}
        fit = {"disp": 0} if self.kind in ("poisson", "logit") else self.fit
        model = getattr(smf, self.kind)(self.formula, frame).fit(**fit)
        return model, {option: frame[name] for option, name in self.arranged.items()}


# These were in view while the diagnosis was written.
KNOWN = [
    Case("carData::Davis", "weight ~ height", "outliers"),
    Case("robustbase::starsCYG", "log_light ~ log_Te", "outliers"),
    Case("MASS::hills", "time ~ dist + climb", "outliers"),
    Case("datasets::anscombe", "y4 ~ x4", LONE_ROW),
    Case("MASS::whiteside", "Gas ~ Insul + Temp", "interaction"),
    Case("boot::poisons", "time ~ C(poison) + treat", SPREAD),
    Case("datasets::trees", "Volume ~ Girth + Height", CURVE),
    Case("carData::Prestige", "prestige ~ income + education", CURVE),
    Case("MASS::mcycle", "accel ~ times", CURVE),
    Case(
        "carData::Mroz",
        "I((lfp == 'yes') * 1) ~ k5 + k618 + age + wc + hc + lwg + inc",
        CURVE,
        "logit",
    ),
    Case("MASS::quine", "Days ~ Eth + Sex + Age + Lrn", "dispersion", "poisson"),
    Case("AER::Affairs", "affairs ~ age + yearsmarried + religiousness + rating", SHAPE),
    Case(
        "AER::CPS1988",
        "np.log(wage) ~ bs(experience, df=5) + education + ethnicity",
        PASSES,
        fit={"cov_type": "HC3"},
    ),
    Case("datasets::LakeHuron", "value ~ time", "dependence", arranged={"time": "time"}),
    Case(
        "Ecdat::Icecream",
        "cons ~ income + price + temp",
        "dependence",
        arranged={"time": "rownames"},
    ),
    Case("lme4::sleepstudy", "Reaction ~ Days", "dependence", arranged={"groups": "Subject"}),
    Case("lme4::sleepstudy", "Reaction ~ Days", "dependence", "mixedlm", {"groups": "Subject"}),
    Case("nlme::Oxboys", "height ~ age", "dependence", arranged={"groups": "Subject"}),
    Case("nlme::Oxboys", "height ~ age", "dependence", "mixedlm", {"groups": "Subject"}),
    Case("sandwich::PetersenCL", "y ~ x", "dependence", arranged={"groups": "firm"}),
    Case("datasets::AirPassengers", "log(value)", "dependence", "random walk"),
]
# These were chosen, with their causes, after it was written. For hbk it then named the right cause
# but the wrong rows, and the trimmed fit was changed for that.
FURTHER = [
    Case("MASS::Animals", "np.log(brain) ~ np.log(body)", "outliers"),
    Case("robustbase::hbk", "Y ~ X1 + X2 + X3", "outliers"),
    Case("datasets::women", "weight ~ height", CURVE),
    Case("ISLR::Auto", "mpg ~ horsepower", CURVE),
    Case("carData::Ornstein", "interlocks ~ np.sqrt(assets) + sector + nation", SPREAD),
    Case("datasets::mtcars", "mpg ~ wt + C(am)", "interaction"),
    Case("datasets::warpbreaks", "breaks ~ wool * tension", "dispersion", "poisson"),
    Case("pscl::bioChemists", "art ~ fem + mar + kid5 + phd + ment", "dispersion", "poisson"),
    Case(
        "AER::USMacroG",
        "np.log(consumption) ~ np.log(dpi)",
        "dependence",
        arranged={"time": "rownames"},
    ),
    Case("nlme::Orthodont", "distance ~ age + Sex", "dependence", arranged={"groups": "Subject"}),
]


def named(result: Result) -> str:
    if result.findings:
        return result.findings[0].pattern
    return LONE_ROW if any(note.code == "lone_rows" for note in result.remarks) else PASSES


def causes() -> None:
    def row(case: Case) -> tuple[str, ...]:
        model, options = case.model()
        result, fix = check(model, **options), None
        with contextlib.suppress(CannotCheck):
            fix = suggest_fix(model, **options)
        right = named(result) == case.cause
        said = "right" if right else f"wrong: {named(result)}"
        return f"`{case.data}`", case.kind, case.cause, said, "; ".join(fix.steps) if fix else ""

    head = ("data", "model", "cause", "named first", "tested fix")
    for title, cases in (("Textbook cases", KNOWN), ("Further cases", FURTHER)):
        rows = [row(case) for case in cases]
        table(f"{title}: {sum(r[3] == 'right' for r in rows)} of {len(rows)} right", head, rows)


def naive_regressions(start: int, step: int) -> list[tuple[str, pd.DataFrame]]:
    """The last numeric column on up to five others, in data sets of 50 to 3,000 rows."""
    return [
        (f"{frame.columns[-1]} ~ {' + '.join(frame.columns[:-1])}", frame)
        for _, frame in numeric_frames(start, step, 50)
        if frame.iloc[:, -1].nunique() >= 10 and not any(map(keyword.iskeyword, frame))
    ]


def _fix_of(formula: str, frame: pd.DataFrame) -> tuple[Result | None, Fix | None, float]:
    """The failure if there is one, its fix, and the seconds that the search took."""
    with contextlib.suppress(CannotCheck):
        model = smf.ols(formula, frame).fit()
        if not (result := check(model)):
            begun = time.perf_counter()
            return result, suggest_fix(model), time.perf_counter() - begun
    return None, None, np.nan


def _holds(rng: Rng, formula: str, frame: pd.DataFrame) -> float:
    """Whether a fix that is found on half of the rows passes on the other half."""
    first = rng.permutation(len(frame)) < len(frame) / 2
    fix = _fix_of(formula, frame[first].reset_index(drop=True))[1] if len(frame) >= 100 else None
    if fix is None:
        return np.nan
    scope = {"data": frame[~first]}
    try:
        exec(fix.code, scope)
        return check(scope["model"]).passed
    except Exception:  # as for the log of a zero that the first half lacked
        return False


def fixes(start: int = 0, step: int = 6) -> None:
    """The search was tuned on `start` = 3, which shares no data set with the default."""
    cases = naive_regressions(start, step)

    def trial(rng: Rng, run: int) -> tuple[Any, ...]:
        result, fix, seconds = _fix_of(*cases[run])
        robust = fix is not None and any("errors" in step for step in fix.steps)
        cause = None if result is None else named(result)
        return cause, bool(fix), robust, seconds, _holds(rng, *cases[run])

    found = repeat("fixes", trial, len(cases), list)
    frame = pd.DataFrame(found, columns=["cause", "fixed", "robust", "seconds", "holds"]).dropna(
        subset="cause"
    )
    table(
        f"Fixes for the {len(frame)} that fail, of {len(cases)} naive regressions",
        (
            "first finding",
            "models",
            "fixed",
            "with robust errors",
            "median seconds",
            "found on a half, holds on the other",
        ),
        (
            (
                cause,
                len(part),
                share(part.fixed),
                share(part.robust),
                f"{part.seconds.median():.2f}",
                f"{share(part.holds)} of {part.holds.count()}" if part.holds.count() else "",
            )
            for cause, part in [("all", frame), *frame.groupby("cause")]
        ),
    )
