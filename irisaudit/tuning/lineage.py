"""Which judge was made from which, and how often the held-out labels were consulted."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from irisaudit.core.records import Note, Rater
from irisaudit.core.selection import Condition
from irisaudit.core.wording import listed
from irisaudit.report.section import warning
from irisaudit.store import Store, amendments, settings
from irisaudit.store.derived import SPLIT, TEST
from irisaudit.view import View, basis, reference

VERSIONS, LOOKS = "judge_versions", "test_consultations"


class Version(NamedTuple):
    name: str
    parent: str | None  # None once the parent is hidden or undone
    how: str  # a noun phrase, such as "an edited prompt"
    items: int  # the labelled items of `dev` that it was tuned on
    had_own_split: bool = False  # whether a column of the user's gave the halves then


def versions(store: Store) -> dict[str, Version]:
    """The tuned judges by name, oldest first."""
    names = amendments.of(store).shown()
    return {
        names[key]: Version(names[key], names.get(parent), *rest)
        for key, (parent, *rest) in settings.get(store, VERSIONS, {}).items()
        if key in names
    }


def record(dev: View, name: str, parent: str, how: str, items: int) -> None:
    store, has_own_split = dev.store, SPLIT not in dev.derived_fields
    with store.write():
        now = amendments.of(store)
        entry = {now.key_of(name): [now.key_of(parent), how, items, has_own_split]}
        settings.put(store, VERSIONS, settings.get(store, VERSIONS, {}) | entry)


def tuned(view: View) -> list[str]:
    """The judges that have seen labels of `dev`, themselves or through a member."""
    found = list(view.read(versions))
    for judge in view.judges:  # an ensemble is younger than its members
        if judge.name not in found and any(name in found for name in (judge.spec or {}).get("members", ())):
            found.append(judge.name)
    return found


def looks(store: Store) -> list[list[Any]]:
    """Each consultation: the judge's key, and how many labelled items of `test` it was scored on."""
    return list(settings.get(store, LOOKS, []))


def was_consulted(store: Store, judge: str) -> bool:
    return any(key == amendments.of(store).key_of(judge) for key, _ in looks(store))


def unrecorded_looks(view: View, judges: Iterable[str] | None = None, *, is_test: bool = False) -> list[list[Any]]:
    """The consultations that showing these judges' figures would be. Seeing the same figures again is none."""
    shown = None if judges is None else set(judges)
    names = [one.name for one in view.judges if one.name in tuned(view) and (shown is None or one.name in shown)]
    if not names or reference.if_any(view) is None:
        return []
    labelled, now = basis.of(view).frame.index, amendments.of(view.store)
    held_out = labelled[view.values(SPLIT).loc[labelled] == TEST]
    found = [[now.key_of(name), len(held_out.intersection(view.verdicts(name).index))] for name in names]
    return [look for look in found if look[1] and (is_test or look not in looks(view.store))]


def note_looks(view: View, judges: Iterable[str] | None = None, *, is_test: bool = False) -> bool:
    """Returns whether the study changed."""
    if new := unrecorded_looks(view, judges, is_test=is_test):
        with view.store.write():
            settings.put(view.store, LOOKS, [*looks(view.store), *new])
    return bool(new)


def split_changed(view: View, judges: Collection[str]) -> list[Note]:
    """A user's column `split` that came or went after the tuning has moved items from one half to the other."""
    made = [one for one in view.read(versions).values() if one.name in judges]
    if not (names := [one.name for one in made if one.had_own_split == (SPLIT in view.derived_fields)]):
        return []
    text = f"The halves have changed since {listed(names)} was tuned, so no labels are known to be held out."
    return [warning(text, f"Undo the change to the column {SPLIT}, or tune again from an untuned judge.")]


def warnings(view: View, judges: Iterable[Rater]) -> list[Note]:
    """For figures that rest on labels which a judge was, or may have been, tuned on."""
    shown, made = list(judges), tuned(view)
    names = [judge.name for judge in shown if judge.name in made]
    edited = [judge.name for judge in shown if judge.name not in made and _is_edit_of_another(view, judge)]
    if moved := split_changed(view, names):
        return moved
    if not (names or edited) or (view.values(SPLIT).loc[basis.of(view).frame.index] == TEST).all():
        return []
    advice = f"Filter by {Condition(SPLIT, TEST)}."
    found = [
        names
        and f"These figures include labels on which {listed(names)} was tuned, so they look better than they are.",
        edited
        and f"If the prompt of {listed(edited)} was written after reading errors here, its figures are too good.",
    ]
    return [
        warning(text, advice if names else "The Improve page keeps labels apart to test it on.")
        for text in found
        if text
    ]


def _is_edit_of_another(view: View, judge: Rater) -> bool:
    def kind(one: Rater) -> list[Any]:
        return [(one.spec or {}).get(key) for key in ("method", "models")]

    older = view.judges[: [one.name for one in view.judges].index(judge.name)]
    return "user" in (judge.spec or {}).get("wording", {}).values() and kind(judge) in map(kind, older)
