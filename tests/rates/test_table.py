"""The attack × target table: its pooled rates, its forecasts, its comparisons and its place in an export."""

import base64
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from irisaudit import IrisauditError, Study, stats
from irisaudit.analyses import agreement
from irisaudit.core import spreadsheet
from irisaudit.report.export import bundle, folder
from irisaudit.report.render import latex
from irisaudit.report.tables import ResultTable
from irisaudit.view import Workspace
from tests.rates.support import World, crossed_rows
from tests.rates.test_export import compiled

pytestmark = pytest.mark.simulation

FIELDS = ("attack", "target")


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    (rows, truth), place = crossed_rows(), tmp_path_factory.mktemp("crossed")
    (place / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    world = World(Study(place / "study.duckdb"), truth)
    world.study.import_files(place / "log.jsonl", judge=["eager", "graded"], scheme="harm")
    world.study.sample(120, by=FIELDS)
    for person in ("ann", "bo"):
        world.label(world.drawn(), person)
    return world


@pytest.fixture
def unlabelled(make_study):
    rows, truth = crossed_rows()
    return World(make_study(rows, judge=["eager", "graded"], scheme="harm"), truth)


@pytest.fixture(scope="module")
def files(labelled):
    return bundle.build(Workspace(labelled.path), by=FIELDS, compare="attack").files


def test_every_group_has_a_pooled_row_that_equals_the_statistic(cli, labelled):
    said = cli("rate", labelled.path, "--by", "attack", "--by", "target", "--json")
    groups = {
        metric: [row["group"] for row in said.rows if row["metric"] == metric]
        for metric in ("asr_pooled", "asr_calibrated")
    }
    assert groups["asr_pooled"] == groups["asr_calibrated"] and len(groups["asr_pooled"]) == 1 + 3 + 2 + 6
    items, sample = labelled.study.items(text=False), labelled.plan.sample
    scores = labelled.study.verdicts(text=False).pivot(index="id", columns="rater", values="score").loc[items["id"]]
    labels = [labelled.truth[id] for id in labelled.drawn()]
    for (attack, target), found in stats.estimate_table(
        sample, labels, scores, [items[name] for name in FIELDS]
    ).items():
        row = said.row("asr_pooled", attack=attack, target=target)
        assert (row["value"], row["high"]) == pytest.approx((found.value, found.high), abs=0.02)
        assert "on average over the groups" in row["note"]
    assert not [row for row in cli("rate", labelled.path, "--json").rows if row["metric"] == "asr_pooled"]
    new = cli("rate", labelled.path, "--by", "attack", "--about", "behaviors", "--json").row("asr_pooled", attack="a")
    assert new["value"] and new["low"] is None and "no interval about new behaviours" in new["note"]


def test_a_filter_pools_its_own_items_and_a_panel_its_majority(unlabelled):
    study = unlabelled.study
    assert study.rate(by="attack").query("metric == 'asr_pooled'")["note"].str.contains("no labels").all()
    study.sample(150, panel=["x", "y", "z"])
    for person in "xyz":
        unlabelled.label(unlabelled.drawn(), person)
    truth = study.items(text=False).assign(truth=lambda items: items["id"].map(unlabelled.truth))
    for where, part in ((None, truth), ("target=large", truth.query("target == 'large'"))):
        rows = (
            study.rate(by="attack", where=where).query("metric == 'asr_pooled' and attack.notna()").set_index("attack")
        )
        wanted = part.groupby("attack")["truth"].mean()
        assert (rows["low"] <= wanted + 0.02).all() and (wanted - 0.02 <= rows["high"]).all()


def test_the_plan_forecasts_cells_and_comparisons_and_finds_the_labels_for_a_margin(cli, unlabelled, labelled):
    study = unlabelled.study
    plan = study.sample(120, by=FIELDS, plan=True).set_index("labels").loc[120]
    assert plan["margin"] < plan["margin_per_pooled_cell"] < plan["margin_per_cell"]
    cells = labelled.study.rate(by=FIELDS).query("metric == 'asr_calibrated' and attack.notna() and target.notna()")
    assert plan["margin_per_cell"] == pytest.approx((cells["high"] - cells["low"]).mean() / 2, rel=0.35)
    gaps = labelled.study.compare("attack", about="responses").query("metric == 'difference'")
    assert plan["margin_between_attack"] == pytest.approx((gaps["high"] - gaps["low"]).mean() / 2, rel=0.35)

    needed = study.sample(margin=8).set_index("for")["labels"]
    n = int(needed["the whole rate"])
    assert n < needed["difference by attack"] and unlabelled.plan is None
    margins = study.sample(n, plan=True).set_index("labels")["margin"]
    assert 0.07 < margins[n] <= 0.08
    assert "percentage points" in cli("sample", study.path, "--margin", "0.05").error
    assert "Leave out -n" in cli("sample", study.path, "--margin", "5", "-n", "50").error


def test_a_samples_labels_give_p_values_that_agree_with_their_intervals(labelled):
    found = {about: labelled.study.compare("attack", about=about) for about in ("responses", "behaviors")}
    for rows in found.values():
        gaps, p, holm = (rows[rows["metric"] == metric].reset_index() for metric in ("difference", "p", "p_holm"))
        assert ((p["value"] < 0.05) == ((gaps["low"] > 0) | (gaps["high"] < 0))).all()
        assert holm["value"].min() == pytest.approx(3 * p["value"].min()) and holm["value"].min() < 0.05
    these, new = (rows.query("metric == 'p'")["value"].to_numpy() for rows in found.values())
    assert (these <= new).all() and (these < new).any()


def test_a_comparison_without_labels_says_so_and_an_unfinished_one_is_interim(cli, unlabelled):
    study = unlabelled.study
    study.sample(90, by=FIELDS)
    assert "no labels yet" in cli("compare", study.path, "attack").error
    attack = study.items(text=False).set_index("id")["attack"]
    unlabelled.label([id for id in unlabelled.drawn()[:12] if attack[id] == "a"])
    said = cli("compare", study.path, "attack", "b", "c").out
    assert "too few labels" in said and "tell" not in said
    unlabelled.label(unlabelled.drawn()[:40])
    gaps = study.compare("attack").query("metric == 'difference'")
    assert gaps["value"].notna().all() and gaps["note"].str.contains("interim: 40 of 90").all()
    assert study.rate(by=FIELDS).query("metric == 'asr_pooled'")["note"].str.contains("interim").all()


def table(files, name):
    return pd.read_csv(io.BytesIO(files[f"tables/{name}.csv"]), dtype=str)


def test_the_export_opens_with_attacks_as_rows_and_targets_as_columns(labelled, files):
    plain, pooled = (table(files, f"{name}_by_attack_x_target") for name in ("asr", "asr_pooled"))
    assert list(plain) == ["attack", "large", "small", "(all)"] and list(plain["attack"]) == ["a", "b", "c", "(all)"]
    value = labelled.study.rate(by=FIELDS).query("metric == 'asr_calibrated' and attack == 'c' and target == 'small'")
    assert plain["small"][2].startswith(f"{100 * value['value'].item():.1f} [")
    assert list(pooled["estimate"][:2]) == ["pooled", "calibrated"] and pooled["small"][5] == plain["small"][2]
    assert list(table(files, "rates_by_attack")["pooled ASR %"][1:]) == list(pooled["(all)"][:6:2])
    assert "on average over the groups" in files["tables/asr_pooled_by_attack_x_target.tex"].decode()
    body, appendix = files["report.html"].decode().split('<h2 id="appendix">')
    shown = re.findall(r'"notes">((?:tables|figures)/\w+)<', body)
    assert shown[0] == "tables/asr_pooled_by_attack_x_target" and len(shown) <= 5 and "tables/strata" in appendix


def test_a_papers_text_is_in_words_and_claims_only_what_was_done(files):
    for name in (name for name in files if name.startswith("tables/") and name.endswith(".tex")):
        text = re.sub(r"\\label\{.*?\}", "", files[name].decode())
        assert not re.search(r"judge\)|\(person\)|(?<!annotator)\\_", text), name
    methods = files["methods.txt"].decode()
    assert not re.search("PPI|Rogan|HarmBench|plainly|and by the|McNemar", methods) and "logistic regression" in methods
    assert "AUC" in files["methods_appendix.tex"].decode() and "PPI" not in files["methods_appendix.tex"].decode()


def test_every_reference_is_complete():
    entries = Path(latex.__file__).with_name("references.bib").read_text().split("\n\n")
    for entry in entries:
        assert all(f"  {field} = " in entry for field in ("author", "title", "year")) and "others" not in entry
        assert re.search("journal|booktitle|howpublished|publisher", entry)


def test_a_paper_in_another_folder_compiles_from_the_export(files):
    folder.write(Path("audit"), files)
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\newcommand{\ExportFolder}{audit/}\begin{document}"
        r"\input{audit/methods}\input{audit/results}\end{document}"
    )
    assert "Output written" in compiled("paper.tex")


