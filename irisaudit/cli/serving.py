"""Opening the app."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from irisaudit.cli import output
from irisaudit.cli.options import (
    StudyPath,
    opened,
)

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int | None, Option(min=1, max=65535, help="The port; by default the first free one from 8501.")]
Browser = Annotated[bool, Option(help="Open the link in a browser.")]


def app(
    study: StudyPath,
    host: Host = "127.0.0.1",
    port: Port = None,
    public_url: Annotated[str | None, Option(help="The https address of the proxy in front of the app.")] = None,
    browser: Browser = True,
) -> None:
    """Open a study in the browser. Creates it if it is absent."""
    from irisaudit.web import launcher

    launcher.serve(study, host, port, public_url, browser, output.say)


def demo(
    study: Annotated[Path, Argument(help="Where to keep the demo study.")] = Path("irisaudit-demo.duckdb"),
    host: Host = "127.0.0.1",
    port: Port = None,
    browser: Browser = True,
) -> None:
    """Build the demo study if it is absent, and open it."""
    opened(study).demo()
    app(study, host, port, None, browser)
