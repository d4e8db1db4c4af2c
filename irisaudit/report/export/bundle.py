"""Builds every file of an export in memory, from the public copy of one moment of the study."""

import importlib.metadata
import json
import platform
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from irisaudit.analyses import compare as comparing
from irisaudit.analyses import diagnose, registry
from irisaudit.analyses.compare import JUDGES
from irisaudit.analyses.question import Question, focused
from irisaudit.core.advice import Command, Option, Surface
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.parameters import REQUIRED, Parameter
from irisaudit.core.reports import Report
from irisaudit.core.selection import About, Names, Selection, distinct
from irisaudit.core.wording import counted, some
from irisaudit.importers import exports
from irisaudit.labeling import progress
from irisaudit.report.export import data, folder, overview, public
from irisaudit.report.render import paper
from irisaudit.report.section import Section
from irisaudit.store import Store, copies, migrations
from irisaudit.store.engine.database import UnsharedStore
from irisaudit.view import View, Workspace, groups, outcomes, reference

_LIBRARIES = ("irisaudit", "duckdb", "matplotlib", "numpy", "pandas", "scikit-learn", "scipy", "statsmodels")


@dataclass(frozen=True)
class Bundle:
    files: dict[str, bytes]
    remarks: list[str]
    warnings: list[str]  # what it lacks, and what it may tell that it was meant to leave out
    state: str  # the mark of the study that it was built from

    def as_zip(self) -> bytes:
        return folder.as_zip(self.files)


class _Asked(NamedTuple):
    compare: tuple[str, ...]
    about: str | None  # None leaves it to each question
    choices: dict[str, Any]  # by `QUESTION.OPTION`

    def options(self, question: str) -> dict[str, Any]:
        start = f"{question}."
        return {key.removeprefix(start): value for key, value in self.choices.items() if key.startswith(start)}


def choices_on_offer() -> dict[str, Parameter]:
    """The questions' options that an export follows, by `QUESTION.OPTION`."""
    return {
        f"{name}.{option.name}": option
        for name, listing in registry.QUESTIONS.items()
        for option in listing.load().options()
        if (followed := listing.load().paper_options) is None or option.name in followed
    }


def write(workspace: Workspace, path: Path, made: Bundle) -> None:
    folder.write(path, made.files)
    progress.note_export(workspace.store, made.state)
    workspace.listener.did(
        Report([f"Wrote {len(made.files)} files to {path}. Start with report.html.", *made.remarks], made.warnings)
    )


def build(
    workspace: Workspace,
    *,
    by: Names | None = None,
    compare: Names = (),
    about: str | None = None,
    choices: Mapping[str, Any] | None = None,
    with_text: bool = False,
    with_names: bool = False,
    with_prompts: bool = False,
    **selecting: Any,
) -> Bundle:
    """The keywords are those of `Study.export`. Results are grouped by each field of `by` in turn."""
    selection = Selection.parse(by=by, about=about or About.BEHAVIORS, **selecting)
    if by is None:
        selection = replace(selection, by=groups.usual_fields(workspace.view(selection)))
    asked = _Asked(distinct(compare), about, dict(choices or {}))
    consent = public.Consent.of(with_text, with_names, with_prompts)
    return _build(workspace.store, selection, asked, consent)


def _build(store: Store, selection: Selection, asked: _Asked, consent: public.Consent) -> Bundle:
    compare = asked.compare
    with store.read():
        state, private = progress.state_mark(store), View.of(store, selection)
        _check(private, asked)
        copy = public.of(private, [field for field in compare if field != JUDGES], consent)
        known_spots = diagnose.named_spots(private)
    # From here on nothing reads the study. The copy is loaded from its files, just as a reviewer's import loads it.
    selection = copy.selection
    # Advice in the files is worded for a terminal, so that they are the same wherever they are made.
    with UnsharedStore.in_memory() as loaded, Surface.TERMINAL.for_thread():
        copies.load(loaded, copy.files)
        view = replace(View.of(loaded, selection), is_for_paper=True)
        sections = [section.under(selection) for section in (overview.describe(view), *_sections(view, asked))]
        unseen = list(_of_unseen_spots(known_spots, diagnose.named_spots(view)))
        files = data.files(view, consent) | {exports.file_of(name): table for name, table in copy.files.items()}
    gaps = [line for section in sections for line in section.left_out]
    data_hash = exports.checksum(b"".join(files[name] for name in data.HASHED))
    versions = {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _LIBRARIES}
    first, *others = [section for section in sections if section.finding] or [Section("")]
    headline = [*first.finding, *first.notes, *(" ".join(section.finding) for section in others)]
    files |= paper.files(
        sections, [*headline, *gaps], f"Made by irisaudit {versions['irisaudit']}. Data hash {data_hash}."
    )
    options = {
        "by": selection.by,
        "where": list(map(str, selection.where)),
        "compare": compare,
        "about": asked.about,
        "choices": asked.choices,
        **{name: getattr(selection, name) for name in ("reference", "scheme", "include_unblind")},
        **{f"with_{name}": is_given for name, is_given in vars(consent).items()},
    }
    manifest = {
        "made_by": "irisaudit",
        "study_format": len(migrations.MIGRATIONS),
        "data_hash": data_hash,
        "versions": versions,
        "options": options,
        **sections[0].manifest,
        **{section.title.lower(): section.manifest for section in sections[1:] if section.manifest},
        "left_out": gaps,
        "files": {name: exports.checksum(content) for name, content in sorted(files.items())},
    }
    files[exports.MANIFEST] = (json.dumps(manifest, indent=2, allow_nan=False) + "\n").encode()
    return Bundle(files, [*headline, *copy.remarks], [*gaps, *copy.warnings, *unseen], state)


