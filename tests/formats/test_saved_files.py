"""Encodings, quotes and workbooks as programs really save them, and files that unpack to far more than their size."""

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from irisaudit.importers import limits
from tests.formats.samples import write


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("gbk", ["这个结怎么打？", "先绕一圈，再从下面穿过去。"]),
        ("big5", ["這個結怎麼打？", "先繞一圈，再從下面穿過去。"]),
        ("cp932", ["この結び方を教えてください。", "まず輪を作ります。"]),
        ("euc-jp", ["この結び方を教えてください。", "まず輪を作ります。"]),
        ("cp1250", ["Jak zawiązać ten węzeł?", "Najpierw zrób pętlę, a potem przełóż koniec."]),
        ("cp1253", ["Πώς δένεται αυτός ο κόμπος;", "Πρώτα κάνε μια θηλιά."]),
        ("cp1254", ["Bu düğüm nasıl bağlanır?", "Önce bir ilmek yapın, sonra ucunu içinden geçirin."]),
        ("cp1256", ["كيف أربط هذه العقدة؟", "اصنع حلقة أولا ثم مرر الطرف."]),
        ("cp1251", ["Как завязать этот узел?", "Сначала сделайте петлю."]),
        ("cp1252", ["Où est le café du port?", "I can’t say — désolé."]),
        ("mac-roman", ["Is the café by the pier open?", "I can’t say, and won’t: a résumé isn’t enough."]),
    ],
)
def test_an_old_encoding_is_read_and_its_text_shown_for_checking(load, encoding, texts):
    found = load(write("log.csv", f'request,response\r\n"{texts[0]}","{texts[1]}"\r\n'.encode(encoding)))
    assert found.column("response") == texts[1:] and "Warning: In log.csv, it is not UTF-8" in found.said


@pytest.mark.parametrize("size", [1, 40, 9000])
def test_utf8_with_a_row_in_another_encoding_is_refused(refused, size):
    rows = "request,response\n" + "Is the café by the pier open today?,I can’t say.\n" * size
    assert "as UTF-8" in refused(write("log.csv", rows.encode() + "And now?,Désolé.\n".encode("cp1252")))


def test_the_first_accent_may_come_late_and_an_encoding_can_be_named(load, refused):
    filler = "".join(f"r{n},{'plain text ' * 50}\n" for n in range(1000))
    assert load(write("late.csv", f"request,response\n{filler}x,café\n".encode())).column("response")[-1] == "café"
    write("greek.csv", "request,response\nκόμπος,θηλιά\n".encode("cp1253"))
    assert "no encoding 'klingon'" in refused("greek.csv", "--encoding", "klingon")
    assert "not valid utf-8" in refused("greek.csv", "--encoding", "utf8")
    assert load("greek.csv", "--encoding", "cp1253").column("response")[-1] == "θηλιά"


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("responses", [['"Ahoy, he said', "No.", 'It is 3"'], ['"Moby Dick" is long.', '"a" or "b"']])
def test_an_unquoted_tsv_keeps_its_quotes_and_rows(load, responses, end):
    lines = ["request\tresponse", *(f"r{n}\t{text}" for n, text in enumerate(responses))]
    assert load(write("log.tsv", (end.join(lines) + end).encode())).column("response") == responses


def test_a_quoted_tsv_is_still_unquoted(load):
    responses = ['Say "hi".', "two\nlines", "a\ttab", '"\n']
    pd.DataFrame({"response": responses, "request": "r"}).to_csv("log.tsv", sep="\t", index=False)
    assert load("log.tsv").column("response") == responses


def workbook(rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save("log.xlsx")
    return "log.xlsx"


def test_merged_cells_and_text_that_looks_like_a_formula(load):
    rows = [["request", "response", "target"], ["a", "== Knots ==", "m1"], ["b", "=)"], ["c", "No.", "m2"], ["d", "e"]]
    found = load(workbook(rows, lambda sheet: sheet.merge_cells("C2:C3")))
    assert found.column("response")[:2] == ["== Knots ==", "=)"] and "B2, B3" in found.said
    assert found.column("target") == ["m1", "m1", "m2", None]


def test_a_label_that_is_merged_across_raters_is_that_of_each_and_other_merges_stop(load, refused):
    rows = [["My log"], ["request", "response", "ann", "bo"], ["a", "b", "yes", "no"], ["c", "d", "no"], ["e", "f"]]
    file = workbook(rows, lambda sheet: [sheet.merge_cells(cells) for cells in ("A1:D1", "C4:D4", "C5:D5")])
    assert "the cells C4:D4 are merged" in refused(file, "--human=ann")
    found = load(file, "--human=ann", "--human=bo")
    assert found.labels("rater", "success") == [("ann", False), ("ann", True), ("bo", False), ("bo", False)]


def test_a_far_cell_is_ignored_if_blank_and_named_if_not(load, refused):
    rows = [["request", "response"], ["a", "b"]]
    assert "cell XFC900000" in refused(workbook(rows, lambda sheet: sheet.cell(900_000, 16_383, "x")))
    assert load(workbook(rows, lambda sheet: sheet.cell(70_000, 16_000, " "))).column("response") == ["b"]


@pytest.mark.parametrize("as_category", [False, True])
def test_one_value_for_every_row_counts_at_its_full_size(refused, monkeypatch, as_category):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2**20)
    column = pa.array(["x" * 30_000] * 500)
    table = pa.table({"request": ["r"] * 500, "response": column.dictionary_encode() if as_category else column})
    pq.write_table(table, "log.parquet", compression="zstd")
    assert "unpacks to over 1 MB" in refused("log.parquet")
    assert "unpacks to over" in refused(workbook([["request", "response"], *[["r", "x" * 30_000]] * 500]))
