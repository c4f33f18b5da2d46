"""The network's score of each view."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.views.bins import BINS
from pytest_autovi.views.view import View
from pytest_autovi.vision.network import Network
from pytest_autovi.vision.plots import Shown, draw, draw_events
from pytest_autovi.vision.raster import CHANNELS, Binning

# A null's score passes a high threshold e times less often for each this much that it is raised.
SCORE_PER_NAT = 0.25

_OTHER_VIEWS_WEIGHT = 2.0  # shared among all views after the first
_FEATURES_KEPT = 100  # plots, for plot_features
_SCORES_KEPT = 20  # those of the lineup that is drawn
_VIEWS_AT_ONCE = 8


class ResidualPlots(Detector):
    """A statistic for each view. It keeps what the network saw, for figures."""

    def __init__(
        self,
        views: Sequence[View],
        rows: Ints,
        all_bins: Ints,
        shown: Shown,
        network: Network,
        events: tuple[Floats, float] | None = None,
    ) -> None:
        """`all_bins` is (views, rows). `events` is, for 0/1 outcomes, each row's chance and the
        scale of the residuals."""
        others = min(_OTHER_VIEWS_WEIGHT / max(len(views) - 1, 1), 1)
        self.weights = (1.0, *[others] * (len(views) - 1))
        self._views, self._rows, self._shown, self._events = views, rows, shown, events
        self._network = network
        self._features: list[Floats] = []
        self._scores: list[Floats] = []
        self.real_rasters = np.empty((0, BINS, CHANNELS), np.float32)
        self._binnings = []
        for start in range(0, len(views), _VIEWS_AT_ONCE):
            bins = all_bins[start : start + _VIEWS_AT_ONCE]
            totals = np.array([np.bincount(row, minlength=BINS) for row in bins])
            self._binnings.append(Binning(totals, bins))

    def score(self, plots: Floats) -> Floats:
        scores, features, first = self._read(self._draw(plots, self._binnings, self._rows, 1.0))
        if not self._features:  # the real plot leads the first batch
            self.real_rasters = first
        if sum(part.shape[1] for part in self._features) < _FEATURES_KEPT:
            self._features.append(features)
            self._scores.append(scores)
        return scores

    def first_scores(self, view: int) -> tuple[float, ...]:
        scores = [score * SCORE_PER_NAT for part in self._scores for score in part[view].tolist()]
        return tuple(scores[:_SCORES_KEPT])

    def features(self, view: int) -> Floats:
        return np.concatenate([part[view] for part in self._features], dtype=np.float16)

    def _read(self, stacks: Iterable[Floats]) -> tuple[Floats, Floats, Floats]:
        parts = []
        for rasters in stacks:
            vss, features = self._network.read(rasters.reshape(-1, BINS, CHANNELS))
            shape = rasters.shape[:2]
            scores = vss.reshape(shape) / SCORE_PER_NAT
            parts.append((scores, features.reshape(*shape, -1), rasters[:, 0].copy()))
        if len(parts) == 1:
            return parts[0]
        scores, features, first = map(np.concatenate, zip(*parts, strict=True))
        return scores, features, first

    def score_every_row(self, resid: Floats) -> Floats:
        binnings = (Binning(view.totals[None], view.bins[None]) for view in self._views)
        thinning = len(resid) / len(self._rows)
        scores, features, self.real_rasters = self._read(
            self._draw(resid[None], binnings, slice(None), thinning)
        )
        self._features[0][:, :1] = features
        return scores[:, 0]

    def _draw(
        self, plots: Floats, binnings: Iterable[Binning], rows: Ints | slice, thinning: float
    ) -> Iterator[Floats]:
        if self._events is None:
            return draw(plots, binnings, self._shown, thinning)
        chance, scale = self._events
        return draw_events(plots * scale, binnings, chance[rows], thinning)