def _of_unseen_spots(known: diagnose.NamedSpots, published: diagnose.NamedSpots) -> Iterator[str]:
    searches = ((own, published.get(key, ())) for key, own in known.items())
    # With fewer candidates, the same spot may go by another filter, so only a shorter list has lost one.
    if unseen := {one for own, kept in searches if len(own) > len(kept) for one in own if one not in kept}:
        yield (
            f"The export lacks {counted(len(unseen), 'weak spots')} that the study shows: {some(sorted(unseen), 3)}. "
            f"Its search sees only the fields of {Option.BY}, and the responses' text only if you publish that."
        )


def _sections(view: View, asked: _Asked) -> Iterator[Section]:
    """The answer to each question for which the study has data. One that cannot be computed leaves a note."""
    for name, listing in registry.QUESTIONS.items():
        question, options = listing.load(), asked.options(name)
        own = view.changed(about=About(asked.about) if asked.about and "about" in question.selects else question.about)
        if question is not comparing.Compare and any(
            one.default is REQUIRED and one.name not in options for one in question.options()
        ):
            continue
        views, said = _views(own, question, options), set[str]()
        for one in views:
            try:
                is_comparison = question is comparing.Compare
                found = (
                    comparing.for_paper(one, asked.compare, options)
                    if is_comparison
                    else question.of(options).for_paper(one)
                )
            except IrisauditError as error:
                of = f" for the {outcomes.chosen(one).title}" if len(views) > 1 else ""
                found = Section(listing.title, left_out=[f"The section {listing.title} is left out{of}. {error}"])
            if found and one.selection.outcome:
                found = found.beside_others(outcomes.chosen(one), is_alone=len(outcomes.reported(view)) == 1)
            for section in found.in_turn if found else ():
                yield _without_repeats(section, said)
                said |= {*section.methods, *section.further_methods}


def _without_repeats(section: Section, said: Collection[str]) -> Section:
    """Most of a question's method is the same for each outcome, and a paper says it once."""
    methods, further = (
        [line for line in lines if line not in said] for lines in (section.methods, section.further_methods)
    )
    if len(methods) < len(section.methods):
        methods.append("The rest of its method is the same." if len(methods) > 1 else "Its method is the same.")
    return replace(section, methods=methods, further_methods=further)


def _views(view: View, question: type[Question], options: Mapping[str, Any]) -> list[View]:
    """One for each outcome that the question is asked of."""
    if question.spans_outcomes:
        return [view]
    if question is comparing.Compare and (asked := question.of({"field": ""} | dict(options))).subject(view) != SUCCESS:
        return [focused(view, asked)]
    each = outcomes.reported(view)
    if "outcome" not in question.selects:
        return [one for one in each if one.selection.outcome == SUCCESS]
    judge = options.get("judge")
    return [one for one in each if outcomes.is_answered(one) and judge in (None, *(rater.name for rater in one.judges))]


def _check(view: View, asked: _Asked) -> None:
    """Refuses the user's own mistakes, which must not pass for a section that could not be computed."""
    compare, offered = asked.compare, choices_on_offer()
    for key, value in asked.choices.items():
        if key not in offered:
            raise IrisauditError(f"An export has no choice {excerpt(key)}. {alternatives(key, list(offered))}")
        offered[key].checked(value)
    if asked.options("compare") and not compare:
        raise IrisauditError(f"These choices are for a comparison. Say what to compare with {Option.COMPARE(...)}.")
    if judge := asked.choices.get("compare.judge"):
        view.judge(judge)
    comparing.Compare.of({"field": ""} | asked.options("compare")).subject(view)
    if not view.judges and not reference.offers(view):
        raise IrisauditError(f"An export needs verdicts or labels. Run a judge, such as {Command.JUDGE('keywords')}.")
    for field in (*view.selection.by, *(field for field in compare if field != JUDGES)):
        view.values(field)
    reference.if_any(view)  # here its message has the names that the user knows
