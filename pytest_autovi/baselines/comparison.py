"""What the drift and no-worse checks share: today's tally, and its lineup against the baseline."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.baselines.baseline import Baseline
from pytest_autovi.baselines.pair import Pair
from pytest_autovi.baselines.picture import sketch_of
from pytest_autovi.baselines.storage import Stored
from pytest_autovi.baselines.tally import MadeFrom, Tally, batches
from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.fits.fit import Symptom
from pytest_autovi.fits.variables import FITTED
from pytest_autovi.lineup import contest
from pytest_autovi.lineup.case import require_predictions, require_rows
from pytest_autovi.lineup.contest import Plots
from pytest_autovi.lineup.notes import dropped_note, few_rows_note
from pytest_autovi.lineup.result import Result
from pytest_autovi.lineup.sketch import Sketch
from pytest_autovi.lineup.streams import stream
from pytest_autovi.lineup.verdict import Subject, conclude
from pytest_autovi.options import DISPERSION, HETEROSKEDASTICITY, NON_NORMALITY, Options
from pytest_autovi.wording import listed, number, percent, printable

# The RMSE must grow by this factor before it matters.
SIZE_MARGIN = 1.1

# This much more of the labelled rows may lack a prediction than did in the baseline.
_UNPREDICTED_MARGIN = 0.05


@dataclass(frozen=True)
class Comparison:
    stored: Stored
    today: Tally
    pairs: list[Pair]
    model: str
    options: Options
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        y: Any,
        baseline: Baseline | str | os.PathLike[str],
        options: Options,
        *,
        frozen: bool,
    ) -> "Comparison":
        """A `frozen` model must have all the baseline's features, and stay within its range."""
        if not isinstance(baseline, Baseline | str | os.PathLike):
            raise CannotCheck(f"baseline must be a Baseline or a path, not {baseline!r}.")
        stored = (baseline if isinstance(baseline, Baseline) else Baseline.load(baseline)).stored
        for name in options.against or ():
            if name not in stored.axes:
                raise CannotCheck(
                    f"The baseline has no view {name!r}. {choices(name, stored.axes)}"
                )
        wanted = [name for name in stored.axes if name in (options.against or stored.axes)]
        # With no rows in its bin for unnamed levels, the baseline has named all that it saw.
        unseen = [
            k for k, axis in stored.axes.items() if axis.levels and not stored.tables[k].rows[-1]
        ]
        today, label, notes = None, "", list(stored.notes)
        for fit in batches(model, X, y, options.family):
            if today is None:
                stored.made_from.require_like(MadeFrom.of(fit), "the baseline", "today's data")
                if not frozen and (gone := [k for k in wanted if k != FITTED and k not in fit.X]):
                    notes.append(f"In the baseline, but not in today's data: {listed(gone)}.")
                    wanted = [name for name in wanted if name not in gone] or [FITTED]
                axes = {name: stored.axes[name] for name in dict.fromkeys([FITTED, *wanted])}
                today, label = Tally(axes, stored.scale, clamp=not frozen), fit.name
                known = " ".join(stored.notes)
                if new := [
                    k for k in fit.X if k not in stored.axes and f": {printable(k)} (" not in known
                ]:
                    notes.append(f"Not in the baseline, so not viewed: {listed(new)}.")
            if fit.n and (absent := [k for k in today.axes if k != FITTED and k not in fit.X]):
                raise CannotCheck(
                    f"The baseline has features that today's data lacks: {listed(absent)}. Give "
                    "them in X, or name the views to compare in against=."
                )
            today.add(fit, unseen)
        if today is None or not today.rows + today.dropped:
            raise CannotCheck(
                "Today's data is empty: there are no rows to compare with the baseline."
            )
        usual = stored.unpredicted / (stored.rows + stored.unpredicted)
        most = (
            usual
            + _UNPREDICTED_MARGIN
            + 3 * math.sqrt(usual / min(max(today.rows, 1), stored.rows))
        )
        then = f", against {percent(1 - usual)} in the baseline"
        require_predictions(today.rows, today.unpredicted, min(most, 0.9), then)
        if not today.rows:
            raise CannotCheck(
                f"None of today's {today.dropped:,} rows has a label and a prediction yet. Check "
                "them once their outcomes are known."
            )
        require_rows(today.rows, today.dropped)
        pairs = [Pair(k, today.axes[k], stored.tables[k], today.tables[k]) for k in wanted]
        notes += dropped_note(today.dropped, "no label or no prediction")
        notes += few_rows_note(min(today.rows, stored.rows))
        return cls(stored, today, pairs, label, options, tuple(notes))

    @property
    def effective_rows(self) -> float:
        return max(float(self.pairs[0].rows.sum()), 1.0)

    def outliers(self) -> list[Symptom]:
        """More errors far outside the baseline's spread, which a picture of moments would miss."""
        before, after = self.stored.tables[FITTED], self.today.tables[FITTED]
        far = np.array([table.counts[:, [0, -1]].sum() for table in (before, after)])
        rows = np.array([before.rows.sum(), after.rows.sum()])
        if NON_NORMALITY in self.options.allow or far[1] * rows[0] <= 2 * far[0] * rows[1]:
            return []
        deviance = float(far @ np.log(np.maximum(far, 1e-9) / (rows * far.sum() / rows.sum())))
        # The baseline's errors at today's predictions.
        usual = math.sqrt(after.rows @ before.means[1] / rows[1])
        now = math.sqrt(after.sums[1].sum() / rows[1])
        text = (
            f"{percent(far[1] / rows[1])} of errors are over 6 SD out, against "
            f"{percent(far[0] / rows[0])} in the baseline (RMSE {number(usual)} to {number(now)})"
        )
        severity = "moderate" if now > SIZE_MARGIN * usual and deviance > 4 else "weak"
        advice = "a look at the largest errors, which may be faults in the data"
        return [Symptom(NON_NORMALITY, deviance, deviance, text, advice, FITTED, severity)]

    def judge(
        self,
        kind: str,
        symptoms: Callable[[], list[Symptom]],
        *,
        spread_in: Callable[[Pair], bool],
        shown: Mapping[str, tuple[bool, bool]] | None = None,
        unplotted: float = 0.0,
        notes: tuple[str, ...] = (),
    ) -> Result:
        """Run the lineup.

        `shown` can blank a view's move or widening in the real plot, which only makes p larger.
        `unplotted` is the surprise of what was measured apart from the plots.
        """
        options, pairs = self.options, self.pairs
        rng = stream(options.seed)

        def raster(pair: Pair, change: Floats) -> Floats:
            spread = self._spread(pair, change[1]) if spread_in(pair) else None
            return pair.view.canvas.draw_moments(change[0], spread)

        def draw(count: int) -> Plots:
            return Plots([raster(pair, pair.nulls(count, rng)) for pair in pairs], np.zeros(count))

        masks = [np.reshape(shown[p.name] if shown else (1, 1), (2, 1, 1)) for p in pairs]
        real = [raster(pair, pair.observed * mask) for pair, mask in zip(pairs, masks, strict=True)]
        observed = Plots(real, contest.score_of_surprise(unplotted))
        outcome = contest.run(observed, draw, options, at_once=100)
        names = tuple(pair.name for pair in pairs)

        def sketch(view: int) -> Sketch:
            features = outcome.features[view]
            return sketch_of(
                pairs[view], self.stored.rmse, real[view][0], features, options.vss_model
            )

        def located() -> list[Symptom]:
            found = [
                s for s in symptoms() if s.view in (None, *names) and s.pattern not in options.allow
            ]
            return sorted(found, key=lambda s: -s.divergence)

        today = self.today
        subject = Subject(
            kind,
            self.model,
            names,
            today.rows,
            today.dropped,
            self.effective_rows,
            self.notes + notes,
        )
        return conclude(subject, outcome, options, located, sketch, by_score=False)

    def _spread(self, pair: Pair, widening: Floats) -> Floats | None:
        """The part of the widening that isn't allowed."""
        allow = self.options.allow
        if self.stored.binary or {DISPERSION, HETEROSKEDASTICITY} <= allow:
            return None
        root = np.sqrt(pair.view.canvas.totals / pair.view.canvas.n)
        overall = (widening @ root)[:, None] * root
        if DISPERSION in allow:
            return np.asarray(widening - overall)
        return overall if HETEROSKEDASTICITY in allow else widening
