"""Break the verdict code on purpose, one way at a time, and see whether the tests notice."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from benchmarks.common import table

ROOT = Path(__file__).parents[1]
_RESIDUALS = "tests/lineup tests/faults/test_findings.py tests/faults/test_search.py tests/checks "
_RESIDUALS += "tests/detectors tests/nulls tests/fits/test_glm.py tests/fits/test_least_squares.py "
_RESIDUALS += "tests/fits/test_predictions.py tests/fits/test_columns.py"
_TESTS = {
    "compare/": "tests/compare",
    "faults/focus": "tests/faults/test_focus.py",
    "faults/constancy": "tests/fits/test_more_kinds.py",
    "fits/survival": "tests/fits/test_more_kinds.py",
    "fits/kinds/": "tests/fits/test_more_kinds.py tests/fits/test_glm.py",
}

# A module, some of its code, and what takes its place.
BREAKS = [
    (
        "lineup/max_t",
        "(1 + reaching(scores, centre, scale))",
        "(0 + reaching(scores, centre, scale))",
    ),
    ("lineup/max_t", "best[1:] >= best[0]", "best[1:] > best[0] + 1"),
    ("lineup/max_t", "centre - scale * log_weights", "centre + 0 * log_weights"),
    ("lineup/max_t", "0.35, 0.05", "0.1, 0.05"),
    ("lineup/stages", "failed_before + np.cumsum(chances)", "np.cumsum(chances) / 2"),
    ("lineup/severity", "10 + vss - math.log(n)", "5 + vss"),
    ("lineup/severity", "if size <= margin:", "if size <= margin / 3:"),
    ("lineup/lineup", "part[:, 0] = whole", "pass"),
    ("checks/verdict", "rank(severity) < rank(options", "rank(severity) <= rank(options"),
    ("checks/residuals", "if outcome.p_value > options.alpha:", "if True:"),
    ("checks/residuals", "require_something_checked(prepared, options.alpha)", "pass"),
    ("checks/outputs", "options.alpha / len(checks)", "options.alpha"),
    ("checks/prepare", "if count < least:", "if False:"),
    ("checks/prepare", "allowed = options.allow | fit.allow", "allowed = options.allow"),
    (
        "nulls/parametric",
        "self._projection.residuals(noise.normal(count, self._size))",
        "noise.normal(count, self._size)",
    ),
    ("fits/errors", "scale=1.0 if family.states_spread else None", "scale=None"),
    ("fits/errors", "values = refitted(smooth, fit.design)", "pass"),
    ("fits/kinds/glm", "fields |= claims(results, family, fields)", "pass"),
    ("faults/outliers", "MODERATE if share >= _GROSS_SHARE else WEAK", "WEAK"),
    ("faults/outliers", "if masking or has_gap(sizes):", "if False:"),
    ("faults/dependence", "if detector.tests:", "if False:"),
    (
        "faults/interaction",
        "yield Interactions(views, lineup.bins,",
        "_ = Interactions(views, lineup.bins,",
    ),
    ("faults/rate", "severity = severity_past(share, margin)", "severity = WEAK"),
    ("faults/mean", "prepared.residuals.clusters[:1]", "prepared.residuals.clusters[:0]"),
    ("faults/focus", "_BIAS_MARGIN = 0.5", "_BIAS_MARGIN = 50"),
    ("faults/focus", "min(harm.p_value * len(harms), 1)", "0"),
    (
        "faults/focus",
        "severity_past(factor - 1, _ERROR_MARGIN)",
        "severity_past(factor, _ERROR_MARGIN)",
    ),
    ("faults/constancy", "claim.pattern not in lineup.prepared.allowed", "False"),
    ("fits/survival", "np.exp(centred(linear))", "np.exp(-centred(linear))"),
    ("fits/kinds/instruments", "axis=explained @ params,", ""),
    ("compare/verdict", "self.p_value <= options.alpha", "self.p_value <= 10 * options.alpha"),
    ("compare/verdict", " and rank(self.severity) >= rank(options.min_severity)", ""),
    ("compare/segments", "ndtr(-z) * tests / weight", "ndtr(-z)"),
    ("compare/segments", "severity > rank(options.min_severity)", "severity > 5"),
    ("compare/limits", "abs(values[name]) > limit", "values[name] > limit"),
    ("compare/night_errors", "whole.append(self._lasting(self.nights))", "pass"),
    ("compare/night_errors", "clip(usual, _MOST_GROWTH * usual)", "clip(usual, None)"),
    ("compare/night_errors", 'whole += comparison.wild(weights["tail"])', "pass"),
    ("compare/night_inputs", " and measure.surely(z) > least", ""),
    ("compare/today", "if too_many or (", "if False and ("),
]


def _is_caught(module: str, old: str, new: str) -> bool:
    """By the tests that are nearest to the module; the whole suite can only catch more."""
    tests = next((v for k, v in _TESTS.items() if module.startswith(k)), _RESIDUALS)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(ROOT, f"{folder}/copy", ignore=shutil.ignore_patterns(".*")))
        path = copy / f"pytest_autovi/{module}.py"
        assert old in path.read_text(), (module, old)
        path.write_text(path.read_text().replace(old, new))
        command = [sys.executable, "-m", "pytest", "-x", *tests.split()]
        env = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONPATH": str(copy)}
        return subprocess.run(command, cwd=copy, env=env, capture_output=True).returncode == 1


@click.command()
@click.argument("numbers", nargs=-1, type=int)
def main(numbers: tuple[int, ...]) -> None:
    """Make all the breaks, or those with these numbers."""
    chosen = numbers or range(len(BREAKS))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        caught = pool.map(lambda k: _is_caught(*BREAKS[k]), chosen)
        rows = ((k, BREAKS[k][0], found) for k, found in zip(chosen, caught, strict=True))
        table("Deliberate breaks", ("number", "module", "caught"), rows)


if __name__ == "__main__":
    main()
