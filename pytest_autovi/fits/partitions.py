"""Rows that come in parts, none of which need be in memory beside another."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, islice
from typing import Any, TypeVar

from pytest_autovi.data.columns import is_lazy
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.registry import as_fits
from pytest_autovi.fits.several import Several, one_of

T = TypeVar("T")

_MERGED_AT_ONCE = 8


@dataclass(frozen=True)
class Partitions:
    """Dask tasks that each give a `Fit`. They run on the current client, if there is one."""

    tasks: list[Any]

    @classmethod
    def of_dask(
        cls,
        make: Callable[..., Fit],
        y: Any,
        mu: Any,
        X: Any,
        more: dict[str, Any],
        options: dict[str, Any],
    ) -> "Partitions":
        from dask.delayed import delayed

        named = X if isinstance(X, dict) else {}
        given = [y, mu, None if named else X, *more.values(), *named.values()]
        if not all(column is None or is_lazy(column) for column in given):
            raise CannotCheck("With Dask predictions, all other columns must be Dask's too.")
        # Unoptimised, the columns of one frame share the task that reads each partition.
        parts = [None if c is None else _tasks_of(c) for c in given]
        if len({len(tasks) for tasks in parts if tasks is not None}) > 1:
            raise CannotCheck(
                "The Dask columns are partitioned differently. Take them from one frame."
            )

        def task(k: int) -> Any:
            y, mu, X, *columns = (None if tasks is None else tasks[k] for tasks in parts)
            features = dict(zip(named, columns[len(more) :], strict=True)) or X
            return delayed(make)(
                y, mu, X=features, **dict(zip(more, columns, strict=False)), **options
            )

        return cls([task(k) for k in range(len(parts[1] or ()))])


def _tasks_of(collection: Any) -> list[Any]:
    tasks = collection.to_delayed(optimize_graph=False)
    if getattr(tasks, "ndim", 1) > 1 and tasks.shape[1] > 1:
        raise CannotCheck("A Dask array must be in chunks of whole rows. Use rechunk({1: -1}).")
    return list(tasks.ravel() if hasattr(tasks, "ravel") else tasks)


def is_batches(model: Any) -> bool:
    return isinstance(model, Iterable) and not any(
        hasattr(model, name) for name in ("predict", "shape", "keys", "lower")
    )


def rereadable(model: Any, X: Any, y: Any, family: str | None) -> Any:
    """Something to pass as a model more than once, without predicting again."""
    if isinstance(model, Partitions) or is_batches(model):
        return list(model) if isinstance(model, Iterator) else model
    return as_fits(model, X, y, family)


class Batches:
    """One model, an iterable of `from_predictions` batches, or `Partitions`."""

    def __init__(
        self, model: Any, X: Any, y: Any, family: str | None, *, reread: bool = False
    ) -> None:
        """With `reread`, a one-shot iterator's batches are held in memory."""
        self._prepare = partial(_as_batch, X=X, y=y, family=family)
        self.is_local = not isinstance(model, Partitions)
        self.is_one = self.is_local and not is_batches(model)
        if self.is_one:
            model, self._prepare = [as_fits(model, X, y, family)], partial(_as_batch)
        self._parts: Any = list(model) if reread and isinstance(model, Iterator) else model

    def of_outputs(self, outputs: tuple[str | None, ...]) -> "dict[str | None, Batches]":
        """The batches of each, for which a one-shot iterator's are held in memory."""
        if outputs == (None,):
            return {None: self}
        self._parts = self._parts if self.can_be_read_again else list(self._parts)
        found = {output: copy(self) for output in outputs}
        for output, batches in found.items():
            batches._prepare = partial(self._prepare, output=output, outputs=outputs)
        return found

    @property
    def can_be_read_again(self) -> bool:
        return not isinstance(self._parts, Iterator)

    def hold_if(self, is_needed_again: Callable[[Fit], bool]) -> None:
        """Keep a one-shot iterator's batches in memory, if its first says so."""
        if not self.can_be_read_again:
            first = list(islice(self._parts, 1))
            parts = chain(first, self._parts)
            self._parts = (
                list(parts) if first and is_needed_again(self._prepare(first[0])) else parts
            )

    def fold(
        self,
        each: Callable[[Fit], T],
        merge: Callable[[T, T], T],
        finish: Callable[[T | None], Any] = lambda total: total,
    ) -> Any:
        """Map and reduce, in the parts' order. Only what `finish` gives leaves the workers."""
        if self.is_local:
            total = None
            for part in self._parts:
                value = each(self._prepare(part))
                total = value if total is None else merge(total, value)
            return finish(total)
        from dask.delayed import delayed

        values = [delayed(each)(delayed(self._prepare)(task)) for task in self._parts.tasks]
        while len(values) > 1:
            starts = range(0, len(values), _MERGED_AT_ONCE)
            values = [delayed(reduce)(merge, values[k : k + _MERGED_AT_ONCE]) for k in starts]
        return delayed(finish)(values[0] if values else None).compute()


def _as_batch(
    batch: Any,
    X: Any = None,
    y: Any = None,
    family: str | None = None,
    output: str | None = None,
    outputs: Any = (),
) -> Fit:
    if not isinstance(batch, Fit | Several):
        raise CannotCheck(
            f"Each batch must come from from_predictions, not be a {type(batch).__name__}."
        )
    return one_of(as_fits(batch, X, y, family), output, outputs)
