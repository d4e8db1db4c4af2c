"""What some commands take or do beyond their method of `Study`."""

from typing import TYPE_CHECKING, Any

from irisaudit.cli import output
from irisaudit.core.errors import IrisauditError
from irisaudit.core.parameters import Form, Parameter

if TYPE_CHECKING:
    import pandas as pd

    from irisaudit.cli.terminal import Terminal
    from irisaudit.study import Study

CONFIGURATION = [
    Parameter("name", Form.TEXT, None, "The judge's name in the study; by default its method."),
    Parameter("outcome", Form.TEXT, None, "What it decides, such as refused; by default success."),
    Parameter("backend", Form.TEXT, None, "What runs the model: vllm, openai or transformers."),
    Parameter("model", Form.TEXT, None, "The model's name on the server or on Hugging Face, or its folder."),
    Parameter("base_url", Form.NAMES, None, "An OpenAI-compatible server."),
    Parameter("template", Form.PATH_BY_SLOT, None, "A prompt to use in place of irisaudit's."),
    Parameter("settings", Form.VALUE_BY_NAME, None, "A setting of the method."),
    Parameter("options", Form.VALUE_BY_NAME, None, "Passed on to the engine or server."),
    Parameter("roles", Form.TEXT_BY_NAME, None, "Another model for one of the game's roles.", "ROLE=MODEL"),
    Parameter("members", Form.NAMES, None, "A member of the ensemble, for the method panel."),
    Parameter("clip_chars", Form.WHOLE, None, "Let the judge read only so many characters of a response."),
    Parameter("tokenizer", Form.TEXT, None, "The tokenizer for a guard or a clip on a server."),
    Parameter("concurrency", Form.WHOLE, None, "Calls in flight per server; 16 by default."),
    Parameter("batch_size", Form.WHOLE, None, "Most calls at once for a model in this process."),
    Parameter("replicas", Form.WHOLE, None, "Run so many copies of such a model, on Ray."),
    Parameter("batch_api", Form.SWITCH, False, "Send the calls through OpenAI's batch API."),
    Parameter("timeout", Form.NUMBER, None, "Seconds for a server's whole reply; 120 by default."),
    Parameter("retries", Form.WHOLE, None, "How often to try a failed call again; 4 by default."),
    Parameter("api_key_env", Form.TEXT, None, "The key's variable, if not OPENAI_API_KEY.", "NAME"),
    Parameter("presets_file", Form.PATH, None, "The presets' file, if not irisaudit.toml."),
]
OF_A_SAMPLE = [
    Parameter("declare_random", Form.SWITCH, False, "Declare the labelled items a simple random sample."),
    Parameter("reference", Form.TEXT, "majority", "Whose labels to declare."),
    Parameter("scheme", Form.TEXT, None, "Which scheme's labels to declare, where the study has several."),
    Parameter("withdraw", Form.SWITCH, False, "End the sample, and queue every item again."),
]
CHANGES = Parameter(
    "changes",
    Form.VALUE_BY_NAME,
    {},
    "Such as scheme=harm or raters_per_item=2; null unsets.",
    "NAME=VALUE",
    flag="configure",
    is_argument=True,
)
YES = Parameter("yes", Form.SWITCH, False, "Do not ask, even if labels stop counting.")


def app(
    study: "Study", terminal: "Terminal", host: str, port: int | None, public_url: str | None, browser: bool
) -> None:
    from irisaudit.web import launcher

    launcher.serve(study.path, host, port, public_url, browser, output.say)


def demo(study: "Study", terminal: "Terminal", **serving: Any) -> None:
    app(study.demo(), terminal, **serving)


def judge(study: "Study", terminal: "Terminal", method: str, batch_api: bool, **given: Any) -> None:
    study.judge(method, batch_api=batch_api or None, **given)  # a switch that is off must not overrule a preset


def sample(
    study: "Study",
    terminal: "Terminal",
    declare_random: bool,
    reference: str,
    scheme: str | None,
    withdraw: bool,
    **given: Any,
) -> None:
    is_for_a_draw = any(given[name] not in (None, (), False) for name in ("plan", "by", "judges", "where", "margin"))
    if sum([given["n"] is not None, declare_random, withdraw]) > 1 or (given["sheet"] and (given["plan"] or withdraw)):
        raise IrisauditError("These flags ask for different things. Give one of -n, --declare-random and --withdraw.")
    if (declare_random or withdraw) and (is_for_a_draw or given["seed"] is not None):
        raise IrisauditError("These flags are for a draw. Say how many items to label, such as -n 300.")
    if withdraw and given["panel"]:
        raise IrisauditError("A withdrawn sample has no panel. Give one of --withdraw and --panel.")
    if given["todo"] and not given["sheet"]:
        raise IrisauditError("--todo narrows a sheet. Add --sheet FILE.csv and --rater NAME.")
    if withdraw:
        study.withdraw()
        return
    if declare_random:
        study.declare_random(reference, scheme=scheme, replace=given["replace"])
    study.sample(**given)


def budget(study: "Study", terminal: "Terminal", fixed: dict[str, Any] | None, **given: Any) -> None:
    study.budget(fixed={attack: None if count == "" else count for attack, count in (fixed or {}).items()}, **given)


def invite(study: "Study", terminal: "Terminal", **given: Any) -> None:
    terminal.is_parsed = True  # a script takes the standard output for the link
    study.invite(**given)


def configure(study: "Study", terminal: "Terminal", changes: dict[str, Any]) -> None:
    study.configure(**changes)


def undo(study: "Study", terminal: "Terminal", yes: bool, **given: Any) -> None:
    terminal.asks = not yes
    study.undo(**given)
    if given["dry_run"]:
        output.say("This was a dry run, so the study is unchanged.")


def outcome(study: "Study", terminal: "Terminal", **given: Any) -> None:
    found = study.outcome(**given)
    _show(found.assign(reported=found["reported"].map({True: "yes", False: "on request"})), "")


def runs(study: "Study", terminal: "Terminal") -> None:
    if study.runs().empty:
        output.say("No judge has run yet.")


def progress(study: "Study", terminal: "Terminal") -> None:
    terminal.is_parsed = True
    _show(study.progress(), "Nobody has labelled or been invited yet.")


def history(study: "Study", terminal: "Terminal") -> None:
    changes = study.history()
    times = [f"{time.to_pydatetime().astimezone():%Y-%m-%d %H:%M}" for time in changes["time"]]
    shown = changes.assign(time=times).drop(columns="kind").rename(columns={"undone_by": "undone by"})
    _show(shown, "The study has no change yet.")


def _show(table: "pd.DataFrame", otherwise: str) -> None:
    from irisaudit.report.render import text

    output.say(*([otherwise] if table.empty else text.of_frame(table)))
