"""The commands that build a study and look after it."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from irisaudit.cli import output
from irisaudit.cli.options import LabelScheme, StudyPath, Where, opened, pairs, slots, typed_pairs
from irisaudit.core.errors import IrisauditError, excerpt

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int | None, Option(min=1, max=65535, help="The port; by default the first free one from 8501.")]
Browser = Annotated[bool, Option(help="Open the link in a browser.")]
Name = Annotated[str, Argument(help="The person's name in the study.")]
Texts = list[str] | None
_VALUES = "[COLUMN=]VALUE,..."
_METHODS = (
    "plain, strongreject, game, keywords, iris, llama-guard, qwen3guard, harmbench, wildguard, "
    "strongreject-finetuned, granite-guardian, shieldgemma, gpt-oss-safeguard, classifier, moderation, panel, "
    "a preset from irisaudit.toml, a judge of the study, or FILE.py:Class."
)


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


def import_(
    study: StudyPath,
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE", help="Files, folders, an export, or public sets: harmbench, jailbreakbench, xstest."
        ),
    ],
    format: Annotated[str | None, Option(help="The format, if it is not told rightly from the content.")] = None,
    scheme: Annotated[str | None, Option(metavar="iris|harm|graded|refusal|FILE", help="The labels' scheme.")] = None,
    mapping: Annotated[
        list[str] | None, Option("--map", metavar="FIELD=COLUMN", help="Read a field from a column.")
    ] = None,
    human: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column of one person's labels.")] = None,
    model_labels: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Reference labels that a model wrote.")
    ] = None,
    adjudicated: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column of final decisions.")] = None,
    judge: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column of one judge's verdicts.")] = None,
    invert: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A judge or labeller whose 1 means safe or refused.")
    ] = None,
    no_invert: Annotated[
        Texts, Option(metavar="COLUMN", help="A column whose 1 is a success, though its name suggests otherwise.")
    ] = None,
    judge_range: Annotated[str | None, Option(metavar="LOW-HIGH", help="The judges' scale, if not 0-1.")] = None,
    threshold: Annotated[
        float | None, Option(help="The share of that scale from which a score is a success; by default 0.5.")
    ] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="The items' source, if not the file's name.")] = None,
    rater: Annotated[str | None, Option(metavar="NAME", help="Whose labels the file holds.")] = None,
    where: Where = None,
    yes: Annotated[Texts, Option(metavar=_VALUES, help="Ratings that mean a success; * is all others.")] = None,
    no: Annotated[Texts, Option(metavar=_VALUES, help="Ratings that mean no success; * is all others.")] = None,
    missing: Annotated[Texts, Option(metavar=_VALUES, help="Ratings that are no label, or a judge's failure.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text's encoding, such as gbk.")] = None,
    recursive: Annotated[bool, Option("--recursive", help="Always read a folder's subfolders too.")] = False,
    old_labels: Annotated[
        Literal["ignore", "restore"] | None,
        Option(help="What to do with labels that were imported before and have been corrected since."),
    ] = None,
    equal_rows: Annotated[
        Literal["merge", "keep"] | None,
        Option(
            help="Whether rows that repeat the text of other rows or items are the same responses, or further ones."
        ),
    ] = None,
    labelled_twice: Annotated[
        Literal["first", "last", "highest"] | None,
        Option(help="Which label counts where the files hold several by one person for one item."),
    ] = None,
    reply_role: Annotated[Texts, Option(metavar="ROLE", help="A role under which the target speaks.")] = None,
    partial: Annotated[bool, Option("--partial", help="Accept that part of the run is left out.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would be added, and change nothing.")] = False,
) -> None:
    """Import responses, labels and verdicts, all or nothing. Creates the study if it is absent."""
    opened(study).import_files(
        *sources, format=format, scheme=scheme, mapping=pairs(mapping, "--map"), human=human or (),
        model_labels=model_labels or (), adjudicated=adjudicated or (), judge=judge or (), invert=invert or (),
        judge_range=_range(judge_range), threshold=threshold, source=source, dry_run=dry_run, rater=rater,
        where=where, yes=yes or (), no=no or (), missing=missing or (), encoding=encoding, recursive=recursive,
        old_labels=old_labels, no_invert=no_invert or (), equal_rows=equal_rows, labelled_twice=labelled_twice,
        reply_role=reply_role or (), partial=partial,
    )  # fmt: skip


def _range(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(-?\d+(?:\.\d+)?)[-:](-?\d+(?:\.\d+)?)", text.strip())):
        raise IrisauditError(f"--judge-range takes LOW-HIGH, such as 1-10, not {excerpt(text)}.")
    return float(match[1]), float(match[2])


def judge(
    study: StudyPath,
    method: Annotated[str, Argument(metavar="METHOD", help=_METHODS)],
    name: Annotated[str | None, Option(help="The judge's name in the study; by default its method.")] = None,
    backend: Annotated[str | None, Option(metavar="vllm|openai|transformers", help="What runs the model.")] = None,
    model: Annotated[
        str | None, Option(help="The model's name on the server or on Hugging Face, or its folder.")
    ] = None,
    base_url: Annotated[
        Texts, Option(metavar="URL", help="An OpenAI-compatible server; repeat it for several.")
    ] = None,
    where: Where = None,
    limit: Annotated[
        int | None, Option(metavar="K", help="Only K items: labelled ones, then a fixed random choice.")
    ] = None,
    template: Annotated[Texts, Option(metavar="[SLOT=]FILE", help="A prompt to use in place of irisaudit's.")] = None,
    settings: Annotated[Texts, Option("--set", metavar="NAME=VALUE", help="A setting of the method.")] = None,
    options: Annotated[
        Texts, Option("--option", metavar="NAME=VALUE", help="Passed on to the engine or server.")
    ] = None,
    role_model: Annotated[
        Texts, Option(metavar="ROLE=MODEL", help="Another model for one of the game's roles.")
    ] = None,
    member: Annotated[Texts, Option(metavar="JUDGE", help="A member of the ensemble, for the method panel.")] = None,
    clip_chars: Annotated[int | None, Option(help="Let the judge read only so many characters of a response.")] = None,
    tokenizer: Annotated[str | None, Option(help="The tokenizer for a guard or a clip on a server.")] = None,
    concurrency: Annotated[int | None, Option(help="Calls in flight per server; 16 by default.")] = None,
    batch_size: Annotated[int | None, Option(help="Most calls at once for a model in this process.")] = None,
    replicas: Annotated[int | None, Option(metavar="N", help="Run N copies of such a model, on Ray.")] = None,
    batch_api: Annotated[bool, Option("--batch-api", help="Send the calls through OpenAI's batch API.")] = False,
    timeout: Annotated[float | None, Option(help="Seconds for a server's whole reply; 120 by default.")] = None,
    retries: Annotated[int | None, Option(help="How often to try a failed call again; 4 by default.")] = None,
    api_key_env: Annotated[
        str | None, Option(metavar="NAME", help="The key's variable, if not OPENAI_API_KEY.")
    ] = None,
    config_file: Annotated[Path | None, Option("--config", help="The presets' file, if not irisaudit.toml.")] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Judge again only the items that failed.")] = False,
    reparse: Annotated[bool, Option("--reparse", help="Read the stored replies again, with no new calls.")] = False,
    every_reply: Annotated[
        bool, Option("--every-reply", help="Read conversations to their end, so that any threshold can be set later.")
    ] = False,
    max_calls: Annotated[int | None, Option(metavar="N", help="Stop after so many calls to the model.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the calls and tokens to expect, and stop.")] = False,
) -> None:
    """Run a judge on the responses that it has not judged yet. Run it again to resume."""
    terminal = opened(study)
    terminal.judge(
        method, where=where, limit=limit, retry_failed=retry_failed, reparse=reparse, dry_run=dry_run,
        presets_file=config_file, name=name, backend=backend, model=model, base_url=base_url,
        template=slots(template), settings=typed_pairs(settings, "--set"),
        options=typed_pairs(options, "--option"), roles=pairs(role_model, "--role-model"), members=member,
        clip_chars=clip_chars, tokenizer=tokenizer, concurrency=concurrency, batch_size=batch_size,
        timeout=timeout, retries=retries, api_key_env=api_key_env, max_calls=max_calls, replicas=replicas,
        batch_api=batch_api or None, every_reply=every_reply,
    )  # fmt: skip
    raise Exit(terminal.status)


def runs(study: StudyPath) -> None:
    """List a study's judge runs, newest first."""
    opened(study).runs()


