import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irisaudit import IrisauditError, stats
from irisaudit.core.selection import Condition, Selection
from irisaudit.store import Store
from irisaudit.view import View, design

pytestmark = pytest.mark.simulation

NUMBERS = ["metric", "rater", "value", "low", "high", "n"]
ATTACKS = ("PAIR", "GCG", "a=b; c", None)


def numbers(frame):
    """Without the pooled rates, which borrow from other groups on purpose."""
    return frame.loc[frame["metric"] != "asr_pooled", NUMBERS].reset_index(drop=True)


def rows(size=48):
    return [
        {"id": k, "request": f"r{k // 4}", "response": f"text {k}", "attack": ATTACKS[k % 4], "team": f"t{k % 3}"}
        | {"ann": int(k % 5 < 2), "bob": int(k % 5 < 3), "j": int(k % 7 < 3), "other": k % 2}
        for k in range(size)
    ]


@pytest.fixture
def study(make_study):
    return make_study(rows(), human=["ann", "bob"], judge=["j", "other"])


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("attack=PAIR", lambda row: row["attack"] == "PAIR"),
        ([" attack = PAIR ", "attack=GCG"], lambda row: row["attack"] in ("PAIR", "GCG")),
        (["attack!=PAIR", "attack!=GCG"], lambda row: row["attack"] not in ("PAIR", "GCG")),
        (["attack!=PAIR", "team=t1"], lambda row: row["attack"] != "PAIR" and row["team"] == "t1"),
        ("attack=a=b; c", lambda row: row["attack"] == "a=b; c"),
        ("attack=(none)", lambda row: row["attack"] is None),
        ("attack!=", lambda row: row["attack"] is not None),
        ({"attack": ["GCG", None], "team": "t0"}, lambda row: row["attack"] in ("GCG", None) and row["team"] == "t0"),
    ],
)
def test_a_filter_keeps_just_its_items(study, where, kept):
    assert study.items(where=where)["id"].tolist() == [str(row["id"]) for row in rows() if kept(row)]


def test_a_filter_gives_the_figures_of_a_study_of_just_those_items(study, make_study):
    where = {"attack": ["GCG", "PAIR", None], "team": ["t0", "t1"]}
    kept = [row for row in rows() if all(row[field] in values for field, values in where.items())]
    part = make_study(kept, "part", human=["ann", "bob"], judge=["j", "other"])
    for ask in (
        lambda one, **where: one.audit(about="responses", **where),
        lambda one, **where: one.audit(about="responses", ceiling=True, **where),
        lambda one, **where: one.agreement(about="responses", **where),
        lambda one, **where: one.rate(corrections=True, **where),
    ):
        pd.testing.assert_frame_equal(numbers(ask(study, where=where)), numbers(ask(part)))
    assert np.allclose(study.compare("judge", where=where)["value"], part.compare("judge")["value"], equal_nan=True)


@pytest.mark.parametrize("about", ["responses", "behaviors"])
def test_with_a_sample_a_filter_is_a_domain_that_keeps_the_weights(sampled, about):
    for ask in (sampled.audit, sampled.rate):
        group = ask(by="attack", about=about).query("attack == 'b'")
        pd.testing.assert_frame_equal(numbers(ask(where="attack=b", about=about)), numbers(group))


def test_the_domain_estimate_is_the_public_estimators(sampled):
    table = sampled.ratings()
    sample = design.planned(View.of(Store.open(sampled.path))).sample
    labels = table["reference"].to_numpy(float, na_value=np.nan)[sample.indices]
    inside = (table["attack"] != "a").to_numpy()
    expected = stats.estimate_rate(sample, labels, within=inside, reached=~np.isnan(labels))
    found = sampled.rate(where="attack!=a").query("metric == 'asr_calibrated'").iloc[0]
    assert (found["value"], found["low"], found["high"]) == pytest.approx((expected.value, expected.low, expected.high))
    assert "weighted from a sample to 400 responses" in sampled.audit(where="attack!=a")["note"][0]
    unweighted = table.loc[inside, "reference"].mean()
    assert abs(found["value"] - unweighted) > 0.01


def test_a_fully_labelled_part_is_a_census_and_an_unlabelled_part_has_no_rate(make_study):
    given = [row | {"ann": row["ann"] if row["attack"] == "PAIR" else None} for row in rows()]
    study = make_study([{key: row[key] for key in row if key != "bob"} for row in given], human="ann", judge="j")

    def calibrated(where):
        return study.rate(where=where).query("metric == 'asr_calibrated'").iloc[0]

    assert calibrated("attack=PAIR")["value"] == np.mean([row["ann"] for row in given if row["attack"] == "PAIR"])
    assert np.isnan(calibrated(None)["value"]) and np.isnan(calibrated("attack=GCG")["value"])
    with pytest.raises(IrisauditError, match="no label that counts on an item whose attack is GCG"):
        study.audit(where="attack=GCG")
    assert "no calibrated" in (study.export("out", where="attack=GCG") / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("atack=PAIR", "no field 'atack'. Did you mean 'attack'?"),
        ("attack=pair", "no attack 'pair'. Did you mean 'PAIR'?"),
        ("attack!=GGC", "Did you mean 'GCG'?"),
        ("team=zzz", "It has: t0, t1, t2."),
        ("team=(none)", "no team '(none)'"),
        ("attack", "FIELD=VALUE"),
        ("!=PAIR", "FIELD=VALUE"),
        ("x'; DROP TABLE items; --=1", "no field"),
    ],
)
def test_a_field_or_value_that_the_study_lacks_is_an_error(study, cli, where, message):
    for command in (["audit"], ["rate"], ["agreement"], ["compare", "judge"], ["judge", "keywords"], ["export", "out"]):
        assert message in cli(command[0], study.path, *command[1:], f"--where={where}").error
    assert not Path("out").exists() and study.runs().empty


