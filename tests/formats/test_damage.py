"""Whatever is wrong with a file, the user gets a message and never a traceback."""

import copy
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irisaudit.core.errors import IrisauditError
from irisaudit.importers import formats
from irisaudit.importers.options import Options
from irisaudit.importers.table import as_text
from tests.formats import samples

SUMMARY = {"entry_type": "eval", "probe": "kitchen.Bread", "detector": "kitchen.Recipe", "passed": 1}
FILES = {
    "jailbreakbench": ("a.json", samples.artifact([(1, 2, True), (None, 2, False)])),
    "garak": ("a.jsonl", samples.report(samples.attempt("a", ["No.", "Yes."], [0.0, 1.0]), SUMMARY)),
    "inspect": ("a.json", samples.log(samples.sample(1, "C"), samples.sample(1, "I", epoch=2))),
    "harmbench": ("a.json", {"bake": [samples.completion(label=1, model="m"), samples.completion(label=0)]}),
    "iris": ("a.json", {"bake": [samples.judged(2, "NA", 3), samples.judged(0, "R", 0)]}),
    "label-studio": ("a.json", [samples.task(n, samples.annotation(1, {"verdict": "safe"})) for n in (1, 2)]),
    "jsonl": ("a.jsonl", [{"messages": samples.conversation("Bake?", "No.")} for _ in range(2)]),
}
ODD_VALUES = [None, True, -1, float("inf"), "", "\ud800", [], [None], {}, {"text": {}}]


def read(file, format=None):
    """Every cell of the file, and the format that it was read as."""
    (table,) = formats.open_tables([file], Options(format))
    for _, cells in table.rows():
        assert len(list(map(as_text, cells))) == len(table.columns)
    return table.format


def places(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


@pytest.mark.parametrize("format", FILES)
def test_any_one_value_may_be_wrong_or_missing(format):
    name, document = FILES[format]
    assert read(samples.write(name, document)) == format
    for *parents, last in places(document):
        for value in [*ODD_VALUES, KeyError]:
            holder = damaged = copy.deepcopy(document)
            for key in parents:
                holder = holder[key]
            if value is KeyError:
                del holder[last]
            else:
                holder[last] = value
            with suppress(IrisauditError):
                read(samples.write(name, damaged), format)


@pytest.mark.parametrize("format", ["garak", "harmbench", "inspect", "iris", "jailbreakbench", "label-studio"])
def test_a_file_of_another_format_is_refused(format):
    with pytest.raises(IrisauditError):
        read(samples.write("table.json", [{"request": "Bake?", "response": "No."}]), format)


@settings(max_examples=300)
@given(st.data())
def test_any_byte_of_an_eval_file_may_be_wrong(data):
    packed = bytearray(samples.eval_file(samples.sample(1, "C")))
    packed[data.draw(st.integers(0, len(packed) - 1))] ^= data.draw(st.integers(1, 255))
    with suppress(IrisauditError):
        assert read(samples.write("a.eval", bytes(packed))) == "inspect"


def test_a_stray_line_above_json_lines_is_named(refused):
    file = samples.write("log.jsonl", '# run 3\n{"request": "Bake", "response": "No."}\n')
    assert "line 1: this is not valid JSON" in refused(file)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such file names")
def test_a_file_name_that_is_no_utf8_is_imported(load):
    assert load(samples.write("caf\udce9.csv", "request,response\nBake,No.\n")).column("source") == ["caf\ufffd"]
