"""pyarrow's blocks hold just what the reader of rows gives, for any file, wherever its pieces end."""

import csv
import io
import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irisaudit import IrisauditError
from irisaudit.core import hashing
from irisaudit.core.columns import ArrowColumn
from irisaudit.importers.files import columnar, delimited, json_tables
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.ingest import identity
from irisaudit.importers.options import Options
from irisaudit.importers.table import as_text
from irisaudit.store import items, staging

TEXT = st.text('ab é",;\n\r\\', max_size=6)
DAMAGE = st.lists(
    st.tuples(st.integers(0, 200), st.sampled_from(['"', "\n", "\r", ",", " ", "}", "\n\n", "\0"])), max_size=2
)


def both_ways(read, path, start, text, damage, piece):
    for place, extra in damage:
        text = text[:place] + extra + text[place:]
    path.write_bytes((start + text).encode())

    def outcome(rows):
        try:
            return [[as_text(cell) for cell in cells] for cells in rows(read(InputFile(path, "utf-8"), Options()))]
        except IrisauditError as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columnar, "PIECE_BYTES", piece)
        patch.setattr(json_tables, "_LINES_FOR_KEYS", 2)
        fast = outcome(lambda table: [row for block in table.blocks(0) for row in zip(*block.columns, strict=True)])
        patch.setattr(columnar, "can_read", lambda file: False)
        return fast, outcome(lambda table: [cells for _, cells in table.rows()])


@settings(max_examples=400)
@given(st.lists(st.tuples(TEXT, TEXT), max_size=6), st.sampled_from(["\n", "\r\n"]), DAMAGE, st.integers(4, 60))
def test_csv(tmp_path, rows, end, damage, piece):
    csv.writer(text := io.StringIO(), lineterminator=end).writerows(rows)
    fast, slow = both_ways(
        delimited.read, tmp_path / "a.csv", f"\ufeffrequest,response{end}", text.getvalue(), damage, piece
    )
    assert fast == slow


VALUE = st.sampled_from([None, "2026-01-01", "é\n", "", 1, 2**60 + 1, 0.5, 1.0, True, [1], "\ud800"])


@settings(max_examples=300)
@given(st.lists(st.dictionaries(st.sampled_from("ab"), VALUE), max_size=5), DAMAGE, st.integers(4, 60))
def test_json_lines(tmp_path, records, damage, piece):
    text = "\n".join(map(json.dumps, records))
    fast, slow = both_ways(json_tables.read_lines, tmp_path / "a.jsonl", '{"a": "x", "b": 0.5}\n', text, damage, piece)
    assert fast == slow


def test_a_regular_file_is_read_by_pyarrow_with_its_line_numbers(tmp_path):
    (tmp_path / "a.csv").write_bytes(b'request,response\r\na,"x\r\n""y"""\r\n\r\nb,z')
    blocks = list(delimited.read(InputFile(tmp_path / "a.csv"), Options()).blocks(1))
    assert all(isinstance(block.columns[1], ArrowColumn) for block in blocks)
    found = [pair for block in blocks for pair in zip(block.numbers, block.columns[1], strict=True)]
    assert found == [(2, 'x\n"y"'), (5, "z")]


@given(st.lists(st.tuples(st.none() | st.text(), st.none() | st.integers(0, 99)), min_size=1, max_size=5))
def test_digests_and_lengths_are_those_that_studies_have_stored(rows):
    responses, attempts = zip(*rows, strict=True)
    fields = dict.fromkeys(items.COLUMNS, ArrowColumn(pa.nulls(len(rows), pa.string())))
    fields = staging.in_arrow(fields | {"response": responses, "attempt": attempts})
    assert identity.digests(fields) == [hashing.of_fields(*[None] * 3, r, *[None] * 4, a, None, None) for r, a in rows]
    lengths = staging.item_table(range(len(rows)), [0] * len(rows), fields)["chars"].to_pylist()
    assert lengths == [None if text is None else len(text.strip()) for text in responses]
