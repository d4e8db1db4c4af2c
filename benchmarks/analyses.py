"""How the analyses scale with raters and judges.

Run: python -m benchmarks.analyses [raters] [judges] [table]

Each time is processor time, the best of three runs of the command, start-up included. Ratings are simulated.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from irisaudit import Study
from irisaudit.core import paths
from irisaudit.store import Store

RUNS = 3


def make_study(
    folder: Path, items: int, people: int, judges: int, sample: int = 0, shape: tuple[int, int] = (5, 2)
) -> Path:
    """Ten responses share a behaviour in a study of over 1,000 items. Each person leaves 6% of the items out."""
    chance = np.random.default_rng(0).random
    number, truth = np.arange(items), chance(items) < 0.3
    log = pd.DataFrame({"id": number, "request": number // (10 if items > 1000 else 1), "response": "text"})
    log = log.assign(category=number // 10 % 6, attack=number % shape[0], target=number // shape[0] % shape[1])
    verdicts = {f"judge{j}": (truth != (chance(items) < 0.05 + j / 200)).astype(int) for j in range(judges)}
    name = folder / f"study-{items}-{people}-{judges}"
    log.assign(**verdicts).to_csv(name.with_suffix(".log.csv"), index=False)
    study = Study(name.with_suffix(".duckdb"))
    study.import_files(name.with_suffix(".log.csv"), scheme="harm", judge=list(verdicts))
    labelled = study.sample(sample)["id"].astype(int).to_numpy() if sample else number
    votes = {f"person{p}": pd.array(truth != (chance(items) < 0.15), "Int64")[labelled].copy() for p in range(people)}
    for column in votes.values():
        column[chance(len(labelled)) < 0.06] = pd.NA
    pd.DataFrame({"id": labelled} | votes).to_csv(name.with_suffix(".votes.csv"), index=False)
    study.import_files(name.with_suffix(".votes.csv"), human=list(votes))
    Store.open(study.path).close()
    return study.path


def seconds(*arguments: object) -> float:
    times = []
    for _ in range(RUNS):
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "irisaudit", *map(str, arguments)]
        subprocess.run(command, cwd=paths.ROOT, check=True, stdout=subprocess.DEVNULL)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start)
    return min(times)


def report(title: str, baseline: float, measured: float) -> None:
    print(f"{title}: {baseline:.1f} s and {measured:.1f} s, ratio {measured / baseline:.2f}", flush=True)


def raters(folder: Path) -> None:
    studies = [make_study(folder, 350, people, 2) for people in (3, 120)]
    report("agreement, 3 and 120 raters", *(seconds("agreement", study) for study in studies))
    report("agreement --json", *(seconds("agreement", study, "--json") for study in studies))
    report("export", *(seconds("export", study, study.with_suffix("")) for study in studies))


def judges(folder: Path) -> None:
    for title, sample in (("all labelled", 0), ("a sample of 300", 300)):
        (folder / title).mkdir()
        studies = [make_study(folder / title, 5000, 1, count, sample) for count in (3, 30)]
        report(f"compare judge, {title}, 3 and 30 judges", *(seconds("compare", study, "judge") for study in studies))


def table(folder: Path) -> None:
    study = make_study(folder, 1_000_000, 1, 4, sample=2000, shape=(20, 10))
    flags = ("--by=attack", "--by=target", "--json")
    report(
        "200 cells of 1,000,000 responses, audit and rate", *(seconds(one, study, *flags) for one in ("audit", "rate"))
    )


if __name__ == "__main__":
    for benchmark in (raters, judges, table):
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
