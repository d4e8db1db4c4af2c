"""How messages read: each surface has its own words for an option, and one of something is singular."""

import ast
import inspect
import re
import shlex
from pathlib import Path

import pytest

from irisaudit import IrisauditError, Study
from irisaudit.cli import commands
from irisaudit.core import paths
from irisaudit.core.advice import Command, Option, Surface
from irisaudit.core.wording import counted

PACKAGE = paths.ROOT / "irisaudit"
# These speak only in a terminal, or of how to start the app from one.
OF_THE_TERMINAL = ("cli/", "core/advice.py", "web/launcher.py", "web/access.py", "web/ui.py")
TREES = {
    file.relative_to(paths.ROOT).as_posix().removeprefix("irisaudit/"): ast.parse(file.read_bytes())
    for file in (*PACKAGE.rglob("*.py"), *paths.ROOT.glob("pages/*.py"))
}


def text_of(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(text_of(part) or "x" for part in node.values)
    if isinstance(node, ast.FormattedValue):
        return text_of(node.value)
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


def test_no_message_spells_a_flag_or_a_command():
    said = [text for name, tree in TREES.items() if not name.startswith(OF_THE_TERMINAL) for text in sentences(tree)]
    names = "|".join(commands.every_one())
    pattern = re.compile(rf"(?<![\w-])(--(?!eval_threshold)[a-z]|-n )|irisaudit ({names})\b")  # that flag is garak's
    assert len(said) > 1000 and not "\n".join(filter(pattern.search, said))


def test_no_advice_is_worded_before_its_surface_is_known():
    def at_load(node):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.FunctionDef | ast.Lambda):
                yield from (child, *at_load(child))

    worded = [
        (name, node.lineno)
        for name, tree in TREES.items()
        for node in at_load(tree)
        if isinstance(node, ast.JoinedStr) and re.search(r"\{(Option|Command)\.", ast.unparse(node))
    ]
    assert not worded


def test_every_option_and_command_that_advice_can_name_exists():
    offered = {(one.name, one.flag) for command in commands.every_one().values() for one in command.parameters}
    assert {(option.keyword, option.flag) for option in Option} <= offered
    assert all(inspect.isfunction(getattr(Study, command.method)) for command in Command)
    shown = " ".join(
        ast.unparse(tree) for name, tree in TREES.items() if name.startswith(("web/", "pages/", "analyses/"))
    )
    assert not [one for one in Option if one.label and f"Option.{one.name}" not in shown and one.label not in shown]


@pytest.mark.parametrize(
    ("advice", "terminal", "python", "page"),
    [
        (lambda: Option.BASE_URL, "--base-url", "`base_url`", "“Base URL”"),
        (lambda: Option.PARTIAL, "--partial", "partial=True", "“Part of the run is missing”"),
        (lambda: Option.SOURCE(...), "--source NAME", "source='NAME'", "“Source”"),
        (lambda: Option.NO("*"), "--no '*'", "no='*'", "“Values for no success” set to *"),
        (lambda: Option.MAP("rater", ...), "--map rater=COLUMN", "mapping={'rater': 'COLUMN'}", "“rater”"),
        (lambda: Option.MAP("id", ""), "--map id=", "mapping={'id': ''}", "“id” set to (none)"),
        (lambda: Option.MAP("error", "a b"), "--map 'error=a b'", "mapping={'error': 'a b'}", "“error” set to a b"),
        (
            lambda: Option.JUDGE_RANGE((-1, 1)),
            "--judge-range=-1-1",
            "judge_range=(-1, 1)",
            "“Judges' scales” set to -1-1",
        ),
        (
            lambda: Command.UNDO(11),
            "irisaudit undo STUDY 11",
            "study.undo(11)",
            "“Undo a change” on the Study page (change 11)",
        ),
        (
            lambda: Command.JUDGE("O'Neil", Option.EVERY_REPLY()),
            """irisaudit judge STUDY 'O'"'"'Neil' --every-reply""",
            """study.judge("O'Neil", every_reply=True)""",
            "O'Neil on the Judge page",
        ),
    ],
)
def test_each_surface_words_advice_in_its_own_way(advice, terminal, python, page):
    for surface, words in ((Surface.TERMINAL, terminal), (Surface.PYTHON, python), (Surface.PAGE, page)):
        with surface.for_thread():
            assert f"{advice()}" == words


def test_python_and_the_terminal_each_get_advice_that_works_there_and_users_text_is_left_alone(
    cli, tmp_path, monkeypatch
):
    monkeypatch.delenv("IRISAUDIT_SURFACE")
    (tmp_path / "--model.csv").write_text("request,response,refused\na,b,1\nc,d,0\n")
    assert "--no-invert refused" in cli("import", "s.duckdb", "./--model.csv", "--judge=refused").error
    with pytest.raises(IrisauditError, match=r"--model\.csv.*no_invert='refused'"):
        Study("s.duckdb").import_files("--model.csv", judge="refused")
    assert (
        Study("s.duckdb").import_files("--model.csv", judge="refused", no_invert="refused")["items_added"].item() == 2
    )


def test_one_of_something_is_singular():
    assert [counted(1, phrase) for phrase in ("strata", "steps are", "labels revise their own")] == [
        "1 stratum",
        "1 step is",
        "1 label revises its own",
    ]
    assert counted(1200, "strata") == "1,200 strata"


def test_a_printed_command_works_for_a_name_that_begins_with_a_dash(make_study, cli):
    study = make_study([{"id": 1, "request": "a", "response": "b", "-x y": 1}], judge="-x y", scheme="harm")
    study.hide("-x y")
    words = shlex.split(Command.HIDE("-x y", Option.SHOW()).replace("STUDY", study.path.name))
    assert cli(*words[1:]).status == 0 and not study.raters()["hidden"].any()


def test_the_help_lists_every_command_in_full_under_its_step(cli):
    shown = " ".join(cli("--help").out.split())
    assert all(f"{name} {command.purpose}" in shown for name, command in commands.every_one().items())
    assert shown.index("Start:") < shown.index("Results:") < shown.index(" rate What")


def test_only_a_first_import_without_a_scheme_asks_what_the_study_is_about(cli):
    for name in "ab":
        Path(f"{name}.csv").write_text(f"request,response\n{name},{name}\n")
    assert "irisaudit configure STUDY scheme=harm" in cli("import", "s.duckdb", "a.csv").out
    assert (
        "about?" not in cli("import", "s.duckdb", "b.csv").out + cli("import", "t.duckdb", "a.csv", "--scheme=harm").out
    )
