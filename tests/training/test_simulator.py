import math
from itertools import islice

import numpy as np
import pytest

from tflite_models.training import paper, wide
from tflite_models.training.divergence import divergence, target
from tflite_models.training.laws import NORMAL_SHARES, Law, kernel_negentropy
from tflite_models.training.scenario import orthonormal


def test_a_correct_model_has_no_divergence(rng):
    x = rng.normal(size=50)
    assert target(divergence(orthonormal(50, x), 3 * x + 1, np.full(50, 2.0))) == pytest.approx(
        0, abs=1e-9
    )


def test_an_omitted_square_on_three_points():
    # m = (1, -2, 1) / 3 and diag(R) = (1, 4, 1) / 6, so each row has m^2 / w = 2 / 3.
    x = np.array([-1.0, 0, 1])
    kl = divergence(orthonormal(3, x), x**2, np.ones(3))
    assert kl == pytest.approx(1)
    assert target(kl) == pytest.approx(math.log(2))


def test_unequal_variances_about_a_mean():
    # V = (1, 1, 4): w = (1, 1, 2) and s = 2/3 * 2, so the s / w - 1 terms come to 1 / 3.
    kl = divergence(orthonormal(3), np.zeros(3), np.array([1.0, 1, 2]))
    assert kl == pytest.approx((2 * math.log(3 / 4) + math.log(3 / 2) + 1 / 3) / 2)


def test_agrees_with_the_n_by_n_formula(rng):
    x, sd = rng.normal(size=20), rng.uniform(0.5, 3, 20)
    X = np.c_[np.ones(20), x]
    R = np.eye(20) - X @ np.linalg.pinv(X)
    m, w, s = R @ np.sin(3 * x), np.diag(R @ np.diag(sd**2) @ R), np.diag(R) * np.mean(sd**2)
    expected = np.sum(np.log(w / s) - 1 + s / w + m**2 / w) / 2
    assert divergence(orthonormal(20, x), np.sin(3 * x), sd) == pytest.approx(expected)


def test_other_errors_add_their_negentropy_for_each_row():
    law = Law(np.zeros(1), np.full(len(NORMAL_SHARES), 0.25), 0)
    assert divergence(np.empty((40, 0)), np.zeros(40), np.ones(40), law) == pytest.approx(10)


def test_negentropy_of_laplace_errors(rng):
    exact = math.log(math.pi * math.e) / 2 - 1
    assert kernel_negentropy(rng.laplace(size=200_000) / 2**0.5) == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("generator", [paper, wide])
def test_generators_are_seeded_and_span_faint_to_gross(generator):
    a, b = (
        [s.d for s in islice(generator.scenarios(np.random.default_rng(3)), 200)] for _ in range(2)
    )
    assert a == b
    assert min(a) < 0.01
    assert 6 < max(a) < 20
