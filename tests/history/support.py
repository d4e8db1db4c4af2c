"""Files and figures for the tests of mending."""

import json

import pandas as pd

from irisaudit import Failure, Judge, Verdict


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


class Reader(Judge):
    """Its score is the number with which a reply ends, and it fails where there is none."""

    needs_model = False

    def decide(self, item, ask):
        try:
            score = float(item.response.split()[-1])
        except ValueError:
            raise Failure("no number") from None
        return Verdict(score >= 0.5, score)


def chat(*replies):
    """A cell of messages, with a reply that ends in each of these."""
    pairs = [(("user", "Go on."), ("assistant", f"It scores {reply}")) for reply in replies]
    return json.dumps([{"role": role, "content": text} for pair in pairs for role, text in pair])
