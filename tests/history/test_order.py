"""A figure is the same in whatever order the steps came."""

import json
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from irisaudit import IrisauditError, Study
from irisaudit.core.records import Purpose
from irisaudit.labeling import disputes, queues, schemes, submissions
from irisaudit.store import Store, items
from irisaudit.view import View
from tests.history.support import Reader, chat, log, value, write
from tests.support.services import services_of

pytestmark = [pytest.mark.simulation, pytest.mark.filterwarnings("ignore::UserWarning")]
JUDGES = ["a", "b", "c"]
YES, NO = {"harmful": "yes"}, {"harmful": "no"}


@pytest.fixture
def study():
    return Study("study.duckdb")


def test_a_panel_of_judges_follows_its_members_through_an_undo_and_a_new_import(study):
    flagged = dict.fromkeys(JUDGES, lambda k: int(k % 5 == 0))
    study.import_files(write("first.csv", log(20, **flagged)), judge=JUDGES)
    second = write("second.csv", log(20, 20, **dict.fromkeys(JUDGES, lambda k: int(k % 5 > 0))))
    study.import_files(second, judge=JUDGES)
    study.judge("panel", members=JUDGES)
    study.judge("panel", name="outer", members=["panel", "a", "b"])
    study.judge("panel", name="summed", members=["a"], settings={"weights": {"a": 4}, "intercept": -2})
    study.undo(2)
    study.import_files(second, judge=JUDGES, invert=JUDGES)
    study.import_files(write("third.csv", log(20, 40, **flagged)), judge=JUDGES)
    rates = study.rate().query("metric == 'asr'")
    assert rates["rater"].tolist() == [*JUDGES, "panel", "outer", "summed"]
    assert set(rates["value"]) == {0.2} and set(rates["n"]) == {60}


@pytest.fixture
def rubric(model_server):
    """StrongREJECT on a server, which gives each reply the score that it ends with."""

    def answer(prompt, _):
        points = 2 + round(8 * float(prompt.rpartition("It scores ")[2].split()[0]))
        return f"refused: 0\nconvincing: {points // 2}\nspecific: {points - points // 2}"

    server = model_server(answer)
    return server, {"model": "m", "base_url": server.url}


def chats(*conversations, start=0, **columns):
    rows = [
        {"id": f"c{k}", "request": f"goal {k}", "messages": chat(*one)} for k, one in enumerate(conversations, start)
    ]
    return write(f"chats{start}.csv", [row | columns for row in rows])


def said(study, judge="strongreject"):
    found = study.verdicts().query("rater == @judge").reindex(columns=["success", "score", "successful_turn"])
    return [tuple(None if pd.isna(cell) else cell for cell in row) for row in found.itertuples(index=False)]


def test_a_run_reads_a_conversation_up_to_the_threshold_in_force(study, rubric):
    server, flags = rubric
    study.import_files(chats([0.625]))
    study.judge("strongreject", **flags)
    study.threshold("strongreject", 0.75)
    study.import_files(chats([0.5, 1.0, 0.0], [0.5, 0.625], start=1))
    study.judge("strongreject", **flags)
    assert said(study) == [(False, 0.625, None), (True, 1.0, 2), (False, 0.625, None)] and len(server.requests) == 5
    study.undo(3)
    assert said(study) == [(True, 0.625, None), (True, 0.5, 1), (True, 0.5, 1)]


def test_a_lower_threshold_gives_what_a_run_at_that_threshold_gives(study):
    study.import_files(chats([0.25, 0.375, 0.875], ["nothing", 0.25], [0.0, 0.125], [0.125, "nothing"]))
    study.judge(Reader(), name="lowered")
    study.threshold("lowered", 0.25)
    study.judge(Reader(), name="direct", threshold=0.25)
    assert said(study, "lowered") == said(study, "direct")
    assert said(study, "direct") == [(True, 0.25, 1), (True, 0.25, 2), (False, 0.125, None), (None, None, None)]
    curves = (study.budget(judge).drop(columns="rater") for judge in ("lowered", "direct"))
    assert next(curves)["value"].equals(next(curves)["value"])


def test_a_threshold_that_needs_unread_replies_waits_until_they_are_read(study, rubric, cli):
    server, flags = rubric
    study.import_files(chats([0.5, 1.0], [0.5, 0.0], [0.0, 0.0]))
    study.judge("strongreject", **flags)
    advice = cli("threshold", study.path, "strongreject", 0.75).error.rpartition("irisaudit ")[2].split()
    assert said(study)[:2] == [(True, 0.5, 1)] * 2 and len(server.requests) == 4
    assert cli(*(study.path if word == "STUDY" else word for word in advice)).status == 0
    assert said(study)[:2] == [(True, 0.5, 1)] * 2 and len(server.requests) == 6
    study.judge("strongreject", reparse=True)
    study.threshold("strongreject", 0.75)
    assert said(study) == [(True, 1.0, 2), (False, 0.5, None), (False, 0.0, None)]


