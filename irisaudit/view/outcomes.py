"""The study's outcomes in the words of the chosen labels' scheme, and the one that a view is about."""

from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import SUCCESS, Outcome
from irisaudit.core.records import Rater
from irisaudit.labeling import outcomes, schemes
from irisaudit.labeling.scheme import Scheme
from irisaudit.view import reference
from irisaudit.view.reading import GROUPING, View, kept


@kept(ignoring=("where", "outcome", *GROUPING))
def scheme_of(view: View) -> Scheme:
    """That of the chosen labels or, with none, the one in which annotators will label."""
    wanted = view.selection
    offered = [
        one for one in reference.offers(view) if wanted.scheme in (None, one.scheme, one.scheme.rpartition("@")[0])
    ]
    if not offered:
        return view.read(schemes.active)
    best = next((one for one in offered if one.reference == wanted.reference), offered[0])
    name, _, version = best.scheme.rpartition("@")
    return view.read(schemes.stored, name, int(version))


@kept(ignoring=("where", "outcome", *GROUPING))
def known(view: View) -> dict[str, Outcome]:
    return outcomes.of(view.store, scheme_of(view))


def chosen(view: View) -> Outcome:
    return outcomes.named(known(view), view.selection.outcome or SUCCESS)


def select(view: View, name: str) -> View:
    """The view for an outcome that the user named."""
    return view.for_outcome(outcomes.named(known(view), name).name).with_items()


def reported(view: View) -> list[View]:
    """A view for each outcome that the study reports and that is about some of the selected items. There is one."""
    views = [view.for_outcome(one.name) for one in known(view).values() if one.is_reported]
    return [one for one in views if not one.items.empty] or [views[0].with_items()]


def is_answered(view: View) -> bool:
    """Whether any judge or label speaks of the view's outcome."""
    return bool(view.judges) or reference.if_any(view) is not None


def required_judges(view: View) -> list[Rater]:
    if not view.judges and (others := view.changed(outcome=None).judges):
        raise IrisauditError(
            f"No judge decides {chosen(view).name}. Run one with {Option.OUTCOME(chosen(view).name)}, or ask about "
            f"what {others[0].name} decides with {Option.OUTCOME(others[0].outcome)}."
        )
    if not view.judges:
        raise IrisauditError(
            f"The study has no judge yet. Run one, such as {Command.JUDGE('keywords')}, or import one with "
            f"{Option.JUDGE_COLUMN}."
        )
    return view.judges
