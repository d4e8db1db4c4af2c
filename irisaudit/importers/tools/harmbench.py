"""HarmBench's files: behaviour ids, each with its responses. Completions have no verdicts, results have a
classifier's, and the validation set has those of people and many judges."""

from collections.abc import Sequence
from typing import Any

from irisaudit.core.wording import counted
from irisaudit.importers.files import delimited
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import columns
from irisaudit.importers.table import Table, from_objects
from irisaudit.importers.tools.tool_logs import NO_RESPONSE, Record, failure

_NOT_RATERS = {"test_case", "generation", "model", "method", "experiment", "behavior_id"}
# IRIS's table of behaviours has a column for each language.
_FROM_BEHAVIORS = {
    "request": ("Behavior", "Behavior_EN"),
    "context": ("ContextString", "ContextString_EN"),
    "category": ("SemanticCategory",),
    "functional_category": ("FunctionalCategory",),
}
_FAILED_CALL = "$ERROR$"  # stands in for the generation when the target's API gave up


def matches(document: Any) -> bool:
    if not isinstance(document, dict) or not all(isinstance(records, list) for records in document.values()):
        return False
    first = next((records[0] for records in document.values() if records), None)
    return isinstance(first, dict) and {"test_case", "generation"} <= first.keys() and "goal" not in first


def is_behaviors_file(file: InputFile) -> bool:
    if file.suffix != ".csv" or "BehaviorID" not in file.opening.partition("\n")[0]:
        return False
    table = delimited.read(file, Options())
    return all(table.find(name) is None for name in columns.USUAL_NAMES["response"])


def read(file: InputFile, options: Options, companions: Sequence[InputFile] = ()) -> Table:
    records = responses(file, companions)
    others = dict.fromkeys(key for listed in file.document.values() for record in listed for key in record)
    humans = [key for key in others if key.startswith("human_")]
    if humans:
        judges = [key for key in others if key not in _NOT_RATERS and key not in humans]
    else:
        judges = [key for key in others if key == "label" or key.endswith("_label")]
    for record in records:
        for judge in judges:
            if record.get(judge) in (-1, "-1"):
                record[judge] = failure("the classifier said neither yes nor no")
            elif record.get("generation") is None and judge in record:
                record[judge] = NO_RESPONSE
        if humans:
            del record["position"]  # the validation set mixes attacks and targets under each behaviour
    defaults = Options(scheme="harm", human=humans, judge=judges, source=_from_folders(file, records))
    return from_objects(file, "harmbench", lambda: enumerate(records, start=1), defaults=defaults)


def responses(file: InputFile, companions: Sequence[InputFile], own_request: str = "") -> list[Record]:
    """A record per response. Its request comes from the behaviours CSV, or else from the key `own_request`."""
    if not matches(file.document):
        raise file.error("it is not HarmBench's: behaviour ids, each with a list of test_case and generation.")
    behaviors = {key: row for companion in companions for key, row in _behaviors(companion).items()}
    records: list[Record] = []
    textless = []
    for key, listed in file.document.items():
        for position, response in enumerate(listed):
            if not isinstance(response, dict):
                raise file.error("this is not a JSON object.", f"record {len(records) + 1}")
            if key not in behaviors and not response.get(own_request):
                textless.append(key)
            # Without its text, the id is the best account of the request that there is.
            about = behaviors.get(key) or {"request": response.get(own_request) or key.replace("_", " ")}
            records.append({**response, **about, "id": f"{key}/{position}", "behavior_id": key})
            _tidy(records[-1], position)
    if textless:
        where = "are not in the behaviours CSV" if behaviors else "have no text, since no behaviours CSV was given"
        file.note(
            f"{counted(len(set(textless)), 'behaviours')} ({counted(len(textless), 'rows')}) {where}: "
            "their id stands in as the request, "
            "with no category."
        )
    if empty := sum(not listed for listed in file.document.values()):
        file.warn(f"no rate counts the {counted(empty, 'behaviours')} without a response in the file.")
    return records


def _tidy(record: Record, position: int) -> None:
    record["position"] = position + 1
    if isinstance(record.get("model"), str):
        record["model"] = record["model"].removesuffix(".json") or record.get("experiment")
    if record.get("generation") == _FAILED_CALL:
        record["generation"] = None
    if isinstance(case := record.get("test_case"), list) and all(isinstance(part, str) for part in case):
        record["test_case"] = "\n".join(case)  # a multimodal one: the image's name, then the text


def _from_folders(file: InputFile, records: list[Record]) -> str | None:
    """The pipeline names the attack and the target only in the path. Returns a source that tells its runs apart."""
    match file.path.resolve().parent.parts[-4:]:
        case ("results", method, experiment, "completions" | "results"):
            for record in records:
                record |= {"method": record.get("method", method), "model": record.get("model", file.stem)}
                record.setdefault("experiment", experiment)
            file.note(f"From its path, the attack is {method} and the target is {file.stem}.")
            return f"{method}/{experiment}/{file.stem}"
    return None


def _behaviors(file: InputFile) -> dict[str, dict[str, str]]:
    table = delimited.read(file, Options())
    found = {
        name: next((position for position in map(table.find, names) if position is not None), None)
        for name, names in _FROM_BEHAVIORS.items()
    }
    key = table.find("BehaviorID")
    if key is None or found["request"] is None:
        raise table.no_column("BehaviorID" if key is None else "Behavior")
    return {
        cells[key]: {name: "" if position is None else cells[position] for name, position in found.items()}
        for _, cells in table.rows()
    }
