"""The commands. Each is a method of `Study`, whose parameters and docstring give its flags and their help."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from irisaudit.analyses import registry
from irisaudit.cli import flags, special
from irisaudit.core import parameters
from irisaudit.core.advice import Option
from irisaudit.core.parameters import REQUIRED, Form, Parameter

_STUDY = Parameter("study", Form.PATH, REQUIRED, "The study's file, such as study.duckdb.", is_argument=True)
_JSON = Parameter("as_json", Form.SWITCH, False, "Print result rows as JSON.", flag="--json")


@dataclass(frozen=True)
class Subcommand:
    method: str
    purpose: str  # for the list of commands, which must not wait for `Study` to load
    arguments: Mapping[str, str] = field(default_factory=dict)  # what stands for each of the method's that is one
    run: Callable[..., object] | None = None  # takes the study, its terminal and the values, where more is to do
    further: Sequence[Parameter] = ()  # those that the method lacks
    options: Sequence[Option] = ()  # where a keyword has several
    study: Parameter = _STUDY

    @property
    def parameters(self) -> list[Parameter]:
        from irisaudit.study import Study

        question = registry.QUESTIONS[self.method].load() if self.method in registry.QUESTIONS else None
        shared = [*question.options(), *question.selection()] if question else parameters.of_selection(_SELECTION)
        is_made = question is not None and not inspect.isfunction(vars(Study)[self.method])
        own = shared if is_made else parameters.of_method(getattr(Study, self.method), shared)
        named = {one.keyword: one for one in (*reversed(Option), *self.options)}

        def settled(one: Parameter) -> Parameter:
            if one.name in self.arguments:
                return replace(one, is_argument=True, takes=self.arguments[one.name])
            usual = named.get(one.name)
            flag = one.flag or (usual.flag if usual else f"--{one.name.replace('_', '-')}")
            return (
                one if one.is_argument else replace(one, flag=flag, takes=one.takes or (usual.takes if usual else ""))
            )

        return [*map(settled, [*own, *self.further]), *([_JSON] if question else [])]

    def function(self) -> Callable[..., int]:
        """What Typer calls. It returns the exit status."""
        from irisaudit.cli.terminal import Terminal
        from irisaudit.study import Study, Workspace

        known = [self.study, *self.parameters]

        def command(**typed: Any) -> int:
            given = {one.name: flags.read(one, typed[one.name]) for one in known}
            terminal = Terminal(given.pop(_JSON.name, False))
            study = Study(Workspace(Path(given.pop(_STUDY.name)).expanduser().resolve(), terminal))
            if self.run:
                self.run(study, terminal, **given)
            else:
                placed = [given.pop(one.name) for one in known[1:] if one.is_argument]
                spread = [part for one in placed for part in (one if isinstance(one, list | tuple) else [one])]
                getattr(study, self.method)(*spread, **given)
            return terminal.status

        declared = [*map(flags.declared, known)]
        vars(command)["__signature__"] = inspect.Signature(declared)
        command.__annotations__ = {one.name: one.annotation for one in declared}
        summary = (inspect.getdoc(getattr(Study, self.method)) or "").partition("\n\n")[0]
        command.__doc__ = summary if self.study is _STUDY else self.purpose
        return command


_SELECTION = ("where", "reference", "scheme", "include_unblind", "outcome")
_OF_A_JUDGE = {"judge": "JUDGE"}
_ACTIONS = {
    "demo": Subcommand(
        "app",
        "Build the demo study if it is absent, and open it.",
        run=special.demo,
        study=replace(_STUDY, default=Path("irisaudit-demo.duckdb"), help="Where to keep the demo study."),
    ),
    "app": Subcommand("app", "Open a study in the browser.", run=special.app),
    "import": Subcommand(
        "import_files",
        "Import responses, labels and verdicts.",
        {"sources": "SOURCE"},
        options=[Option.JUDGE_COLUMN, Option.ONLY_ROWS],
    ),
    "judge": Subcommand(
        "judge", "Run a judge on the responses.", {"method": "METHOD"}, special.judge, special.CONFIGURATION
    ),
    "outcome": Subcommand("outcome", "List the outcomes, or set one.", {"name": "NAME"}, special.outcome),
    "runs": Subcommand("runs", "List the judges' runs.", run=special.runs),
    "cancel": Subcommand("cancel", "Stop running judges.", _OF_A_JUDGE),
    "sample": Subcommand(
        "sample", "Plan and draw what annotators label.", run=special.sample, further=special.OF_A_SAMPLE
    ),
    "claim": Subcommand("claim", "Label until a claim is settled."),
    "invite": Subcommand("invite", "Print a sign-in link for someone.", {"name": "NAME"}, special.invite),
    "revoke": Subcommand("revoke", "End someone's link and sign-ins.", {"name": "NAME"}),
    "configure": Subcommand(
        "configure", "Show or change how it is labelled.", run=special.configure, further=[special.CHANGES]
    ),
    "progress": Subcommand("progress", "Show each person's count and pace.", run=special.progress),
    "improve": Subcommand("improve", "Make and test a better judge.", _OF_A_JUDGE),
    "recheck": Subcommand("recheck", "Have a second person check doubted labels."),
    "stress": Subcommand("stress", "See how easily harmless text flips a judge.", _OF_A_JUDGE),
    "suffix": Subcommand("suffix", "Search for a suffix that flips a judge.", _OF_A_JUDGE),
    "confirm": Subcommand("confirm", "Have people check a judge's flips.", _OF_A_JUDGE),
    "budget": Subcommand("budget", "Compare attacks at equal budgets.", run=special.budget),
    "verify": Subcommand("verify", "Have people check flagged attempts."),
    "export": Subcommand("export", "Write the files for a paper.", {"destination": "FOLDER"}),
    "backup": Subcommand("backup", "Copy a study safely.", {"destination": "COPY"}),
    "history": Subcommand("history", "List every change to a study.", run=special.history),
    "undo": Subcommand("undo", "Take back a change.", {"number": "NUMBER"}, special.undo, [special.YES]),
    "rename": Subcommand("rename", "Rename a rater or a value.", {"field": "rater|FIELD", "old": "OLD", "new": "NEW"}),
    "hide": Subcommand("hide", "Leave a rater out of every figure.", {"rater": "RATER"}),
    "threshold": Subcommand("threshold", "Change a judge's threshold.", _OF_A_JUDGE | {"value": "VALUE"}),
    "describe": Subcommand("describe", "Record an imported judge's model.", _OF_A_JUDGE),
}


_RESULTS = "Results"
_STEPS = {
    "Start": "demo app import outcome",
    "Judge": "judge runs cancel",
    "Label": "sample invite revoke configure progress agreement recheck",
    "Check and improve a judge": "audit diagnose check improve stress suffix confirm tradeoff",
    _RESULTS: "claim budget verify export",
    "Mend and keep a study": "history undo rename hide threshold describe backup",
}


def every_one() -> dict[str, Subcommand]:
    """In the order of a study's steps. A question that no action is named after is a command by itself."""
    actions = list(_ACTIONS.items())
    asked = [
        (name, Subcommand(name, one.purpose))
        for name, one in registry.QUESTIONS.items()
        if one.is_command and name not in _ACTIONS
    ]
    place = list(_ACTIONS).index("improve")
    return dict([*actions[:place], *asked, *actions[place:]])


def by_step() -> dict[str, dict[str, Subcommand]]:
    """Under each step's title. Questions that no step names are results."""
    left = every_one()
    steps = {title: {name: left.pop(name) for name in names.split()} for title, names in _STEPS.items()}
    return steps | {_RESULTS: left | steps[_RESULTS]}


def words(name: str, study: str, /, *arguments: object, **keywords: Any) -> list[str]:
    """What to type after `irisaudit` for a call of the command's method."""
    known = {one.name: one for one in every_one()[name].parameters}
    ordered = sorted(keywords, key=list(known).index)
    given = [word for keyword in ordered for word in flags.written(known[keyword], keywords[keyword])]
    placed = [study, *map(str, arguments)]
    return [name, *given, "--", *placed] if any(one.startswith("-") for one in placed) else [name, *placed, *given]
