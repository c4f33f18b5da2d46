"""The test of the loss on rows that are, or are mostly, the baseline's own.

Rows fall into groups by a hash of their key, so the same row is in the same group on both sides.
The groups' differences then vary only by what changed: the predictions, and any rows that came or
went. That is the random-groups estimate of a variance, as in survey sampling.
"""

import math
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.compare.document import Document, Pairing
from pytest_autovi.compare.table import HASH_CELLS, ROWS, SQUARES, Sums, Tally

_MOSTLY_THE_SAME = 0.25  # the most that may differ, as a share of both sides' rows
_TELLING_GROUPS = 8  # fewer can't tell other rows from the same
_TIED_ROWS = 10
_STORED_PRECISION = 3e-4  # sums are kept to four digits


@dataclass(frozen=True, eq=False)
class Groups:
    """Today's rows in the groups of one of the baseline's pairings."""

    pairing: Pairing
    is_same: bool
    old_rows: Floats
    new: Sums
    tied: Floats  # groups whose rows mostly can't be told apart

    @classmethod
    def of(cls, pairing: Pairing, tally: Tally) -> "Groups":
        cells, is_same = tally.groups[pairing.key], tally.digest(pairing.key) == pairing.digest
        new = tally.by_bin.like(np.add.reduceat(cells, pairing.starts))
        most = np.maximum.reduceat(cells[:, ROWS], pairing.starts)
        rows = np.array(pairing.rows, float) if pairing.rows else new.rows * is_same
        by_chance = (
            _TIED_ROWS + 3 * new.rows.sum() / HASH_CELLS
        )  # a cell of distinct rows has fewer
        return cls(pairing, is_same, rows, new, most > np.maximum(new.rows / 2, by_chance))

    @property
    def changed(self) -> float:
        """About the share of both sides' rows that the other lacks."""
        old, new = self.old_rows, self.new.rows
        if not old.any():
            return 1.0
        more = new.sum() - old.sum()
        count = np.square(new - old - more * old / old.sum()).sum()
        return min(float(max(count, abs(more)) / (old.sum() + new.sum())), 1.0)

    def variance(self, loss: str) -> tuple[float, float]:
        """Of the log of the two mean losses' ratio, and its degrees of freedom."""
        n0, n1, tied = self.old_rows, self.new.rows, self.tied
        old, new = np.array(self.pairing.sums[loss]) / n0.sum(), self.new.sum(loss) / n1.sum()
        # Tied rows are two samples. Their difference is the harm itself, and no measure of noise.
        within = (self.new.sum(loss, SQUARES) / n1.sum() ** 2 - new**2 / n1.clip(1)).clip(0)
        mix = (n1 / n1.sum() - n0 / n0.sum()) * (new * n1.sum() / n1.clip(1) - new.sum())
        of_tied = float((2 * within + mix**2)[tied].sum())
        of_others, count = 0.0, int(np.count_nonzero(~tied))
        if count > 1:
            old_share, new_share = (n[~tied] / max(n[~tied].sum(), 1) for n in (n0, n1))
            changes = (
                new[~tied]
                - new[~tied].sum() * new_share
                - (old[~tied] - old[~tied].sum() * old_share)
            )
            of_others = float(changes @ changes) * count / (count - 1)
        elif count:
            of_tied += float(2 * within[~tied].sum())
        total = of_tied + of_others + (_STORED_PRECISION * old.sum()) ** 2 / len(old) + 1e-140
        df = max(count - 1, 1) / max(of_others / total, 1e-3) ** 2
        return total / (old.sum() * new.sum() + 1e-140), df


@dataclass(frozen=True, eq=False)
class Overlap:
    """How far today's rows are the baseline's."""

    groups: list[Groups]  # of each pairing that is of use
    is_same: bool
    changed: float
    can_tell: bool  # whether today has the columns of any pairing

    @classmethod
    def of(cls, stored: Document, tally: Tally) -> "Overlap":
        every = [Groups.of(p, tally) for p in stored.pairings if p.key in tally.groups]
        telling = [g for g in every if len(g.tied) >= _TELLING_GROUPS]
        is_same = any(groups.is_same for groups in telling or every)
        changed = 0.0 if is_same else min((groups.changed for groups in telling), default=1.0)
        return cls(
            [g for g in every if g.changed < 2 * _MOSTLY_THE_SAME], is_same, changed, bool(every)
        )

    @property
    def is_paired(self) -> bool:
        return self.changed < _MOSTLY_THE_SAME

    def variance(self, loss: str) -> tuple[float, float]:
        """That of the sharpest pairing."""
        found = [groups.variance(loss) for groups in self.groups if loss in groups.pairing.sums]
        # A t with few degrees of freedom is in effect a wider normal.
        return min(
            found, key=lambda pair: pair[0] * (1 + 3 / pair[1]), default=(math.inf, math.inf)
        )
