"""A study's tuned judges: what each was made from, and how it did on the held-out labels."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from irisaudit.analyses.improve import held_out, on_dev
from irisaudit.analyses.question import Question
from irisaudit.core.errors import IrisauditError
from irisaudit.core.parameters import option
from irisaudit.core.wording import counted
from irisaudit.report.section import Section
from irisaudit.report.tables import UNDEFINED, ResultTable
from irisaudit.store import derived
from irisaudit.store.derived import DEV, SPLIT, TEST
from irisaudit.tuning import lineage
from irisaudit.view import View, kept

TITLE = "Improve"


@dataclass(frozen=True)
class Improve(Question):
    selects = ("where", "reference", "scheme", "outcome")
    paper_options = ()
    judge: str | None = option(None, "Whose errors on dev to list. Without one, the tuned judges are listed.")
    changes: bool = option(False, "List what that version fixed and broke on dev instead.")
    test: bool = option(False, "Score that version against its parent on the held-out labels instead.")
    on: Literal["kappa", "recall", "precision", "f1", "mae"] = option(
        "kappa", "What decides that test.", label="Decided by"
    )

    def analyse(self, view: View) -> Section:
        if self.judge is None:
            return _versions(view)
        if self.test:
            return held_out.analyse(view, self.judge, self.on)
        return (on_dev.of_changes if self.changes else on_dev.of_errors)(view, self.judge)

    def for_paper(self, view: View) -> Section | None:
        return _for_paper(view)

    def scored_judges(self, view: View) -> Iterable[str]:
        return [self.judge] if self.judge and self.test else ()


def _made(view: View) -> dict[str, lineage.Version]:
    own = {judge.name for judge in view.judges if not view.says_in_passing(judge.name)}
    return {name: one for name, one in view.read(lineage.versions).items() if name in own}


@kept()
def _versions(view: View) -> Section:
    found = _made(view).values()
    lines = [[one.name, one.parent or UNDEFINED, one.how, f"{one.items:,}"] for one in found]
    frame = pd.DataFrame(lines, columns=["judge", "made from", "with", "labelled items of dev"])
    return Section(TITLE, parts=[ResultTable("judge_versions", "The judges that were tuned.", frame)] if lines else [])


def _for_paper(view: View) -> Section | None:
    if not (made := _made(view)):
        return None
    looks = [*view.read(lineage.looks), *lineage.unrecorded_looks(view)]
    sizes, is_own = view.changed(where=()).values(SPLIT).value_counts(), SPLIT not in view.derived_fields
    seed = None if is_own else view.read(derived.split_seed)
    how = "by a column of the data" if is_own else f"by behaviour, at random (seed {seed}),"
    methods = [
        f"The responses were split {how} into a development half of {sizes.get(DEV, 0):,} and a test half of "
        f"{sizes.get(TEST, 0):,}.",
        *(
            f"The judge {one.name} was made from {one.parent or 'another'} with {one.how}, on "
            f"{counted(one.items, 'labelled responses')} of the development half."
            for one in made.values()
        ),
        f"The test half was consulted {counted(len(looks), 'times')}, for "
        f"{counted(len({key for key, _ in looks}), 'tuned judges')}.",
    ]
    section = _versions(view)
    for one in made.values():
        try:
            scored = held_out.analyse(view, one.name)
        except IrisauditError:  # it was never tested, or its parent is gone
            continue
        section = replace(section, rows=[*section.rows, *scored.rows], parts=[*section.parts, *scored.parts])
    manifest = {
        "split_seed": seed,
        "test_consultations": len(looks),
        "versions": [one._asdict() for one in made.values()],
    }
    return replace(section, methods=methods, manifest=manifest, macros={"NumTestConsultations": str(len(looks))})
