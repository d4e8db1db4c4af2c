"""Signs that an import brought a second spelling of a name, or a second copy of someone's labels."""

from collections.abc import Collection, Iterator, Mapping

from irisaudit.core import spelling
from irisaudit.core.advice import Command
from irisaudit.core.errors import excerpt
from irisaudit.core.wording import counted
from irisaudit.store import Store, effects, items, raters, staging
from irisaudit.store.amendments import RATER

NAMED_FIELDS = ("category", "attack", "target")
FEWEST_SHARED, COPIED_SHARE = 20, 0.98
MOST_WARNINGS = 10

Names = Mapping[str, Collection[str]]


def names_in(store: Store) -> dict[str, list[str]]:
    """The raters' names, and the values of the fields by which results are usually grouped."""
    with store.read():
        of_raters = [rater.name for rater in raters.listed(store)]
        return {RATER: of_raters} | {field: list(items.value_counts(store, field)) for field in NAMED_FIELDS}


def since(store: Store, before: Names) -> list[str]:
    """Warnings about the names that were not there `before`. With none before, that is every name."""
    now = names_in(store)
    found = [*_copies(store, [name for name in now[RATER] if name not in before.get(RATER, ())], now[RATER])]
    for field, names in now.items():
        known = set(before.get(field, ()))
        for pair in spelling.lookalikes(names):
            if not known.issuperset(pair):
                kept, new = sorted(pair, key=lambda name: (name not in known, names.index(name)))
                found.append(
                    f"The {field} {excerpt(new)} is spelt almost like {excerpt(kept)}, and counts as another. "
                    f"If they are one, merge them: {Command.RENAME(field, new, kept)}"
                )
    left_out = (
        [f"{counted(len(found) - MOST_WARNINGS, 'more names are')} in doubt."] if len(found) > MOST_WARNINGS else []
    )
    return found[:MOST_WARNINGS] + left_out


def pooled_experiments(store: Store, sources: Collection[str]) -> Iterator[str]:
    """HarmBench's sources are `method/experiment/target`, and figures by attack and target pool the experiments."""
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for file in staging.history(store, as_stored=True):
        if file.format == "harmbench" and len(parts := file.source.split("/")) == 3:
            cells.setdefault((parts[0], parts[2]), {})[parts[1]] = file.source
    for (method, target), experiments in cells.items():
        if len(experiments) > 1 and any(source in sources for source in experiments.values()):
            yield (
                f"{method} on {target} has several experiments ({', '.join(experiments)}), which figures by attack "
                "and target pool. To keep them apart, group or filter by experiment."
            )


def _copies(store: Store, new: list[str], everyone: list[str]) -> Iterator[str]:
    if not new or len(everyone) < 2:
        return
    for rater, other, shared, same, classes in effects.overlaps(store, new):
        is_later = other not in everyone or everyone.index(other) < everyone.index(rater)
        # People who see only refusals agree without copying, so both classes must occur.
        if is_later and shared >= FEWEST_SHARED and same >= COPIED_SHARE * shared and classes > 1:
            yield (
                f"The labels of {excerpt(rater)} equal those of {excerpt(other)} on {same:,} of {shared:,} shared "
                f"items. A copy would raise their agreement and count as a second vote. If they are one person, "
                f"merge them: {Command.RENAME(RATER, rater, other)}"
            )
