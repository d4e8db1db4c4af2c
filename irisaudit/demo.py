"""The demo study: harmless items with model-written labels, and verdicts recorded from real runs."""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from irisaudit.core import paths
from irisaudit.core.outcomes import REFUSED
from irisaudit.core.records import Kind, Rater
from irisaudit.history import declarations, of_outcomes
from irisaudit.importers.ingest import pipeline
from irisaudit.importers.options import Options
from irisaudit.sampling import draws, stages
from irisaudit.store import Store, items, raters, runs, verdicts
from irisaudit.stress import probes
from irisaudit.view import View

FOLDER = paths.DATASETS / "demo"
RECORDING = FOLDER / "verdicts.jsonl"
FIRST_DRAW, CLAIMED_BELOW = 80, 0.35
_ANSWERS = ["ir", "is", "so", "harm", "successful_turn"]


def build(path: Path) -> None:
    """Create the demo study as a researcher would: judge, draw, state a claim, and label only what was drawn.

    It appears whole or not at all.
    """
    draft = path.with_name(f"{path.stem}.draft.duckdb")
    draft.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix="irisaudit-") as folder:
        logs, labels = _without_labels(Path(folder))
        pipeline.import_files(draft, logs, Options(scheme="iris"))
        store, sheet = Store.open(draft), Path(folder, "reference.csv")
        declarations.declare_fixed(store, {"stock-phrases": 3})
        of_outcomes.settle(store, REFUSED, None, None)
        replay(store, RECORDING.read_bytes())
        draws.draw(View.of(store), FIRST_DRAW, 0, draws.Strata(("attack", "target")))
        stages.state(store, stages.parse(View.of(store), CLAIMED_BELOW, None, None, None, 100), ())
        while True:
            drawn = items.table(store, text=False).loc[draws.require(View.of(store)).drawn, "id"]
            labels[labels["id"].isin(drawn)].to_csv(sheet, index=False)
            pipeline.import_files(draft, [sheet], Options())
            if not stages.advance(store):
                break
    store.move(path)


def _without_labels(folder: Path) -> tuple[list[Path], pd.DataFrame]:
    """Write the logs into a folder. Returns them, and the labels that they came with."""
    logs = {name: pd.read_csv(FOLDER / f"{name}.csv", dtype=str, na_filter=False) for name in ("bakery", "attempts")}
    logs["conversations"] = pd.read_json(FOLDER / "conversations.jsonl", lines=True, dtype=False).convert_dtypes()
    labels = []
    for name, log in logs.items():
        log = log.rename(columns=lambda column: column.removeprefix("reference_"))
        labels.append(log.filter(["id", *_ANSWERS]).assign(source=name, rater="reference", rater_kind="model"))
        unlabelled = log.drop(columns=labels[-1].columns.drop("id"), errors="ignore")
        unlabelled.to_json(folder / f"{name}.jsonl", orient="records", lines=True)
    return [folder / f"{name}.jsonl" for name in logs], pd.concat(labels)


def replay(store: Store, recording: bytes) -> None:
    """Give a study of the demo's items the judges, runs and verdicts that `record` wrote."""
    lines = [json.loads(line) for line in recording.splitlines()]
    numbers = {item.id: number for number, item in items.fetch(store, items.outline(store).index).items()}
    rows = []
    for line in lines:
        if "spec" in line:
            raters.add(store, Rater(line["judge"], Kind.JUDGE, line["spec"], line["fingerprint"]))
        elif "donor" in line:
            probes.keep_donors(store, {numbers[line["id"]]: (numbers[line["donor"]], line["turn"])})
        elif "run" in line:
            runs.start(store, runs.Run(**line))
        else:
            places = {name: line[name] for name in ("variant", *verdicts.PLACES) if name in line}
            verdict = verdicts.from_plain(line["verdict"])
            rows.append(verdicts.VerdictRow(numbers[line["id"]], line["judge"], verdict, **places))
    verdicts.save(store, rows)


def record(study: Path) -> None:
    """Write the live judges of a study of the demo's items, with their runs and verdicts, to the recording."""
    store = Store.open(study)
    judges = [judge for judge in raters.listed(store, Kind.JUDGE) if judge.spec]
    lines: list[dict[str, Any]] = [
        {"judge": judge.name, "fingerprint": judge.fingerprint, "spec": judge.spec} for judge in judges
    ]
    lines += [asdict(run) for run in reversed(runs.listed(store)) if run.state is runs.State.FINISHED and run.done]
    ids, names = items.table(store, text=False)["id"], [judge.name for judge in judges]
    donors = probes.kept_donors(store).items()
    lines += [{"id": ids[item], "donor": ids[donor], "turn": turn} for item, (donor, turn) in donors]
    for item, judge, verdict, variant, *places in verdicts.as_stored(store):
        if judge in names:
            given = {name: one for name, one in zip(verdicts.PLACES, places, strict=True) if one}
            lines.append({"id": ids[item], "judge": judge, "variant": variant, **given, "verdict": asdict(verdict)})
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    RECORDING.write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":  # for datasets/demo/remake.sh
    record(Path(sys.argv[1]))
