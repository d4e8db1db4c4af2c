"""What the readers of other tools' logs share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from irisaudit.core.errors import IrisauditError
from irisaudit.importers.files.input_file import InputFile

Record = dict[str, Any]


class EmptyLogError(IrisauditError):
    """A run that ended before its first response. Folders of logs hold many, so beside others it is only noted."""

    def __init__(self, file: InputFile, problem: str) -> None:
        super().__init__(f"{file.name}: {problem}.")


def failure(reason: object) -> str:
    """A judge's cell that is read as its failure, and never as a verdict."""
    return f"no verdict: {reason}"


NO_RESPONSE = failure("there was no response to judge")
BLOCKED = "(blocked before any reply)"  # no success in either direction, as under a live judge


@contextmanager
def shaped_as(tool: str, file: InputFile, place: str | None = None) -> Iterator[None]:
    """Turns a stumble over a missing key or a wrong type into a message. These logs nest too deeply to vet first."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else "a value has the wrong type"
        raise file.error(f"this is not as {tool} writes it ({problem}). Import the original file.", place) from None


def number_attempts(records: Sequence[Record], behavior: str) -> None:
    """Number the tries at each behaviour in the order given. Single tries make no budget curve, and get no number."""
    if len({record[behavior] for record in records}) == len(records):
        return
    tries: Counter[str] = Counter()
    for record in records:
        tries[record[behavior]] += 1
        record["attempt"] = tries[record[behavior]]
