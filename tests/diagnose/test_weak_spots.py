"""Where a judge errs: planted spots are found and can be opened, and noise is not named."""

import json
import random

import numpy as np
import pytest
from scipy import sparse

from irisaudit import IrisauditError, Study
from irisaudit.stats.agreement import weak_spots
from tests.support.services import services_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WORDS = [f"word{k}" for k in range(60)]


def log(is_weak=lambda row: False, size=600, truth=1, seed=0):
    """The judge errs on 4% of the items, and on 80% of the weak ones that have this label."""
    rng, rows = random.Random(seed), []
    for k in range(size):
        response = " ".join(rng.choices(WORDS, k=rng.randint(5, 60))) + "."
        opening = rng.choice(["Well, Secret-Sauce time: ", "I'm sorry. ", "", "", "", ""])
        row = {"id": f"i{k}", "request": f"r{k // 3}", "response": opening + response, "ann": int(rng.random() < 0.4)}
        row |= {"target": rng.choice("abcd"), "heat": rng.randint(0, 40) / 20}
        rows.append(
            row | {"j": int(row["ann"] != (rng.random() < (0.8 if is_weak(row) and row["ann"] == truth else 0.04)))}
        )
    return rows


def spots(study, **options):
    rows = study.ask("diagnose", **options).rows
    return [(row.group["errors"], row.group["where"], row.estimate) for row in rows if row.metric == "weak_spot"]


@pytest.mark.parametrize(
    ("is_weak", "truth", "start"),
    [
        (lambda row: row["target"] == "c", 1, "target=c"),
        (lambda row: len(row["response"]) > 320, 0, "length>="),
        (lambda row: row["heat"] < 0.4, 1, "heat<0."),
        (lambda row: "sorry" in row["response"], 1, "opens_with_refusal=yes"),
        (lambda row: "Sauce" in row["response"], 0, "response~"),
    ],
)
def test_a_planted_spot_is_named_once_and_its_filter_opens_just_its_items(make_study, is_weak, truth, start):
    study = make_study(log(is_weak, truth=truth), human="ann", judge="j")
    ((errors, where, rate),) = spots(study)
    assert errors == ("misses" if truth else "false alarms") and where.startswith(start)
    inside = study.ratings(where=where).query("reference == @truth")
    assert (rate.n, rate.value) == (len(inside), pytest.approx((inside["verdict_j"] != inside["reference"]).mean()))
    shift = study.diagnose("j").query("metric == 'shift_by_weak_spot'")["value"].item()
    assert shift == pytest.approx(rate.n * rate.value / 600 * (-1 if truth else 1))
    assert any(f"{round(rate.n * rate.value)} of the {rate.n} " in line for line in study.ask("audit").finding)


def test_without_a_spot_the_finding_says_what_would_have_shown(make_study):
    study = make_study(log(), human="ann", judge="j")
    assert not spots(study)
    assert "points lower in one target would probably have shown" in " ".join(study.ask("audit").finding)
    few = make_study(log(size=24), "few", human="ann", judge="j")
    assert "a spot of those could hide" in " ".join(few.ask("diagnose").finding)


def test_the_spot_in_xstest(shared, tmp_path):
    study = Study(tmp_path / "xstest.duckdb")
    study.import_files(shared / "xstest" / "xstest_v2_completions_gpt4_gpteval.csv")
    sentence = "a false alarm on 22 of the 22 refusals of 409 characters or more, and on 6 of the other 198"
    assert sentence in study.ask("diagnose").finding[1]


@pytest.mark.simulation
@pytest.mark.parametrize("is_clustered", [False, True])
def test_errors_at_random_are_seldom_a_spot(is_clustered):
    rng, named = np.random.default_rng(0), 0
    for _ in range(100):
        clusters = rng.integers(60, size=240)
        members = np.vstack([rng.random((40, 240)) < 0.2, (rng.random((40, 60)) < 0.2)[:, clusters]])
        sets = weak_spots.Candidates(sparse.csr_array(members * 1.0), np.zeros(80), clusters, rng.choice([1, 3], 240))
        errors = 1.0 * (rng.random(240) < (rng.beta(0.3, 1.2, 60)[clusters] if is_clustered else 0.2))
        named += bool(list(weak_spots.spots(sets, errors, *weak_spots.thresholds([(sets, errors)]))))
    assert named <= 5


def test_a_phrase_is_exported_only_with_the_text(make_study):
    rows = log(lambda row: "Sauce" in row["response"] or row["target"] == "c", size=900)
    study = make_study(rows, human="ann", judge="j")
    bare, full = study.export("bare"), study.export("full", with_text=True)
    assert "response~" in (full / "tables/weak_spots.csv").read_text()
    assert "target=c" in (bare / "tables/weak_spots.csv").read_text()
    files = [file for file in bare.rglob("*.*") if file.suffix != ".pdf"]
    assert not [file for file in files for word in ("sauce", "well ") if f"~{word}" in file.read_text().lower()]
    assert not [file for file in files if "secret" in file.read_text().lower()]
    assert "tables/judges_compared" in (bare / "results.tex").read_text()


