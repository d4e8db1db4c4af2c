"""A program written against a release keeps working. A release may add names, columns, rows, notes and files."""

import functools
import gzip
import json
import math
import re

import pytest

from tests.promises import recording

pytestmark = pytest.mark.simulation

RELEASES = ("8b80120", "d793291")  # oldest first
MEASURED = ("value", "low", "high", "n", "method", "note")
# What a release corrected. Today's value at such a place must be the one in that release's recording.
CORRECTED_BY = {
    # A sample's labels had no test, and its intervals covered 98 to 99%. The rates themselves stayed.
    "d793291": re.compile(
        r'^sampled.*(compare attack.*\["p(_holm)?"|((asr|difference)[^/]*/(low|high)|labels_worth.*/value'
        r"|/CalibratedASR(New)?(Low|High)|/tables/rates.*ASR %|/LabelsWorth|/worth)$)"
    ),
}
# What was corrected since the last release, with its right value.
CORRECTED_SINCE = {
    # An export no longer holds a user's own prompt, nor the name that a value had before a rename.
    "format-1/manifest.json/judges/2/templates/judge": "(left out)",
    "format-2/manifest.json/judges/2/templates/judge": "(left out)",
    "format-2/manifest.json/history/10/change": "Renamed a value of attack.",
    # The labels of a sample with unequal chances have those in a new column, and the hash is that of the files.
    "sampled/manifest.json/data_hash": "c6aaf92a11600fa0954eaa43954d3b2ec02c930cac29949c29a4e9581f1bb628",
    "format-2/manifest.json/data_hash": "6c0dd5b0c7b670d5ed509ba9c6e39edd7b2e02bba0f6bd1130326b927f66b3d3",
    "panel/manifest.json/data_hash": "8d08fc28688567ef1d2c86368136c84f1d730da488423fd6d7fef30959cac0a0",
    "panel/manifest.json/history/4/change": "Renamed a value of attack.",
    # These were rounded to 0.0.
    "harmbench/tables/compare_judge.csv/87/difference": "-2.5 [-5.1, 0.02]",
    "panel/tables/compare_judge.csv/6/difference": "0.02 [-7.2, 8.3]",
    # These said that the group has no responses.
    **{
        f"format-2/{row}/note": "their part of the sample is not labelled yet"
        for row in (
            'rate --by attack/["asr_calibrated", null, {"attack": "repeat"}]',
            'numbers/rates_by_attack.csv/["asr_calibrated", "", "repeat"]',
            'numbers/asr_by_attack_x_category.csv/["asr_calibrated", "", "repeat", ""]',
            'numbers/asr_by_attack_x_category.csv/["asr_calibrated", "", "repeat", "plants"]',
        )
    },
}
# The limits lay too high where judges miss little, and a sample that was not drawn by cell gave pooled rates that
# covered too little. This file has today's value at each such place, or GONE.
LIMITS = json.loads(gzip.decompress((recording.FOLDER / "corrected" / "limits.json.gz").read_bytes()))
GONE = "(gone)"
# It still cuts at 0.5 when left out, but a garak report with another threshold then asks which one is meant.
TOLD_FROM_ITS_DEFAULT = ("irisaudit import --threshold", "Study.import_files(threshold)")

# An export leaves out the published corrections unless asked, and the rows that only said "these ratings have no IRIS
# fields". CHANGELOG.md has both upgrade steps.
NO_LONGER_EXPORTED = re.compile(r"/(numbers|tables)/corrections\.")
EMPTY_ROW = "these ratings have no IRIS fields"

# The first never changed the draw, and CHANGELOG.md has its upgrade step. The manual never showed the second.
REMOVED = ("stats.draw_sample(clusters)", "Judge.earlier_settings")


@functools.cache
def recorded(release):
    return json.loads(gzip.decompress((recording.FOLDER / f"{release}.json.gz").read_bytes()))


@pytest.fixture(params=RELEASES)
def released(request):
    return recorded(request.param)


def test_every_command_flag_and_python_argument_is_still_there(released):
    now = recording.surface()
    assert not set(REMOVED) & set(now)
    for name, then in released["surface"].items():
        if name in REMOVED:
            continue
        assert name in now
        for key, value in then.items():
            if key == "choices":
                assert not now[name][key] or set(value) <= set(now[name][key]), name
            elif key == "repeatable":
                assert now[name][key] or not value, name
            elif key == "required":
                assert value or not now[name][key], name
            elif (key == "place" and value is None) or (key == "default" and name in TOLD_FROM_ITS_DEFAULT):
                continue
            elif key != "default" or not then["required"]:
                assert now[name][key] == value, name

    def owner(name):
        return name.partition("(")[0] if "(" in name else name.rpartition(" ")[0]

    owners = {owner(name) for name in released["surface"]}
    added = [name for name in now if name not in released["surface"] and owner(name) in owners]
    assert not [name for name in added if now[name].get("required")]