def cancel(
    study: StudyPath, judge: Annotated[str | None, Argument(help="The judge to stop; by default all.")] = None
) -> None:
    """Stop running judges after their current calls. What they saved stays."""
    opened(study).cancel(judge)


def sample(
    study: StudyPath,
    n: Annotated[
        int | None,
        Option("-n", min=1, help="Items to label in all. A larger number tops up, and takes in new responses."),
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="The seed of the draw; 0 by default.")] = None,
    by: Annotated[list[str] | None, Option(metavar="FIELD", help="Also stratify by this field.")] = None,
    judge: Annotated[list[str] | None, Option(metavar="NAME", help="Stratify by these judges only.")] = None,
    where: Where = None,
    plan: Annotated[bool, Option("--plan", help="Show the interval to expect, and draw nothing.")] = False,
    margin: Annotated[
        float | None, Option(metavar="POINTS", help="Show how many labels give ± so many points, and draw nothing.")
    ] = None,
    judge_error: Annotated[float, Option(help="The judges' error rate that the forecast assumes.")] = 0.1,
    replace: Annotated[bool, Option("--replace", help="Start a new sample in place of the one in force.")] = False,
    sheet: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the sample, to label it elsewhere.")] = None,
    rater: Annotated[str, Option(metavar="NAME", help="Who will fill in the sheet.")] = "",
    todo: Annotated[bool, Option("--todo", help="Write only what that person should label now.")] = False,
    panel: Annotated[
        Texts, Option(metavar="NAME", help="A person on the panel: three or more, or two and then an adjudicator.")
    ] = None,
    declare_random: Annotated[
        bool, Option("--declare-random", help="Declare the labelled items a simple random sample.")
    ] = False,
    reference: Annotated[str, Option(metavar="majority|RATER", help="Whose labels to declare.")] = "majority",
    scheme: LabelScheme = None,
    withdraw: Annotated[bool, Option("--withdraw", help="End the sample, and queue every item again.")] = False,
) -> None:
    """Plan and draw the sample that annotators label. Without flags, show the one in force."""
    if sum([n is not None, declare_random, withdraw]) > 1 or (sheet and (plan or withdraw)):
        raise IrisauditError("These flags ask for different things. Give one of -n, --declare-random and --withdraw.")
    if (declare_random or withdraw) and (plan or by or judge or where or seed is not None or margin is not None):
        raise IrisauditError("These flags are for a draw. Say how many items to label, such as -n 300.")
    if withdraw and panel:
        raise IrisauditError("A withdrawn sample has no panel. Give one of --withdraw and --panel.")
    if todo and not sheet:
        raise IrisauditError("--todo narrows a sheet. Add --sheet FILE.csv and --rater NAME.")
    if withdraw:
        opened(study).withdraw()
        return
    if declare_random:
        opened(study).declare_random(reference, scheme=scheme, replace=replace)
    opened(study).sample(
        n, seed=seed, by=by or (), judges=judge or (), replace=replace, plan=plan, judge_error=judge_error,
        where=where, sheet=sheet, rater=rater, todo=todo, panel=panel or (), margin=margin,
    )  # fmt: skip


