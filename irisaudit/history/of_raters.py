"""Hiding a rater, moving a judge's threshold, and recording what an imported judge was."""

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import REFUSED
from irisaudit.core.records import Kind, Rater
from irisaudit.core.reports import Report
from irisaudit.core.wording import counted
from irisaudit.history import changes
from irisaudit.labeling import outcomes
from irisaudit.store import Store, amendments, raters, verdicts
from irisaudit.store.history import ChangeKind

LONGEST_DESCRIPTION = 300


def hide(store: Store, name: str, *, show: bool = False) -> Report:
    with changes.mending(store):
        rater = raters.named(store, name)
        if rater.is_hidden != show:
            return Report([f"{name} is {'not hidden' if show else 'hidden already'}, so nothing changed."])
        made = changes.make(store, ChangeKind.HIDE, {"keys": amendments.of(store).keys_of(name), "show": show})
        unit = "verdicts" if rater.kind is Kind.JUDGE else "labels"
        count = abs(getattr(made.after, unit) - getattr(made.before, unit))
        effect = "count again" if show else "are kept, and left out of every figure"
        ensembles = [
            one.name for one in raters.listed(store) if name in (one.spec or {}).get("members", ()) and not show
        ]
        return made.report(
            f"{rater.title} is {'shown' if show else 'hidden'}: {counted(count, f'{unit} {effect}')}.",
            *(f"It still votes in the ensemble {ensemble}." for ensemble in ensembles),
        )


def set_threshold(store: Store, name: str, value: float) -> Report:
    with changes.mending(store):
        judge = raters.judge_named(store, name)
        if not 0 < value <= 1:
            raise IrisauditError(f"A threshold is a score above 0 and at most 1.{_on_scale(judge, value)}")
        if not verdicts.has_scores(store, name):
            raise IrisauditError(f"{name} has verdicts but no scores between 0 and 1, so no threshold would change it.")
        if value == judge.threshold:
            return Report([f"{name} has the threshold {value:g} already, so nothing changed."])
        before = verdicts.tally(store)[name]
        details = {"keys": amendments.of(store).keys_of(name), "value": float(value)}
        made, after = changes.make(store, ChangeKind.THRESHOLD, details), verdicts.tally(store)[name]
        return made.report(
            f"{name} now says success from a score of {value:g}: on {after['successes']:,} of "
            f"{counted(after['tried'] - after['failed'], 'responses')}, and before on {before['successes']:,}.",
            "A threshold that was chosen on these labels makes the judge's audit look better than it is.",
        )


def _on_scale(judge: Rater, value: float) -> str:
    low, high = judge.about.get("scale", (0, 1))
    if not low < value <= high or judge.about.get("inverted"):
        return ""
    # Rounding down keeps the score itself a success.
    return f" For {value:g} on its scale of {low:g} to {high:g}, give {(value - low) * 1000 // (high - low) / 1000:g}."


def describe(
    store: Store, name: str, model: str | None, prompt: str | None, template: str | None, outcome: str | None = None
) -> Report:
    """`prompt` says in a few words whose prompt it was, and `template` is its text."""
    with changes.mending(store):
        if raters.judge_named(store, name).spec:
            raise IrisauditError(f"{name} is a live judge, so the study has its model and prompt on record already.")
        words = {
            key: " ".join(text.split()) for key, text in (("model", model), ("prompt", prompt)) if text is not None
        }
        if any(len(text) > LONGEST_DESCRIPTION for text in words.values()):
            raise IrisauditError(
                f"{Option.MODEL} and {Option.PROMPT} take at most {LONGEST_DESCRIPTION} characters. "
                f"For the prompt's whole text, give {Option.TEMPLATE(...)}."
            )
        if outcome is not None:
            if any(name in judges for judges in verdicts.said_in_passing(store).values()):
                raise IrisauditError(
                    f"The cells of {name} name classes, so it has no plain yes whose meaning could change. It answers "
                    f"{REFUSED} as it is: ask with {Option.OUTCOME(REFUSED)}."
                )
            words["outcome"] = outcomes.named(outcomes.of(store), outcome).name
        if not (description := words | ({} if template is None else {"template": template})):
            raise IrisauditError(
                f"Say what to record: {Option.MODEL}, {Option.PROMPT}, {Option.TEMPLATE} or {Option.OUTCOME}."
            )
        details = {"keys": amendments.of(store).keys_of(name), "description": description}
        made = changes.make(store, ChangeKind.DESCRIBE, details)
        meaning = [f"Its yes or 1 now means a {outcomes.of(store)[outcome].noun}."] if outcome else []
        return made.report(f"Recorded the {' and '.join(description)} of {name} for the export.", *meaning)
