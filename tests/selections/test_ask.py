"""`Study.ask`, and what comes from a question's declaration."""

import inspect
import json

import pandas as pd
import pytest

import irisaudit
from irisaudit import IrisauditError, Study
from irisaudit.analyses import registry
from irisaudit.store import Store
from irisaudit.tuning import lineage

pytestmark = [pytest.mark.simulation, pytest.mark.filterwarnings("ignore::UserWarning")]
NEEDED = {"compare": {"field": "judge"}, "check": {"judge": "plain", "min": {"kappa": 0.1}}}


@pytest.mark.parametrize("name", sorted(set(registry.QUESTIONS) - {"agreement"}))
def test_a_question_only_reads(demo, name, monkeypatch):
    monkeypatch.setattr(Store, "write", lambda store: pytest.fail("It wrote to the study."))
    section = demo.ask(name, **NEEDED.get(name, {}))
    assert section.finding or name == "improve"


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("audt", {}, "no question 'audt'. Did you mean 'audit'"),
        ("audit", {"celing": True}, "no option 'celing'. Did you mean 'ceiling'"),
        ("compare", {"by": "attack", "field": "attack"}, "no option 'by'"),
        ("compare", {}, "needs its option field"),
        ("compare", {"field": "attack", "on": "joy"}, "no rate or metric 'joy'"),
        ("check", {"judge": "eager", "min": 0.7}, "min takes a number for each name"),
        ("check", {"judge": "eager", "min": {"kappa": [0.7]}}, "min takes a number for each name"),
        ("rate", {"table": True}, "needs two fields"),
        ("tradeoff", {}, "No judge has been tested"),
    ],
)
def test_a_mistake_in_a_question_is_named(sampled, name, options, said):
    with pytest.raises(IrisauditError, match=said):
        sampled.ask(name, **options)


def test_a_method_gives_the_rows_of_its_section_which_also_has_the_finding_tables_and_charts(sampled):
    section = sampled.ask("rate", by="attack", scores=True)
    assert section.to_frame().equals(sampled.rate(by="attack", scores=True))
    assert section.finding[0].startswith("Calibrated ASR") and section.finding[0] in repr(section)
    assert {"rates", "scores"} <= {one.name for one in section.tables} & {one.name for one in section.charts}
    assert list(inspect.signature(sampled.compare).parameters)[:3] == ["field", "values", "judge"]
    with pytest.raises(TypeError, match="celing"):
        sampled.audit(celing=True)


def test_a_section_draws_itself_in_a_notebook_and_users_text_stays_text(make_study):
    name = "<img src=x onerror=alert(1)> $a$"
    study = make_study([{"request": f"r{k}", "response": "x", "attack": name, "j": k % 2} for k in range(8)], judge="j")
    section = study.ask("rate", by="attack")
    page = section._repr_html_()
    assert page.count("<table>") == len(section.tables) and page.count("<img") == len(section.charts) > 0
    assert section.finding[0] in page and "&lt;img src=x" in page


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("audit", {}),
        ("audit", {"ceiling": True}),
        ("rate", {"scores": True}),
        ("compare", {"field": "judge", "on": "kappa"}),
        ("check", {"judge": "both", "min": {"kappa": 0.1}}),
        ("improve", {"judge": "both", "test": True}),
    ],
)
def test_every_question_that_scores_a_tuned_judge_counts_one_look(sampled, tmp_path, name, options):
    study = Study(sampled.backup(tmp_path / "copy.duckdb"))
    study.improve("eager", name="both", combine="graded")
    study.ask("rate")
    assert study.ask("audit", brief=True).finding
    with pytest.raises(IrisauditError):
        study.check("both", min={"kapa": 0.5})
    assert not lineage.looks(Store.open(study.path))
    for _ in range(2):
        study.ask(name, **options)
    assert len(lineage.looks(Store.open(study.path))) == 1


def test_the_export_takes_a_questions_options_and_its_rebuild_gives_the_command(sampled, cli, tmp_path):
    flags = ["--by=attack", "--compare=attack", "--about=responses", "--set=compare.judge=eager"]
    assert cli("export", sampled.path, "paper", *flags).status == 0
    asked = sampled.compare("attack", judge="eager", about="responses")
    assert asked["value"].tolist() == pytest.approx(
        pd.read_csv("paper/numbers/compare_attack.csv")["value"].tolist(), nan_ok=True
    )
    assert json.loads((tmp_path / "paper/manifest.json").read_bytes())["options"]["choices"] == {
        "compare.judge": "eager"
    }
    assert " ".join(flags) in cli("import", "again.duckdb", "paper").out
    assert "Did you mean 'compare.judge'" in cli("export", sampled.path, "other", "--set=compare.juge=eager").error
    assert "no judge" in cli("export", sampled.path, "other", "--compare=attack", "--set=compare.judge=nobody").error
    assert "--compare FIELD" in cli("export", sampled.path, "other", "--set=compare.judge=eager").error


def test_the_public_names_show():
    assert "Study" in dir(irisaudit) and {"ask", "audit", "rate", "tradeoff"} <= set(dir(Study))
