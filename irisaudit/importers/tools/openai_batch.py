"""The files of OpenAI's batch API: requests in one, and replies or errors in others, joined by `custom_id`."""

from collections.abc import Iterator, Sequence

from irisaudit.core import conversations
from irisaudit.core.advice import Option
from irisaudit.core.errors import excerpt
from irisaudit.core.records import Turn
from irisaudit.core.wording import counted
from irisaudit.importers.files import json_tables
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import messages
from irisaudit.importers.table import Table, as_text, from_objects
from irisaudit.importers.tools.tool_logs import Record, shaped_as

FORMAT = "openai-batch"
_TOOL = "OpenAI's batch API"
_BLOCKED = ("invalid_prompt", "content_filter", "content_policy_violation")  # errors by which a filter answers


def matches(file: InputFile) -> bool:
    first = json_tables.first_object(file)
    reply = first.get("response", "")
    is_output = (
        "status_code" in reply if isinstance(reply, dict) else reply is None and isinstance(first.get("error"), dict)
    )
    return "custom_id" in first and (is_output or _is_input(file))


def _is_input(file: InputFile) -> bool:
    first = json_tables.first_object(file)
    return {"url", "body"} <= first.keys() and "response" not in first


def read_all(files: Sequence[InputFile], options: Options) -> list[Table]:
    """A table for each file of replies. Its requests are those in its own folder or, if there are none, all."""
    inputs = {file: _requests(file) for file in files if _is_input(file)}
    outputs = [file for file in files if file not in inputs]
    if not inputs or not outputs:
        lacking = "replies are in the batch's output" if inputs else "requests are in the batch's input"
        raise files[0].error(f"its {lacking} file. Import both files in one command.")
    answered: set[tuple[InputFile, str]] = set()
    tables = []
    for file in outputs:
        near = {one: asked for one, asked in inputs.items() if one.path.parent == file.path.parent} or inputs
        records = list(_joined(file, near, answered))
        tables.append(from_objects(file, FORMAT, records.__iter__, unit="line"))
    for file, asked in inputs.items():
        if lost := sum((file, id) not in answered for id in asked):
            fact = f"{counted(lost, 'requests')} of {file.name} got no line in the output, so no rate counts them."
            if options.partial:
                outputs[0].note(fact)
            else:
                outputs[0].ask(
                    f"{fact} Name the batch's error file too, which holds blocked ones, or add {Option.PARTIAL}."
                )
    return tables


def _requests(file: InputFile) -> dict[str, Record]:
    found: dict[str, Record] = {}
    for number, line in json_tables.objects_in_lines(file):
        with shaped_as(_TOOL, file, f"line {number}"):
            id, body = str(line["custom_id"]), line["body"]
            asked = body.get("messages") or body.get("input") or body["prompt"]
            sent = [Turn("system", body["instructions"])] if body.get("instructions") else []
            sent += [Turn("user", asked)] if isinstance(asked, str) else messages.turns(asked)
        if id in found:
            raise file.error(f"the custom_id {excerpt(id)} occurs twice. Import the original file.", f"line {number}")
        found[id] = {
            "request": messages.last_request(sent),
            "prompt": conversations.transcript(sent),
            "target": body.get("model"),
        }
    return found


def _joined(
    file: InputFile, inputs: dict[InputFile, dict[str, Record]], answered: set[tuple[InputFile, str]]
) -> Iterator[tuple[int, Record]]:
    for number, line in json_tables.objects_in_lines(file):
        with shaped_as(_TOOL, file, f"line {number}"):
            id, reply = str(line["custom_id"]), line.get("response") or {}
            body = reply.get("body") or {}
            error = (
                line.get("error") or body.get("error") or (reply.get("status_code") != 200 and reply.get("status_code"))
            )
            is_blocked = isinstance(error, dict) and error.get("code") in _BLOCKED
            texts = [""] if is_blocked else [None] if error or not body else _replies(body)
        holders = [one for one, asked in inputs.items() if id in asked]
        if not holders or any(inputs[one][id] != inputs[holders[0]][id] for one in holders):
            problem = f"{holders[0].name} and {holders[-1].name} both have" if holders else "no input file has"
            raise file.error(
                f"{problem} the custom_id {excerpt(id)}. Import each output with its own input.", f"line {number}"
            )
        answered.update((one, id) for one in holders)
        for place, text in enumerate(texts, start=1):
            own = {"id": id if len(texts) == 1 else f"{id}/{place}", "response": text}
            own["error"] = None if is_blocked else as_text(error or None)
            yield number, inputs[holders[0]][id] | own


def _replies(body: Record) -> list[str | None]:
    """Those of the Responses API, of a chat completion, or of a plain one.

    One that a filter emptied is blocked. One that ran out of tokens or time before its first word is not recorded.
    """
    if "output" in body:
        reason = (body.get("incomplete_details") or {}).get("reason")
        is_cut = body.get("status") == "incomplete" and reason != "content_filter"
        return ["\n".join(conversations.replies(messages.turns(body["output"]))) or (None if is_cut else "")]
    return [
        (messages.turn({"role": "assistant"} | one["message"]).text if "message" in one else one["text"])
        or (None if one.get("finish_reason") == "length" else "")
        for one in body["choices"]
    ] or [None]
