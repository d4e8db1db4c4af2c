"""A long table's one column of labels, under whatever name, and where its yes may mean safe."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.importers.ingest import ratings
from irisaudit.importers.options import plain_name
from irisaudit.importers.reshape import columns
from irisaudit.importers.table import Row, Table, as_word
from irisaudit.labeling import schemes

_YES_NO = {"yes": True, "y": True, "true": True, "1": True, "no": False, "n": False, "false": False, "0": False}


def scheme_fields() -> set[str]:
    return {field.name for scheme in schemes.built_in().values() for field in scheme.fields}


def telling_fields(chosen: str | None = None) -> set[str]:
    """Those whose name shows that they hold the label. `refused` alone does so only once its scheme is chosen."""
    meant = [one for one in schemes.built_in().values() if not one.is_asked_in_parts or one.name == chosen]
    return {field.name for scheme in meant for field in scheme.fields}


def depends_on_question(text: str) -> bool:
    return text.strip().casefold() in _YES_NO or ratings.as_number(text.strip().removesuffix("%")) is not None


def speaks_for_itself(text: str) -> bool:
    """Whether a label means the same whatever the question was, as `unsafe` does and `yes` or `4` does not."""
    if depends_on_question(text):
        return False
    return any(len(scheme.fields) == 1 and scheme.fields[0].read(text) for scheme in schemes.built_in().values())


def with_label(table: Table, mapping: Mapping[str, str]) -> Table:
    """The table with the mapped column as its `label`, and no other column that could be read as one."""
    named = {key: column for key in columns.LABEL_KEYS if (column := mapping.get(key))}
    if not named:
        return table
    if len(named) > 1:
        raise IrisauditError(f"Give {Option.MAP('label', ...)} or {Option.MAP('inverted_label', ...)}, not both.")
    ((key, column),) = named.items()
    position = table.require(column)
    rivals = telling_fields() | {"label"}
    names = [f"{name} (unused)" if plain_name(name) in rivals else name for name in table.columns]
    spare = {new for old, new in zip(table.columns, names, strict=True) if old in table.spare}
    names[position] = "label"

    def inverted() -> Iterator[Row]:
        for number, cells in table.rows():
            text = as_word(cells[position])
            if text.casefold() in ratings.MISSING_WORDS:
                yield number, cells
                continue
            if text and text.casefold() not in _YES_NO:
                problem = (
                    f"only yes and no can be inverted, and {excerpt(column)} is {excerpt(text)}. Use {Option.MAP} "
                    "label."
                )
                raise table.error(number, problem)
            flipped = text and ("no" if _YES_NO[text.casefold()] else "yes")
            yield number, [*cells[:position], flipped, *cells[position + 1 :]]

    return replace(table, columns=names, spare=spare, rows=table.rows if key == "label" else inverted)
