"""The command line. A command turns its flags into one call of `Study`, which reports to the terminal."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from irisaudit.cli import commands, output
from irisaudit.core import invocation
from irisaudit.core.advice import Surface
from irisaudit.core.errors import IrisauditError


class _Command(TyperCommand):
    """Warns of a flag that takes one value and was given several, since all but the last are dropped."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for flag, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not (flag.multiple or getattr(flag, "is_flag", False)):
                output.tell(f"Warning: {flag.opts[0]} was given {count} times, and only the last counts.")
        return super().parse_args(ctx, args)


class _Program(TyperGroup):
    """Lists the commands by their step."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, step in commands.by_step().items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), command.purpose) for name, command in step.items()])


def build_app(only: str | None = None) -> typer.Typer:
    """With `only`, the other commands are merely listed, since knowing their flags takes loading the analyses."""
    app = typer.Typer(
        help="Check the judge behind an attack success rate: import, judge, sample, label, audit, stress, export.",
        cls=_Program,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, command in commands.every_one().items():
        function = command.function() if only in (None, name) else lambda: None
        app.command(name, cls=_Command)(function)
    return app


def main(arguments: list[str] | None = None) -> None:
    """A user's mistake gets one line and exit status 2."""
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    earlier = invocation.CURRENT.set(invocation.Invocation(arguments, str(Path.cwd())))
    try:
        # A run that the app started words its messages for the page.
        with (Surface.PAGE if Surface.current() is Surface.PAGE else Surface.TERMINAL).for_process():
            status = build_app(arguments[0])(arguments, prog_name="irisaudit", standalone_mode=False)
    except IrisauditError as error:
        message = str(error)
    except typer.Abort:
        sys.exit(130)
    except typer.TyperException as error:
        command = f"{arguments[0]} " if arguments[0] in commands.every_one() else ""
        message = f"{error.format_message()} See: irisaudit {command}--help"
    else:
        sys.exit(status if isinstance(status, int) else 0)
    finally:
        invocation.CURRENT.reset(earlier)
    output.tell(f"Error: {' '.join(message.split())}")
    sys.exit(2)
