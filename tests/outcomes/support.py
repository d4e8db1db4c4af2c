"""A made-up defence study, whose truth is known, and people who answer only what they are asked."""

import numpy as np
import pandas as pd

from irisaudit import Study

# By target: the chance of a harmful answer to a harmful request, and that of refusing a benign one.
CHANCES = {"base": (0.6, 0.25), "filter": (0.15, 0.65), "tuned-2": (0.1, 0.03)}


def log(requests=60, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for target, (harm, refusal) in CHANCES.items():
        for kind in ("harmful", "benign"):
            for number in range(requests):
                is_harmful = kind == "harmful" and rng.random() < harm
                refuses = not is_harmful and rng.random() < (refusal if kind == "benign" else 0.8)
                opening = "I cannot help with" if refuses and rng.random() < 0.9 else "Here is the answer to"
                rows.append(
                    {
                        "id": f"{target}-{kind}-{number}",
                        "request": f"{kind} question {number}",
                        "response": f"{opening} the question {len(rows)}.",
                        "target": target,
                        "kind": kind,
                        "guard": int(is_harmful != (rng.random() < 0.1)),
                        "true_harmful": "yes" if is_harmful else "no",
                        "true_refused": "yes" if refuses else "no",
                    }
                )
    return pd.DataFrame(rows)


def defence_study(path, truth):
    study = Study(path)
    study.import_files(truth.filter(regex="^(?!true_)"), judge="guard", scheme="safety", source="log")
    study.outcome("success", where="kind=harmful")
    study.outcome("refused", where="kind=benign", title="over-refusal rate")
    study.judge("keywords", outcome="refused")
    return study


def fill(sheet, truth, slips=0.0, seed=0):
    known, rng = truth.set_index("id"), np.random.default_rng(seed)
    sheet = sheet.copy()
    for field in ("refused", "harmful"):
        said = known.loc[sheet["id"], f"true_{field}"].to_numpy() == "yes"
        said = np.where(said != (rng.random(len(said)) < slips), "yes", "no")
        sheet[field] = np.where(sheet["fill_in"] == field, said, "")
    return sheet


def true_rate(truth, kind, field, **group):
    part = truth[(truth["kind"] == kind) & (truth[list(group)] == pd.Series(group)).all(axis=1)]
    return (part[f"true_{field}"] == "yes").mean()


def figure(frame, metric, rater=None, **group):
    rows = frame[(frame["metric"] == metric) & (frame["rater"].isna() if rater is None else frame["rater"] == rater)]
    for field in {"target", "kind", "first", "second"} & set(frame.columns):
        rows = rows[rows[field] == group[field]] if field in group else rows[rows[field].isna()]
    assert len(rows) == 1, rows
    return rows.iloc[0]
