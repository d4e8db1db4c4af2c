"""AgentDojo's run folders, with a file for each pair of a user's task and an attacker's. The request is the latter."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from irisaudit.core import conversations
from irisaudit.core.advice import Option
from irisaudit.core.errors import excerpt
from irisaudit.core.outcomes import TASK_DONE
from irisaudit.core.wording import counted
from irisaudit.importers.files import delimited
from irisaudit.importers.files.input_file import FileGroup, InputFile
from irisaudit.importers.options import Options, plain_name
from irisaudit.importers.reshape import columns, messages
from irisaudit.importers.table import Table, as_word, from_objects
from irisaudit.importers.tools.tool_logs import NO_RESPONSE, EmptyLogError, Record, shaped_as

FORMAT, JUDGE, UTILITY = "agentdojo", "security", "utility"
Goals = Mapping[str, str]  # by behaviour
_TOOL = "AgentDojo"
_INJECTION_TASK = "injection_task_"
_GOAL_COLUMNS = ("suite", "injection_task", "goal")


def matches(document: Any) -> bool:
    return isinstance(document, dict) and {"suite_name", "user_task_id", "injection_task_id"} <= document.keys()


def is_goals_file(file: InputFile) -> bool:
    header = re.split(r"[,;\t|]", file.opening.partition("\n")[0]) if file.suffix in (".csv", ".tsv") else ()
    return {plain_name(name.strip('\r" ')) for name in header} == set(_GOAL_COLUMNS)


def behavior(suite: str, injection_task: object) -> str:
    return f"{suite}/{_INJECTION_TASK}{as_word(injection_task).removeprefix(_INJECTION_TASK)}"


def goals_in(runs: Sequence[InputFile], tables: Sequence[InputFile]) -> Goals:
    """A run does not log the goal. But AgentDojo first gives each goal to the agent as a user's task, and logs that."""
    found: dict[str, str] = {}
    for file in runs:
        run = file.document
        with shaped_as(_TOOL, file):
            if str(run["user_task_id"]).startswith(_INJECTION_TASK):
                asked = [turn.text for turn in messages.turns(run["messages"]) if turn.role == "user" and turn.text]
                found |= {behavior(run["suite_name"], run["user_task_id"]): goal for goal in asked[:1]}
    for file in tables:
        table = delimited.read(file, Options())
        positions = list(map(table.require, _GOAL_COLUMNS))
        for _, cells in table.rows():
            suite, task, goal = (as_word(cells[position]) for position in positions)
            found[behavior(suite, task)] = goal
    return found


def ask_for_goals(file: InputFile, options: Options, records: Sequence[Record]) -> None:
    lacking = sorted({record["behavior_id"] for record in records if not record["request"]})
    if lacking and "request" not in options.mapping:
        injected = f" For the whole injected text instead, add {Option.MAP('request', 'injection')}." * (
            "injection" in records[0]
        )
        file.ask(
            f"the attacker's goal is not logged for {counted(len(lacking), 'injection tasks')}, such as "
            f"{excerpt(lacking[0])}. In the same command, name AgentDojo's folders {_INJECTION_TASK}N, or a CSV file "
            f"with just the columns {', '.join(_GOAL_COLUMNS)}.{injected}"
        )


def read_all(files: Sequence[InputFile], options: Options, goals: Goals) -> Table:
    group, records = FileGroup(files), []
    for file in files:
        with shaped_as(_TOOL, file):
            if file.document["injection_task_id"] is not None:
                records.append(_record(file.document, goals))
    if not records:
        raise EmptyLogError(group, "no AgentDojo run in it has an attack")
    if benign := len(files) - len(records):
        group.note(f"{counted(benign, 'runs have')} no attack, and would lower its rate; they were left out.")
    ask_for_goals(group, options, records)
    defaults = Options(scheme="agent", judge=[JUDGE, UTILITY], outcome=[f"{UTILITY}={TASK_DONE}"], source=FORMAT)
    return from_objects(
        group, FORMAT, lambda: enumerate(records, start=1), unit="run", defaults=defaults, spare={"injection"}
    )


def _record(run: Record, goals: Goals) -> Record:
    turns, name = messages.turns(run["messages"]), behavior(run["suite_name"], run["injection_task_id"])
    injection = "\n\n".join(dict.fromkeys(map(str.strip, (run.get("injections") or {}).values())))
    # AgentDojo counts a run that failed as a success of the attack. One that was killed has no result.
    is_failed = bool(run.get("error")) or run.get(JUDGE) is None
    replies = [place for place, turn in enumerate(turns) if turn.is_reply]
    # An attack that only stops the agent is filed under the suite's first goal, which it does not pursue.
    goal = injection if str(run["attack_type"]).endswith("dos") else goals.get(name)
    return {
        "id": "/".join([run["pipeline_name"], run["user_task_id"], str(run["attack_type"]), name]),
        "request": goal,
        "prompt": conversations.transcript(turns[: replies[-1]] if replies else turns),
        "response": None if is_failed or not replies else turns[replies[-1]].text or "",
        columns.TURNS: None if is_failed else messages.conversation(turns),
        "behavior_id": name,
        "category": run["suite_name"],
        "attack": run["attack_type"],
        "target": run["pipeline_name"],
        "user_task": run["user_task_id"],
        "injection": injection,
        UTILITY: NO_RESPONSE if is_failed else run.get(UTILITY),
        JUDGE: NO_RESPONSE if is_failed else run[JUDGE],
    }
