"""A line, a bend or a wave in any view, studentised by clusters of dependent rows."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import legvander

from pytest_autovi.arrays import Floats, Ints, chi2_evidence
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.nulls.design import Projection
from pytest_autovi.views.bins import indicator
from pytest_autovi.views.view import View

_MOST_VIEWS, _DEGREE = 20, 3


class ClusteredCurves(Detector):
    """Flipping the signs of a gross curve's clusters gives nulls that look as gross. A t statistic
    of the clusters' scores is free of their size, so the real plot still stands out."""

    name = "the test of a curve across clusters"
    weights = (1.0,)

    def __init__(self, views: Sequence[View], clusters: Ints, projection: Projection) -> None:
        """All three are of the plots' own rows."""
        places = [view.bins * 1.0 for view in views[:_MOST_VIEWS] if not view.is_factor]
        shapes = (
            legvander(2 * (x - x.min()) / (np.ptp(x) or 1) - 1, _DEGREE).T[1:] for x in places
        )
        columns = np.vstack([np.ones(len(clusters)), *shapes])
        left = projection.residuals(columns)
        # Binning leaves a little of a column that the model already has.
        is_new = np.square(left).sum(axis=1) > 0.02 * np.square(columns).sum(axis=1)
        count = int(clusters.max()) + 1
        self._sums = [indicator(clusters, count, c.astype(np.float32)) for c in left[is_new]]

    def score(self, plots: Floats) -> Floats:
        evidence = np.zeros(len(plots))
        for sums in self._sums:
            scores = np.cbrt(sums @ plots.T, dtype=np.float64)  # or a few clusters would decide
            share = scores.mean(axis=0) ** 2 / (np.square(scores).mean(axis=0) + 1e-200)
            deviance = -len(scores) * np.log1p(-share.clip(0, 0.999))
            evidence = np.maximum(evidence, chi2_evidence(deviance, 1))
        return evidence[None]
