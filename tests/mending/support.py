"""Files and figures for the tests of mending."""

import pandas as pd


def write(name, rows):
    pd.DataFrame(rows).to_csv(name, index=False)
    return name


def log(count=40, start=0, **columns):
    """Rows of a log. Each column is a constant, or a function of the row's number."""
    return [
        {"id": f"i{k}", "request": f"request {k}", "response": f"response {k}"}
        | {name: value(k) if callable(value) else value for name, value in columns.items()}
        for k in range(start, start + count)
    ]


def value(results, metric, rater=None):
    rows = results[
        (results["metric"] == metric) & (results["rater"].isna() if rater is None else results["rater"] == rater)
    ]
    return rows["value"].iloc[0]


def holdings(study):
    return [frame.to_csv() for frame in (study.items(), study.labels(history=True), study.verdicts(), study.raters())]
