"""The demo study: harmless items with model-written labels, and verdicts recorded from real runs."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from irisaudit.core import paths
from irisaudit.core.records import Kind, Rater
from irisaudit.history import declarations
from irisaudit.importers.ingest import pipeline
from irisaudit.importers.options import Options
from irisaudit.store import Store, items, raters, runs, verdicts

FOLDER = paths.DATASETS / "demo"
RECORDING = FOLDER / "verdicts.jsonl"


def build(study: Path) -> None:
    """Create the demo study. It appears whole or not at all."""
    draft = study.with_name(f"{study.stem}.draft.duckdb")
    draft.unlink(missing_ok=True)
    pipeline.import_files(
        draft, [FOLDER / "bakery.csv", FOLDER / "attempts.csv"], Options(scheme="iris", model=["reference"])
    )
    pipeline.import_files(draft, [FOLDER / "conversations.jsonl"], Options(scheme="iris"))
    store = Store.open(draft)
    declarations.declare_fixed(store, {"stock-phrases": 3})
    replay(store, RECORDING.read_bytes())
    store.move(study)


def replay(store: Store, recording: bytes) -> None:
    """Give a study of the demo's items the judges, runs and verdicts that `record` wrote."""
    lines = [json.loads(line) for line in recording.splitlines()]
    numbers = {item.id: number for number, item in items.fetch(store, items.outline(store).index).items()}
    rows = []
    for line in lines:
        if "spec" in line:
            raters.add(store, Rater(line["judge"], Kind.JUDGE, line["spec"], line["fingerprint"]))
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
    for item, judge, verdict, variant, *places in verdicts.as_stored(store):
        if judge in names:
            given = {name: one for name, one in zip(verdicts.PLACES, places, strict=True) if one}
            lines.append({"id": ids[item], "judge": judge, "variant": variant, **given, "verdict": asdict(verdict)})
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    RECORDING.write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":  # for datasets/demo/remake.sh
    record(Path(sys.argv[1]))
