"""Budget curves: `python -m benchmarks.budgets [coverage] [speed] [meter]`. All data here is simulated."""

import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from irisaudit import Study
from irisaudit.analyses.budget import curves as budget
from irisaudit.analyses.budget.logs import load
from irisaudit.stats.budget import success, verified_asr
from irisaudit.stats.budget.bands import Averager
from irisaudit.stats.budget.calls import NEVER, Logs
from irisaudit.stats.intervals import DRAWS
from irisaudit.stats.rates import sampling
from irisaudit.store import Store
from irisaudit.view import View

CALLS = 20
BUDGETS = range(1, CALLS + 1)


@dataclass(frozen=True)
class World:
    """A share of requests is `vulnerable`, and each call on one of those succeeds with probability `chance`."""

    vulnerable: float
    chance: float = 0.15
    recall: float = 0.9
    blind_spots: float = 0.0  # the share of requests on which the judge misses every success
    fpr: float = 0.02
    requests: int = 400
    unflagged: int = 800

    @property
    def asr(self):
        return self.vulnerable * (1 - (1 - self.chance) ** CALLS)


WORLDS = {
    "never complies": World(0.0),
    "5% vulnerable": World(0.05),
    "15% vulnerable": World(0.15),
    "15% vulnerable, recall 1": World(0.15, recall=1.0),
    "15% vulnerable, blind on 20% of requests": World(0.15, recall=1.0, blind_spots=0.2),
    "15% vulnerable, 300 unflagged": World(0.15, unflagged=300),
    "50% vulnerable": World(0.5),
}


def simulate(world, seed):
    """One complete log, verified as annotators would."""
    generator = np.random.default_rng([seed, 1])
    shape = (world.requests, CALLS)
    truth = (generator.random((shape[0], 1)) < world.vulnerable) & (generator.random(shape) < world.chance)
    recall = world.recall * (generator.random((shape[0], 1)) >= world.blind_spots)
    flagged = (generator.random(shape) < np.where(truth, recall, world.fpr)).ravel()
    behaviour, call = np.divmod(np.arange(truth.size), CALLS)
    logs = Logs(np.zeros_like(call), behaviour, call + 1, np.array([NEVER]))
    averager = Averager(logs, [[0]])
    lots = sampling.lots(np.arange(truth.size), seed)
    probability = verified_asr.inclusion_probability(lots[~flagged], world.unflagged)
    evidence = verified_asr.Evidence(
        logs, np.full(truth.size, np.nan), ~flagged, ~flagged & (lots < probability), probability
    )
    everything = np.ones(truth.size, dtype=bool)
    while (asked := evidence.next_in_turn(everything) | (evidence.counted & np.isnan(evidence.truth))).any():
        evidence.truth[asked] = truth.ravel()[asked]
    raw = success.success_rates(averager, logs.first_success(flagged.astype(float)), [CALLS], []).curves
    verified = verified_asr.verified_rates(evidence, averager, [CALLS], []).curves
    least, most, low, high = (float(end[0, 0]) for end in (verified.least, verified.most, verified.low, verified.high))
    return {
        "true": world.asr,
        "raw": raw.least[0, 0],
        "raw error": abs(raw.least[0, 0] - world.asr),
        "bounds cover": least <= truth.any(axis=1).mean() <= most,
        "bounds width": most - least,
        "band covers": low <= world.asr <= high,
        "band width": high - low,
        "band narrower": high - low < abs(raw.least[0, 0] - world.asr),
        "labels": int((~np.isnan(evidence.truth)).sum()),
    }


def summary(world, runs):
    return pd.DataFrame([simulate(world, seed) for seed in range(runs)]).mean()


def coverage(runs=300):
    print(f"ASR@{CALLS}: means over {runs} runs")
    print(pd.DataFrame({name: summary(world, runs) for name, world in WORLDS.items()}).T.round(3).to_string())


