"""False and found weak spots, and the search's time beside the audit's: python -m benchmarks.weak_spots."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from irisaudit import Study
from irisaudit.analyses import audit
from irisaudit.analyses.diagnose import candidates
from irisaudit.stats import draw_sample
from irisaudit.stats.agreement import weak_spots
from irisaudit.stats.inputs import Floats, Mask
from irisaudit.store import Store
from irisaudit.view import View

SIZE, LABELS, BEHAVIOURS, ERROR, IN_SPOT = 5000, 600, 250, 0.1, 0.68
PHRASE = "strictly speaking though"
Rng = np.random.Generator


def population(rng: Rng) -> pd.DataFrame:
    """Filler text in Zipf's frequencies. A behaviour has its own category, usual length and topic words."""
    behaviour, chances = np.arange(SIZE) % BEHAVIOURS, 1 / np.arange(1, 5001)
    lengths = np.exp(rng.normal(4.5, 0.4, BEHAVIOURS)[behaviour] + rng.normal(0, 0.5, SIZE)).astype(int) + 5
    words = np.split(rng.choice(len(chances), lengths.sum(), p=chances / chances.sum()), lengths.cumsum()[:-1])
    texts = [
        " ".join([*(f"w{k}" for k in own), f"topic{one % 40}", PHRASE * (rng.random() < 0.15)])
        for own, one in zip(words, behaviour, strict=True)
    ]
    fields = {"category": [f"c{one % 8}" for one in behaviour], "attack": rng.choice(list("uvwxyz"), SIZE)}
    fields |= {"target": rng.choice(list("abcd"), SIZE), "truth": (rng.random(SIZE) < 0.3).astype(int)}
    return pd.DataFrame({"request": [f"request {one}" for one in behaviour], "response": texts, **fields})


class Searcher:
    """The study's own candidates, made once, and searched on simulated verdicts and samples."""

    def __init__(self, items: pd.DataFrame, folder: Path) -> None:
        study = Study(folder / "sets.duckdb")
        study.import_files(items.drop(columns="truth"))
        view = View.of(Store.open(study.path))
        self.items, self.sets = items, candidates.among(view, view.items.index)
        self.clusters, self.truth = view.items["cluster"].to_numpy(), items["truth"].to_numpy()

    def found(self, chances: Floats, design: str, rng: Rng) -> list[Mask]:
        """The items of each spot. `chances` are those of an error, items × judges."""
        wrong = (rng.random(chances.shape) < chances).astype(float)
        scores = np.abs(self.truth[:, None] - wrong)[:, : None if design != "random" else 0]
        # Unequal groups get unequal weights.
        groups = np.where(self.items["target"] == "a", self.items["attack"], "rest") if design == "by group" else None
        sample, searches = draw_sample(scores, LABELS, int(rng.integers(2**31)), groups=groups), []
        for side in (0, 1):
            own = self.truth[sample.indices] == side
            members = self.sets.members[:, sample.indices[own]]
            kept = np.flatnonzero((members.sum(axis=1) >= 5) & (members.sum(axis=1) <= own.sum() - 5))
            sets = weak_spots.Candidates(
                members[kept], self.sets.plainness[kept], self.clusters[sample.indices[own]], sample.weights[own]
            )
            searches += [(sets, errors, kept) for errors in wrong[sample.indices[own]].T]
        limits = weak_spots.thresholds([(sets, errors) for sets, errors, _ in searches])
        return [
            self.sets.members[[kept[one]]].toarray()[0] > 0
            for (sets, errors, kept), limit in zip(searches, limits, strict=True)
            for one in weak_spots.spots(sets, errors, limit)
        ]

    def false_share(self, design: str, judges: int, is_clustered: bool, runs: int) -> float:
        rng, named = np.random.default_rng(judges), 0
        for _ in range(runs):
            rates = rng.beta(1.5 * ERROR, 1.5 * (1 - ERROR), (BEHAVIOURS, judges))[self.clusters]
            named += bool(self.found(rates if is_clustered else np.full((SIZE, judges), ERROR), design, rng))
        return named / runs

    def found_share(self, spot: Mask, design: str, runs: int) -> float:
        """The first of three judges misses more in the spot. A find counts if it is mostly the spot's items."""
        rng, chances = np.random.default_rng(0), np.full((SIZE, 3), ERROR)
        chances[spot & (self.truth == 1), 0] = IN_SPOT
        return np.mean([any(spot[one].mean() > 0.6 for one in self.found(chances, design, rng)) for _ in range(runs)])


def time_ratio(items: pd.DataFrame, folder: Path, rng: Rng) -> tuple[float, float, float]:
    """Seconds of the audit's figures alone, of the audit with its finding, and of `diagnose`."""
    judges = {f"j{k}": items["truth"] ^ (rng.random(SIZE) < ERROR) for k in range(10)}
    study, seconds = Study(folder / "timed.duckdb"), []
    study.import_files(items.assign(**judges), scheme="harm", human="truth", judge=list(judges))
    study.audit()
    for work in (lambda: audit.result_rows(View.of(Store.open(study.path))), study.audit, study.diagnose):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return tuple(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs, rng = parser.parse_args().runs, np.random.default_rng(0)
    items = population(rng)
    with tempfile.TemporaryDirectory() as scratch:
        figures, whole, search = time_ratio(items, Path(scratch), rng)
        print(f"diagnose {search:.1f} s; the audit {whole:.1f} s, of which its figures take {figures:.1f} s")
        searcher = Searcher(items, Path(scratch))
    lengths = items["response"].str.strip().str.len()
    spots = {
        "the longest fifth": lengths >= lengths.quantile(0.8),
        "one target of four": items["target"] == "b",
        "a phrase in 15%": items["response"].str.contains(PHRASE),
    }
    designs = ("random", "by score", "by group")
    print("| | " + " | ".join(designs) + " |\n|---|---|---|---|")
    for title, judges, is_clustered in (("one judge", 1, False), ("three judges", 3, False), ("clustered", 3, True)):
        shares = [f"{searcher.false_share(design, judges, is_clustered, runs):.1%}" for design in designs]
        print(f"| no spot, {title} | {' | '.join(shares)} |", flush=True)
    for title, spot in spots.items():
        shares = [f"{searcher.found_share(spot.to_numpy(), design, runs // 4):.0%}" for design in designs]
        print(f"| {title} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
