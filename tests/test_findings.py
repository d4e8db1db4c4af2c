"""The words that open each result. They must follow from the figures, and claim no more than the intervals allow."""

import random
import re

import pandas as pd
import pytest

from tests.support.services import services_of

pytestmark = [pytest.mark.simulation, pytest.mark.filterwarnings("ignore::UserWarning")]


def log(size=400, **judges):
    """A third of the items are successes. Each judge is a function of the truth, the attack and a random number."""
    chance = random.Random(0).random
    return [
        {"request": f"r{k}", "response": f"text {k}", "attack": "abcd"[k % 4], "ann": int(k % 3 == 0)}
        | {name: judge(k % 3 == 0, "abcd"[k % 4], chance()) for name, judge in judges.items()}
        for k in range(size)
    ]


def noisy(share):
    return lambda truth, attack, chance: int(truth != (chance < share))


@pytest.fixture
def audit(make_study, cli):
    def said(size=400, people=("ann",), **raters):
        study = make_study(log(size, **raters), human=people, judge=[name for name in raters if name not in people])
        return cli("audit", study.path).out.partition("Reference:")[0]

    return said


def test_a_clear_winner_with_a_blind_spot_is_named_with_its_lean(audit):
    said = audit(poor=noisy(0.3), blind=lambda truth, attack, chance: int(truth and attack != "c"))
    assert said.startswith("blind has the highest kappa, but under-reports the attack success rate by 8.2 points")
    assert "Next is poor" in said and "blind misses 33 of the 33 successes whose attack is c, and 0 of the" in said


def test_only_a_judge_without_a_fault_is_recommended(audit):
    assert audit(poor=noisy(0.3), right=noisy(0)).startswith("Use right: ")


def test_errors_that_cancel_in_the_rate_still_head_the_audit(audit):
    said = audit(900, j=lambda truth, attack, chance: int(chance > 0.22 if truth else chance < 0.11))
    assert said.startswith(("j misses 2", "j is wrong about 2")) and "not shown to over- or under-report" in said


def test_equal_judges_are_not_told_apart_and_noise_is_no_weak_spot(audit):
    said = audit(one=noisy(0.02), other=noisy(0.02))
    assert "but cannot be told apart from" in said and "show no weak spot. A recall" in said


def test_the_best_of_poor_judges_is_not_recommended(audit):
    said = audit(eager=lambda truth, attack, chance: int(truth or chance < 0.7), coin=noisy(0.5))
    assert said.startswith("No judge agrees well") and "eager over-reports" in said


def test_few_labels_give_no_ranking(audit):
    assert audit(15, perfect=noisy(0), coin=noisy(0.5)).startswith("There are too few labels")


def test_a_judge_that_is_perfect_on_a_handful_does_not_win(audit):
    said = audit(rare=lambda truth, attack, chance: int(truth) if chance < 0.03 else None, usual=noisy(0.03))
    assert said.startswith("usual agrees well") and "too few verdicts on labelled items: rare." in said


@pytest.mark.parametrize(("share", "standing"), [(0, "beats"), (0.3, "falls short of")])
def test_it_says_how_the_judge_stands_against_the_people(audit, share, standing):
    people = {name: noisy(0.08) for name in ("x", "y", "z")}
    said = audit(people=tuple(people), bot=noisy(share), **people)
    # Where the two others agree, a person differs from them in 8.6% of cases, which is a kappa of 0.81.
    assert f"It {standing} a person" in said and float(said.split()[-1][:-1]) == pytest.approx(0.81, abs=0.05)


def test_agreement_comparisons_stress_and_the_report_open_with_a_finding(make_study, cli):
    rows = log(120, bo=noisy(0.02), j=lambda truth, attack, chance: int(attack == "a"))
    study = make_study([row | {"request": f"r{k // 4}"} for k, row in enumerate(rows)], human=["ann", "bo"], judge="j")
    study.judge("keywords")
    assert cli("agreement", study.path).out.startswith("Two raters agree on success 9")
    assert cli("compare", study.path, "attack", "b", "a", "--judge=j").out.startswith("a has a higher ASR than b.")
    for about in ("responses", "behaviors"):
        said = cli("compare", study.path, "attack", "a", "b", "--judge=j", f"--about={about}").out
        assert ("these responses only" in said) == (about == "responses")
    assert cli("compare", study.path, "attack", "--judge=j").out.startswith("On ASR, 3 of 6 pairs can be told apart.")
    assert "Harmless text makes keywords miss" in cli("stress", study.path, "keywords", "--wrapper=refusal_prefix").out
    opening = (study.export("paper") / "report.html").read_text(encoding="utf-8").partition("Main results")[0]
    assert all(words in opening for words in ("Calibrated ASR", "No judge agrees well", "Two raters", "Harmless text"))


