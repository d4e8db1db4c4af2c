"""Values as SQL, for macros and views, which take no parameters from Python."""

from collections.abc import Iterable, Mapping


def text(value: str) -> str:
    """In hexadecimal, no text can be read as SQL."""
    return f"decode(unhex('{value.encode().hex()}'))"


def number(value: float) -> str:
    return f"'{float(value)!r}'::DOUBLE"


def reaches(score: str, threshold: float) -> str:
    """Both are rounded as on import, since in floats 1 - 0.8 is below 0.2. A failure's score is NULL."""
    return f"round({score}, 12) >= {number(round(threshold, 12))}"


def among(subject: str, constants: Iterable[str]) -> str:
    listed = ", ".join(sorted(constants))
    return f"{subject} IN ({listed})" if listed else "false"


def mapped(subject: str, texts: Mapping[str, str]) -> str:
    return case(subject, {old: text(new) for old, new in texts.items()}, subject)


def case(subject: str, results: Mapping[str, str], otherwise: str) -> str:
    whens = " ".join(f"WHEN {text(value)} THEN {result}" for value, result in results.items())
    return f"CASE {subject} {whens} ELSE {otherwise} END" if whens else otherwise