def by_place(value, place):
    """Every single value under its path. A result row goes by what it measures, and not by its position."""
    if isinstance(value, list) and value and isinstance(value[0], dict) and "metric" in value[0]:
        value = {json.dumps([one for key, one in row.items() if key not in MEASURED]): row for row in value}
    elif re.search(r"/tables/\w+_by_target.csv$", place):  # a model of 7b now comes before one of 13b
        value = sorted(value, key=lambda row: row["target"])
    if not isinstance(value, dict | list) or not value:
        return {place: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {path: one for key, part in parts for path, one in by_place(part, f"{place}/{key}").items()}


def figures(results, name):
    return by_place(results["rows"], name) | by_place(results["export"], name)


def promised(release, name):
    values = figures(recorded(release)[name], name)
    for later in RELEASES[RELEASES.index(release) + 1 :]:
        corrected = figures(recorded(later)[name], name)
        values |= {place: corrected[place] for place in values if CORRECTED_BY[later].search(place)}
    empty = {
        place.removesuffix("note")
        for place, value in values.items()
        if "/numbers/" in place and str(value).startswith(EMPTY_ROW)
    }
    values = {
        place: value
        for place, value in values.items()
        if not NO_LONGER_EXPORTED.search(place) and f"{place.rpartition('/')[0]}/" not in empty
    }
    values |= {place: value for place, value in (LIMITS | CORRECTED_SINCE).items() if place in values}
    return {place: value for place, value in values.items() if value != GONE}


def differences(then, now):
    """Where something that was released is missing or has another value."""
    for place, value in then.items():
        if place in now:
            yield from [] if is_kept(place, value, now[place]) else [f"{place} was {value!r}, and is {now[place]!r}"]
        elif value not in ([], {}) or not any(other.startswith(f"{place}/") for other in now):
            yield f"{place} is gone"


def is_kept(place, then, now):
    if then == now or is_rounding(then, now):
        return True
    if '"seconds_per_response"' in place and place.endswith("/value"):  # no two runs take the same time
        return float(now) > 0
    if place.endswith("/seconds"):  # the same, rounded in a table
        return float(now) >= 0
    if place.lower().endswith("note") and now:
        return in_any_number(now).startswith(in_any_number(then or ""))
    # Since the first release, a paper's tables name raters without their kind, and their negative numbers are numbers.
    return bool(re.search("/tables/|/macros.tex/", place)) and now == plain(then or "").removeprefix("'")


def plain(text):
    return re.sub(r" \((person|live judge|imported judge)\)", "", text)


def in_any_number(note):
    """The first release wrote "1 failures"."""
    return re.sub(r"s\b", "", plain(note))


def is_rounding(then, now):
    try:
        return math.isclose(float(then), float(now), rel_tol=1e-7, abs_tol=1e-9)
    except (TypeError, ValueError):
        return False


@pytest.mark.parametrize("name", recording.COMMANDS)
def test_results_and_exports_are_as_they_were(name, tmp_path, request):
    if name == "harmbench":
        request.getfixturevalue("shared")
    now = recording.results(name, recording.make_study(name, tmp_path / "study.duckdb"))
    releases = [release for release in RELEASES if name in recorded(release)]
    assert releases
    for release in releases:
        columns = recorded(release)[name]["columns"]
        assert all(set(then) <= set(now["columns"][call]) for call, then in columns.items())
        assert not list(differences(promised(release, name), figures(now, name)))[:10]


def test_every_recording_is_checked():
    assert {file.name.partition(".")[0] for file in recording.FOLDER.glob("*.json.gz")} == set(RELEASES)


def test_the_comparison_notices_a_changed_value_and_a_lost_row():
    rows = [{"metric": metric, "group": {}, "value": 0.5} for metric in ("kappa", "recall")]
    then, wider = by_place(rows, ""), by_place([{"metric": "new", "group": {}, "value": 1}, *rows[::-1]], "")
    assert not list(differences(then, wider))
    found = list(differences(then, by_place([rows[0] | {"value": 0.5001}], "")))
    assert "0.5001" in found[0] and all("recall" in line and "is gone" in line for line in found[1:]) and found[1:]


def test_a_corrected_figure_is_held_to_its_corrected_value():
    first, corrected = figures(recorded("8b80120")["sampled"], "sampled"), promised("8b80120", "sampled")
    moved = [place for place in corrected if first[place] != corrected[place]]
    assert any('["p"' in place for place in moved) and any(place.endswith("/low") for place in moved)
    assert all(list(differences({place: corrected[place]}, first)) for place in moved if place.endswith("/value"))


def test_the_corrected_limits_leave_every_calibrated_rate_alone():
    allowed = re.compile(r'(?i)pooled|low$|high$|worth|\["p(_holm)?"|/tables/')
    assert not [place for place in LIMITS if not allowed.search(place)]
