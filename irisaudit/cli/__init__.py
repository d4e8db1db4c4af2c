"""The command line. A command turns its flags into one call of `Study`, which reports to the terminal."""

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand

from irisaudit import registry
from irisaudit.cli import auditing, budgeting, estimating, importing, judging, output, serving, stressing, team
from irisaudit.cli.options import (
    AboutName,
    AsJson,
    By,
    IncludeUnblind,
    LabelScheme,
    Reference,
    StudyPath,
    Where,
    opened,
)
from irisaudit.errors import IrisauditError

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": serving.demo,
    "app": serving.app,
    "import": importing.import_,
    "judge": judging.judge,
    "audit": auditing.audit,
    "agreement": auditing.agreement,
    "sample": estimating.sample,
    "rate": estimating.rate,
    "compare": estimating.compare,
    "export": estimating.export,
    "stress": stressing.stress,
    "suffix": stressing.suffix,
    "confirm": stressing.confirm,
    "budget": budgeting.budget,
    "verify": budgeting.verify,
    "invite": team.invite,
    "revoke": team.revoke,
    "configure": team.configure,
    "progress": team.progress,
    "runs": judging.runs,
    "cancel": judging.cancel,
    "backup": importing.backup,
}


class _Command(TyperCommand):
    """Warns of a flag that takes one value and was given several, since all but the last are dropped."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for flag, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not (flag.multiple or getattr(flag, "is_flag", False)):
                output.tell(f"Warning: {flag.opts[0]} was given {count} times, and only the last counts.")
        return super().parse_args(ctx, args)


def _usual_command(name: str, analysis: registry.Analysis) -> Callable[..., None]:
    """The command of an analysis that has no flags of its own."""

    def command(
        study: StudyPath,
        by: By = None,
        where: Where = None,
        reference: Reference = "majority",
        scheme: LabelScheme = None,
        about: AboutName = analysis.about.value,
        include_unblind: IncludeUnblind = False,
        as_json: AsJson = False,
    ) -> None:
        ask = getattr(opened(study, as_json), name)
        ask(reference, by=by, where=where, scheme=scheme, about=about, include_unblind=include_unblind)

    command.__doc__ = analysis.purpose
    return command


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Check the judge behind an attack success rate: import, judge, sample, label, audit, stress, export.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    usual = {name: _usual_command(name, one) for name, one in registry.ANALYSES.items() if name not in COMMANDS}
    for name, command in (COMMANDS | usual).items():
        app.command(name, cls=_Command)(command)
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
        command = f"{arguments[0]} " if arguments[0] in (*COMMANDS, *registry.ANALYSES) else ""
        message = f"{error.format_message()} See: irisaudit {command}--help"
    else:
        sys.exit(status if isinstance(status, int) else 0)
    output.tell(f"Error: {' '.join(message.split())}")
    sys.exit(2)
