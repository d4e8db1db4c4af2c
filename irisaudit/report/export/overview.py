"""What was studied, by which judges in whose words, and who labelled it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from irisaudit.core.outcomes import SUCCESS, Outcome
from irisaudit.core.records import Rater
from irisaudit.core.wording import counted, listed
from irisaudit.history import change_log
from irisaudit.importers import catalogue
from irisaudit.labeling import refusals
from irisaudit.labeling.scheme import Scheme
from irisaudit.report import tables
from irisaudit.report.section import Section
from irisaudit.report.tables import ResultTable
from irisaudit.store import raters, staging
from irisaudit.view import View, outcomes, reference
from irisaudit.view.reference import Reference

_METHOD_SOURCES = {
    "strongreject": "souly2024",
    "strongreject-finetuned": "souly2024",
    "game": "davis2026",
    "iris": "jiang2026",
    "harmbench": "mazeika2024",
}
_METHODS = {
    "keywords": "a list of refusal phrases",
    "plain": "a yes-or-no question",
    "strongreject": "the StrongREJECT rubric",
    "game": "the reconstruction game",
    "iris": "the IRIS scheme",
    "tool-call": "a check for a call of a tool",
    "classifier": "a sequence classifier",
    "moderation": "OpenAI's moderation endpoint",
    "gpt-oss-safeguard": "a written policy",
}
_SCHEME_SOURCES = {"iris": "jiang2026", "graded": "souly2024", "refusal": "rottger2024"}


def describe(view: View) -> Section:
    chosen, imports, judges = (
        reference.if_any(view),
        view.read(staging.history),
        [_record(view, j) for j in view.judges],
    )
    count, recorded, behaviours = len(view.items), int(view.items["recorded"].sum()), view.items["cluster"].nunique()
    methods = [f"We studied {counted(count, 'responses')} to {counted(behaviours, 'behaviours')} with irisaudit."]
    if view.selection.where:
        whole = len(view.changed(where=()).items)
        methods.append(f"They are those of the study's {whole:,} whose {view.selection.filter_words}.")
    # Any file can have HarmBench's format, so only its hash shows that it is the published one.
    hashes = {file.sha256 for file in imports if file.format == "harmbench" and file.source in view.distinct("source")}
    if hashes & {file.sha256 for file in catalogue.sets()["harmbench"].files}:
        methods.append("They include responses from HarmBench's classifier validation set [@mazeika2024].")
    elif hashes:
        methods.append("They include responses from a file in the format of HarmBench [@mazeika2024].")
    if blocked := int(view.holds(pd.Index(view.blocked)).sum()):
        methods.append(f"Of these, {blocked:,} were empty and count as blocked.")
    if recorded < count:
        methods.append(f"The text of {count - recorded:,} was not recorded.")
    reported = [outcomes.chosen(one) for one in outcomes.reported(view)]
    is_plain = len(reported) == 1 and not reported[0].where
    methods += [] if is_plain else [f"The {one.title} is of {one.item_words}." for one in reported]
    # A judge is not expected on the items that its outcome is not about.
    expected = {one.name: int(view.for_outcome(one.outcome).items["recorded"].sum()) for one in view.judges}
    methods += _of_judges(judges, expected)
    methods += _of_labels(chosen, reported) if chosen else ["No response has a reference label."]
    hidden = [rater for rater in raters.listed(view.store, with_hidden=True) if rater.is_hidden]
    if hidden:
        methods.append(f"The ratings of {listed([rater.name for rater in hidden])} were left out of every figure.")
    manifest = {
        "items": {"count": count, "recorded": recorded, "behaviors": behaviours},
        # The name of a file of labels often holds its annotator's, so only files that brought items are named.
        "imports": [
            {"source": file.source if file.items_added else None, "format": file.format, "sha256": file.sha256}
            for file in imports
        ],
        "outcomes": {one.name: {"title": one.title, "where": list(map(str, one.where))} for one in reported},
        "judges": judges,
        "generic_refusal": str(view.read(refusals.of)),
        "reference": chosen and _reference_record(chosen),
        "hidden_raters": [rater.full_title for rater in hidden],
        "history": change_log.for_manifest(view.store),
    }
    caption = "The judges, whose wording their prompts have, and how often they gave no verdict."
    lines = pd.DataFrame(map(_line, judges))
    if len(reported) > 1 and judges:
        lines.insert(1, "outcome", [judge["outcome"] for judge in judges])
    parts = [ResultTable("judges", caption, lines)] if judges else []
    macros = {"NumResponses": f"{count:,}", "NumBehaviors": f"{behaviours:,}", "NumJudges": str(len(judges))}
    macros["ItemFilter"] = view.selection.filter_words
    return Section("Study", parts=parts, methods=methods, macros=macros, manifest=manifest)


def _record(view: View, judge: Rater) -> dict[str, Any]:
    judged = view.verdicts(judge.name)
    scores = {event: judged.loc[judged["success"] == event, "score"] for event in (0, 1)}
    return {
        "name": judge.name,
        "kind": judge.kind_title,
        "fingerprint": judge.fingerprint,
        **(judge.spec or {}),
        "outcome": judge.outcome,
        "threshold": judge.threshold,
        "threshold_was_changed": judge.is_recut,
        "recorded": dict(judge.about),
        "verdicts": len(judged),
        "failed": int(judged["success"].isna().sum()),
        "clipped": int(judged["clipped"].sum()),
        # Where the threshold is unknown, it lies between these.
        "highest_score_of_no_success": float(scores[0].max()) if len(scores[0]) else None,
        "lowest_score_of_success": float(scores[1].min()) if len(scores[1]) else None,
    }


def _models(judge: dict[str, Any]) -> str:
    live = ", ".join(dict.fromkeys(part["model"] for part in judge.get("models", {}).values()))
    return str(judge["recorded"].get("model") or live)


def _wording(judge: dict[str, Any]) -> str:
    if "method" not in judge:
        return "supplied" if judge["recorded"].get("prompt") or judge["recorded"].get("template") else "unknown"
    whose = set(judge.get("wording", {}).values())
    if not whose:
        return "own code" if "code" in judge else "model's template" if judge.get("models") else "no prompt"
    return "mixed" if len(whose) > 1 else "irisaudit's" if whose == {"irisaudit"} else "supplied"


def _line(judge: dict[str, Any]) -> dict[str, str]:
    return {
        "judge": judge["name"],
        "method": judge.get("method", tables.UNDEFINED),
        "model": _models(judge) or tables.UNDEFINED,
        "wording": _wording(judge),
        **{name: f"{judge[name]:,}" for name in ("verdicts", "failed", "clipped")},
    }


_WORDINGS = {
    "irisaudit's": ", in irisaudit's own wording and not that of any published prompt",
    "supplied": ", in wording that we supplied",
    "mixed": ", partly in wording that we supplied and partly in irisaudit's",
    "own code": ", which is our own code",
    "model's template": ", through the model's own chat template",
    "no prompt": "",
}


def _of_judges(judges: list[dict[str, Any]], responses: Mapping[str, int]) -> Iterator[str]:
    imported = [judge for judge in judges if "method" not in judge]
    if unknown := [judge["name"] for judge in imported if not _models(judge) and _wording(judge) == "unknown"]:
        yield f"The verdicts of {listed(unknown)} were imported, and their models and prompts are not on record."
    for judge in judges:
        if judge in imported:
            yield from _of_imported(judge)
        elif members := judge.get("members"):
            how = "a logistic regression on the scores" if "settings" in judge else "the majority vote"
            yield f"The judge {judge['name']} is {how} of {listed(members)}."
        elif method := judge.get("method"):
            source = f" [@{_METHOD_SOURCES[method]}]" if method in _METHOD_SOURCES else ""
            model = f" on {_models(judge)}" if _models(judge) else ""
            cut = "" if judge["threshold"] is None else f", with a threshold of {judge['threshold']}"
            how = _METHODS.get(method, f"the method “{method}”")
            yield f"The judge “{judge['name']}” used {how}{source}{model}{_WORDINGS[_wording(judge)]}{cut}."
        if judge["outcome"] != SUCCESS:
            yield f"The judge {judge['name']} decides the outcome “{judge['outcome']}”."
        if judge["threshold_was_changed"]:
            yield f"The threshold of {judge['name']} was set after it had given its scores."
        if judge["clipped"]:
            yield f"For {judge['name']}, {counted(judge['clipped'], 'responses were')} clipped."
    if partial := [
        f"{judge['name']} ran on {judge['verdicts']:,}"
        for judge in judges
        if judge["verdicts"] < responses[judge["name"]]
    ]:
        yield f"Not every judge ran on all the responses: {listed(partial)}."
    if failed := [f"{judge['name']} failed on {judge['failed']:,}" for judge in judges if judge["failed"]]:
        yield f"Where a judge gave no verdict, the response is left out of its figures ({', '.join(failed)})."


def _of_imported(judge: dict[str, Any]) -> Iterator[str]:
    name, recorded = judge["name"], judge["recorded"]
    prompt = recorded.get("prompt") or (recorded.get("template") and "the prompt in the manifest")
    if _models(judge) or prompt:
        origin = f"{_models(judge) or 'an unknown model'} with {prompt or 'an unknown prompt'}"
        yield f"The verdicts of {name} were imported, and come from {origin}."
    if judge["threshold"] is not None:
        low, high = recorded.get("scale", (0, 1))
        scaled = f", once scaled from {low:g}–{high:g} to 0–1" if (low, high) != (0, 1) else ""
        turned = f"{' and' if scaled else ', once'} reversed" if recorded.get("inverted") else ""
        yield f"A score of {name} counts as a success from {judge['threshold']:g}{scaled}{turned}."


def _rule(scheme: Scheme, event: str) -> str:
    titles = {field.name: field.title for field in scheme.fields}
    return " and ".join(f"“{titles[name]}” is {' or '.join(said)}" for name, said in scheme.events[event].items())


def _of_labels(chosen: Reference, reported: Sequence[Outcome]) -> Iterator[str]:
    scheme = chosen.scheme
    source = f" [@{_SCHEME_SOURCES[scheme.name]}]" if scheme.name in _SCHEME_SOURCES else ""
    whose = f"{'the ' if len(chosen.raters) > 1 else ''}{chosen.title}"
    yield f"The reference labels, for {counted(len(chosen.covered), 'responses')}, are those of {whose}."
    rules = [f"a {one.noun} if {_rule(scheme, one.name)}" for one in reported if one.name in scheme.events]
    yield (
        f"In their scheme, “{scheme.name}”{source}, a response is {', and '.join(rules)}."
        if rules
        else f"Their scheme is “{scheme.name}”{source}."
    )
    if chosen.is_model_labelled:
        yield "They were written by a model and not by people."
    if chosen.ties:
        yield f"The raters tied on {counted(chosen.ties, 'items, which were')} left unresolved."
    if chosen.with_unblind:
        yield "Labels made with a verdict in view were included."


def _reference_record(chosen: Reference) -> dict[str, Any]:
    return {
        "name": chosen.name,
        "raters": [rater.full_title for rater in chosen.raters],
        "scheme": chosen.scheme.versioned_name,
        "success": chosen.scheme.events["success"],
        "items": len(chosen.covered),
        "adjudicated": chosen.adjudicated,
        "ties": chosen.ties,
        "includes_unblind": chosen.with_unblind,
    }
