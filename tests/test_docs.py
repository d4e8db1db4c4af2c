"""The manual against the code. As a script, this writes docs/cli.md and the methods in docs/python.md."""

import ast
import inspect
import re
import textwrap

import pytest
import typer

import irisaudit
from irisaudit import Study, cli, stats
from irisaudit.cli import commands
from irisaudit.core import paths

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
"""


def cli_reference():
    group, parts = typer.main.get_command(cli.build_app()), [OPENING]
    for name, command in group.commands.items():
        context = command.make_context(f"irisaudit {name}", [], resilient_parsing=True, terminal_width=110)
        text = "\n".join(line.rstrip() for line in command.get_help(context).splitlines() if "--help" not in line)
        parts.append(f"## {name}\n\n```text\n{text.removesuffix('Options:').rstrip()}\n```\n")
    return "\n".join(parts)


def test_the_cli_reference_has_every_command_and_flag():
    def flags(text):  # not the whole text, whose layout changes with Typer's version
        return [re.findall(r"^## .*|(?<=^  )-[\w-]+", part, re.MULTILINE) for part in text.split("```\n")]

    assert flags((DOCS / "cli.md").read_text(encoding="utf-8")) == flags(cli_reference()), "run: make reference"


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
        arguments = "".join(f"- `{names}`: {text}\n" for names, _, text in lines)
        result = parts.get("Returns", "Nothing.").strip()
        said = f"{opening} Returns {result[0].lower()}{result[1:]}".replace("\n    ", " ")
        call = textwrap.fill(f"{name}{inspect.Signature(own)}", 110, subsequent_indent="    ")
        code = f"```python\n{call}\n\n{parts['Example'].strip()}\n```"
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
