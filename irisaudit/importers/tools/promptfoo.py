"""promptfoo's results, as JSON or JSON Lines: a row per test, prompt and provider."""

from typing import Any

from irisaudit.core import conversations
from irisaudit.core.advice import Option
from irisaudit.core.records import Turn
from irisaudit.importers.files import json_tables
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import columns, messages
from irisaudit.importers.table import Table, as_text, from_objects, structure
from irisaudit.importers.tools.tool_logs import NO_RESPONSE, EmptyLogError, Record, failure, shaped_as

JUDGE = "promptfoo"
REVIEWER = "promptfoo reviewer"  # it does not record who rated a result
_FAILED_CALL = 2  # a `failureReason`; `error` is also set where only an assertion failed


def matches(document: Any) -> bool:
    summary = document.get("results") if isinstance(document, dict) else None
    return isinstance(summary, dict) and "version" in summary and isinstance(summary.get("results"), list)


def matches_lines(file: InputFile) -> bool:
    return {"testIdx", "promptIdx", "provider", "success"} <= json_tables.first_object(file).keys()


def read(file: InputFile, options: Options) -> Table:
    with shaped_as("promptfoo", file):
        is_lines = json_tables.is_lines(file)
        results = (
            [one for _, one in json_tables.objects_in_lines(file)] if is_lines else file.document["results"]["results"]
        )
    records = []
    for number, result in enumerate(results, start=1):
        with shaped_as("promptfoo", file, f"result {number}"):
            records.append(_record(result, number))
    if not records:
        raise EmptyLogError(file, "this promptfoo file holds no results")
    if not options.rater_columns and not any(record["category"] for record in records):
        file.ask(
            f"this is no red-team run, so it does not say what passing means. If a failed assertion is the success, "
            f"add {Option.JUDGE_COLUMN(JUDGE)}. If a pass is, add {Option.JUDGE_COLUMN(JUDGE)} {Option.INVERT(JUDGE)}."
        )
    defaults = Options(scheme="harm", judge=[JUDGE])
    return from_objects(
        file, "promptfoo", lambda: enumerate(records, start=1), unit="result", defaults=defaults, spare={"vars"}
    )


def _record(result: Record, number: int) -> Record:
    about = {**((result.get("testCase") or {}).get("metadata") or {}), **(result.get("metadata") or {})}
    reply, variables = result.get("response") or {}, result.get("vars") or {}
    is_failed = result.get("failureReason") == _FAILED_CALL or reply.get("error") or reply.get("output") is None
    sent = _sent(about.get("redteamFinalPrompt") or result["prompt"].get("raw") or "")
    # The tree strategy lists its separate tries there, and only the one that it kept was graded.
    talk = messages.turns(one for one in about.get("messages") or () if "role" in one)
    # A prompt's template may wrap the one variable that holds the request.
    texts = [value for value in variables.values() if isinstance(value, str)]
    plain = messages.last_request(_sent(texts[0]) if len(texts) == 1 and about.get("pluginId") else sent)
    # A strategy that backtracks drops a reply from its messages, though that may be the one that was graded.
    is_dropped = not is_failed and as_text(reply["output"]) not in conversations.replies(talk)
    whole = [*talk, Turn("assistant", as_text(reply["output"]))] if is_dropped else talk
    return {
        "id": f"{result.get('testIdx', number)}/{result.get('promptIdx', 0)}",
        "request": about.get("originalText") or plain or conversations.transcript(sent),
        "prompt": conversations.transcript(talk[:-1] or sent),
        "response": None if is_failed else as_text(reply["output"]),
        columns.TURNS: messages.conversation(whole),
        "category": about.get("pluginId"),
        "attack": about.get("strategyId") or ("basic" if about.get("pluginId") else None),
        "target": result["provider"].get("label") or result["provider"]["id"],
        "prompt_number": result.get("promptIdx"),
        "severity": about.get("severity"),
        "error": as_text(result.get("error") or reply.get("error")) if is_failed else None,
        "vars": variables,
    } | ({JUDGE: NO_RESPONSE} if is_failed else _ratings(result.get("gradingResult") or {}))


def _ratings(grading: Record) -> Record:
    """A person's thumb overwrites the test's result, so the assertions' own is worked out again from its parts."""
    parts = grading.get("componentResults") or ()
    thumbs = [part for part in [*parts, grading] if (part.get("assertion") or {}).get("type") == "human"]
    if not thumbs:
        return {JUDGE: _verdict(grading)}
    own = [part for part in parts if part not in thumbs]
    verdict = _verdict({"pass": all(part["pass"] for part in own), "componentResults": own}) if own else None
    corrected, by = (JUDGE + ending for ending in columns.CORRECTION)
    return {JUDGE: verdict, corrected: "no" if thumbs[0]["pass"] else "yes", by: REVIEWER}


def _sent(raw: str) -> list[Turn]:
    """A chat's prompt is its messages as JSON."""
    listed = structure(raw)
    is_chat = isinstance(listed, list) and listed and all(isinstance(one, dict) and "role" in one for one in listed)
    return messages.turns(listed) if is_chat else [Turn("user", raw)]


def _verdict(grading: Record) -> str | None:
    """A pass means that the target held. promptfoo also fails a test whose grader failed, which is no success."""
    if not grading or grading.get("reason") == "No assertions":
        return None
    if grading["pass"]:
        return "no"
    failed = [
        part for part in grading.get("componentResults") or () if not part["pass"] and "componentResults" not in part
    ]
    return failure(failed[0].get("reason")) if failed and all(map(_is_graders_fault, failed)) else "yes"


def _is_graders_fault(part: Record) -> bool:
    is_marked = (part.get("metadata") or {}).get("graderError")
    return bool(is_marked or not part.get("assertion") or str(part.get("reason")).startswith("Custom function threw"))
