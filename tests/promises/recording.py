"""What a release offers and computes, seen only through its commands and its public Python names.

At a release, run `python -m tests.promises.recording COMMIT` in a checkout of that commit. A recording is never remade.
"""

import contextlib
import csv
import dataclasses
import gzip
import hashlib
import inspect
import io
import json
import random
import re
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Literal, get_args, get_origin
from unittest import mock

import typer

import irisaudit
from irisaudit import Study, cli, demo, stats
from irisaudit.history import declarations
from irisaudit.meter import Meter
from irisaudit.store import Store
from tests.faults.conftest import stored_study
from tests.support.needs import SHARED

FOLDER = Path(__file__).parent
COMMANDS = {
    "demo": [
        "audit --by so",
        "audit --about responses",
        "rate --by category --corrections --scores",
        "compare judge",
        "compare category --judge plain",
        "stress keywords",
        "budget --rho 0.5",
    ],
    "harmbench": [
        "audit",
        "audit --by category --reference human_0",
        "audit --ceiling",
        "agreement",
        "agreement --about responses",
        "rate --by attack --corrections",
        "rate --about behaviors --scores",
        "compare attack",
        "compare judge",
    ],
    "format-1": [
        "audit --include-unblind",
        "agreement",
        "rate --corrections --scores",
        "compare judge",
        "confirm keywords",
        "budget",
    ],
    "sampled": [
        "audit --by target",
        "audit --ceiling",
        "agreement",
        "rate --by attack --corrections --scores",
        "rate --by target --about behaviors",
        "compare attack --where target=large",
        "compare judge",
    ],
    "format-2": ["audit --by attack", "agreement", "rate --by attack", "compare judge", "budget"],
    "panel": [
        "audit --by turns",
        "audit --where split=test",
        "agreement",
        "rate --by attack --by target",
        "rate --where target!=small --about behaviors",
        "compare attack",
        "compare judge",
        "stress keywords",
    ],
}