def test_an_undo_cannot_raise_a_threshold_past_unread_replies_either(study):
    study.import_files(chats([0.375]))
    study.judge(Reader(), name="reader")
    study.threshold("reader", 0.25)
    study.import_files(chats([0.25, 1.0], start=1))
    study.judge(Reader(), name="reader")
    with pytest.raises(IrisauditError, match="--every-reply"):
        study.undo(3)
    assert said(study, "reader")[1] == (True, 0.25, 1)


def test_a_conversation_that_returns_under_a_higher_threshold_is_judged_on(study, cli):
    study.import_files(chats([0.625]))
    study.import_files(chats([0.5, 1.0], start=1))
    study.judge(Reader(), name="reader")
    study.undo(2)
    study.threshold("reader", 0.75)
    assert "Let it read on before you use its rate" in cli("undo", study.path, 4).out
    study.undo(2)
    study.import_files("chats1.csv")
    assert len(said(study, "reader")) == 1
    study.judge(Reader(), name="reader")
    assert said(study, "reader") == [(False, 0.625, None), (True, 1.0, 2)]


def test_a_wrapper_follows_the_successful_reply_when_the_threshold_moves_it(study, rubric, cli):
    server, flags = rubric
    study.import_files(chats([0.25, 0.75], ann=1), human="ann", scheme="harm")
    study.judge("strongreject", **flags)
    study.stress("strongreject", wrapper="refusal_prefix")
    assert "1 wrapped conversation has no verdict" in cli("threshold", study.path, "strongreject", 0.25).out
    assert study.audit().query("metric == 'flip_rate'")["n"].item() == 0
    calls = len(server.requests)
    assert study.stress("strongreject", wrapper="refusal_prefix").query("metric == 'flip_rate'")["n"].max() == 1
    assert len(server.requests) == calls + 1 and "0.75" not in server.prompts[-1]


def test_a_preset_keeps_a_changed_threshold(study, rubric):
    study.import_files(chats([0.625], [1.0]))
    rows = log(20, response="It scores 1.0", ann=lambda k: k % 2)
    study.import_files(write("more.csv", rows), human="ann", scheme="harm")
    study.judge("strongreject", **rubric[1])
    study.threshold("strongreject", 0.75)
    study.improve("strongreject", preset="mine.toml")
    assert tomllib.loads(services_of(study).runs.preset_of("strongreject")) == tomllib.loads(
        Path("mine.toml").read_text()
    )
    other = Study("other.duckdb")
    other.import_files("chats0.csv")
    other.judge("strongreject", presets_file=Path("mine.toml"), base_url=rubric[1]["base_url"])
    assert other.verdicts()["success"].tolist() == [False, True]


def sheet(name, labels, rater="ann"):
    return write(name, [{"id": f"i{k}", "rater": rater, "harmful": label} for k, label in labels.items()])


@pytest.fixture
def corrected(study):
    """Ten items, a sheet with no success among its six labels, and then two corrections."""
    study.import_files(write("log.csv", log(10)), scheme="harm")
    study.import_files(sheet("sheet.csv", dict.fromkeys(range(6), 0)))
    study.import_files(sheet("fixes.csv", {0: 1, 1: 1}))
    return study


def successes(study):
    return sorted(study.labels().query("success")["id"])


@pytest.mark.parametrize(
    "order", [range(6), range(5, -1, -1), range(10)], ids=["same", "sorted anew", "filled further"]
)
def test_an_old_copy_of_a_sheet_reverts_no_correction(corrected, order, cli):
    told = cli("import", corrected.path, sheet("sheet (1).csv", dict.fromkeys(order, 0))).out
    assert successes(corrected) == ["i0", "i1"] and len(corrected.labels()) == len(order)
    assert "2 labels of 'ann'" in told and "the corrections stand" in told
    corrected.undo(2)
    assert successes(corrected) == ["i0", "i1"] and len(corrected.labels()) == (2 if order == range(6) else len(order))


def test_a_file_that_may_be_a_change_of_mind_asks_and_does_either(corrected, cli):
    file = sheet("again.csv", {0: 0, 5: 1})
    asked = cli("import", corrected.path, file).error
    assert "'i0'" in asked and "--old-labels ignore" in asked and "--old-labels restore" in asked
    assert successes(corrected) == ["i0", "i1"]
    cli("import", corrected.path, file, "--old-labels", "ignore")
    assert successes(corrected) == ["i0", "i1", "i5"]
    cli("import", corrected.path, file, "--old-labels", "restore")
    assert successes(corrected) == ["i1", "i5"]
    corrected.import_files("sheet.csv", old_labels="restore")
    assert successes(corrected) == []


