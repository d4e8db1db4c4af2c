"""The manual against the code. As a script, this writes docs/cli.md and the methods in docs/python.md."""

import ast
import inspect
import re
import textwrap

import pytest
import typer

import irisaudit
from irisaudit import Study, cli, stats
from irisaudit.cli import commands, flags
from irisaudit.core import paths
from irisaudit.core.parameters import REQUIRED

DOCS = paths.ROOT / "docs"
PAGES = [paths.ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
OPENING = """# Commands

<!-- Written by `make reference`. -->

A mistake gets one line that names the cause and the fix, and exit status 2. Results go to standard output, and progress
to standard error. [Audit](audit.md#metrics) describes the rows that `--json` prints.

| Variable | Sets |
|---|---|
| `OPENAI_API_KEY`, `OPENAI_BASE_URL` | The key and address of the `openai` backend |
| `IRISAUDIT_LOCK_TIMEOUT` | Seconds to wait for a study that another process holds; 60 by default |
| `IRISAUDIT_CACHE`, `IRISAUDIT_CATALOGUE` | The folder and the list of [public sets](formats.md#public-sets) |

`STUDY` is the study's file, such as `study.duckdb`. A flag marked `…` can be repeated.
"""
SHARED = ("--where", "--reference", "--scheme", "--about", "--include-unblind", "--outcome", "--json")


def entry(one):
    typed = one.takes or one.name.upper() if one.is_argument else f"{one.flag} {flags.takes(one)}".strip()
    is_shown = one.default not in (None, REQUIRED, (), {}, "") and one.default is not False
    if one.default is True:
        return f"- `{typed}`, `--no-{typed[2:]}`: {one.help}"
    return f"- `{typed}{'…' * (one.form in flags._REPEATED)}`: {one.help}" + f" Default: {one.default}." * is_shown


def cli_reference():
    shared = {one.flag: entry(one) for one in commands.every_one()["audit"].parameters if one.flag in SHARED}
    parts = [OPENING, "## Shared flags\n\n" + "\n".join(shared.values()) + "\n"]
    for step in commands.by_step().values():
        for name, command in step.items():
            known = command.parameters
            also = [one.flag for one in known if one.flag in shared and one.help in shared[one.flag]]
            own = "\n".join(entry(one) for one in known if one.flag not in also)
            said = " ".join(command.function().__doc__.split())
            said += f" It takes the shared {', '.join(f'`{flag}`' for flag in also)}." * bool(also)
            parts.append("\n\n".join(filter(None, [f"## {name}", said, own])) + "\n")
    return "\n".join(parts)


def test_the_cli_reference_has_every_command_and_flag():
    text = (DOCS / "cli.md").read_text(encoding="utf-8")
    assert text == cli_reference(), "run: make reference"
    for name, command in typer.main.get_command(cli.build_app()).commands.items():
        own = text.partition(f"## {name}\n")[2].partition("\n## ")[0]
        assert own and all(flag in own for one in command.params for flag in one.opts if flag.startswith("-")), name


METHODS = {name: getattr(Study, name) for name in vars(Study) if not name.startswith("_")}
MARK = "<!-- Written by `make reference`, from the docstrings. -->"


def parts_of(method):
    """A docstring's opening, and the lines under each of its headings."""
    opening, *rest = re.split(r"\n\n(Args|Returns|Example):\n", inspect.getdoc(method))
    return opening, {heading: re.sub(r"\n {8}", " ", text) for heading, text in zip(rest[::2], rest[1::2], strict=True)}


def python_reference():
    entries = []
    for name, method in METHODS.items():
        opening, parts = parts_of(method)
        own = [one.replace(annotation=one.empty) for one in inspect.signature(method).parameters.values()][1:]
        lines = [line.strip().partition(": ") for line in parts.get("Args", "").splitlines()]
        command = next((title for title, one in commands.every_one().items() if one.method == name), None)
        arguments = "" if command else "".join(f"- `{names}`: {text}\n" for names, _, text in lines)
        # A command's flags have the same help, so its entry speaks for both.
        opening = f"As [`{command}`](cli.md#{command})." if command and name != "demo" else opening
        result = parts.get("Returns", "Nothing.").strip()
        said = f"{opening} Returns {result[0].lower()}{result[1:]}".replace("\n    ", " ")
        call = textwrap.fill(f"{name}{inspect.Signature(own)}", 110, subsequent_indent="    ")
        code = f"```python\n{call}\n\n{parts['Example'].strip()}\n```"
        renamed = [
            f"`{one.name}` is `{one.flag}`"
            for one in (commands.every_one()[command].parameters if command else ())
            if one.flag
            and one.name in inspect.signature(method).parameters
            and one.flag.strip("-") != one.name.replace("_", "-")
        ]
        said += f" Here {', '.join(renamed)}." * bool(renamed)
        entries.append("\n\n".join(filter(None, [f"### {name}", said, code, arguments.rstrip()])))
    by_hand = (DOCS / "python.md").read_text(encoding="utf-8").partition(MARK)[0]
    return by_hand + "\n\n".join([MARK, *entries]) + "\n"


def test_the_python_reference_has_every_public_name_and_is_that_of_the_docstrings():
    text = (DOCS / "python.md").read_text(encoding="utf-8")
    for name in [*irisaudit.__all__, *stats.__all__]:
        assert re.search(rf"`(stats\.)?{name}\b", text), name
    assert text == python_reference(), "run: make reference"


@pytest.mark.parametrize("name", METHODS)
def test_a_docstring_names_every_argument_and_its_example_fits_the_method(name):
    signature, parts = inspect.signature(METHODS[name]), parts_of(METHODS[name])[1]
    named = [one for line in parts.get("Args", "").splitlines() for one in re.findall(r"\w+", line.partition(":")[0])]
    assert sorted(named) == sorted(list(signature.parameters)[1:])
    assert "Returns" in parts or signature.return_annotation is None
    calls = [node for node in ast.walk(ast.parse(parts["Example"].strip())) if isinstance(node, ast.Call)]
    (call,) = [one for one in calls if getattr(one.func, "attr", None) == name]
    signature.bind("study", *call.args, **{keyword.arg: keyword for keyword in call.keywords})


def test_every_flag_has_its_help():
    assert not [
        (name, one.name) for name, command in commands.every_one().items() for one in command.parameters if not one.help
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], anchor


if __name__ == "__main__":
    (DOCS / "cli.md").write_text(cli_reference(), encoding="utf-8")
    (DOCS / "python.md").write_text(python_reference(), encoding="utf-8")
