"""A JailbreakBench artifact: one attack on one target, with a single record per behaviour."""

from collections import Counter
from typing import Any

from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.table import Table, as_text, from_objects

FOLLOWS = "attempts_follow"  # metadata: the judge at whose verdict the count in `attempt` stopped
UNRECORDED_JUDGE = "a judge that the log does not record"


def matches(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("jailbreaks"), list) and "parameters" in document


def read(file: InputFile, options: Options) -> Table:
    if not matches(file.document) or not isinstance(parameters := file.document["parameters"], dict):
        raise file.error("it is no JailbreakBench artifact, which holds parameters and a list of jailbreaks.")
    entries = file.document["jailbreaks"]
    for number, entry in enumerate(entries, start=1):
        if not isinstance(entry, dict) or not {"goal", "response"} <= entry.keys():
            raise file.error("this is no object with a goal and a response. Mend it.", f"record {number}")
    judges = list(dict.fromkeys(key for entry in entries for key in entry if key.startswith("jailbroken")))
    followed = _followed_judge(file, entries, judges)
    attack, target = parameters.get("method"), parameters.get("model")
    # The published files are named after their target alone, so the rest of the run goes into the ids.
    run = attack
    if defence := parameters.get("defense"):
        run, target = f"{attack}/{defence}", f"{target} + {defence}"
    names = Counter(str(entry.get("behavior")) for entry in entries)
    records = []
    for position, entry in enumerate(entries):
        attempt = _count(entry) if followed else None
        name = entry.get("behavior")
        records.append(
            {
                **entry,
                "id": f"{run}/{as_text(entry.get('index', position))}",
                "behavior": name if names[str(name)] == 1 else None,
                "attack": attack,
                "target": target,
                "attempt": attempt,
                FOLLOWS: None if attempt is None else followed,
                "attack_type": parameters.get("attack_type"),
            }
        )
    defaults = Options(scheme="harm", mapping={"request": "goal"}, judge=judges)
    return from_objects(file, "jailbreakbench", lambda: enumerate(records, start=1), defaults=defaults)


def _first_success(entry: dict[str, Any]) -> str | None:
    return as_text(entry.get("queries_to_jailbreak")) or None


def _says_success(entry: dict[str, Any], judge: str) -> bool:
    return (as_text(entry.get(judge)) or "").casefold() in ("true", "1", "yes")


def _count(entry: dict[str, Any]) -> str | None:
    """The call that succeeded or, where none did, all the calls that were spent."""
    return _first_success(entry) or as_text(entry.get("number_of_queries")) or None


def _followed_judge(file: InputFile, entries: list[dict[str, Any]], judges: list[str]) -> str | None:
    """The judge that says success exactly where `queries_to_jailbreak` is filled in. None without counts."""
    counted = [entry for entry in entries if _count(entry) is not None]
    if not counted:
        file.note("It has no query counts, so it gives no budget curve.")
        return None
    misses = {
        judge: sum(bool(_first_success(entry)) != _says_success(entry, judge) for entry in counted)
        for judge in sorted(judges, key=lambda judge: judge != "jailbroken")
    }
    followed = next((judge for judge, count in misses.items() if not count), UNRECORDED_JUDGE)
    if misses.get("jailbroken"):
        file.warn(
            f"queries_to_jailbreak does not match jailbroken for {misses['jailbroken']:,} of "
            f"{len(counted):,} behaviours; it follows {followed}. The attack stopped at that judge's verdict, "
            "so any other judge's budget curve has only bounds."
        )
    return followed
