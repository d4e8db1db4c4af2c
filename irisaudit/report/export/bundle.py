"""Builds every file of an export in memory, from the public copy of one moment of the study."""

import importlib.metadata
import json
import platform
from collections.abc import Iterator
from dataclasses import dataclass, replace

from irisaudit.analyses import registry
from irisaudit.analyses.compare import JUDGES
from irisaudit.core.errors import IrisauditError
from irisaudit.core.selection import USUAL_FIELDS, Selection
from irisaudit.importers import exports
from irisaudit.labeling import progress
from irisaudit.report.export import data, folder, overview, public
from irisaudit.report.render import paper
from irisaudit.report.section import Section
from irisaudit.store import Store, copies, migrations
from irisaudit.store.engine.database import UnsharedStore
from irisaudit.view import View, reference

MOST_USUAL_GROUPS = 50
_LIBRARIES = ("irisaudit", "duckdb", "matplotlib", "numpy", "pandas", "scikit-learn", "scipy", "statsmodels")


@dataclass(frozen=True)
class Bundle:
    files: dict[str, bytes]
    remarks: list[str]
    warnings: list[str]  # what it lacks, and what it may tell that it was meant to leave out
    state: str  # the mark of the study that it was built from

    def as_zip(self) -> bytes:
        return folder.as_zip(self.files)


def usual_fields(view: View) -> tuple[str, ...]:
    return tuple(field for field in USUAL_FIELDS if 1 < len(view.distinct(field)) <= MOST_USUAL_GROUPS)


def build(
    store: Store,
    selection: Selection,
    compare: tuple[str, ...] = (),
    *,
    with_text: bool = False,
    with_names: bool = False,
    with_prompts: bool = False,
) -> Bundle:
    """Results are grouped by each field of `selection.by` in turn."""
    consent = public.Consent.of(with_text, with_names, with_prompts)
    with store.read():
        state, private = progress.state_mark(store), View.of(store, selection)
        _check(private, compare)
        copy = public.of(private, [field for field in compare if field != JUDGES], consent)
    # From here on nothing reads the study. The copy is loaded from its files, just as a reviewer's import loads it.
    selection = copy.selection
    with UnsharedStore.in_memory() as loaded:
        copies.load(loaded, copy.files)
        view = replace(View.of(loaded, selection), is_for_paper=True)
        sections = [section.under(selection) for section in (overview.describe(view), *_sections(view, compare))]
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
    return Bundle(files, [*headline, *copy.remarks], [*gaps, *copy.warnings], state)


def _sections(view: View, compare: tuple[str, ...]) -> Iterator[Section]:
    """Each analysis for which the study has data. One that cannot be computed leaves a note."""
    options = {"compare": {"fields": compare}}
    for name, analysis in registry.ANALYSES.items():
        module = analysis.load()
        answer = getattr(module, "for_paper", module.analyse)
        try:
            if section := answer(view.changed(about=analysis.about), **options.get(name, {})):
                yield section
        except IrisauditError as error:
            yield Section(analysis.title, left_out=[f"The section {analysis.title} is left out. {error}"])


def _check(view: View, compare: tuple[str, ...]) -> None:
    """Refuses the user's own mistakes, which must not pass for a section that could not be computed."""
    if not view.judges and not reference.offers(view):
        raise IrisauditError(
            "An export needs verdicts or labels. Run a judge, such as `irisaudit judge STUDY keywords`."
        )
    for field in (*view.selection.by, *(field for field in compare if field != JUDGES)):
        view.values(field)
    reference.if_any(view)  # here its message has the names that the user knows
