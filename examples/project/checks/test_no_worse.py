from pathlib import Path

import pandas as pd
from sklearn.linear_model import Ridge

homes = pd.read_csv(Path(__file__).parents[1] / "data" / "homes.csv")
train, held_out = homes[:1400], homes[1400:]


def test_ridge(assert_residuals_no_worse):
    """This model ignores the city, and that is accepted. Getting worse is not."""
    features = ["area", "rooms"]
    model = Ridge().fit(train[features], train.price)
    assert_residuals_no_worse(model, held_out[features], held_out.price)