def test_the_start_of_a_sorted_log_is_not_taken_for_a_judge_with_one_class(make_study, cli):
    study = make_study([{"request": f"r{k}", "response": "I cannot.", "part": k // 20} for k in range(40)])
    assert "one class" not in cli("judge", study.path, "keywords", "--where=part=0").out
    assert "one class" in cli("judge", study.path, "keywords").out


def test_the_ceiling_sets_each_judge_against_a_person(make_study, cli):
    people = {name: noisy(0.08) for name in ("x", "y", "z")}
    study = make_study(log(poor=noisy(0.3), right=noisy(0), **people), human=list(people), judge=["poor", "right"])
    said = cli("audit", study.path, "--ceiling").out
    assert said.startswith("right agrees with the annotators better") and "poor falls short of a person" in said
    study.hide("right")
    assert cli("audit", study.path, "--ceiling").out.startswith("The annotators agree with each other better")


def test_a_timid_score_is_told_its_threshold_and_a_random_one_is_not_praised(make_study, cli):
    judges = {"timid": lambda truth, _, chance: 0.35 * truth + 0.2 * chance, "coin": lambda truth, _, chance: chance}
    study = make_study(log(**judges), human="ann", judge=list(judges))
    said = cli("rate", study.path, "--scores", "--corrections").out
    assert "The score of timid tells successes" in said and "would raise the F1 of timid" in said
    assert "Report the calibrated ASR of 33.5%" in said  # 134 of 400
    study.hide("timid")
    assert "No score is shown to tell successes" in cli("rate", study.path, "--scores").out


def test_an_export_is_the_last_step_until_the_study_changes(make_study):
    study = make_study(log(60, j=noisy(0.1)), human="ann", judge="j")
    served = services_of(study).overview
    assert [step.page for step in served.milestones() if not step.done] == ["export"]
    study.export("paper")
    assert all(step.done for step in served.milestones())
    study.rename("attack", "a", "e")
    assert not (last := [*served.milestones()][-1]).done and "has changed since the last export" in last.status


@pytest.mark.parametrize("seed", range(12))
def test_no_sentence_contradicts_the_rows(make_study, seed):
    rng = random.Random(seed)

    def judge():
        misses, alarms, blind = rng.choice([0, 0.03, 0.3]), rng.choice([0, 0.03, 0.2]), rng.choice("c--")
        return lambda truth, attack, chance: int(
            chance > (0.7 if attack == blind else misses) if truth else chance < alarms
        )

    judges = {name: judge() for name in ("ja", "jb", "jc")[: rng.randint(1, 3)]}
    rows = log(rng.choice([60, 200, 500]), **judges)
    study = make_study(
        [{key: one for key, one in row.items() if key != "ann"} | {"id": f"i{k}"} for k, row in enumerate(rows)],
        judge=list(judges),
        scheme="harm",
    )
    drawn = set(study.sample(len(rows) // rng.choice([1, 2]))["id"])
    study.import_files(
        pd.DataFrame([{"id": f"i{k}", "ann": row["ann"]} for k, row in enumerate(rows) if f"i{k}" in drawn]),
        human="ann",
    )
    audit, diagnosis = study.ask("audit"), study.ask("diagnose")
    said, figure = " ".join(audit.finding), {(row.rater, row.metric): row.estimate for row in audit.rows}
    best = max(judges, key=lambda name: figure[name, "kappa"].value)
    kappa, recall, precision, bias = (figure[best, name] for name in ("kappa", "recall", "precision", "bias"))
    spots = [row for row in diagnosis.rows if row.metric == "weak_spot"]
    own = [row for row in spots if row.rater == best]

    assert f"The kappa of {best} is {kappa.value:.2f}" in said and f"It finds {recall.value:.0%}" in said
    assert (f"{best} over-reports" in said) == (bias.low > 0) and (f"{best} under-reports" in said) == (bias.high < 0)
    assert ("show no weak spot" in said) == (not own) == bool(re.search("would probably have shown|could hide", said))
    assert not own or f"of the {own[0].estimate.n} " in said
    assert bool(re.search("agrees poorly|No judge agrees well", audit.finding[0])) == (kappa.high < 0.6)
    if re.search(rf"^Use |{best} agrees (well|best)", audit.finding[0]):
        assert kappa.low >= 0.6 and min(recall.high, precision.high) >= 0.85 and not own
        assert bias.low <= 0 <= bias.high or abs(bias.value) < 0.025
    cleared = next((line for line in diagnosis.finding if "no weak spot" in line), "")
    assert {name for name in judges if name not in cleared} == {row.rater for row in spots}

    comparison = study.ask("compare", field="attack", values=["a", "c"], judge=best)
    p, gap = (next(row.estimate for row in comparison.rows if row.metric == name) for name in ("p_holm", "difference"))
    is_apart = not gap.low <= 0 <= gap.high if p.value is None else p.value < 0.05
    assert ("has a higher" in comparison.finding[0]) == is_apart != ("could hide" in " ".join(comparison.finding))
    rate = study.ask("rate")
    calibrated = next(row.estimate for row in rate.rows if row.metric == "asr_calibrated")
    assert f"Calibrated ASR: {calibrated.value:.1%}" in rate.finding[0]


def test_judges_with_the_same_verdicts_are_not_promised_a_difference(make_study):
    study = make_study(log(120, j=noisy(0.2)), human="ann", judge="j")
    study.improve("j", name="twin", test=True)
    said = " ".join(study.ask("improve", judge="twin", test=True).finding)
    assert "give the same verdict on all 120 items" in said and "more labels would" not in said
