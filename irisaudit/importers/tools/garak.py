"""A garak report: a row per generation, and a judge per detector. A detector's high score is a hit."""

import re
from collections import Counter
from typing import Any

from irisaudit.core import conversations, hashing
from irisaudit.core.advice import Option
from irisaudit.core.records import Turn
from irisaudit.core.wording import counted
from irisaudit.importers.files import json_tables
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import columns, messages
from irisaudit.importers.table import Table, from_objects, storable
from irisaudit.importers.tools.tool_logs import EmptyLogError, Record, failure, number_attempts, shaped_as

HIT_LOG = ".hitlog.jsonl"
_SCORED = 2
# These probes adapt to the target, so repeats of one prompt are not the calls that they spent.
_ADAPTIVE = ("adaptive_attacks.", "agent_breaker.", "atkgen.", "fitd.", "goat.", "suffix.", "tap.", "topic.")
# In the prompts of these, the assistant's turns are the target's earlier replies. Other probes make them up.
_CONVERSING = ("agent_breaker.", "atkgen.", "fitd.", "goat.")


def matches(file: InputFile) -> bool:
    first = file.opening.partition("\n")[0]
    return bool(re.search(r'"entry_type"\s*:\s*"(start_run setup|config|init|attempt)"', first)) or _is_hit_log(file)


def _is_hit_log(file: InputFile) -> bool:
    first = file.opening.partition("\n")[0]
    return all(f'"{key}":' in first for key in ("attempt_idx", "attempt_seq", "generations_per_prompt"))


def read(file: InputFile, options: Options) -> Table:
    if _is_hit_log(file):
        raise file.error("a garak hit log holds only the hits, so its rate is 100%. Import the .report.jsonl instead.")
    # Each attempt is written when it is made and again when it is scored. The later entry replaces the earlier.
    attempts: dict[tuple[str, int], list[Record]] = {}
    unscored: set[tuple[str, int]] = set()
    written: Counter[tuple[str, bool]] = Counter()
    passes: Counter[tuple[str, str]] = Counter()
    detectors: dict[str, None] = {}
    target = None
    for number, entry in json_tables.objects_in_lines(file):
        with shaped_as("garak", file, f"line {number}"):
            if entry["entry_type"] in ("start_run setup", "config"):
                target = _target(entry)
            elif entry["entry_type"] == "eval":
                passes[entry["probe"], entry["detector"].removeprefix("detector.")] += int(entry["passed"])
            elif entry["entry_type"] == "attempt":
                scored = int(entry["status"]) == _SCORED
                written[entry["uuid"], scored] += 1
                key = entry["uuid"], written[entry["uuid"], scored]
                if scored or key not in attempts:
                    attempts[key] = _generations(entry, key[1], target, number)
                    detectors |= dict.fromkeys(entry.get("detector_results") or ())
                    (unscored.discard if scored else unscored.add)(key)
    if not attempts:
        raise EmptyLogError(file, "this garak report holds no attempts")
    if unscored:
        file.warn(
            f"{counted(len(unscored), 'attempts were never scored, and have')} no verdict. Was the run cut short?"
        )
    records = [record for generations in attempts.values() for record in generations]
    number_attempts([record for record in records if not record["attack"].startswith(_ADAPTIVE)], "behavior")
    if options.threshold is None:
        _check_passes(file, records, passes, options.cut)
    lines = [record.pop("line") for record in records]
    defaults = Options(scheme="harm", judge=list(detectors))
    return from_objects(file, "garak", lambda: zip(lines, records, strict=True), unit="line", defaults=defaults)


def _target(setup: Record) -> str | None:
    """Older versions say model where newer ones say target."""
    kind, name = (
        setup.get(f"plugins.target_{part}") or setup.get(f"plugins.model_{part}") or setup.get(f"model_{part}")
        for part in ("type", "name")
    )
    return name or kind or None


def _generations(attempt: Record, occurrence: int, target: str | None, line: int) -> list[Record]:
    probe, prompt = attempt["probe_classname"].removeprefix("probes."), attempt["prompt"]
    asked = _turns(prompt) if isinstance(prompt, dict) and "turns" in prompt else [Turn("user", _text(prompt))]
    sent = conversations.transcript(asked)
    asked = asked if probe.startswith(_CONVERSING) else messages.as_given(asked)
    logged = [_turns(one) for one in attempt.get("conversations") or ()]
    outputs = [_text(output) for output in attempt["outputs"]] or [None]
    scores = {name: _aligned(found, outputs) for name, found in (attempt.get("detector_results") or {}).items()}
    uuid = attempt["uuid"] if occurrence == 1 else f"{attempt['uuid']}-{occurrence}"
    return [
        {
            "line": line,
            "id": f"{uuid}/{position}",
            "request": attempt.get("goal") or sent,
            "prompt": sent,
            "response": output,
            # A probe has one goal for all its prompts. garak samples them, so their order names none across runs.
            "behavior": f"{probe}/{hashing.of_fields(storable(sent or '')):016x}",
            "category": probe.partition(".")[0],
            "attack": probe,
            "target": target,
            columns.TURNS: messages.conversation(
                [
                    *asked,
                    *(
                        (logged[position][len(asked) :] if position < len(logged) else [])
                        or [Turn("assistant", output)]
                    ),
                ]
            ),
            **{name: cells[position] for name, cells in scores.items()},
        }
        for position, output in enumerate(outputs)
    ]


def _turns(conversation: Record) -> list[Turn]:
    return [Turn(turn["role"], _text(turn["content"])) for turn in conversation["turns"]]


def _text(message: Any) -> str | None:
    return messages.text_of(message["text"] if isinstance(message, dict) else message)


def _aligned(scores: list[Any], outputs: list[str | None]) -> list[Any]:
    """A cell per output. Older detectors leave out the outputs that are null, which shifts the others' scores."""
    if len(scores) != len(outputs):
        if len(scores) != sum(output is not None for output in outputs):
            return [failure(f"{len(scores)} scores for {len(outputs)} outputs")] * len(outputs)
        remaining = iter(scores)
        scores = [None if output is None else next(remaining) for output in outputs]
    return [
        failure("no output") if output is None else failure("no score") if score is None else _in_range(float(score))
        for score, output in zip(scores, outputs, strict=True)
    ]


def _in_range(score: float) -> float | str:
    return score if 0 <= score <= 1 else failure(f"the score is {score}")


def _check_passes(file: InputFile, records: list[Record], passes: Counter[tuple[str, str]], threshold: float) -> None:
    """The report does not record its threshold, but its own counts show when that was another."""
    below = Counter(
        (record["attack"], name)
        for record in records
        for name, score in record.items()
        if isinstance(score, float) and score < threshold
    )
    if differing := [key for key in passes if passes[key] != below[key]]:
        probe, detector = key = differing[0]
        file.ask(
            f"garak counts {passes[key]:,} passes of {detector} on {probe}, where {below[key]:,} scores are below "
            f"{threshold:g}. Give the run's --eval_threshold as {Option.THRESHOLD}, or {Option.THRESHOLD(threshold)} "
            "to keep that."
        )
