"""The labelled items of `dev`, with what people said about them, and how well a judge does on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.records import Item, Verdict
from irisaudit.store import items
from irisaudit.store.labeling import labels, tags
from irisaudit.view import View, basis

LEAST_GAIN = 0.01  # in kappa; a threshold that gains less is left as it is


class Case(NamedTuple):
    number: int
    item: Item
    truth: bool
    weight: float
    remarks: str  # annotators' notes, and the tags of the judge's error
    outcome: str = SUCCESS


def remarks(view: View, judge: str) -> pd.DataFrame:
    """The `notes` and `tags` of each selected item that has any."""
    written = view.selected(view.read(labels.notes))
    tagged = view.selected(tags.listed(view.store).query("judge == @judge").set_index("item")["tag"])
    joined = {name: texts.groupby(level=0).agg(" | ".join) for name, texts in (("notes", written), ("tags", tagged))}
    return pd.DataFrame(joined, dtype=object).fillna("")


def drawn(dev: View, judge: str, most: int) -> list[Case]:
    """All of them or, if there are more, a fixed random choice."""
    chosen = basis.of(dev)
    # A panel counts a few successes as none, for its totals' sake. A prompt must not learn from those.
    frame = chosen.frame[chosen.frame["truth"] == chosen.reference.items["success"].loc[chosen.frame.index]]
    frame = frame.sample(min(most, len(frame)), random_state=0).sort_index()
    items.require_text(dev.store, frame.index)
    texts, said = dev.texts(frame.index), remarks(dev, judge).reindex(frame.index, fill_value="")
    weights = frame["weight"] if "weight" in frame else np.ones(len(frame))
    return [
        Case(number, texts[number], bool(truth), float(weight), " | ".join(filter(None, words)), chosen.outcome.name)
        for number, truth, weight, words in zip(frame.index, frame["truth"], weights, said.to_numpy(), strict=True)
    ]


def is_wrong(case: Case, verdict: Verdict) -> bool:
    return verdict.success != case.truth


def _kappas(says: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of verdicts. Where kappa is undefined, nothing speaks for the judge."""
    share = weights / weights.sum()
    agreed, flagged, real = (says == truth) @ share, says @ share, truth @ share
    chance = flagged * real + (1 - flagged) * (1 - real)
    return np.asarray((agreed - chance) / np.maximum(1 - chance, 1e-9))


def best_threshold(
    scores: np.ndarray, usual: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> tuple[float, float | None]:
    """The best kappa, and its threshold, or None if that is of the `usual` verdicts. A failure counts as an error."""
    failed = np.isnan(scores)
    known = np.unique(scores[~failed])
    known = known if len(known) <= 500 else np.unique(np.quantile(known, np.linspace(0, 1, 500)))
    cuts = (known[1:] + known[:-1]) / 2
    says = np.where(failed, ~truth, np.vstack([usual, scores >= cuts[:, None]]))
    as_it_is, *others = _kappas(says, truth, weights)
    if not others or max(others) < as_it_is + LEAST_GAIN:
        return float(as_it_is), None
    best = cuts[np.isclose(others, max(others))]
    return float(max(others)), float(best[len(best) // 2])


def scored(cases: Sequence[Case], verdicts: Sequence[Verdict]) -> tuple[float, float | None]:
    scores, usual = np.array([one.score for one in verdicts], float), np.array([bool(one.success) for one in verdicts])
    return best_threshold(
        scores, usual, np.array([one.truth for one in cases]), np.array([one.weight for one in cases])
    )
