"""What commit d793291 stored wrongly is right after the upgrade. That release wrote the study, from test data."""

import pytest

from irisaudit.labeling import submissions
from irisaudit.store import Store
from irisaudit.view import View, design


@pytest.fixture
def study(old_study):
    return old_study(version="2-mistakes")


def test_a_panel_of_judges_no_longer_has_the_votes_of_an_undone_import(study):
    rates = study.rate().query("metric == 'asr'").set_index("rater")["value"]
    assert rates[["a", "b", "c", "panel"]].tolist() == [0.2] * 4


def test_a_conversation_that_was_left_below_the_threshold_is_to_be_judged_on(study):
    found = study.verdicts().query("rater == 'strongreject'")
    assert found[["id", "success", "score", "successful_turn"]].to_numpy().tolist() == [["c0", True, 0.875, 2]]
    assert "It scores 0.25" in found["transcript"].item()
    again = study.judge("strongreject", base_url="http://127.0.0.1:9/v1", where="attack=talk", dry_run=True)
    assert again["responses"].item() == 1


def test_a_practice_answer_is_told_from_a_decision_with_its_words(study):
    store = Store.open(study.path)
    for item, references in ((1, [True, True]), (2, [True, False])):
        submissions.remove_gold(store, item)
        assert study.ratings()["reference"].head(2).tolist() == references


def test_a_stored_sample_no_longer_names_a_score_that_split_nothing(study):
    assert design.planned(View.of(Store.open(study.path))).describe()[0].endswith("3 strata defined by attack.")
