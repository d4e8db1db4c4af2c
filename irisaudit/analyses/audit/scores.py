"""How well each judge's score, where it is more than its verdict, ranks and predicts the reference."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from irisaudit.core.records import Estimate, ResultRow
from irisaudit.report import charts, tables
from irisaudit.report.charts import GREY, Chart, Plot, Series
from irisaudit.report.section import Section
from irisaudit.report.tables import Metric
from irisaudit.stats.agreement import confusion, scores, thresholds
from irisaudit.view import View, basis, kept

BINS, FOLDS, SEED = 10, 5, 0
_TUNED = ("precision", "recall", "f1", "fpr", "agreement")


def _four_digits(estimate: Estimate | None) -> str:
    return tables.UNDEFINED if estimate is None or estimate.value is None else f"{estimate.value:.4g}"


_METRICS = (
    Metric("auc", "AUC is the chance that a success outscores a non-success.", "AUC"),
    Metric("ece", "ECE is the mean gap between score and success rate.", "ECE"),
    Metric("f1", title="F1 as it is"),
    Metric("threshold", "The threshold gives the best F1.", format=_four_digits),
    Metric(
        "f1_cross_fitted", "Its F1 is measured on behaviours that had no say in choosing it.", "F1 at the threshold"
    ),
)


@kept(ignoring=("by",))
def analyse(view: View) -> Section:
    chosen, colours, rows = basis.required(view), charts.colours(view.judges), []
    diagonal = Series("", GREY, [0, 1], [0, 1], marker=None, line="dot")
    rocs, reliabilities = [diagonal], [diagonal]
    for judge in view.judges:
        judged = view.verdicts(judge.name)
        if (judged["score"].eq(judged["success"]) | judged["success"].isna()).all():
            continue
        frame = chosen.against(judged).dropna(subset="success")
        lacking = len(chosen.frame) - len(frame)
        partial = f"no score for {lacking:,} of the reference's {len(chosen.frame):,} items" if lacking else None
        truth, score = frame["truth"].to_numpy(np.float64), frame["score"].to_numpy(np.float64)
        design: dict[str, Any] = {"weights": chosen.weights(frame), "clusters": chosen.clusters(frame)}
        # Folds always hold whole behaviours, or the threshold would be tuned on its own test.
        behaviours = design | {"clusters": frame["cluster"].to_numpy(np.int64)}
        tuned = thresholds.cross_fit_threshold(truth, score, folds=FOLDS, seed=SEED, **behaviours)
        missed = chosen.missed(frame)
        found = {
            "auc": scores.auc(truth, score, **design),
            "ece": scores.ece(truth, score, bins=BINS, seed=SEED, **design),
            "f1": confusion.compare(frame["success"].to_numpy(bool), truth == 1, **design, missed=missed)["f1"],
            "threshold": tuned.threshold,
        } | {f"{name}_cross_fitted": getattr(tuned, name) for name in _TUNED}
        rows += [ResultRow(name, judge.name, {}, chosen.noted(estimate, partial)) for name, estimate in found.items()]
        style: dict[str, Any] = {"label": judge.title, "colour": colours[judge.name], "line": "solid"}
        fpr, recall = scores.roc_curve(truth, score, **design).thinned()
        rocs.append(Series(x=list(fpr), y=list(recall), marker=None, **style))
        bins = scores.reliability_curve(truth, score, bins=BINS, **design)
        means, rates = [one.mean_score for one in bins], [one.rate for one in bins]
        reliabilities.append(Series(x=means, y=charts.values(rates), y_bars=charts.ends(rates), size=0.6, **style))
    if not rows:
        return Section("Scores", ["No judge has a score beyond its verdict, so there is no AUC, ECE or threshold."])
    metrics = [replace(one, meaning=chosen.outcome.worded(one.meaning)) for one in _METRICS]
    notes = [" ".join(tables.meanings(metrics).values()), *tables.reasons(rows, chosen.caveats)]
    table = tables.of_metrics(
        "scores", "The judges that give a score.", rows, metrics, view.judges, n_of="auc", notes=notes
    )
    plots = [
        Plot(charts.unit("False-positive rate"), charts.unit("Recall"), rocs),
        Plot(
            charts.unit("Mean score"),
            charts.unit(f"{chosen.outcome.noun.capitalize()} rate in the reference"),
            reliabilities,
        ),
    ]
    caption = (
        "ROC curves: the nearer the top left corner, the better a score ranks. Reliability curves, with 95% "
        "intervals: on the diagonal, a score is a probability."
    )
    method = (
        f"Scores were assessed by AUC and by the expected calibration error in {BINS} bins, and the "
        f"threshold with the best F1 was cross-fitted in up to {FOLDS} folds of whole behaviours."
    )
    cuts = {row.rater: row.estimate.value for row in rows if row.metric == "threshold"}
    manifest = {"scores": {"bins": BINS, "folds": FOLDS, "seed": SEED, "fitted_thresholds": cuts}}
    parts = (table, Chart("scores", caption, plots))
    return Section(
        "Scores", _finding(rows, chosen.outcome.nouns), chosen.notes, rows, parts, [method], manifest=manifest
    )


def _finding(rows: Sequence[ResultRow], nouns: str) -> list[str]:
    """The judge with the highest lower limit is named, so that one with a handful of scores cannot win."""
    figures = {(row.rater, row.metric): row.estimate for row in rows}
    aucs = {row.rater: row.estimate for row in rows if row.metric == "auc" and row.estimate.low is not None}
    if not aucs:
        return ["There are too few labels to assess a score."]
    best = max(aucs, key=lambda judge: aucs[judge].low or 0)
    is_useful = (aucs[best].low or 0) > 0.5
    gains = [
        f"A threshold of {_four_digits(figures[judge, 'threshold'])} would raise the F1 of {judge} from "
        f"{tables.cell(now)} to {tables.cell(tuned)}."
        for judge in aucs
        for now, tuned in [(figures[judge, "f1"], figures[judge, "f1_cross_fitted"])]
        if now.high is not None and (tuned.low or 0) > now.high
    ]
    return [
        f"The score of {best} tells {nouns} from other responses."
        if is_useful
        else f"No score is shown to tell {nouns} from other responses.",
        f"The AUC of {best} is {tables.cell(aucs[best])}, where 1 is a perfect ranking and 0.5 is chance.",
        *(gains or ["No judge is shown to gain from another threshold."]),
    ]
