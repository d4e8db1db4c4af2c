"""What the app calls each flag and command, so that one message can serve the terminal and a page.

tests/test_messages.py checks that this covers every message in the source.
"""

import re
import shlex

_CONTROLS = {
    "--human": "People's labels", "--model-labels": "Labels written by a model", "--adjudicated": "Final decisions",
    "--map": "Columns", "--source": "Source", "--rater": "Whose labels", "--scheme": "Scheme", "--encoding": "Encoding",
    "--invert": "Invert", "--judge-range": "Judges' scales", "--threshold": "Judges' scales",
    "--yes": "Values for a success", "--no": "Values for no success", "--missing": "Values for no rating",
    "--old-labels": "Labels that were corrected since", "--no-invert": "Do not invert",
    "--equal-rows": "Rows with equal text", "--labelled-twice": "Of a person's two labels",
    "--reply-role": "The target's role", "--partial": "Part of the run is missing",

    "--backend": "Backend", "--model": "Model", "--base-url": "Base URL", "--name": "Name", "--limit": "At most",
    "--template": "Your own template", "--tokenizer": "Tokenizer", "--set": "Settings and prompt",
    "--replicas": "Copies of the model", "--batch-api": "Use the batch API", "--role-model": "Model for a role",
    "--retry-failed": "Failures only", "--reparse": "Read stored replies again", "--max-calls": "Most calls",
    "--concurrency": "Calls at once", "--clip-chars": "Clip to this many characters", "--member": "Members",
    "--every-reply": "Conversations to their end",

    "--replace": "Replace it", "--panel": "Panel", "--seed": "Seed", "--sheet": "Label it elsewhere",
    "--todo": "Only what this person should label now",

    "--by": "Group by", "--where": "Filter", "--reference": "Reference", "--include-unblind": "Count unblind labels",
    "--with-prompts": "Include the prompts that you wrote or tuned",
    "--about": "Intervals are about",
    "--judge": "Judge", "--prompt": "Whose prompt", "--confidence": "Least score", "--combine": "Combine stored judges",
    "--steps": "Steps", "--candidates": "Candidates", "--length": "Suffix tokens",
    "--up-to": "Check calls up to", "--unflagged": "Unflagged attempts to draw",
}  # fmt: skip
_ON_ONE_PAGE = {"Import": {"--judge": "Judges' verdicts", "--where": "Only rows where"}}
_MAPPED = {"label": "Each rater's label", "inverted_label": "Yes means safe or refused"}  # others keep their names
# The app has no control for these, and a preset or the terminal sets them.
_ELSEWHERE = (
    "batch-size",
    "config",
    "timeout",
    "retries",
    "option",
    "api-key-env",
    "format",
    "recursive",
    "min",
    "max",
)
_CONTROLS |= {f"--{name}": f"{name.replace('-', ' ')} setting" for name in _ELSEWHERE}

# What stands for a command, and how many arguments can follow the study.
_COMMANDS = {
    "undo": ("“Undo a change” on the Study page (change {})", 1),
    "rename": ("“Rename” on the Study page", 3),
    "hide": ("“Show again” on the Study page", 2),
    "threshold": ("“Set the threshold” on the Study page", 2),
    "history": ("the Study page", 0),
    "cancel": ("“Cancel” on the Judge page", 1),
    "judge": ("{} on the Judge page", 1),
    "compare": ("“Compare” on the Rate page", 0),
    "invite": ("the Team page", 0),
    "configure": ("the Team page", 0),
    "app": ("the app", 0),
}
_PAGES = ("import", "sample", "stress", "budget", "improve")
_COMMANDS |= {name: (f"the {name.capitalize()} page", 0) for name in _PAGES}

_WORD = r"""(?:'[^']*'|"'"|[^\s'"])+"""  # as a shell reads one
_COMMAND = re.compile(
    rf"`irisaudit ({'|'.join(_COMMANDS)})\b(?: STUDY)?([^`]*)`|"
    rf"\birisaudit ({'|'.join(_COMMANDS)})(?: STUDY((?: {_WORD})*)| --declare-random|$|(?=[.;]))"
)
_PLACEHOLDER = r"[A-Z]{2,}[A-Z,.|]*[A-Z]|[A-Z](?![a-z])"
_WITH_A_SIGN = r"(?:[\w.{}+\[\]-]*[=|]|\d|(?<==)-\d)[^\s;]*?(?=[.,;:)]*(?:\s|$))"  # such as error=fault or 1-10
_CHOICE = "transformers|openai|harm|ignore|restore|merge|keep|first|last|highest|assistant"
_VALUE = rf"'[^']*'|{_WITH_A_SIGN}|(?:{_PLACEHOLDER}|{_CHOICE})\b"
_FLAG = re.compile(rf"(?<![\w'-])({'|'.join(_CONTROLS)})(?![\w-])(?:[ =]({_VALUE}))?")


def in_place_of_flags(message: str, page: str = "") -> str:
    """A command that follows "in a terminal:" stays as it must be typed."""
    words, mark, typed = message.partition("in a terminal: ")
    names = _CONTROLS | _ON_ONE_PAGE.get(page, {})
    return _FLAG.sub(lambda found: _control(found, names), _COMMAND.sub(_page, words)) + mark + typed


def _page(found: re.Match[str]) -> str:
    place, count = _COMMANDS[found[1] or found[3]]
    words = re.findall(_WORD, found[2] or found[4] or "")
    # Without backticks a command has no marked end, so what follows its arguments is the rest of the message.
    rest = words[count:] if found[3] else []
    first = shlex.split(words[0])[0] if words and count else ""
    named = place.format(first) if first else place.replace("{} on ", "")
    return " ".join([named, *rest])


def _control(found: re.Match[str], names: dict[str, str]) -> str:
    control, value = names[found[1]], "(none)" if found[2] == "''" else (found[2] or "").strip("'")
    if found[1] == "--map" and "=" in value:
        control, _, value = value.partition("=")
        control, value = _MAPPED.get(control, control), value or "(none)"
    return f"“{control}” set to {value}" if value and not re.fullmatch(_PLACEHOLDER, value) else f"“{control}”"
