"""The results of several columns, each at its share of alpha -> one verdict."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from pytest_autovi.data.columns import FITTED, OF_PREDICTIONS
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.findings import Finding
from pytest_autovi.lineup.severity import rank
from pytest_autovi.options import Options
from pytest_autovi.patterns import BROKEN_INPUT, INPUT_SHIFT, LEVEL_GONE, NON_PROPORTIONAL
from pytest_autovi.result import Result

_OF_INPUTS = (BROKEN_INPUT, INPUT_SHIFT, LEVEL_GONE)
_OF_EACH = ("too_good", "too_small_to_fail", "labels_late", "limits_unused")
_MOST_FINDINGS = 12


def check_each(
    checks: Mapping[str | None, Callable[[Options], Result]],
    options: Options,
) -> Result:
    """A column that can't be checked makes the whole so, unless another has failed."""
    each = replace(options, alpha=options.alpha / len(checks))
    results: dict[str, Result] = {}
    refusals = []
    for name, check in checks.items():
        if name is None:
            return check(options)
        try:
            results[name] = check(each)
        except CannotCheck as error:
            refusals.append((name, str(error)))
    texts = [f"For {name}: {cause}" for name, cause in refusals]
    if refusals and all(results.values()):
        is_shared = not results and len({cause for _, cause in refusals}) == 1
        raise CannotCheck(refusals[0][1] if is_shared else texts[0])
    merged = _merged(results, options.alpha, len(checks))
    return replace(merged, remarks=(*merged.remarks, *(Fact("text", text=t) for t in texts)))


def _merged(results: dict[str, Result], alpha: float, count: int) -> Result:
    """Its figures and plots are those of the column that stands out most."""

    def standing(name: str) -> tuple[bool, int, float, float]:
        result = results[name]
        size = result.change.share if result.change else result.vss or 0
        gravest = rank(result.findings[0].severity) if result.findings else 0
        return result.passed, -gravest, result.p_value or 1, -size

    names = sorted(results, key=standing)
    names.sort(
        key=lambda name: all(f.pattern not in NON_PROPORTIONAL for f in results[name].findings)
    )
    findings: dict[tuple[str, str, str | None], Finding] = {}
    for name in names:
        for finding in results[name].findings:
            is_shared = finding.pattern in _OF_INPUTS and finding.view not in (
                FITTED,
                *OF_PREDICTIONS,
            )
            output = None if is_shared or finding.pattern in NON_PROPORTIONAL else name
            findings.setdefault(
                (finding.pattern, finding.view, output), replace(finding, output=output)
            )
    # One wrong claim about all classes shows again as a bias in each.
    ordered = sorted(findings.values(), key=lambda f: f.pattern not in NON_PROPORTIONAL)
    leading = results[names[0]]
    remarks = {note.code: note for note in leading.remarks}
    for name in names[1:]:
        for note in results[name].remarks:
            if note.code in _OF_EACH and leading.passed:
                remarks[f"{note.code} {name}"] = Fact("of_output", name=name, note=note)
    p_values = [result.p_value for result in results.values() if result.p_value is not None]
    return replace(
        leading,
        alpha=alpha,
        p_value=min(count * min(p_values), 1.0) if p_values else None,
        findings=tuple(ordered[:_MOST_FINDINGS]),
        remarks=tuple(remarks.values()),
        output=names[0],
        outputs=results,
    )