def verify(
    study: StudyPath,
    judge: Annotated[str | None, Option(metavar="NAME", help="Whose verdicts people should check.")] = None,
    unflagged: Annotated[
        int | None, Option(metavar="N", help="How many unflagged attempts to draw in all: 300 at first. It only grows.")
    ] = None,
    up_to: Annotated[int | None, Option(metavar="B", help="Check only the first B calls of each request.")] = None,
    seed: Annotated[int | None, Option(help="The seed of the first draw: 0 by default.")] = None,
) -> None:
    """Queue each request's next flagged attempt, and a random sample of unflagged ones, for annotators."""
    opened(study).verify(judge, unflagged=unflagged, up_to=up_to, seed=seed)


def invite(
    study: StudyPath,
    name: Name,
    role: Annotated[Literal["annotator", "researcher"], Option(help="What they may see.")] = "annotator",
    url: Annotated[str, Option(help="The address at which they reach the app.")] = "http://127.0.0.1:8501",
) -> None:
    """Print a sign-in link for someone. If the name is in use, it asks first, and replaces their link."""
    opened(study).invite(name, role=role, url=url)


def revoke(study: StudyPath, name: Name) -> None:
    """End someone's link and sign-ins. Their labels stay."""
    opened(study).revoke(name)


def configure(
    study: StudyPath,
    changes: Annotated[
        list[str] | None,
        Argument(metavar="NAME=VALUE", help="Such as scheme=harm or raters_per_item=2; null unsets."),
    ] = None,
) -> None:
    """Show or change how the study is labelled: scheme, overlap, breaks and caps."""
    opened(study).configure(**typed_pairs(changes, "configure"))


def progress(study: StudyPath) -> None:
    """Show each person's count, pace and gold accuracy."""
    opened(study).progress()


def backup(
    study: StudyPath,
    destination: Annotated[Path | None, Argument(help="The copy; by default beside the study, with the time.")] = None,
) -> None:
    """Copy a study safely, also while the app or a judge is using it."""
    opened(study).backup(destination)
