"""The manual against the code. As a script, this writes docs/cli.md."""

import inspect
import re

import pytest
import typer

import irisaudit
from irisaudit import Study, cli, stats
from irisaudit.core import paths

DOCS = paths.ROOT / "docs"
PAGES = [paths.ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
OPENING = """# Commands

<!-- Written by `make cli-reference`. -->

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

    assert flags((DOCS / "cli.md").read_text(encoding="utf-8")) == flags(cli_reference()), "run: make cli-reference"


def test_the_python_reference_has_every_public_name_and_argument():
    text = (DOCS / "python.md").read_text(encoding="utf-8")
    for name in [*irisaudit.__all__, *stats.__all__]:
        assert re.search(rf"`(stats\.)?{name}\b", text), name
    for name, method in inspect.getmembers(Study, inspect.isfunction):
        if not name.startswith("_"):
            listed = re.search(rf"`{name}\((.*?)\)`", text)[1]
            assert re.findall(r"\w+", listed) == list(inspect.signature(method).parameters)[1:]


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
