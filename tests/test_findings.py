"""The words that open each result. They must follow from the figures, and claim no more than the intervals allow."""

import random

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
    assert said.startswith("Use blind: ") and "Next is poor" in said
    assert "blind under-reports the attack success rate by 8.2 points" in said  # 33 of 400
    assert "weakest on the attack c: right on 67%" in said


def test_equal_judges_are_not_told_apart_and_noise_is_no_weak_spot(audit):
    said = audit(one=noisy(0.05), other=noisy(0.05))
    assert "but cannot be told apart from" in said and "no weak spot by attack" in said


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
    assert not (last := served.milestones()[-1]).done and "has changed since the last export" in last.status
