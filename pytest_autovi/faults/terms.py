"""Columns that a model may lack, fitted to its residuals beside those that it has."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pytest_autovi.arrays import Floats, chi2_evidence
from pytest_autovi.faults.fault import Leftover, Symptom
from pytest_autovi.nulls.design import Projection, orthonormal
from pytest_autovi.patterns import DISPERSION, SPREAD_AND_SHAPE


@dataclass(frozen=True, eq=False)
class AddedTerms:
    basis: Floats  # (rows, df), orthogonal to the design
    columns: Floats  # as they were given
    evidence: float
    divergence: float
    gain: float

    @classmethod
    def of(
        cls, columns: Floats, errors: Floats, projection: Projection, searched: float
    ) -> "AddedTerms | None":
        """`columns` were the best of `searched`. None if the model has them, or rows are few."""
        given = columns
        if projection.scale is not None:  # as the model's own columns are
            columns = columns * projection.scale[:, None]
        n, left = len(errors), projection.residuals(columns.T).T
        new = np.einsum("ij,ij->j", left, left) > 1e-7 * np.einsum("ij,ij->j", columns, columns)
        basis = orthonormal(left[:, new])
        df = basis.shape[1]
        spare = n - projection.rank - df
        if not df or spare <= df:
            return None
        curve = basis @ (errors @ basis)
        squares, height = np.square(errors - curve), float(curve @ curve) + 1e-200
        # The noise that counts is that where the curve is, so that a fan isn't taken for one.
        noise = max(squares @ np.square(curve) / height, squares.mean()) * n + 1e-12 * height
        gain, search = spare * math.log1p(height / noise) / 2, math.log(searched)
        evidence = float(chi2_evidence(2 * gain, df)) - search
        return cls(
            basis, given[:, new], evidence, gain - df / 2, gain - df * math.log(n) / 2 - search
        )

    def taken_out(self, left: Leftover, symptom: Symptom | None) -> Leftover:
        projection = left.projection.with_columns(self.basis)
        errors = projection.residuals(left.errors)
        symptom = symptom and replace(symptom, lacks=self.columns)
        return without_scores(left).after(
            symptom, projection=projection, errors=errors, values=errors / left.sds
        )


def without_scores(left: Leftover) -> Leftover:
    """Normal scores tie the spread to the mean: with a wrong mean, their shape says nothing."""
    are_scores = left.prepared.residuals.errors is not None
    return left.after(None, SPREAD_AND_SHAPE | {DISPERSION}) if are_scores else left
