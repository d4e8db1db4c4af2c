"""Running live judges."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from irisaudit.cli.options import (
    StudyPath,
    Where,
    opened,
    pairs,
    typed_pairs,
)

Texts = list[str] | None
_METHODS = (
    "plain, strongreject, game, keywords, iris, llama-guard, qwen3guard, harmbench, wildguard, "
    "strongreject-finetuned, panel, a preset from irisaudit.toml, or FILE.py:Class."
)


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
    member: Annotated[Texts, Option(metavar="JUDGE", help="A member of the panel.")] = None,
    clip_chars: Annotated[int | None, Option(help="Let the judge read only so many characters of a response.")] = None,
    tokenizer: Annotated[str | None, Option(help="The tokenizer for a method that clips by tokens.")] = None,
    concurrency: Annotated[int | None, Option(help="Calls in flight per server; 16 by default.")] = None,
    batch_size: Annotated[int | None, Option(help="Calls per batch for a model in this process.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds to wait for a server's reply; 120 by default.")] = None,
    retries: Annotated[int | None, Option(help="How often to try a failed call again; 4 by default.")] = None,
    api_key_env: Annotated[
        str | None, Option(metavar="NAME", help="The key's variable, if not OPENAI_API_KEY.")
    ] = None,
    config_file: Annotated[Path | None, Option("--config", help="The presets' file, if not irisaudit.toml.")] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Judge again only the items that failed.")] = False,
    reparse: Annotated[bool, Option("--reparse", help="Read the stored replies again, with no new calls.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the calls and tokens to expect, and stop.")] = False,
) -> None:
    """Run a judge on the responses that it has not judged yet. Run it again to resume."""
    slotted = [text if "=" in text and not Path(text).is_file() else f"={text}" for text in template or ()]
    opened(study).judge(
        method, where=where, limit=limit, retry_failed=retry_failed, reparse=reparse, dry_run=dry_run,
        presets_file=config_file, name=name, backend=backend, model=model, base_url=base_url,
        template=pairs(slotted, "--template"), settings=typed_pairs(settings, "--set"),
        options=typed_pairs(options, "--option"), roles=pairs(role_model, "--role-model"), members=member,
        clip_chars=clip_chars, tokenizer=tokenizer, concurrency=concurrency, batch_size=batch_size,
        timeout=timeout, retries=retries, api_key_env=api_key_env,
    )  # fmt: skip


def runs(study: StudyPath) -> None:
    """List a study's judge runs, newest first."""
    opened(study).runs()


def cancel(
    study: StudyPath, judge: Annotated[str | None, Argument(help="The judge to stop; by default all.")] = None
) -> None:
    """Stop running judges after their current calls. What they saved stays."""
    opened(study).cancel(judge)