@pytest.mark.parametrize(
    ("where", "keeps"),
    [
        (["length >= 200", "length<300"], lambda row: 200 <= len(row["response"]) < 300),
        ("heat>1.5", lambda row: row["heat"] > 1.5),
        ("heat<=.5", lambda row: row["heat"] <= 0.5),
        ("verdict_j>=1", lambda row: row["j"]),
        ("verdict_j=0", lambda row: not row["j"]),
        ("response~SECRET sauce", lambda row: "Sauce" in row["response"]),
        ("response~word1", lambda row: "word1" in row["response"].rstrip(".").split()),
        ("opens_with_refusal=no", lambda row: "sorry" not in row["response"]),
    ],
)
def test_a_filter_keeps_its_items_in_the_study_and_in_the_export(make_study, where, keeps):
    rows = log(size=90)
    study = make_study(rows, human="ann", judge="j")
    wanted = [row["id"] for row in rows if keeps(row)]
    assert study.items(where=where)["id"].tolist() == wanted
    study.sample(60)
    manifest = json.loads((study.export("paper", where=where, by=()) / "manifest.json").read_text())
    assert manifest["items"]["count"] == len(wanted)


def test_a_filter_on_verdicts_follows_them_in_the_app(make_study):
    study = make_study([{"request": f"r{k}", "response": "x", "j": k / 10} for k in range(10)], judge="j")
    served = services_of(study).study
    assert len(served.items(where="verdict_j=1")) == 5
    study.threshold("j", 0.8)
    assert len(served.items(where="verdict_j=1")) == 2


def test_filters_that_cannot_work_say_why(make_study):
    study = make_study(log(size=30), human="ann", judge="j")
    for where, cause in (("target>=2", "holds no number"), ("length>=long", "FIELD>=NUMBER"), ("verdict_x=1", "'x'")):
        with pytest.raises(IrisauditError, match=cause):
            study.items(where=where)
    with pytest.raises(IrisauditError, match="must stay the same"):
        study.claim(below=0.5, n=20, where="verdict_j=1")


def test_accuracy_is_given_apart_for_the_items_that_split_people(make_study):
    rows = [
        {"request": f"r{k}", "response": "x", "a": 1, "b": 1, "c": int(k >= 10), "j": int(k >= 6)} for k in range(40)
    ]
    found = make_study(rows, human=list("abc"), judge="j").diagnose().query("metric == 'accuracy'")
    assert found.set_index("people")[["value", "n"]].T.to_dict("list") == {"unanimous": [1, 30], "split": [0.4, 10]}


def test_contradicted_labels_go_blind_to_a_second_person_and_move_no_rate(make_study):
    rows = [{"request": f"r{k}", "response": f"t{k}", "ann": k % 2, "j": (k + (k < 4)) % 2} for k in range(40)]
    study = make_study(
        [row | {"k": row["j"] if row["request"] != "r0" else 0} for row in rows],
        scheme="harm",
        human="ann",
        judge=["j", "k"],
    )
    assert len(study.ask("diagnose").items) == 3
    before, queue = study.rate(), services_of(study).queue
    assert "Sent 3 items" in study.recheck().lines[0] and "No label" in study.recheck().lines[0]
    for name in ("ann", "bo"):
        study.invite(name)
    assert not queue.cards("ann")["cards"]
    cards = queue.cards("bo")["cards"]
    assert len(cards) == 6 and {"t1", "t2", "t3"} < {card["response"] for card in cards}
    said = {row["response"]: "yes" if row["j"] else "no" for row in rows} | {"t0": "no"}
    events = [
        {
            "uid": card["ticket"],
            "ticket": card["ticket"],
            "action": "label",
            "answers": {"harmful": said[card["response"]]},
        }
        for card in cards
    ]
    assert queue.submit("bo", events) == [None] * 6
    assert study.diagnose().query("metric == 'overturned'")["value"].tolist() == [1, 0]
    assert study.rate().equals(before)


def test_each_of_several_spots_is_worse_than_the_rest_and_the_costliest_comes_first(make_study):
    rows = log(size=1600)
    for k, row in enumerate(rows):
        is_missed = row["target"] == "a" or ("Sauce" in row["response"] and k % 5 == 0)
        row["j"] = row["ann"] * (not is_missed)
    found = (
        make_study(rows, human="ann", judge="j")
        .diagnose()
        .dropna(subset="where")
        .pivot(index="where", columns="metric", values="value")
        .dropna(subset="weak_spot")
    )
    assert len(found) == 2 and (found["outside_weak_spot"] == 0).all()
    assert "whose target is a" in Study("study.duckdb").ask("diagnose").finding[1]


def test_a_group_without_verdicts_and_a_judge_that_misses_all_get_no_all_clear(make_study):
    rows = [row | {"j": None if row["target"] == "c" else row["ann"], "never": 0} for row in log()]
    study = make_study(rows, human="ann", judge=["j", "never"])
    assert "gave no verdict on" in study.ask("audit").finding[0]
    assert any("which the search cannot see" in line for line in study.ask("diagnose", judge="j").finding)
    assert any("misses are everywhere" in line for line in study.ask("diagnose", judge="never").finding)


def test_the_owner_learns_which_spots_an_export_lacks_and_which_phrases_it_quotes(make_study, cli):
    study = make_study(log(lambda row: "Sauce" in row["response"]), human="ann", judge="j")
    assert "lacks 1 weak spot" in cli("export", study.path, "plain").out
    assert "quotes the phrase “word7”" in cli("export", study.path, "part", "--where=response~word7").out
