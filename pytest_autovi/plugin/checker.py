"""The checks of one test: settle their options, run them, draw them, and keep their records."""

import gc
import inspect
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from pytest_autovi.errors import CannotCheck, ResidualsNotOk
from pytest_autovi.facts import Fact
from pytest_autovi.options import (
    CHECK_OPTIONS,
    DRIFT_OPTIONS,
    NO_WORSE_OPTIONS,
    Options,
    shared_with,
)
from pytest_autovi.plugin import names, settings
from pytest_autovi.plugin.pending import Pending, Queue
from pytest_autovi.reports.records import FAILED, UNCHECKED, Record
from pytest_autovi.result import Result

_KEY = pytest.StashKey["Checker"]()

# Takes the check's options and its record, to which it may add a baseline.
Job = Callable[[dict[str, Any], Record], Result]


class Checker:
    def __init__(self, item: pytest.Item) -> None:
        self.item = item
        self.settings = item.config.stash[settings.KEY]
        self._queue = Queue.of(item.config)
        self._calls: Counter[tuple[str, str | None]] = Counter()

    @classmethod
    def of(cls, item: pytest.Item) -> "Checker":
        """One for all of a test's fixtures, and a new one if the test is run again."""
        if _KEY not in item.stash:
            item.stash[_KEY] = cls(item)
            item.addfinalizer(lambda: item.stash.__delitem__(_KEY))
        return item.stash[_KEY]

    def residuals_ok(
        self, model: Any, X: Any = None, y: Any = None, *, name: str | None = None, **options: Any
    ) -> Result:
        __tracebackhide__ = True

        def job(chosen: dict[str, Any], record: Record) -> Result:
            from pytest_autovi.fixes.search import check_with_fix

            return check_with_fix(model, X, y, **chosen)

        return self.run(job, (*CHECK_OPTIONS, "fix"), name, options)

    def no_worse(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        baseline: Any = None,
        row_id: Any = None,
        name: str | None = None,
        **options: Any,
    ) -> Result:
        __tracebackhide__ = True
        if baseline is None:
            label = None if name is None else str(name)
            count = self._count("baseline", label)
            baseline = names.baseline_path(self.item, label, count)
        return self.run(
            self.no_worse_job(model, X, y, baseline, row_id), NO_WORSE_OPTIONS, name, options
        )

    def no_drift(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        baseline: Any,
        period: Any = None,
        name: str | None = None,
        **options: Any,
    ) -> Result:
        __tracebackhide__ = True
        return self.run(self.drift_job(model, X, y, baseline, period), DRIFT_OPTIONS, name, options)

    def drift_job(self, model: Any, X: Any, y: Any, baseline: Any, period: Any) -> Job:
        def job(options: dict[str, Any], record: Record) -> Result:
            from pytest_autovi.checks.drift import check_drift

            if isinstance(baseline, str | os.PathLike):
                record.baseline = {"path": str(Path(baseline).resolve()), "use": "drift"}
            return check_drift(model, X, y, baseline=baseline, period=period, **options)

        return job

    def no_worse_job(self, model: Any, X: Any, y: Any, baseline: Any, row_id: Any = None) -> Job:
        def job(options: dict[str, Any], record: Record) -> Result:
            from pytest_autovi.checks.no_worse import check_no_worse
            from pytest_autovi.compare.baseline import Baseline
            from pytest_autovi.fits.partitions import rereadable

            options = {**options, "row_id": row_id}
            if not isinstance(baseline, str | os.PathLike):
                return check_no_worse(model, X, y, baseline=baseline, **options)
            path = Path(baseline).resolve()
            record.baseline = entry = {"path": str(path), "use": "no-worse"}
            if self.settings.update:
                # Only the controller writes, once it knows that no drift check uses the file.
                old = Baseline.load(path) if path.exists() else None
                fits = rereadable(model, X, y, options.get("family"))
                new = Baseline.of(fits, row_id=row_id, metric=options.get("metric"))
                result = check_no_worse(fits, baseline=new, **options)
                if old and old != new:
                    with suppress(CannotCheck):  # the old one may be of another kind
                        result = _beside_old(result, check_no_worse(fits, baseline=old, **options))
                entry |= {
                    "old": str(old or ""),
                    "new": str(new),
                    "text": "" if new == old else new.text,
                }
                return result
            if not path.exists():
                raise CannotCheck(
                    f"There is no baseline at {self._shown(path)} yet. Run pytest --autovi-update "
                    "to write it, and commit it."
                )
            return check_no_worse(model, X, y, baseline=path, **options)

        return job

    def run(
        self,
        job: Job,
        accepted: tuple[str, ...],
        name: object,
        given: dict[str, Any],
        line: int | None = None,
    ) -> Result:
        __tracebackhide__ = True
        label = None if name is None else f"{name}"
        record = Record(self.item.nodeid, label, str(self.item.path), line or self._calling_line())
        count = self._count("figure", record.name)
        try:
            options, warn_only = self._options(given, accepted)
            with self._own_threads():
                result = job(options, record)
        except CannotCheck as error:
            record.refused(str(error))
            failure: Exception = CannotCheck(str(error))  # a new one, with no frames of ours
        else:
            record.concluded(result, warn_only=warn_only)
            with _without_collection():
                self._draw(result, record, count)
            record.message += f"\nPlots: {record.plot}" if record.plot else ""
            failure = ResidualsNotOk(record.message, result)
        broke = record.verdict in (FAILED, UNCHECKED)
        self._queue.add(Pending(record, failure if broke else None))
        if broke:
            raise failure
        return result

    def _options(
        self, given: dict[str, Any], accepted: tuple[str, ...]
    ) -> tuple[dict[str, Any], bool]:
        """An argument beats the nearest marker, which beats the flags and ini keys."""
        shared = {**self.settings.options, "warn_only": self.settings.warn_only}
        for _, marker in sorted(
            self.item.iter_markers_with_node("autovi"), key=lambda m: len(m[0].listchain())
        ):
            if marker.args:
                raise CannotCheck(
                    "The autovi marker takes only keywords, as in autovi(alpha=0.01)."
                )
            shared |= marker.kwargs
        options = shared_with(accepted, shared) | given
        warn_only = options.pop("warn_only")
        if not isinstance(warn_only, bool):
            raise CannotCheck(f"warn_only must be True or False, not {warn_only!r}.")
        options["alpha"] = Options.of(options, accepted).alpha / (self.settings.suite_size or 1)
        return options, warn_only

    def _draw(self, result: Result, record: Record, count: int) -> None:
        wanted = self.settings.plots
        if wanted == "none" or (wanted == "failed" and result.passed):
            return
        path = self.settings.folder / names.figure_name(self.item.nodeid, record.name, count)
        try:
            if wanted == "auto" and result.passed and result.kind == "residuals":
                from pytest_autovi.reports.figures.card import card

                picture = card(result)
            else:
                from pytest_autovi.reports.figures.canvas import png
                from pytest_autovi.reports.figures.plots import plot_report

                picture = png(plot_report(result))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(picture)
            record.plot = self._shown(path)
        except Exception as error:  # a report never changes a verdict
            record.plot_error = f"{type(error).__name__}: {error}"

    def _count(self, purpose: str, name: str | None) -> int:
        self._calls[purpose, name] += 1
        return self._calls[purpose, name]

    def _shown(self, path: Path) -> str:
        return names.shown(path, self.item.config.rootpath)

    def _calling_line(self) -> int:
        frame = inspect.currentframe()
        while frame and frame.f_code.co_filename != str(self.item.path):
            frame = frame.f_back
        return frame.f_lineno if frame else (self.item.location[1] or 0) + 1

    def _own_threads(self) -> AbstractContextManager[Any]:
        """Each xdist worker has a core; a pool of BLAS threads in each would fight over them."""
        if hasattr(self.item.config, "workerinput"):
            return _thread_pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]
        return nullcontext()


def _beside_old(accepted: Result, compared: Result) -> Result:
    """An update's verdict, with the figures of the baseline that it replaces."""
    return replace(
        accepted,
        change=compared.change,
        segments=compared.segments,
        baseline_metrics=compared.baseline_metrics,
        plot_data=compared.plot_data,
        p_value=None,
        remarks=(Fact("updated"),),
    )


@contextmanager
def _without_collection() -> Iterator[None]:
    """Loading matplotlib makes so many objects that the collector would walk the whole heap."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
