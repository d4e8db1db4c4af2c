"""The public copy's raters, and what its judges said and cost."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from irisaudit.core.records import Kind, Rater, Verdict
from irisaudit.labeling import refusals
from irisaudit.report.export.public.aliases import LEFT_OUT, Aliases, without_folders
from irisaudit.store import Store, copies, runs, stress
from irisaudit.store.verdicts import ORIGINAL
from irisaudit.stress import probes, wrappers
from irisaudit.stress.wrappers import Wrapper
from irisaudit.view import View

_OF_SPEC = (
    "method",
    "outcome",
    "code",
    "members",
    "wording",
    "template_sha256",
    "clip_chars",
    "clip_tokens",
    "threshold",
)
# Numbers and truth values are published. Of text, only these settings of the built-in methods and these options are.
_TEXT_SETTINGS = ("score", "user_turn", "controversial", "keep", "risk", "labels")
_TEXT_OPTIONS = ("dtype", "revision", "quantization", "kv_cache_dtype", "attn_implementation", "reasoning_effort")
_OF_SEARCH = ("allowed_steps", "loss", "chances", "forward_passes", "left_out")


def tables(view: View, aliases: Aliases) -> dict[str, pd.DataFrame]:
    return {
        "raters": _raters(view, aliases),
        "verdicts": _verdicts(view, aliases),
        "runs": _runs(view, aliases),
        "suffix_searches": pd.DataFrame(_searches(view, aliases), columns=["rater", "item", "settings", "state"]),
    }


def has_own_wording(judge: Rater) -> bool:
    spec = judge.spec or {}
    return "code" in spec or "user" in spec.get("wording", {}).values()


def model_name(name: str) -> str:
    """A model's name on a hub or a server. Of a folder on this machine, only the last part."""
    is_path = without_folders(name) != name or "\\" in name or name.rstrip("/").count("/") > 1
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1] if is_path else name


def description(recorded: Mapping[str, str]) -> dict[str, str]:
    """What `describe` recorded is meant for the export, but a path in it is still this machine's."""
    return {key: text if key == "template" else without_folders(text) for key, text in recorded.items()}


def refusal_rule(store: Store, setting: str | Mapping[str, Any], aliases: Aliases) -> str | dict[str, Any]:
    """The rule is part of the method, so it names its field and values, as they are called now."""
    rule = refusals.read(store, setting)
    if rule.field is None:
        return rule.usual
    return {"field": rule.field, refusals.OBSCURED: [aliases.value(rule.field, value) for value in rule.obscured]}


def _raters(view: View, aliases: Aliases) -> pd.DataFrame:
    lines = []
    for row in aliases.now.rows:
        rater = aliases.everyone[aliases.now.name_of(row.key)]
        spec = rater.spec and json.dumps(_spec(view.store, rater.spec, aliases))
        reading = row.reading and json.dumps({k: v for k, v in row.reading.items() if _is_number(v) or k == "outcome"})
        lines.append((aliases.rater(rater.name), row.kind, spec, row.fingerprint, reading))
    return pd.DataFrame(
        dict.fromkeys(lines).keys(), columns=["key", "kind", "spec", "fingerprint", "reading"], dtype="str"
    )


def _spec(store: Store, spec: Mapping[str, Any], aliases: Aliases) -> dict[str, Any]:
    with_prompts = aliases.consent.prompts

    def values(given: Mapping[str, Any], text_keys: tuple[str, ...]) -> dict[str, Any]:
        # The keys in a setting of the user's own judge can be its examples.
        return {
            key: values(one, text_keys) if isinstance(one, dict) and text_keys
            else one if with_prompts or key in text_keys or _is_number(one) else LEFT_OUT
            for key, one in given.items()
        }  # fmt: skip

    settings = values(spec.get("settings", {}), () if "code" in spec else _TEXT_SETTINGS)
    if "code" not in spec and "generic_refusal" in settings:
        settings["generic_refusal"] = refusal_rule(store, spec["settings"]["generic_refusal"], aliases)
    public = {key: spec[key] for key in _OF_SPEC if key in spec} | {
        "settings": settings,
        "templates": {
            slot: text if with_prompts or spec["wording"][slot] == "irisaudit" else LEFT_OUT
            for slot, text in spec.get("templates", {}).items()
        },
        "models": {
            role: {
                "backend": part["backend"],
                "model": model_name(part["model"]),
                "options": values(part["options"], _TEXT_OPTIONS),
            }
            for role, part in spec.get("models", {}).items()
        },
        "tokenizer": model_name(spec.get("tokenizer", "")),
    }
    return {key: public[key] for key in spec if key in public}


