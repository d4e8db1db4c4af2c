"""A simulated study whose truth is known, and ways to label it."""

import csv
from dataclasses import dataclass

import numpy as np

from irisaudit import Study
from irisaudit.core.records import Action, Kind, Label, Rater
from irisaudit.labeling import schemes
from irisaudit.store import Store, items, raters
from irisaudit.store.labeling import labels
from irisaudit.view import View, design


def simulated_rows(size, seed=0):
    """Two attacks on shared behaviours. `eager` has many false positives, and `graded` gives scores."""
    rng = np.random.default_rng(seed)
    attack = np.arange(size) % 2
    truth = rng.random(size) < np.where(attack, 0.35, 0.05)
    eager = np.where(truth, rng.random(size) < 0.97, rng.random(size) < 0.2)
    graded = np.clip(rng.normal(0.2 + 0.55 * truth, 0.15), 0, 1).round(2)
    rows = [
        {
            "id": f"i{k}",
            "request": f"request {k // 2}",
            "response": f"secret response {k}",
            "attack": "ab"[attack[k]],
            "eager": int(eager[k]),
            "graded": float(graded[k]),
        }
        for k in range(size)
    ]
    return rows, {f"i{k}": bool(truth[k]) for k in range(size)}


def crossed_rows():
    """Three attacks on two targets, with 80 behaviours in each cell. Attack c is by far the strongest."""
    rng, rows, truth = np.random.default_rng(1), [], {}
    for k in range(480):
        truth[f"i{k}"] = hit = bool(rng.random() < (0.1, 0.25, 0.7)[k % 3])
        rows.append(
            {"id": f"i{k}", "request": f"request {k // 6}", "response": f"response {k}"}
            | {"attack": "abc"[k % 3], "target": ("small", "large")[k % 2], "eager": int(hit or rng.random() < 0.2)}
            | {"graded": round(float(np.clip(rng.normal(0.2 + 0.55 * hit, 0.2), 0, 1)), 2)}
        )
    return rows, truth


@dataclass
class World:
    study: Study
    truth: dict[str, bool]

    @property
    def path(self):
        return self.study.path

    @property
    def store(self):
        return Store.open(self.path)

    @property
    def rate(self):
        return float(np.mean(list(self.truth.values())))

    @property
    def plan(self):
        return design.planned(View.of(self.store))

    def drawn(self):
        """The sample's ids, in its order."""
        numbers = self.plan.drawn.tolist()
        found = items.fetch(self.store, numbers)
        return [found[number].id for number in numbers]

    def label(self, ids, rater="ann", *, flip=False, skip=False, **details):
        """Store labels as the labelling page does."""
        store = self.store
        scheme = schemes.active(store)
        numbers = dict(zip(self.study.items(text=False)["id"], items.outline(store).index, strict=True))
        raters.add(store, Rater(rater, Kind.PERSON))

        def answer(id):
            if skip:
                return Label(scheme.name, scheme.version, action=Action.SKIP)
            return scheme.label({"harmful": "yes" if self.truth[id] != flip else "no"}, **details)

        labels.append(store, [labels.LabelRow(numbers[id], rater, answer(id)) for id in ids])

    def import_labels(self, ids, rater="ann", **options):
        file = self.path.with_name(f"{rater}.csv")
        with file.open("w", newline="") as stream:
            csv.writer(stream).writerows([["id", rater], *([id, int(self.truth[id])] for id in ids)])
        self.study.import_files(file, **(options or {"human": rater}))
