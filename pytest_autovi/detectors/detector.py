"""What the lineup test asks of a statistic."""

from pytest_autovi.arrays import Floats


class Detector:
    """One or more statistics, each about -log of its own p-value.

    `weights` says how alpha is shared among them. The view that matters most has a weight of 1.
    """

    name = "the plot"
    weights: tuple[float, ...]

    def score(self, plots: Floats) -> Floats:
        """Plots (plots, rows) -> scores (statistics, plots)."""
        raise NotImplementedError

    def score_every_row(self, resid: Floats) -> Floats | None:
        """Where nulls cover only a sample: the scores (statistics,) of the real plot in full.

        None leaves the real plot to be scored on the sample too.
        """
        return None
