"""What a judge is measured on: the reference's items, with their behaviours, groups and weights."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import SUCCESS, Outcome
from irisaudit.core.records import Estimate, Note, joined, noted, notes_of
from irisaudit.core.selection import About
from irisaudit.core.wording import counted
from irisaudit.report.section import context, sentence
from irisaudit.stats.agreement.confusion import Missed
from irisaudit.stats.inputs import Floats, Ints
from irisaudit.view import design, outcomes, reference
from irisaudit.view.groups import Groups
from irisaudit.view.reading import View, in_natural_order, kept
from irisaudit.view.reference import Reference


@dataclass(frozen=True)
class Basis:
    reference: Reference
    about: About
    # By item: `truth`, `true_score`, `cluster` and, for a planned sample, `weight`. Under a panel, `missed` is the part
    # of a success's weight that stands for successes which count as none.
    frame: pd.DataFrame
    caveats: tuple[str, ...]
    outcome: Outcome

    def against(self, verdicts: pd.DataFrame) -> pd.DataFrame:
        """The frame with a judge's `status`, `success` and `score`, for the items that it was tried on."""
        return self.frame.join(verdicts[["status", "success", "score"]], how="inner")

    def clusters(self, frame: pd.DataFrame) -> Ints | None:
        return frame["cluster"].to_numpy(np.int64) if self.about is About.BEHAVIORS else None

    def weights(self, frame: pd.DataFrame) -> Floats | None:
        return frame["weight"].to_numpy(np.float64) if "weight" in frame else None

    def missed(self, frame: pd.DataFrame) -> Missed | None:
        """For a frame with a judge's verdicts."""
        return Missed(frame["missed"].to_numpy(float), frame["score"].to_numpy(float)) if "missed" in frame else None

    def noted(self, estimate: Estimate, *more: str | None) -> Estimate:
        """An estimate from `stats` with everything that a reader of it alone must know."""
        own = (Note(self.outcome.worded(note.fact), note.kind, note.advice) for note in notes_of(estimate))
        return noted(replace(estimate, note=joined(*own)), *more, *self.caveats)

    @property
    def notes(self) -> list[Note]:
        """What a section that rests on this basis says first."""
        size = counted(len(self.frame), "items")
        heading = f"Reference: {self.reference.title}, scheme {self.reference.scheme.name}, {size}."
        if self.outcome.name != SUCCESS:
            heading = f"The outcome is {self.outcome.name}, which gives the {self.outcome.title}. {heading}"
        return [context(heading), context(self.about.explanation), *map(sentence, self.caveats)]


@kept(ignoring=("by",))
def of(view: View) -> Basis:
    chosen = reference.of(view)
    weights, design_caveats = design.weights(view, chosen)
    frame = chosen.resolved.rename(columns={"success": "truth", "score": "true_score"})[["truth", "true_score"]]
    frame = frame.assign(cluster=view.behaviours(frame.index))
    if weights is not None:
        frame = frame.join(weights.rename("weight"), how="inner")
    if chosen.panel and (multiples := design.multiples(view, chosen)) is not None:
        times = multiples.loc[frame.index]
        weight, truth = frame["weight"] * np.fmax(times, 1), frame["truth"].mask(times == 0, 0)
        frame = frame.assign(weight=weight, missed=weight - frame["weight"], truth=truth)
    return Basis(chosen, view.selection.about, frame, (*chosen.caveats(), *design_caveats), outcomes.chosen(view))


def required(view: View) -> Basis:
    """The basis, unless the filter leaves it empty."""
    found = of(view)
    if view.selection.where and found.frame.empty:
        raise IrisauditError(
            f"The reference has no label that counts on an item whose {view.selection.filter_words}. "
            "Widen the filter, or label some of these items."
        )
    return found


@kept(ignoring=("about",))
def groups(view: View) -> Groups:
    chosen = of(view)
    return grouped(view, chosen.reference, chosen.frame.index)


def grouped(view: View, labelled: Reference, numbers: pd.Index) -> Groups:
    """The groups of labelled items, which can also be grouped by a field of their labels, such as `so`."""
    label_fields = [field.name for field in labelled.scheme.fields]
    columns = {
        field: in_natural_order(labelled.answers(field).reindex(numbers))
        if field in label_fields
        else view.values(field)
        for field in view.selection.by
    }
    return Groups(numbers, columns)
