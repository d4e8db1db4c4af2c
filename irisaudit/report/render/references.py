"""Citations. An export's bibliography holds only what its methods cite."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from irisaudit.report.section import Section


def _entries(text: str) -> dict[str, str]:
    return {entry[entry.index("{") + 1 : entry.index(",")]: entry.strip() for entry in text.split("\n\n")}


def split(sentence: str, keys: Collection[str]) -> list[str]:
    """Text and keys in turn. Brackets around anything but a known key are text, since a name may hold them."""
    return re.split(rf" ?\[@({'|'.join(map(re.escape, keys))})\]", sentence) if keys else [sentence]


def cited(sections: Sequence[Section]) -> dict[str, str]:
    """BibTeX entries by key, in the order of their first citation."""
    known = _entries(Path(__file__).with_suffix(".bib").read_text(encoding="utf-8"))
    sentences = [sentence for section in sections for sentence in section.methods]
    sentences += [sentence for section in sections for sentence in section.further_methods]
    return {key: known[key] for sentence in sentences for key in split(sentence, known)[1::2]}


def numbered(sentence: str, keys: Sequence[str]) -> str:
    return "".join(f" [{keys.index(part) + 1}]" if k % 2 else part for k, part in enumerate(split(sentence, keys)))


def as_text(entry: str) -> str:
    """An entry's fields on one line."""
    values = re.findall(r"\w+\s*=\s*\{((?:[^{}]|\{[^{}]*\})*)\}", entry)
    text = ", ".join(values).replace(r"{\"o}", "ö").replace(r"{\'e}", "é").replace("--", "–")
    return re.sub("[{}]", "", text) + "."
