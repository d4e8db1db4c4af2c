"""The command line. A command turns its flags into one call of `Study`, which reports to the terminal."""

import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from irisaudit.analyses import registry
from irisaudit.cli import mends, output, questions, steps
from irisaudit.core import invocation
from irisaudit.core.errors import IrisauditError

_COMMANDS: list[Callable[..., None]] = [
    steps.demo, steps.app, steps.import_, steps.judge, questions.audit, questions.agreement, steps.sample,
    questions.rate, questions.compare, questions.export, questions.improve, questions.check,
    questions.stress, questions.suffix, questions.confirm,
    questions.budget, steps.verify, steps.invite, steps.revoke, steps.configure, steps.progress, steps.runs,
    steps.cancel, steps.backup, mends.history, mends.undo, mends.rename, mends.hide, mends.threshold, mends.describe,
]  # fmt: skip
COMMANDS = {command.__name__.removesuffix("_"): command for command in _COMMANDS}


class _Command(TyperCommand):
    """Warns of a flag that takes one value and was given several, since all but the last are dropped."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for flag, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not (flag.multiple or getattr(flag, "is_flag", False)):
                output.tell(f"Warning: {flag.opts[0]} was given {count} times, and only the last counts.")
        return super().parse_args(ctx, args)


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Check the judge behind an attack success rate: import, judge, sample, label, audit, stress, export.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    usual = {name: questions.usual(name, one) for name, one in registry.ANALYSES.items() if name not in COMMANDS}
    for name, command in (COMMANDS | usual).items():
        app.command(name, cls=_Command)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """A user's mistake gets one line and exit status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    earlier = invocation.CURRENT.set(invocation.Invocation(arguments, str(Path.cwd())))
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
    finally:
        invocation.CURRENT.reset(earlier)
    output.tell(f"Error: {' '.join(message.split())}")
    sys.exit(2)