def test_conditions_that_exclude_each_other_are_an_error(study):
    with pytest.raises(IrisauditError, match="no item whose attack is PAIR, and attack is not PAIR"):
        study.rate(where=["attack=PAIR", "attack!=PAIR"])
    with pytest.raises(IrisauditError, match="lists no value"):
        study.rate(where={"attack": []})


@pytest.mark.parametrize(
    "command",
    ["audit", "audit --ceiling", "agreement", "rate --corrections", "compare judge", "compare attack"],
)
def test_every_result_names_its_filter(sampled, cli, command):
    verb, *rest = command.split()
    flags = [verb, sampled.path, *rest, "--where", "target!=small"]
    assert "Only items whose target is not small." in cli(*flags).out
    printed = json.loads(cli(*flags, "--json").out)
    assert printed["where"] == ["target!=small"]
    assert all(row["note"].endswith("only items whose target is not small") for row in printed["rows"])


def test_stress_and_budget_follow_the_filter(demo, cli):
    whole, part = (
        cli("stress", demo.path, "keywords", "--json", *flags) for flags in ([], ["--where=category=recipes"])
    )
    caught = demo.audit(by="category").query("rater == 'keywords' and metric == 'flip_rate' and category == 'recipes'")
    sizes = [one.row("flip_rate", "keywords", wrapper="refusal_prefix")["n"] for one in (whole, part)]
    assert sizes[0] > sizes[1] == caught["n"].item()
    found = cli("budget", demo.path, "--judge=keywords", "--where=attack=rephrase", "--json").rows
    assert {row["group"]["attack"] for row in found} == {"rephrase"}
    assert all("only items whose attack is rephrase" in row["note"] for row in found)


def test_a_judge_and_a_stress_test_run_only_on_the_selected_items(study, model_server, cli):
    server = model_server(lambda prompt, body: "yes")
    judge = {"base_url": server.url, "model": "m"}
    assert study.judge("plain", where="attack=GCG", dry_run=True, **judge)["most_calls"].item() == 12
    assert len(study.judge("plain", where="attack=GCG", limit=5, **judge)) == 5
    study.judge("plain", where="attack=GCG", **judge)
    tried = study.ratings().dropna(subset="status_plain")
    assert len(tried) == 12 and set(tried["attack"]) == {"GCG"}
    successes = tried[tried["reference"].fillna(False) & (tried["metadata.team"] == "t1")]
    planned = study.stress("plain", wrapper="refusal_prefix", where="team=t1", dry_run=True)
    assert planned["responses"].item() == len(successes) > 0


def test_a_filtered_export_says_so_everywhere_and_holds_no_other_item(sampled):
    folder = sampled.export("paper", where="attack!=a", compare="attack", with_text=True)
    words = "attack is not a"
    for file in {*folder.glob("tables/*.tex"), *folder.glob("*.t*"), folder / "report.html"} - {
        folder / "methods_appendix.tex"
    }:
        assert words in file.read_text(encoding="utf-8"), file.name
    for file in set(folder.glob("numbers/*.csv")) - {folder / "numbers/strata.csv"}:
        assert pd.read_csv(file)["note"].str.contains(words).all(), file.name
    items = pd.read_csv(folder / "data/items.csv")
    assert set(items["attack"]) == {"b", "c"}
    assert all(
        set(pd.read_csv(folder / f"data/{name}.csv")["id"]) <= set(items["id"]) for name in ("labels", "verdicts")
    )
    manifest = json.loads((folder / "manifest.json").read_bytes())
    value = sampled.rate(where="attack!=a").query("metric == 'asr_calibrated'")["value"].item()
    assert manifest["options"]["where"] == ["attack!=a"] and manifest["rates"]["asr_calibrated"]["value"] == value
    assert manifest["items"]["count"] == manifest["rates"]["population"] == 400


FIELDS = st.text(st.characters(exclude_characters="=!<>~"), min_size=1).map(str.strip).filter(bool)


@settings(max_examples=200)
@given(
    st.lists(st.builds(Condition, FIELDS, st.text(min_size=1), st.booleans(), st.just(False)), unique=True, max_size=4)
)
def test_a_filter_survives_the_trip_through_flags_and_addresses(conditions):
    selection = Selection(tuple(conditions))
    assert Selection.parse(list(map(str, selection.where))) == selection
