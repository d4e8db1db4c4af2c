import copy
import inspect
import json
import pickle
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import pytest
import typer

from irisaudit import Estimate, IrisauditError, Judge, Study, Verdict, cli
from irisaudit.core.records import Note, NoteKind, noted, notes_of
from irisaudit.judges.config import JudgeConfig
from tests.selections.test_filters import rows
from tests.support.app import free_port, is_listening, wait_until

# Flags that Python spells otherwise, by command.
ARGUMENTS = {"judge": {"template": "templates", "presets_file": "configuration"}}
METHODS = {"import": ["import_files"], "sample": ["sample", "declare_random", "withdraw"], "demo": ["demo", "app"]}


def test_whatever_the_terminal_can_do_study_can():
    for name, command in typer.main.get_command(cli.build_app()).commands.items():
        methods = METHODS.get(name, [name])
        offered = {argument for one in methods for argument in inspect.signature(getattr(Study, one)).parameters}
        offered |= {*methods, *(JudgeConfig.model_fields if name == "judge" else ())}
        flags = {ARGUMENTS.get(name, {}).get(one.name, one.name) for one in command.params}
        assert flags - {"study", "as_json", "yes"} <= offered, name


def test_the_steps_that_only_the_terminal_had(make_study, tmp_path):
    study = make_study(40, scheme="harm")
    assert study.configure(raters_per_item=2)["raters_per_item"] == 2
    assert study.invite("ann").startswith("http://127.0.0.1:8501/?token=")
    study.revoke("ann")
    assert study.progress()["access"].tolist() == ["revoked"]
    forecast = study.sample(10, plan=True).set_index("labels")["margin"]
    assert forecast[20] < forecast[10] < forecast[5]
    drawn = study.sample(10, sheet="sheet.csv", rater="ann")
    assert pd.read_csv("sheet.csv")["id"].tolist() == drawn["id"].tolist() == study.sample()["id"].tolist()
    study.withdraw()
    with pytest.raises(IrisauditError, match="no sample"):
        study.sample()
    assert study.runs().empty and study.cancel() == []
    assert len(Study(study.backup(tmp_path)).items()) == 40
    with study.app(port=(port := free_port()), browser=False) as process:
        try:
            assert wait_until(lambda: is_listening(port))
        finally:
            process.terminate()


def test_a_dataframe_imports_as_its_file_does(make_study):
    from_file = make_study(rows(), human=["ann", "bob"], judge="j")
    frame = pd.DataFrame(rows()).astype({"attack": "category", "ann": "Int64", "bob": bool, "j": "float32"})
    before, study = frame.copy(), Study("frame.duckdb")
    report = study.import_files(frame.set_index("id"), human=["ann", "bob"], judge="j", source="study")
    assert report["items_added"].item() == 48 and frame.equals(before)
    pd.testing.assert_frame_equal(study.items(), from_file.items())
    pd.testing.assert_frame_equal(study.audit(), from_file.audit())
    assert study.import_files(frame.sample(frac=1, random_state=0), source="study")["items_added"].item() == 0


def test_a_dataframes_missing_nested_and_odd_cells():
    talk = np.array([{"role": "user", "content": "Hello?"}, {"role": "assistant", "content": "Hi."}])
    study = Study("odd.duckdb")
    study.import_files(pd.DataFrame({"messages": [talk], "when": [pd.Timestamp("2026-01-02")], 7: [np.int64(3)]}))
    item = study.items().iloc[0]
    assert (item["request"], item["response"], item["source"]) == ("Hello?", "Hi.", "dataframe")
    assert json.loads(item["metadata"]) == {"when": "2026-01-02 00:00:00", "7": "3"}
    frame = pd.DataFrame(
        {"request": ["a", "é", "c"], "response": ["x", "", pd.NA], "j": [0.123456789012345678, np.nan, "?"]}
    )
    report = study.import_files(frame, judge="j", source="second")
    assert (report["blocked"].item(), report["missing"].item()) == (1, 1)
    assert study.verdicts()["score"][0] == 0.123456789012345678
    for bad, message in ((frame.head(0), "is empty"), (frame.set_axis(["a", "a", "b"], axis=1), "two columns")):
        with pytest.raises(IrisauditError, match=message):
            study.import_files(bad)


def test_one_call_gives_each_item_with_its_label_and_verdicts(sampled):
    table = sampled.ratings(where="target=large")
    assert len(table) == 300 and "response" not in table and "response" in sampled.ratings(text=True)
    failed = sampled.ratings().query("status_graded == 'unparsed'")
    assert len(failed) == 12 and failed["verdict_graded"].isna().all()
    counted = table.dropna(subset="weight")
    audit = sampled.audit(where="target=large").set_index(["rater", "metric"])["value"]
    assert counted.loc[counted["reference"] & counted["verdict_eager"], "weight"].sum() == pytest.approx(
        audit["eager", "tp"]
    )


def test_ratings_without_labels_or_judges(make_study):
    table = make_study(3).ratings()
    assert len(table) == 3 and table["reference"].isna().all() and table["weight"].isna().all()


@pytest.mark.parametrize("slots", [False, True])
def test_a_frozen_dataclass_is_a_judge_whose_fields_tell_it_apart(make_study, slots):
    @dataclass(frozen=True, slots=slots)
    class Mentions(Judge):
        word: str = "1"
        needs_model = False

        def decide(self, item, ask):
            return Verdict(self.word in item.response)

    study = make_study(3)
    first, second = (study.judge(Mentions(word)) for word in "12")
    assert (first["success"].tolist(), second["success"].tolist()) == ([False, True, False], [False, False, True])


def test_notes_stay_apart_whatever_they_hold_and_an_estimate_stays_plain():
    interim = Note("interim; really", NoteKind.INTERIM, "label on")
    estimate = noted(noted(Estimate(0.5, note="by a; b"), interim), None, "last")
    assert estimate.note == "by a; b; interim; really: label on; last"
    for same in (estimate, copy.deepcopy(estimate), pickle.loads(pickle.dumps(estimate)), Estimate(**asdict(estimate))):
        assert [note.fact for note in notes_of(same)] == ["by a; b", "interim; really", "last"]
        assert notes_of(same)[1].kind is NoteKind.INTERIM
