"""`python run_peer.py TOOL FOLDER`: NannyML's or Evidently's verdicts, in its own environment.

The folder has usual.csv and nights.csv, with the columns y, predicted, period and the features.
It gets a JSON file of each night's alerts on errors and on inputs, and the seconds that one took.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import pandas as pd


def nannyml(usual, features, factors):
    import nannyml as nml

    def dated(rows):
        return rows.assign(
            day=pd.Timestamp("2000") + pd.to_timedelta(rows.period.factorize()[0], "D")
        )

    by_day = {"timestamp_column_name": "day", "chunk_period": "D"}
    numbers = [name for name in features if name not in factors]
    calculators = [
        nml.PerformanceCalculator(["rmse"], "y", "regression", y_pred="predicted", **by_day),
        nml.UnivariateDriftCalculator(
            [*features, "predicted"], treat_as_numerical=[*numbers, "predicted"], **by_day
        ),
        nml.MissingValuesCalculator(features, **by_day),
    ]
    for calculator in calculators:
        calculator.fit(dated(usual))

    fitted = [calculator.result for calculator in calculators]

    def alerts(night):
        found = []
        for calculator, result in zip(calculators, fitted, strict=True):
            calculator.result = result  # or it would keep every night, and slow down
            frame = calculator.calculate(dated(night)).to_df()
            found.append(frame.xs("alert", axis=1, level=-1).iloc[-1].eq(True).any())
        return found[0], any(found[1:])

    return alerts


def evidently(usual, features, factors):
    from evidently import DataDefinition, Dataset, Regression, Report
    from evidently.metrics import RMSE, DatasetMissingValueCount, DriftedColumnsCount

    numbers = [name for name in features if name not in factors]
    definition = DataDefinition(
        numerical_columns=[*numbers, "y", "predicted"],
        categorical_columns=factors,
        regression=[Regression(target="y", prediction="predicted")],
    )
    reference = Dataset.from_pandas(usual.drop(columns="period"), definition)

    def alerts(night):
        metrics = [
            RMSE(),
            DriftedColumnsCount(columns=[*features, "predicted"]),
            DatasetMissingValueCount(),
        ]
        current = Dataset.from_pandas(night.drop(columns="period"), definition)
        tests = Report(metrics, include_tests=True).run(current, reference).dict()["tests"]
        errors, *inputs = (test["status"] != "SUCCESS" for test in tests)
        return errors, any(inputs)

    return alerts


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tool, folder = sys.argv[1], Path(sys.argv[2])
    usual, nights = (pd.read_csv(folder / f"{name}.csv") for name in ("usual", "nights"))
    features = list(usual.columns.drop(["y", "predicted", "period"]))
    factors = list(usual[features].select_dtypes("object"))
    alerts, found = {"nannyml": nannyml, "evidently": evidently}[tool](usual, features, factors), []
    for _, night in nights.groupby("period"):
        start = time.process_time()
        try:
            verdicts = [bool(alert) for alert in alerts(night.reset_index(drop=True))]
        except Exception as error:  # an error would turn a nightly job red too
            print(f"{tool}: {type(error).__name__}: {str(error)[:100]}", file=sys.stderr)
            verdicts = [True, True]
        found.append([*verdicts, time.process_time() - start])
    (folder / f"{tool}.json").write_text(json.dumps(found))