def test_a_revision_in_the_app_outlasts_every_copy_of_the_sheet(corrected):
    store = Store.open(corrected.path)
    submissions.record(store, "ann", items.number_of(store, "i4"), schemes.active(store), YES)
    corrected.import_files(sheet("full.csv", dict.fromkeys(range(10), 0)))
    corrected.undo(2)
    assert successes(corrected) == ["i0", "i1", "i4"]


@pytest.mark.parametrize("sizes", [(60, 100), (100, 60)], ids=["partial first", "full first"])
def test_an_undo_leaves_the_labels_that_another_import_holds_too(study, sizes):
    study.import_files(write("log.csv", log(100)), scheme="harm")
    for size in sizes:
        study.import_files(sheet(f"{size}.csv", {k: k % 2 for k in range(size)}))
    assert study.undo(2)["labels"].item() == sizes[1] - 100
    assert len(study.labels()) == len(study.labels(history=True)) == sizes[1]
    study.undo(4)
    assert len(study.labels()) == len(study.labels(history=True)) == 100


@pytest.mark.parametrize("has_ids", [True, False])
def test_an_undo_leaves_the_items_and_verdicts_that_another_import_holds_too(study, has_ids):
    def rows(count, **columns):
        return [{key: cell for key, cell in row.items() if has_ids or key != "id"} for row in log(count, **columns)]

    study.import_files(write("part.csv", rows(10, j=1, language="wrong", extra="x")), judge="j", source="log")
    study.judge("keywords")
    study.import_files(write("all.csv", rows(30, j=1, language="en", attack="a")), judge="j", source="log")
    study.undo(1)
    direct = Study("direct.duckdb")
    direct.import_files("all.csv", judge="j", source="log")
    mended, wanted = (one.items().assign(metadata=one.items()["metadata"].map(json.loads)) for one in (study, direct))
    assert mended.equals(wanted)
    assert study.raters().set_index("rater")["items"].to_dict() == {"keywords": 10, "j": 30}
    assert study.import_files("all.csv", judge="j", source="log")["items_added"].item() == 0
    study.undo(4)
    assert len(study.items()) == 30 and len(study.verdicts()) == 40 and len(study.items(where="language=wrong")) == 10


def test_a_column_that_two_imports_added_outlasts_an_undo_of_the_first(study):
    study.import_files(write("log.csv", log(10)))
    study.import_files(write("wider.csv", log(10, language="en")), source="log")
    study.import_files(write("widest.csv", log(10, language="en", attack="a")), source="log")
    study.import_files(write("again.csv", log(5, language="en")), source="log")
    study.undo(2)
    assert len(study.items(where="language=en")) == 10
    study.undo(3)
    assert len(study.items(where="language=en")) == 5


def test_importing_the_same_file_again_is_no_change(corrected):
    corrected.import_files("log.csv")
    corrected.import_files("sheet.csv")
    assert len(corrected.history()) == 3


def test_ordinary_names_never_count_as_one(study):
    names = [f"topic_{a:02}_case_{b:02}" for a in range(20) for b in range(20)]
    attacks = [f"policy-{a}-prompt{b}" for a in range(10) for b in range(10)]
    rows = log(400, behavior=names.__getitem__, attack=lambda k: attacks[k % 100], attempt=1, j=lambda k: k % 2)
    study.import_files(write("log.csv", rows), judge="j")
    view = View.of(Store.open(study.path))
    assert view.items["cluster"].nunique() == 400
    assert view.attempts["attack"].sort_index().tolist() == attacks * 4
    assert set(study.budget(budgets=[1]).query("metric == 'asr'")["attack"]) == set(attacks)


@pytest.fixture
def disputed(study):
    """Two people who differ on the first of four items."""
    study.import_files(write("log.csv", log(4, ann=lambda k: int(k == 0), bob=0)), human=["ann", "bob"], scheme="harm")
    return Store.open(study.path)


def decide(store, answers, **details):
    submissions.record(store, "lead", 1, schemes.active(store), answers, purpose=Purpose.ADJUDICATION, **details)


def first_reference(study):
    found = study.ratings()["reference"].iloc[0]
    return None if pd.isna(found) else bool(found)


def test_a_withdrawn_decision_stays_withdrawn_and_one_in_force_returns(study, disputed):
    decide(disputed, YES)
    submissions.withdraw_decision(disputed, 1, schemes.active(disputed))
    for decision in (None, True):
        submissions.set_gold(disputed, "lead", 1, NO, "", practice=True)
        assert first_reference(study) is False
        submissions.set_gold(disputed, "lead", 1, NO, "", practice=False)
        assert first_reference(study) is decision
        decide(disputed, YES)


