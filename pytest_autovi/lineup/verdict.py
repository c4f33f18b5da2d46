"""A contest and its symptoms -> the verdict. Shared by every kind of check."""

from collections.abc import Callable
from dataclasses import dataclass

from pytest_autovi.fits.fit import Symptom
from pytest_autovi.lineup.contest import Contest
from pytest_autovi.lineup.result import Finding, Result
from pytest_autovi.lineup.severity import mvi, rank, severity_of, severity_of_divergence
from pytest_autovi.lineup.sketch import Sketch
from pytest_autovi.options import Options
from pytest_autovi.wording import printable

# Within these factors, other rows or another seed could well give the other verdict.
_CLOSE_P = 1.6
_CLOSE_MVI = 0.2


@dataclass(frozen=True)
class Subject:
    """What was checked."""

    kind: str
    model: str
    views: tuple[str, ...]
    n: int
    n_dropped: int
    effective_n: float  # the number of rows that the scores grow with
    notes: tuple[str, ...]


def conclude(
    subject: Subject,
    contest: Contest,
    options: Options,
    diagnose: Callable[[], list[Symptom]],
    sketch: Callable[[int], Sketch],
    *,
    by_score: bool = True,
) -> Result:
    """`diagnose` is called only if the plot stands out, and `sketch` with the view to show.

    Without `by_score`, only the symptoms' own severities count, not the network's.
    """
    views, n = subject.views, subject.effective_n
    shown = int(contest.margins.argmax())
    index = mvi(float(contest.observed.max()), n)
    severity, findings, notes = None, [], list(subject.notes)
    if contest.p_value <= options.alpha:
        symptoms = diagnose()
        floor = severity_of(index) if by_score else "weak"
        severity = max([floor, *(s.at_least for s in symptoms)], key=rank)
        for place, s in enumerate(symptoms):
            own = max(
                s.at_least,
                severity_of_divergence(s.divergence, n) if by_score else "weak",
                key=rank,
            )
            own = min(own, severity, key=rank) if place or severity != floor else severity
            findings.append(
                Finding(s.pattern, s.view or views[shown], own, s.description, s.advice)
            )
        findings.sort(key=lambda finding: -rank(finding.severity))
        shown = views.index(findings[0].view) if findings else shown
    passed = not findings or rank(findings[0].severity) < rank(options.min_severity)

    if passed and findings:
        notes.append(
            f"Significant but {severity}, so it passes: {findings[0].pattern} against "
            f"{printable(findings[0].view)} ({findings[0].description})."
        )
    could_fail = not passed or (
        by_score and rank(severity_of(index + _CLOSE_MVI)) >= rank(options.min_severity)
    )
    if could_fail and options.alpha / _CLOSE_P <= contest.p_value <= options.alpha * _CLOSE_P:
        notes.append("Close to the line: p is near alpha, so a few rows could change the verdict.")
    elif severity and by_score and severity == severity_of(index):
        below, above = (rank(severity_of(index + step)) for step in (-_CLOSE_MVI, _CLOSE_MVI))
        if below < rank(options.min_severity) <= above:
            notes.append(
                f"Close to the line: the severity is on the edge of {options.min_severity}."
            )

    least = min(rank(options.min_severity), rank("moderate"))
    vss = float(contest.observed[shown])
    return Result(
        passed=passed,
        alpha=options.alpha,
        p_value=contest.p_value,
        view=views[shown],
        vss=vss,
        null_vss=tuple(contest.null_vss[shown].tolist()),
        threshold=float(contest.thresholds[shown]),
        mvi=mvi(vss, n),
        severity=severity,
        findings=() if passed else tuple(f for f in findings if rank(f.severity) >= least),
        notes=tuple(notes),
        n=subject.n,
        n_dropped=subject.n_dropped,
        model=subject.model,
        views=views,
        kind=subject.kind,
        sketch=sketch(shown),
    )