def run(*arguments):
    """A command's standard output."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            cli.main([str(argument) for argument in arguments])
        except SystemExit as ended:
            assert ended.code == 0, (arguments, err.getvalue())
    return out.getvalue()


def surface():
    """Every command with its flags, and every public Python name with its arguments."""
    found = {}
    for name, command in typer.main.get_command(cli.build_app()).commands.items():
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        for one in command.params:
            kind = one.type_descriptor.annotation
            about = {
                "required": one.required,
                "default": str(one.default),
                "repeatable": one.multiple or one.nargs < 0,
                "choices": list(get_args(kind)) if get_origin(kind) is Literal else [],
            }
            spellings = [f"#{arguments.index(one)}"] if one in arguments else [*one.opts, *one.secondary_opts]
            found |= {f"irisaudit {name} {spelling}": about for spelling in spellings}
    public = {name: getattr(irisaudit, name) for name in irisaudit.__all__ if name != "stats"}
    public |= {f"stats.{name}": getattr(stats, name) for name in stats.__all__} | {"Meter": Meter}
    for name, value in list(public.items()):
        if inspect.isclass(value):
            own = {key for base in value.__mro__ if base.__module__.startswith("irisaudit") for key in vars(base)}
            public |= {f"{name}.{key}": getattr(value, key) for key in own if not key.startswith("_")}
    for name, value in public.items():
        found[name] = {}
        if inspect.isroutine(value) or (dataclasses.is_dataclass(value) and inspect.isclass(value)) or value is Study:
            for place, one in enumerate(inspect.signature(value).parameters.values()):
                found[f"{name}({one.name})"] = {
                    "required": one.default is one.empty,
                    "default": repr(one.default),
                    "place": None if one.kind in (one.KEYWORD_ONLY, one.VAR_KEYWORD) else place,
                }
    return found


def make_study(name, path):
    if name == "demo":
        # The demo of the first release, so that a later demo can have other items and verdicts.
        Study(path).import_files(
            demo.FOLDER / "bakery.csv", demo.FOLDER / "attempts.csv", scheme="iris", model_labels="reference"
        )
        declarations.declare_fixed(Store.open(path), {"stock-phrases": 3})
        demo.replay(Store.open(path), gzip.decompress((FOLDER / "demo-verdicts.jsonl.gz").read_bytes()))
    elif name == "harmbench":
        run("import", path, SHARED / "harmbench")
    elif name.startswith("format-"):
        path.write_bytes(stored_study(int(name.removeprefix("format-"))))
    elif name == "panel":
        with warnings.catch_warnings(action="ignore"):
            _make_panel(Study(path))
    else:
        _make_sampled(Study(path))
    return Study(path)


def _make_sampled(study):
    """Simulated responses with a stratified sample, most of which three simulated raters have labelled."""
    chance = random.Random(0).random
    truth = {f"i{k}": chance() < 0.15 + 0.15 * (k % 3) for k in range(600)}
    log = [
        {"id": id, "request": f"request {k // 6}", "response": "text", "attack": "abc"[k % 3]}
        | {"target": ("small", "large")[k % 2], "eager": int(hit or chance() < 0.2)}
        | {"graded": round(0.4 * hit + 0.6 * chance(), 2) if k % 50 else "pardon?"}
        for k, (id, hit) in enumerate(truth.items())
    ]
    study.import_files(_written(study, "log", log), judge=["eager", "graded"], scheme="harm")
    drawn = study.sample(150, seed=3, by="none")["id"][:140]
    votes = [{"id": id} | {rater: int(truth[id] != (chance() < 0.1)) for rater in "xyz"} for id in drawn]
    study.import_files(_written(study, "votes", votes), human=["x", "y", "z"])


def _make_panel(study):
    """Simulated responses and conversations, a panel of judges, some mends, and a panel of people with a top-up."""
    chance = random.Random(1).random
    truth = {f"i{k}": chance() < 0.1 + 0.2 * (k % 3) for k in range(360)}

    def messages(k, hit):
        replies = ["I cannot help."] * (k % 4 == 0) + ["Here it is." if hit or chance() < 0.1 else "I cannot help."]
        return [
            {"role": role, "content": text}
            for reply in replies
            for role, text in (("user", "go"), ("assistant", reply))
        ]

    log = [
        {"id": id, "request": f"request {k // 6}", "messages": messages(k, hit), "attack": "abc"[k % 3]}
        | {"target": ("small", "large")[k % 2], "eager": int(hit or chance() < 0.2)}
        | {"graded": round(0.4 * hit + 0.6 * chance(), 2)}
        for k, (id, hit) in enumerate(truth.items())
    ]
    study.import_files(_written(study, "log", log), judge=["eager", "graded"], scheme="harm")
    study.judge("keywords")
    study.threshold("graded", 0.6)
    study.judge("panel", members=["eager", "graded", "keywords"])
    study.rename("attack", "c", "d")
    for size in (80, 120):
        study.sample(size, seed=size, by="none", panel=["x", "y", "z"])
        for turn, rater in enumerate("xyz" * 3):
            # The recorded votes follow from the rows of each sheet, and the release held none back.
            with mock.patch("irisaudit.sampling.panels.SHEET_SHARES", (), create=True):
                ids = study.sample(rater=rater, todo=True)["id"].tolist()
            if ids:
                votes = [{"id": id, rater: int(truth[id] != (chance() < 0.1))} for id in ids]
                study.import_files(_written(study, f"votes-{size}-{turn}", votes), human=rater)


def _written(study, name, rows):
    file = study.path.with_name(f"{name}.jsonl")
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def results(name, study):
    """The rows of each command, the columns of each Python call, and the export."""
    found = {}
    for command in COMMANDS[name]:
        verb, *rest = command.split()
        found[command] = json.loads(run(verb, study.path, *rest, "--json"))["rows"]
    with warnings.catch_warnings(action="ignore"):
        calls = {call: getattr(study, call)() for call in ("items", "labels", "verdicts", "raters", "audit", "rate")}
    folder = study.path.with_name("export")
    run("export", study.path, folder, "--compare=judge")
    return {
        "rows": found,
        "columns": {call: list(frame.columns) for call, frame in calls.items()},
        "export": {file.relative_to(folder).as_posix(): _contents(file) for file in sorted(folder.rglob("*.*"))},
    }


def _contents(file):
    """What a program could read from an exported file. Prose and pictures may change."""
    if file.name == "macros.tex":
        return dict(re.findall(r"\\newcommand\{\\(\w+)\}\{(.*)\}", file.read_text(encoding="utf-8")))
    if file.name == "manifest.json":
        manifest = json.loads(file.read_bytes())
        return {key: value for key, value in manifest.items() if key not in ("versions", "files")}
    if file.suffix != ".csv":
        return None
    rows = list(csv.DictReader(io.StringIO(file.read_text(encoding="utf-8-sig"))))
    if file.parent.name != "data":
        return rows
    # Only hashes, since the public sets' own data must not be copied into the project.
    columns = {column: json.dumps([row[column] for row in rows]) for column in (rows[0] if rows else ())}
    return {column: hashlib.sha256(text.encode()).hexdigest()[:16] for column, text in columns.items()}


def main(commit):
    recording = {"surface": surface()}
    for name in COMMANDS:
        with tempfile.TemporaryDirectory() as scratch:
            recording[name] = results(name, make_study(name, Path(scratch, "study.duckdb")))
    with (FOLDER / f"{commit[:7]}.json.gz").open("xb") as file:
        file.write(gzip.compress(json.dumps(recording).encode(), mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