def _is_number(value: object) -> bool:
    return all(map(_is_number, value)) if isinstance(value, list) else value is None or isinstance(value, int | float)


def own_wrappers(store: Store, aliases: Aliases) -> dict[str, Wrapper]:
    """The study's own. With the responses' text they could be run again, so then they are the real ones."""
    own = {name: one for name, one in wrappers.of_study(store).items() if name not in wrappers.built_in()}
    if aliases.consent.text or aliases.consent.prompts:
        return own
    return {name: Wrapper(name, before=LEFT_OUT, reverse=one.reverse) for name, one in own.items()}


def variants(store: Store, judge: Rater, aliases: Aliases) -> dict[str, str]:
    """A variant is named after its wrapper's text, so it has another name where that text is left out."""
    if not judge.spec or "members" in judge.spec:
        return {ORIGINAL: ORIGINAL}
    known = wrappers.built_in() | own_wrappers(store, aliases)
    # A member of an ensemble also gets the wrappers as they are fitted to that ensemble.
    fitted_to = [one for one in aliases.everyone.values() if one is judge or judge.name in _voters(one, aliases)]
    pairs = [
        (wrappers.fitted(store, one), wrappers.fitted(store, one, known)) for one in fitted_to if not one.is_hidden
    ]
    unchanged = {name: name for name in (ORIGINAL, *map(probes.variant, probes.TITLES))}
    return unchanged | {real[name].variant: public[name].variant for real, public in pairs for name in real}


def _voters(ensemble: Rater, aliases: Aliases) -> set[str]:
    members = (ensemble.spec or {}).get("members", ())
    return {*members, *(name for member in members for name in _voters(aliases.everyone[member], aliases))}


def _verdicts(view: View, aliases: Aliases) -> pd.DataFrame:
    consent, rows = aliases.consent, copies.verdict_rows(view.store, with_text=aliases.consent.text)
    needed = {name for judge in view.judges for name in (judge.name, *_voters(judge, aliases))}
    renamed = {name: variants(view.store, aliases.everyone[name], aliases) for name in needed}
    kinds = rows.groupby(["rater", "variant"], sort=False)
    public = [renamed.get(name, {}).get(variant) for name, variant in kinds.size().index]
    rows["variant"] = pd.Series(public, dtype="str").to_numpy()[kinds.ngroup()]
    inside = view.holds(rows["item"])
    is_kept = rows["variant"].notna() & (inside | (aliases.keeps_outside & (rows["variant"] == ORIGINAL)))
    has_text = inside & consent.text
    words = {"answers": rows["letters"], "raw": rows["has_raw"].map({True: LEFT_OUT, False: ""}), "detail": None}
    for name, without_text in words.items():
        rows[name] = rows[name].astype("str").where(has_text, without_text) if consent.text else without_text
    if consent.text:  # a transcript holds the prompt
        private = [name for name in needed if has_own_wording(aliases.everyone[name]) and not consent.prompts]
        rows["transcript"] = rows["transcript"].astype("str").where(has_text & ~rows["rater"].isin(private))
    return rows[is_kept].sort_values(["rater", "variant"], kind="stable")


def _runs(view: View, aliases: Aliases) -> pd.DataFrame:
    """Their counts, from which the costs are worked out. A message can hold an address or a reply."""
    judges = {name for name, rater in aliases.everyone.items() if rater.kind is Kind.JUDGE}
    oldest_first = [run for run in reversed(runs.listed(view.store)) if run.rater in judges]
    lines = [
        asdict(run)
        | {
            "run": f"{number:012}",
            "state": str(runs.State.INTERRUPTED if run.state is runs.State.RUNNING else run.state),
        }
        for number, run in enumerate(oldest_first, start=1)
    ]
    return pd.DataFrame(lines)


def _searches(view: View, aliases: Aliases) -> Iterator[tuple[str, int, str, str]]:
    for judge, item, settings, state in stress.searches(view.store):
        if view.holds(pd.Index([item]))[0]:
            public = {key: state[key] for key in _OF_SEARCH}
            if aliases.consent.text:
                public |= {"tokens": state["tokens"], "suffix": state["suffix"]}
            if flip := state["flip"]:
                public["flip"] = asdict(Verdict(flip["success"], flip["score"], flip["score_kind"]))
            yield judge, item, json.dumps(settings, sort_keys=True), json.dumps({"flip": None} | public)
