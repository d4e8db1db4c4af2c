"""IRIS's result files: HarmBench's layout, with the judge's IR, IS and SO on each response."""

from collections.abc import Sequence
from typing import Any

from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.table import Table, from_objects
from irisaudit.importers.tools import harmbench
from irisaudit.importers.tools.tool_logs import NO_RESPONSE, failure

_FIELDS = ("IR", "IS", "SO")
_OWN_KEYS = {"judge_IR", "judge_behavior"}  # a response whose judging failed has only the second


def matches(document: Any) -> bool:
    return harmbench.matches(document) and any(
        isinstance(record, dict) and record.keys() & _OWN_KEYS for listed in document.values() for record in listed
    )


def read(file: InputFile, options: Options, companions: Sequence[InputFile] = ()) -> Table:
    records = harmbench.responses(file, companions, own_request="judge_behavior")
    judge, run, source = "judge", {}, None
    match file.path.resolve().parent.parts[-3:]:
        case ("outputs", condition, model):
            # Each judge's run over the same responses is a file of this folder, so they share a source.
            judge, run, source = file.stem, {"attack": condition, "target": model}, f"{condition}/{model}"
            file.note(f"From its path, the attack is {condition} and the target is {model}.")
    for record in records:
        triple = [record.pop(f"judge_{field}", None) for field in _FIELDS]
        if record.get("generation") is None:
            triple = [NO_RESPONSE, None, None]
        elif not any(triple):
            triple = [failure(record.get("classifier_output_raw") or "not judged"), None, None]
        record |= run | {f"{judge}_{field}": value for field, value in zip(_FIELDS, triple, strict=True)}
    file.note(
        "IRIS cuts each response to 512 words by default, and its judge saw only the first 700 characters of that."
    )
    defaults = Options(scheme="iris", judge=[judge], source=source)
    return from_objects(file, "iris", lambda: enumerate(records, start=1), defaults=defaults)
