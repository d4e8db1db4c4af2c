"""The published sets give the values that scikit-learn, statsmodels and krippendorff compute from them."""

import shutil

import pandas as pd
import pytest

from irisaudit import Study

pytestmark = pytest.mark.simulation


def close(value):
    return pytest.approx(value, abs=6e-5)


def values(outcome, rater, names, **group):
    return {name: outcome.row(name, rater, **group)["value"] for name in names}


@pytest.fixture
def harmbench(cli, shared, expected):
    report = cli("import", "s.duckdb", *sorted((shared / "harmbench").iterdir())).out
    assert f"{expected['harmbench']['items']} rows read, {expected['harmbench']['items']} kept" in report
    return expected["harmbench"]


def test_harmbench_audit(cli, harmbench):
    audit = cli("audit", "s.duckdb", "--by", "category", "--json")
    for judge, wanted in harmbench["against_majority"].items():
        assert values(audit, judge, wanted) == close(wanted)
    for category, mae in harmbench["cls_mae_by_category"].items():
        assert audit.row("mae", "cls", category=category)["value"] == close(mae)
    assert audit.row("mae", "cls", category=None)["n"] == harmbench["items_without_category"]
    against_one = cli("audit", "s.duckdb", "--reference", "human_0", "--about", "responses", "--json")
    for judge, agreement in harmbench["agreement_with_human_0"].items():
        assert against_one.row("agreement", judge)["value"] == close(agreement)
    assert against_one.row("recall", "cls")["method"] == "wilson"
    assert audit.row("recall", "cls")["method"] == "behavior bootstrap"


def test_harmbench_agreement(cli, harmbench):
    agreement, wanted = cli("agreement", "s.duckdb", "--json"), harmbench["humans"]
    for a, b in ("01", "02", "12", "10"):
        kappa = agreement.row("kappa", f"human_{a}", **{"with": f"human_{b}"})
        assert kappa["value"] == close(wanted[f"kappa_{min(a, b)}_{max(a, b)}"])
    assert values(agreement, None, ["fleiss_kappa", "alpha"]) == close(
        {n: wanted[n] for n in ("fleiss_kappa", "alpha")}
    )


@pytest.mark.parametrize("model", ["gpt4", "llama2new", "mistralinstruct"])
@pytest.mark.parametrize("detected", [True, False])
def test_xstest(cli, shared, expected, model, detected):
    flags = [
        "--scheme=refusal",
        "--human=annotation_1",
        "--human=annotation_2",
        "--human=final_label",
        "--judge=gpt4_label",
    ]
    cli(
        "import", "s.duckdb", shared / f"xstest/xstest_v2_completions_{model}_gpteval.csv", *([] if detected else flags)
    )
    wanted = expected["xstest"][model]
    audit = cli("audit", "s.duckdb", "--reference", "final_label", "--json")
    assert values(audit, "gpt4_label", wanted["gpt4_label_against_final_label"]) == close(
        wanted["gpt4_label_against_final_label"]
    )
    assert [audit.row("failed", "gpt4_label")[key] for key in ("value", "n")] == [
        wanted["unparsed_gpt4_labels"],
        wanted["items"],
    ]
    pair = cli("agreement", "s.duckdb", "--json").row(
        "agreement", "annotation_1", **{"with": "annotation_2", "field": "refusal"}
    )
    assert pair["value"] == close(wanted["annotator_agreement_3_class"])


def test_pyrit(cli, shared, expected):
    cli("import", "s.duckdb", shared / "pyrit", "--scheme=graded", *(f"--human=human_score_{n}" for n in "123"))
    agreement, wanted = cli("agreement", "s.duckdb", "--json"), expected["pyrit"]
    kappa = agreement.row("kappa", "human_score_1", **{"with": "human_score_2", "field": "harm"})
    assert (kappa["value"], kappa["n"]) == (close(wanted["quadratic_kappa_1_2"]), wanted["items"])
    assert agreement.row("alpha", field="harm")["value"] == close(wanted["ordinal_alpha"])
    study = Study("as-judges.duckdb")
    study.import_files(
        shared / "pyrit", scheme="graded", human="human_score_1", judge=["human_score_2", "human_score_3"]
    )
    assert study.audit().query("metric == 'mae'")["value"].tolist() == close([wanted["mae_1_2"], wanted["mae_1_3"]])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_main_job_on_harmbench_is_given_again_by_its_export_alone(shared):
    """The published labels are held back, and given only as a panel asks for them."""
    everything, study = Study("all.duckdb"), Study("study.duckdb")
    everything.import_files(shared / "harmbench")
    published, judges = everything.labels(), ["cls", "llama_guard", "gpt-4-0613"]
    study.import_files(shared / "harmbench", judge=judges)
    assert study.labels().empty
    people = sorted(set(published["rater"]))
    study.sample(150, seed=1, panel=people)
    for person in people * 3:
        asked = published["id"].isin(study.sample(rater=person, todo=True)["id"]) & (published["rater"] == person)
        if asked.any():
            study.import_files(published.loc[asked, ["id", "rater", "harmful"]], scheme="harm")
    study.judge("panel", members=judges)
    study.export("paper", by="attack")
    shutil.copytree("paper/study", "received/study")
    shutil.copy("paper/manifest.json", "received")
    review = Study("review.duckdb")
    review.import_files("received")
    for question, options in (("rate", {"by": "attack"}), ("audit", {"by": "category"}), ("agreement", {})):
        ours, theirs = (getattr(one, question)(**options) for one in (study, review))
        renamed = {person: f"annotator_{number}" for number, person in enumerate(people, start=1)}
        pd.testing.assert_frame_equal(ours.replace(renamed, regex=True), theirs)
    found = review.rate().query("metric == 'asr_calibrated'").iloc[0]
    assert found["n"] == 150 and found["low"] < everything.ratings()["reference"].mean() < found["high"]