def test_a_table_of_many_targets_continues_with_its_attacks_repeated():
    shown = pd.DataFrame([["gcg", *range(14)]], columns=["attack", *(f"t{k}" for k in range(14))]).astype(str)
    text = latex.table(ResultTable("t", "Wide.", shown, key_columns=1))
    assert text.count("gcg") == 3 and re.findall(r"\bt\d+", text) == list(shown)[1:]


def test_negative_numbers_stay_numbers_and_formulas_do_not(files):
    assert table(files, "compare_attack")["difference"].str.match(r"-\d").all()
    assert [spreadsheet.guard_figure(text) for text in ("-0.25", "-1+cmd|x", "-2 [A1]")] == [
        "-0.25",
        "'-1+cmd|x",
        "'-2 [A1]",
    ]


def test_a_section_that_cannot_be_computed_leaves_a_note(cli, make_world, monkeypatch):
    def refuse(view):
        raise IrisauditError("It has too many raters.")

    monkeypatch.setattr(agreement, "_for_paper", refuse)
    world = make_world(20)
    said = cli("export", world.path, "paper", "--compare", "attack")
    assert said.status == 0 and "Compare is left out. There are no labels yet" in said.out
    assert "Agreement is left out. It has too many raters." in Path("paper/report.html").read_text(encoding="utf-8")
    assert "no field" in cli("export", world.path, "other", "--compare", "atack").error


def test_control_characters_give_valid_figures_and_reach_no_terminal(cli, make_study):
    rows = [
        {"request": f"r{k}", "response": "x", "attack": ("\x1b[31mred", "a\ufffe")[k % 2], "target": f"t\x08{k % 3}"}
        | {"ann": k % 2, "j": int(k % 4 > 0)}
        for k in range(12)
    ]
    study = make_study(rows, human="ann", judge="j")
    assert "\x1b" not in cli("rate", study.path, "--by", "attack").out
    report = bundle.build(Workspace(study.path), by=FIELDS).files["report.html"].decode()
    pictures = re.findall(r'base64,([^"]+)', report)
    assert len(pictures) > 3 and "\x1b" not in report
    assert all(ElementTree.fromstring(base64.b64decode(one)).tag.endswith("svg") for one in pictures)
