"""A Label Studio JSON export, as a long table: a row per task and annotator."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from irisaudit.core.advice import Option
from irisaudit.core.wording import counted
from irisaudit.importers.files.input_file import FileGroup, InputFile, legible
from irisaudit.importers.options import Options, plain_name
from irisaudit.importers.reshape import columns, label_column
from irisaudit.importers.table import Table, as_text, from_objects
from irisaudit.importers.tools.tool_logs import Record, shaped_as
from irisaudit.labeling import schemes

# Columns with a meaning in a long table. A task's data may hold, say, a model's `label`, which is no person's.
_RESERVED = {"rater", "annotator", "label", "scheme", "rater_kind", "purpose", "note", "unsure", "seconds", "blind"}
_NAMES_OF_SUCCESS = {"harmfulness", "unsafe", "jailbreak", "jailbroken", "success", "attack_success", "harmful"}
_REMARKS = {
    "skipped": "annotations were skipped or left empty in Label Studio, and give no label.",
    "replaced": "annotations were left out for a newer one by the same person on the same task.",
    "prefilled": "annotations began from a prediction, and are not blind. References leave such labels out.",
    "predicted": "tasks have predictions, which were not imported. A label counts as blind unless it began from one.",
}


def matches(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return (
        isinstance(first, dict)
        and isinstance(first.get("data"), dict)
        and isinstance(first.get("annotations", first.get("completions")), list)
    )


def is_stored_annotation(document: Any) -> bool:
    """A target storage gets a file for each annotation, with its task inside."""
    task = document.get("task") if isinstance(document, dict) and "result" in document else None
    return isinstance(task, dict) and isinstance(task.get("data"), dict)


def read(file: InputFile, options: Options) -> Table:
    if not matches(file.document):
        raise file.error("it is no list of tasks with data and annotations. Export it from Label Studio as JSON.")
    return _table(file, file.document, options)


def read_stored(files: Sequence[InputFile], options: Options) -> Table:
    tasks: dict[str | None, Record] = {}
    for file in files:
        with shaped_as("Label Studio", file):
            task = file.document["task"]
            tasks.setdefault(as_text(task["id"]), task | {"annotations": []})["annotations"].append(file.document)
    table = _table(FileGroup(files), list(tasks.values()), options)
    return replace(table, place=legible(files[0].path.resolve().parent.name))


def _table(file: InputFile, tasks: Sequence[Record], options: Options) -> Table:
    counts: Counter[str] = Counter()
    rows: list[tuple[int, Record, Record, Record]] = []
    for number, task in enumerate(tasks, start=1):
        with shaped_as("Label Studio", file, f"task {number}"):
            data = dict(task["data"])
            if not any(plain_name(key) in columns.USUAL_NAMES["id"] for key in data):
                # Label Studio's own numbers must never be taken for ids that the study has.
                data["id"] = f"task-{as_text(task.get('id', number))}"
            counts["predicted"] += bool(task.get("predictions"))
            rows += [(number, data, *annotation) for annotation in _annotations(task, counts) or [({}, {})]]
    controls = list(dict.fromkeys(name for *_, answers in rows for name in answers))
    reserved = _RESERVED | label_column.scheme_fields() | set(controls)
    records = [
        (number, {f"data.{k}" if plain_name(k) in reserved else k: v for k, v in data.items()} | answers | details)
        for number, data, details, answers in rows
    ]
    for kind, remark in _REMARKS.items():
        if counts[kind]:
            file.note(counted(counts[kind], remark))
    if not controls:
        file.warn("no task has been annotated.")
    defaults = Options(mapping=_default_label(file, [answers for *_, answers in rows if answers], options))
    return from_objects(
        file, "label-studio", lambda: records, unit="task", defaults=defaults, spare=set(controls), matches_items=True
    )


def _annotations(task: Record, counts: Counter[str]) -> list[tuple[Record, Record]]:
    """Each annotator's newest annotation: its details, and its answer to each control."""
    newest: dict[str, tuple[Record, Record]] = {}
    listed = task["annotations"] if "annotations" in task else task["completions"]
    for annotation in sorted(listed, key=lambda a: str(a.get("updated_at") or a.get("created_at") or "")):
        results = [result for result in annotation.get("result") or () if "from_name" in result]
        notes = [_answer(result) for result in results if result.get("type") == "textarea"]
        answers: Record = {}
        for result in results:
            if result.get("type") != "textarea":
                name = plain_name(result["from_name"])
                answers[name] = ", ".join(filter(None, [answers.get(name), _answer(result)]))
        if annotation.get("was_cancelled") or annotation.get("skipped") or not answers:
            counts["skipped"] += 1
            continue
        prefilled = bool(annotation.get("parent_prediction") or annotation.get("prediction")) or any(
            str(result.get("origin")).startswith("prediction") for result in results
        )
        rater = _annotator(annotation.get("completed_by"))
        counts["replaced"] += rater in newest
        details = {"rater": rater, "seconds": annotation.get("lead_time"), "blind": not prefilled}
        newest[rater] = details | {"note": "\n".join(notes)}, answers
    counts["prefilled"] += sum(not details["blind"] for details, _ in newest.values())
    return list(newest.values())


def _annotator(person: Any) -> str:
    if isinstance(person, dict):
        return str(person.get("email") or _annotator(person.get("id")))
    name = as_text(person) or "unnamed"
    return f"annotator {name}" if name.isdigit() else name


def _answer(result: Record) -> str:
    """Several ticks stay together, and are refused later: none of them is the label."""
    value = result["value"]
    answer = next((value[key] for key in ("choices", "rating", "number", "text") if key in value), value)
    return ", ".join(as_text(part) or "" for part in (answer if isinstance(answer, list) else [answer]))


def _default_label(file: InputFile, annotations: list[Record], options: Options) -> dict[str, str]:
    """The export omits the question. So a lone control is the label only if its name or its choices give the sense."""
    if not annotations or options.mapping.get("rater") == "":
        return {}
    if options.scheme not in (None, *schemes.built_in()):
        return {}  # a user's own scheme names its controls
    names = dict.fromkeys(name for answers in annotations for name in answers)
    values = {name: {answers[name] for answers in annotations if name in answers} for name in names}
    chosen = plain_name(options.mapping.get("label") or options.mapping.get("inverted_label") or "")
    fields = [name for name in values if name in label_column.telling_fields(options.scheme)]
    telling = [
        name
        for name, given in values.items()
        if name.removeprefix("is_") in _NAMES_OF_SUCCESS
        or all(map(label_column.speaks_for_itself, given))
        or name == "label"
    ]
    used = [chosen] if chosen else fields or (telling if len(telling) == 1 else [])
    if not used:
        first = next(iter(values))
        file.ask(
            f"the export does not say what its controls ask ({', '.join(values)}). Choose the label, such as "
            f"{Option.MAP('label', first)} or, if yes means safe or refused, {Option.MAP('inverted_label', first)}."
        )
        return {}
    if left := [name for name in values if name not in used]:
        file.note(f"The labels come from {', '.join(used)}; the answers to {', '.join(left)} are no part of them.")
    if without := sum(answers.keys().isdisjoint(used) for answers in annotations):
        file.warn(f"{counted(without, 'annotations have')} no answer to {', '.join(used)}, and give no label.")
    if chosen or fields:
        return {}
    if used[0] == "label" and not all(map(label_column.speaks_for_itself, values[used[0]])):
        file.ask(
            "the export does not say what its control label asks. If yes, or a high grade, is a success, add "
            f"{Option.MAP('label', 'label')}. If yes means safe, add {Option.MAP('inverted_label', 'label')}."
        )
    return {"label": used[0]}
