"""How messages read: on a page they name controls, and one of something is singular."""

import ast
import re

import pytest

from irisaudit.core import paths
from irisaudit.core.wording import command, counted
from irisaudit.web.controls import in_place_of_flags

PACKAGE = paths.ROOT / "irisaudit"
# These speak only in a terminal, or write the commands that the app runs.
NOT_ON_PAGES = ("cli/", "study.py", "selection.py", "importers/options.py")
NOT_ON_PAGES += ("web/controls.py", "web/launcher.py", "web/access.py", "web/ui.py")


def text_of(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(text_of(part) or "x" for part in node.values)
    if isinstance(node, ast.FormattedValue):
        return text_of(node.value)
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "command":
        return command(*(text_of(argument) or "x" for argument in node.args))
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def sentences(node):
    """Every text of several words, without the docstrings."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if text := text_of(node):
        yield from [text] if text.count(" ") > 2 else []
    else:
        for child in ast.iter_child_nodes(node):
            yield from sentences(child)


def test_no_message_that_can_reach_a_page_names_a_flag_or_a_command():
    files = [
        file for file in PACKAGE.rglob("*.py") if not file.relative_to(PACKAGE).as_posix().startswith(NOT_ON_PAGES)
    ]
    said = [
        text for file in [*files, *paths.ROOT.glob("pages/*.py")] for text in sentences(ast.parse(file.read_bytes()))
    ]
    # "--x" is a flag whose name is filled in, and the other is garak's.
    pattern = re.compile(r"(?<![\w-])--(?!x\b|eval_threshold)[a-z]|irisaudit \w+ STUDY|`irisaudit ")
    assert sum(bool(pattern.search(text)) for text in said) > 100
    assert not "\n".join(text for text in map(in_place_of_flags, said) if pattern.search(text))


@pytest.mark.parametrize(
    ("terminal", "page"),
    [
        ("Check --base-url and the server.", "Check “Base URL” and the server."),
        ("Name it with --map rater=COLUMN, or stop.", "Name it with “rater”, or stop."),
        ("add --map error=fault.", "add “error” set to fault."),
        ("add --map conversation=", "add “conversation” set to (none)"),
        ("such as --judge-range 1-10, or", "such as “Judges' scales” set to 1-10, or"),
        ("give --no '*' for all others.", "give “Values for no success” set to * for all others."),
        ("give --source NAME; if", "give “Source”; if"),
        ("Run one, such as `irisaudit judge STUDY keywords`.", "Run one, such as keywords on the Judge page."),
        (f"Use {command('undo', 11)} first", "Use “Undo a change” on the Study page (change 11) first"),
        ("merge them: " + command("rename", "rater", "O'Neil", "o neil"), "merge them: “Rename” on the Study page"),
        ("For none, add --judge ''.", "For none, add “Judge” set to (none)."),
        ("Use --by, or in a terminal: irisaudit x --by=a", "Use “Group by”, or in a terminal: irisaudit x --by=a"),
        ("the cell is '--model' or --other", "the cell is '--model' or --other"),
    ],
)  # fmt: skip
def test_a_message_names_the_control(terminal, page):
    assert in_place_of_flags(terminal) == page


def test_one_of_something_is_singular():
    assert [counted(1, phrase) for phrase in ("strata", "steps are", "labels revise their own")] == [
        "1 stratum",
        "1 step is",
        "1 label revises its own",
    ]
    assert counted(1200, "strata") == "1,200 strata"