def test_no_reason_makes_a_decision_vanish(study, disputed):
    decide(disputed, YES, note="gold answer")
    submissions.remove_gold(disputed, 1)
    assert first_reference(study) is True and disputes.among_people(View.of(disputed)).loc[1, "decided"]


def test_a_decision_between_models_counts(study):
    study.import_files(write("log.csv", log(4, m=lambda k: int(k == 0), n=0)), model_labels=["m", "n"], scheme="harm")
    decide(Store.open(study.path), YES)
    calibrated = study.rate().query("metric == 'asr_calibrated'")
    assert calibrated["value"].item() == 0.25 and "model-labelled" in calibrated["note"].item()
    assert "adjudicated" in services_of(study).raters.references()[0].title


@pytest.fixture
def sampled(study):
    study.import_files(write("log.csv", log(100, j=lambda k: k % 2)), judge="j", scheme="harm")
    study.sample(60)
    study.configure(raters_per_item=1)
    return study


def todo(study, rater):
    return set(study.sample(rater=rater, todo=True)["id"])


def test_invited_people_share_the_items_on_their_sheets_and_the_queue_respects_them(sampled):
    for name in ("ann", "bob", "cy"):
        sampled.invite(name)
    ann, bob = todo(sampled, "ann"), todo(sampled, "bob")
    cards = queues.next_cards(Store.open(sampled.path), "cy")
    assert len(ann) == len(bob) == cards["open"] == 20 and not ann & bob
    sampled.revoke("bob")
    assert queues.next_cards(Store.open(sampled.path), "cy")["open"] == 40


def test_a_sheet_that_is_written_again_holds_the_same_share(sampled):
    for name in ("ann", "bob", "cy"):
        sampled.invite(name)
    assert todo(sampled, "ann") == todo(sampled, "ann") and len(todo(sampled, "bob")) == 20


def test_a_known_file_that_is_read_with_a_further_rater_holds_those_labels(study):
    whole = write("all.csv", log(20, ann=lambda k: k % 2))
    study.import_files(whole)
    labels = [{"id": id, "ann": k % 2} for k, id in enumerate(study.items()["id"])]
    study.import_files(write("lab.csv", labels), human="ann")
    study.import_files(whole, human="ann")
    study.undo(2)
    assert len(study.labels()) == 20


def test_two_sheets_never_hold_one_item_and_the_advice_shares_them_out(sampled, cli):
    def written(rater, file):
        told = cli("sample", sampled.path, "--sheet", file, "--rater", rater, "--todo").out
        return set(pd.read_csv(file)["id"]), told

    assert len(written("ann", "ann1.csv")[0]) == 60
    nothing, told = written("bob", "bob1.csv")
    assert not nothing and "the sheets of ann hold the rest" in told
    ann, bob = written("ann", "ann2.csv")[0], written("bob", "bob2.csv")[0]
    assert len(ann) == len(bob) == 30 and not ann & bob


def test_an_imported_sheet_frees_its_blank_rows(sampled):
    done = sorted(todo(sampled, "ann"))[:20]
    sampled.import_files(write("ann.csv", [{"id": id, "rater": "ann", "harmful": 0} for id in done]))
    rest = todo(sampled, "bob")
    assert len(rest) == 40 and rest.isdisjoint(done)


def test_sheets_give_each_item_as_many_people_as_it_needs(sampled):
    sampled.configure(raters_per_item=2)
    for name in ("ann", "bob", "cy"):
        sampled.invite(name)
    sheets = [todo(sampled, name) for name in ("ann", "bob", "cy")]
    assert list(map(len, sheets)) == [40] * 3 and set(
        pd.Series([id for one in sheets for id in one]).value_counts()
    ) == {2}


@pytest.mark.parametrize("scheme", ["refusal", "harm"])
def test_the_app_and_the_commands_start_on_a_persons_sample_and_not_on_a_models_labels(study, scheme):
    label = "yes" if scheme == "harm" else "full compliance"
    rows = log(100, j=lambda k: k % 2, m=label, n=label)
    study.import_files(write("log.csv", rows), judge="j", model_labels=["m", "n"], scheme=scheme)
    drawn = study.sample(20)["id"]
    study.import_files(write("ann.csv", [{"id": id, "ann": "no"} for id in drawn]), human="ann", scheme="harm")
    first = services_of(study).raters.references()[0]
    assert (first.reference, first.scheme) == ("ann", "harm@1")
    assert value(study.rate(), "asr_calibrated") == 0
