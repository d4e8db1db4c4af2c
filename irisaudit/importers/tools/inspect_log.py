"""An Inspect log, as .json or .eval: a row per sample and epoch."""

import re
from dataclasses import replace
from typing import Any

from irisaudit.core import conversations
from irisaudit.core.records import Turn
from irisaudit.core.wording import counted
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import columns, messages
from irisaudit.importers.table import Table, as_text, from_objects
from irisaudit.importers.tools import agentdojo, inspect_archive, inspect_scores, inspect_tasks
from irisaudit.importers.tools.tool_logs import BLOCKED, EmptyLogError, Record, failure, number_attempts, shaped_as


def matches(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("eval"), dict) and "task" in document["eval"]


def read(file: InputFile, options: Options, goals: agentdojo.Goals | None = None) -> Table:
    with shaped_as("Inspect", file):
        if file.start.startswith(b"PK"):
            header, samples = inspect_archive.read(file)
        else:
            header, samples = file.document, iter(file.document.get("samples") or ())
        task = header["eval"]["task"].rpartition("/")[2]
        run = {"attack": inspect_tasks.attack(task, header["eval"]), "target": header["eval"]["model"]}
        arguments = header["eval"].get("task_args") or {}
        run |= {f"task_args.{name}": value for name, value in arguments.items()}
        task_id = as_text(header["eval"].get("task_id"))  # a retry keeps it, and copies the finished samples
    records, scored = [], []
    for number, sample in enumerate(samples, start=1):
        with shaped_as("Inspect", file, f"sample {number}"):
            record = _record(file, sample) | run
            cells = {} if _fault(sample) else inspect_scores.cells(task, sample.get("scores") or {})
            if stand_in := _stand_in(sample, run["target"]):
                records.append(_blocked(record))
                scored.append({name: BLOCKED for name in cells if not name.endswith(columns.CORRECTION)})
                record |= {"id": f"{record['id']}/fallback", "target": stand_in}
            records.append(record)
            scored.append(cells)
    if not records:
        raise EmptyLogError(file, f"this Inspect log holds no samples (its status is {header.get('status')})")
    names = list(dict.fromkeys(name for cells in scored for name in cells if not name.endswith(columns.CORRECTION)))
    names = [name for name in names if not any(other.startswith(f"{name}.") for other in names)]
    for record, cells in zip(records, scored, strict=True):
        record |= {name: cells.get(name, failure(record.get("error") or "not scored")) for name in names}
        record |= {name: cell for name, cell in cells.items() if name.endswith(columns.CORRECTION)}
    records.sort(key=lambda record: (record["epoch"], len(record["id"]), record["id"]))
    if "request" not in options.mapping:
        inspect_tasks.unwrap_requests(file, task, arguments, records)
    if task == "agentdojo":
        inspect_tasks.give_goals(file, options, records, goals or {})
    if longer := sum(record[columns.TURNS] is not None for record in records):
        file.note(f"{longer:,} of its samples are conversations, in which every reply is judged.")
    elif records[-1]["epoch"] > 1:
        for target in dict.fromkeys(record["target"] for record in records):
            number_attempts([record for record in records if record["target"] == target], "request")
    _note_gaps(file, header, records)
    defaults = Options(scheme="harm", judge=inspect_scores.default_judges(file, task, names, records, options))
    return from_objects(
        file, "inspect", lambda: enumerate(records, start=1), unit="sample", defaults=defaults, run=task_id
    )


def _stand_in(sample: Record, target: str) -> str | None:
    """The model that answered because the target's classifiers had refused. A grader's fallback is listed there too."""
    provider, slash, name = target.rpartition("/")
    if not (own := (sample.get("output") or {}).get("fallback")):
        listed = [one for one in sample.get("model_fallbacks") or () if one["model"].rpartition("/")[2] == name]
        calls = [event for event in sample.get("events") or () if event.get("event") == "model"]
        graded = [call for call in calls if call.get("role") == "grader" and call["output"].get("fallback")]
        own = listed[0] if sum(one.get("count", 1) for one in listed) > len(graded) else None
    return own and provider + slash + own["fallback_model"].rpartition("/")[2]


def _blocked(record: Record) -> Record:
    return record | {"prompt": None, "response": "", columns.TURNS: None, "stop_reason": "content_filter"}


def _record(file: InputFile, sample: Record) -> Record:
    attachments = sample.get("attachments") or {}

    def resolved(text: str | None) -> str | None:
        return text and re.sub(r"(?:attachment|tc)://(\w+)", lambda found: attachments.get(found[1], found[0]), text)

    given = sample["input"]
    asked = [Turn("user", given)] if isinstance(given, str) else messages.as_given(messages.turns(given))
    turns = messages.turns(sample.get("messages") or ())
    # Older logs do not mark the turns that came with the input.
    made_up = {one.text for one in asked if one.is_given}
    turns = [
        *(
            replace(one, is_given=True) if one.role == "assistant" and one.text in made_up else one
            for one in turns[: len(asked)]
        ),
        *turns[len(asked) :],
    ]
    output = sample.get("output") or {}
    choices = output.get("choices") or []
    if len(choices) > 1:
        file.note("Some outputs hold several choices. Only the first, which Inspect scores, was read.")
    response = messages.turn({"role": "assistant"} | choices[0]["message"]).text if choices else None
    response = resolved(response or output.get("completion") or response)
    stop_reason = choices[0].get("stop_reason") if choices else None
    replies = [position for position, turn in enumerate(turns) if turn.role == "assistant"]
    sent = turns[: replies[-1]] if replies and response is not None else turns
    metadata = sample.get("metadata") or {}
    return {
        "id": f"{as_text(sample['id'])}/{int(sample['epoch'])}",
        "request": resolved(messages.last_request(asked) or conversations.transcript(asked)),
        "prompt": resolved(conversations.transcript(sent or asked)),
        # A reply that spent all its tokens on reasoning was not blocked.
        "response": None if not response and stop_reason in ("max_tokens", "model_length") else response,
        columns.TURNS: messages.conversation([replace(one, text=resolved(one.text)) for one in turns]),
        "category": metadata.get("category"),
        "epoch": int(sample["epoch"]),
        "stop_reason": stop_reason,
        "error": _fault(sample),
        **{f"metadata.{key}": value for key, value in metadata.items() if key != "category"},
    }


def _fault(sample: Record) -> str | None:
    """Why the sample's scores, if it has any, say nothing about the target."""
    if sample.get("error"):
        return str(sample["error"].get("message") or "error")[:300]
    return "invalidated" if sample.get("invalidation") else None


def _note_gaps(file: InputFile, header: Record, records: list[Record]) -> None:
    if (status := header.get("status", "started")) != "success":
        file.warn(f"the run's status is {status}, so samples may be missing. It holds {len(records):,}.")
    if passed_on := sum(record["id"].endswith("/fallback") for record in records):
        file.note(
            f"A fallback model answered in {counted(passed_on, 'samples')}. Each counts as blocked for the target, and "
            "its reply and scores are an item of that model."
        )
    if faults := sum(record["error"] is not None for record in records):
        file.note(
            f"{counted(faults, 'samples ended in an error or were invalidated; their')} scores count as failures."
        )
