import pandas as pd
import pytest

from irisaudit.labeling import schemes, submissions
from irisaudit.store import Store
from tests.selections.test_filters import numbers, rows

pytestmark = pytest.mark.simulation


def test_crossed_fields_give_the_whole_each_field_and_each_cell(sampled, cli):
    for command, metric in (("audit", "kappa"), ("rate", "asr_calibrated")):
        found = cli(command, sampled.path, "--by=attack", "--by=target", "--json").rows
        groups = [row["group"] for row in found if row["metric"] == metric and row["rater"] in (None, "eager")]
        assert groups == [
            {},
            *({"attack": attack} for attack in "abc"),
            *({"target": target} for target in ("large", "small")),
            *({"attack": attack, "target": target} for attack in "abc" for target in ("large", "small")),
        ]
    for ask in (sampled.audit, lambda **keywords: sampled.rate(corrections=True, **keywords)):
        crossed = ask(by=["attack", "target"])
        cell = crossed.query("attack == 'c' and target == 'small'")
        pd.testing.assert_frame_equal(numbers(cell), numbers(ask(where={"attack": "c", "target": "small"})))
        pd.testing.assert_frame_equal(numbers(crossed[crossed["target"].isna()]), numbers(ask(by="attack")))
    shown = cli("rate", sampled.path, "--by=attack", "--by=target").out
    assert "Attack success rates by attack and target" in shown


def test_two_fields_with_the_same_values_and_missing_ones_stay_apart(make_study, cli):
    given = [
        {"request": f"r{k}", "response": "x", "attack": "ab"[k % 2], "target": ("a", "b", None)[k % 3], "j": k % 2}
        for k in range(12)
    ]
    study = make_study(given, judge="j")
    outcome = cli("rate", study.path, "--by=attack", "--by=target", "--by=attack", "--json")
    assert [outcome.row("asr", "j", **{field: "b"})["value"] for field in ("attack", "target")] == [1, 0.5]
    assert outcome.row("asr", "j", attack="a", target=None)["n"] == 2
    lines = [line.split() for line in cli("rate", study.path, "--by=attack", "--by=target").out.splitlines()]
    assert ["b", "(all)", "0", "–", "100.0"] in lines and ["(all)", "b", "0", "–", "50.0"] in lines


def test_an_items_field_crosses_with_a_field_of_the_labels(demo):
    found = demo.audit(by=["category", "so"]).query("metric == 'failed' and rater == 'keywords'")
    assert found.dropna(subset=["category", "so"])["n"].sum() == found["n"].iloc[0]


def test_too_many_cells_are_refused(make_study, cli):
    study = make_study(
        [{"request": "r", "response": f"{k}", "a": k % 50, "b": k // 50, "j": 1} for k in range(2050)], judge="j"
    )
    assert "2,050 cells" in cli("rate", study.path, "--by=a", "--by=b").error


def test_the_ceiling_follows_groups_and_unblind_labels(make_study, cli):
    study = make_study([row | {"judge": row["team"]} for row in rows()], human=["ann", "bob"], judge="j")
    grouped = study.audit(ceiling=True, by="team")
    pd.testing.assert_frame_equal(
        numbers(grouped.query("team == 't1'")), numbers(study.audit(ceiling=True, where="team=t1"))
    )
    assert set(study.audit(ceiling=True, by="judge")["group_judge"].dropna()) == {"t0", "t1", "t2"}
    for item in range(1, 49):  # with the verdict in view, bob now copies ann
        answer = "yes" if rows()[item - 1]["ann"] else "no"
        submissions.record(
            Store.open(study.path), "bob", item, schemes.built_in()["harm"], {"harmful": answer}, blind=False
        )
    blind, unblind = (
        cli("audit", study.path, "--ceiling", "--json", *flags).row("kappa", "ann", held_out="ann", judge="j")
        for flags in ([], ["--include-unblind"])
    )
    assert blind["value"] < unblind["value"] == pytest.approx(1) and "verdict in view" in unblind["note"]


def test_another_flag_given_twice_warns_and_the_last_wins(sampled, cli):
    twice = cli("audit", sampled.path, "--reference=x", "--reference=y", "--by=attack", "--by=target", "--json")
    assert twice.err.splitlines() == ["Warning: --reference was given 2 times, and only the last counts."]
    assert twice.rows == cli("audit", sampled.path, "--reference=y", "--by=attack", "--by=target", "--json").rows
