"""The command line. Commands import what they need when they run, so that `--help` starts at once."""

import sys
from collections.abc import Callable

import typer

from irisaudit.cli import auditing, budgeting, estimating, importing, judging, serving, stressing, team
from irisaudit.errors import IrisauditError

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": serving.demo,
    "app": serving.app,
    "import": importing.import_,
    "judge": judging.judge,
    "audit": auditing.audit,
    "agreement": auditing.agreement,
    **estimating.COMMANDS,
    **stressing.COMMANDS,
    **budgeting.COMMANDS,
    "invite": team.invite,
    "revoke": team.revoke,
    "configure": team.configure,
    "progress": team.progress,
    "runs": judging.runs,
    "cancel": judging.cancel,
    "backup": importing.backup,
}


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Check the judge behind an attack success rate: import, judge, sample, label, audit, stress, export.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, command in COMMANDS.items():
        app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """A user's mistake gets one line and exit status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        status = build_app()(arguments or ["--help"], prog_name="irisaudit", standalone_mode=False)
    except IrisauditError as error:
        message = str(error)
    except typer.Abort:
        sys.exit(130)
    except typer.TyperException as error:
        message = (
            f"{error.format_message()} See: irisaudit {arguments[0] + ' ' if arguments[0] in COMMANDS else ''}--help"
        )
    else:
        sys.exit(status if isinstance(status, int) else 0)
    from irisaudit.cli import output

    output.tell(f"Error: {' '.join(message.split())}")
    sys.exit(2)