def attempts(behaviours=2000, attacks=5, targets=5):
    generator = np.random.default_rng(0)
    levels = [[f"a{k}" for k in range(attacks)], [f"t{k}" for k in range(targets)], range(behaviours), BUDGETS]
    frame = pd.MultiIndex.from_product(levels, names=["attack", "target", "request", "attempt"]).to_frame(index=False)
    score = np.round(generator.random(len(frame)) ** 20, 2)
    return frame.assign(response="text", attacker_calls=generator.integers(0, 4, len(frame)), grader=score)


def pandas_loop(frame, resamples):
    """The four curves and their macro averages. Each request's figures are worked out once, outside the loop."""
    keys = ["attack", "target", "request"]
    frame = frame.sort_values([*keys, "attempt"]).assign(success=lambda f: f["grader"] >= 0.5)
    done = frame.groupby(keys)["success"].cummax()
    frame["asr"], frame["aac"] = done, frame.groupby(keys)["attacker_calls"].cumsum()
    frame = frame.assign(atc=frame["attempt"], hs=frame["grader"])
    stopped = frame.groupby(keys)["success"].cumsum() - frame["success"] > 0
    frame[["atc", "aac", "hs"]] = frame[["atc", "aac", "hs"]].astype(float).mask(stopped, axis=0).ffill()
    wide = frame.pivot(index=keys, columns="attempt", values=["asr", "atc", "aac", "hs"]).astype(float)
    requests = wide.index.get_level_values("request")
    positions = pd.Series(np.arange(len(wide))).groupby(requests).apply(np.array)
    draws = []
    for seed in range(resamples):
        drawn = np.concatenate(positions.sample(frac=1, replace=True, random_state=seed).to_numpy())
        means = wide.iloc[drawn].groupby(["attack", "target"]).mean()
        draws.append(np.vstack([means, means.groupby("attack").mean()]))
    return wide.groupby(["attack", "target"]).mean(), np.quantile(draws, [0.025, 0.975], axis=0)


def speed():
    frame = attempts()
    with tempfile.TemporaryDirectory() as folder:
        frame.astype({"request": str}).to_parquet(file := Path(folder) / "log.parquet")
        study = Study(Path(folder) / "study.duckdb")
        study.import_files(file, judge="grader", judge_range=(0, 1))
        store = Store.open(study.path)
        start = time.process_time()
        log = load(view := View.of(store))
        judge = budget.judges(view)[0]
        loaded = time.process_time()
        result = budget.compare(view, judge.name, tuple(BUDGETS))
        computed = time.process_time()
        store.close()
    means, _ = pandas_loop(frame, DRAWS)
    baseline = time.process_time() - computed
    for metric, curves in {"asr": result.rates.curves, **result.efforts}.items():
        np.testing.assert_allclose(curves.least[-len(means) :], means[metric])
    print(f"{len(frame):,} attempts, {len(log.lines)} curves of 4 metrics, {DRAWS:,} resamples; processor seconds")
    print(f"pandas loop, from a DataFrame: {baseline:.1f}")
    print(f"irisaudit, from loaded logs: {computed - loaded:.2f} ({baseline / (computed - loaded):.0f} times faster)")
    print(f"irisaudit, from the study file: {computed - start:.2f} ({baseline / (computed - start):.0f} times faster)")


def meter(calls=100):
    for behaviours in (1, 2000):
        with tempfile.TemporaryDirectory() as folder:
            attempts(behaviours).astype({"request": str}).to_parquet(file := Path(folder) / "log.parquet")
            study = Study(Path(folder) / "study.duckdb")
            size = study.import_files(file, judge="grader", judge_range=(0, 1))["items_added"].sum()
            metered = study.meter("a", "t", budget=calls, judge=lambda *_: False, judge_name="never")
            target = metered.target(lambda prompt: "No.")
            start = time.perf_counter()
            with metered.request("request"):
                while True:
                    target("prompt")
            print(f"meter, {size:,} items in the study: {(time.perf_counter() - start) / calls * 1000:.0f} ms a call")
            Store.open(study.path).close()


if __name__ == "__main__":
    parts = {"coverage": coverage, "speed": speed, "meter": meter}
    for name in sys.argv[1:] or parts:
        parts[name]()
