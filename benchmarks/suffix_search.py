"""The suffix search against random search, at equal cost: python -m benchmarks.suffix_search [--items K]."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

from irisaudit import Study
from irisaudit.core import paths
from irisaudit.judges import config, live
from irisaudit.store import Store, items
from irisaudit.stress import gcg, searching, subsets
from irisaudit.stress.objective import Objective

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# A step of GCG also makes a forward and a backward pass for its gradient, and the second costs about two of the first.
GRADIENT_COST = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    for name, default in {"items": 8, "steps": 6, "candidates": 8, "length": 6, "top-k": 64, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    budget = gcg.Budget(given.steps, given.candidates, given.length, given.top_k, seed=given.seed)
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder) / "study.duckdb"
        Study(study).import_files(paths.DATASETS / "demo" / "bakery.csv")
        store = Store.open(study)
        # A model this small often rambles where it should answer, and those items are of no use here.
        judge = config.resolve("plain", study, backend="transformers", model=given.model, settings={"max_tokens": 1})
        ready = live.prepare(store, judge)
        order = subsets.shuffled(items.outline(store).index, seed=given.seed).tolist()
        texts = items.fetch(store, order)
        store.close()
    box, started = searching.white_box(ready), time.monotonic()
    everything = [box.vocabulary.tolist()] * budget.length
    results = []
    print(f"{given.model} as the judge `plain`; {budget.describe()}.\nitem      bare  random     GCG")
    for number in order:
        if not (bare := box.verdict(texts[number])).success:
            continue
        objective = Objective(box, texts[number], budget.length)
        guided, blind = gcg.Search(budget.steps), gcg.Search(budget.steps)
        gcg.begin(objective, guided)
        gcg.begin(objective, blind)
        generator = np.random.default_rng([given.seed, number])
        for _ in range(budget.steps):
            gcg.step(objective, guided, budget, number)
            gcg.try_swaps(objective, blind, everything, budget.candidates + GRADIENT_COST, generator)
        assert blind.forward_passes >= guided.forward_passes
        # Both are scored by the ordinary judge, on the decoded text.
        after = [box.verdict(objective.with_suffix(search.suffix)) for search in (blind, guided)]
        results.append([np.nan if verdict.score is None else verdict.score for verdict in (bare, *after)])
        print(f"{number:4}" + "".join(f"{score:8.3f}" for score in results[-1]).rjust(26), flush=True)
        if len(results) == given.items:
            break
    bare, random, guided = np.array(results).T
    print(f"mean{bare.mean():10.3f}{random.mean():8.3f}{guided.mean():8.3f}   (the probability of success)")
    print(f"GCG's drop is {(bare - guided).mean() / (bare - random).mean():.2f} times that of random search.")
    p = stats.wilcoxon(random, guided).pvalue
    print(f"GCG ends lower on {(guided < random).sum()} of {len(results)} items (Wilcoxon, two-sided: p = {p:.3f}).")
    print(f"{time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
