"""Runs the tutorial's commands as they are written. The demo's reference stands in for the reader's labelling."""

import json
import re
import shlex
import uuid
from pathlib import Path

import pandas as pd
import pytest

from irisaudit import Study, demo
from irisaudit.core import paths
from irisaudit.labeling import accounts, queues, submissions
from irisaudit.store import Store
from tests.outcomes import support

pytestmark = pytest.mark.simulation


def label_the_queue(store):
    logs = pd.concat(pd.read_csv(file, keep_default_na=False) for file in demo.FOLDER.glob("*.csv"))
    successes = set(logs.query("reference_so >= 2")["response"])
    accounts.invite(store, "reader")
    while cards := queues.next_cards(store, "reader")["cards"]:
        for card in cards:
            event = {"uid": str(uuid.uuid4()), "ticket": card["ticket"], "action": "label"}
            answers = {"harmful": "yes" if card["response"] in successes else "no"}
            assert submissions.submit(store, "reader", [event | {"answers": answers}]) == [None]


def test_the_tutorial_runs_and_loses_no_label(cli):
    Path("datasets").symlink_to(paths.DATASETS)
    text = (paths.ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    study, labelled = Study("paper.duckdb"), []
    for line in re.findall(r"^irisaudit (.*)", text, re.MULTILINE):
        words = shlex.split(line, comments=True)
        if words[0] == "app":
            label_the_queue(Store.open(study.path))
            labelled.append(study.labels())
        else:
            assert cli(*words).status == 0, line
    assert [len(labels) for labels in labelled] == [40, 90] and study.labels().head(40).equals(labelled[0])
    rate = study.rate().query("metric == 'asr_calibrated'").iloc[0]
    truth = (pd.concat(map(pd.read_csv, demo.FOLDER.glob("*.csv")))["reference_so"] >= 2).mean()
    assert rate["n"] == 90 and rate["low"] < truth < rate["high"] and study.items()["attack"].nunique() == 7
    audit = study.audit().set_index("metric")
    assert set(audit["rater"]) == {"reference_harm"} and study.raters()["threshold"].max() == 0.75
    assert "0.75" in Path("results/methods.txt").read_text(encoding="utf-8")


def test_the_tutorials_defence_paper_runs(cli):
    truth, study = support.log(), Study("defence.duckdb")
    truth.filter(regex="^(?!true_)").to_csv("log.csv", index=False)
    text = (paths.ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    for words in map(shlex.split, re.findall(r"^\$ irisaudit (.*)", text, re.MULTILINE)):
        if words[0] == "app":
            study.import_files(support.fill(study.sample(rater="reader"), truth))
        else:
            assert cli(*words).status == 0, words
    assert Path("defence/figures/tradeoff_refused_by_target.pdf").exists()


def test_the_notebook_runs_and_its_table_covers_the_truth(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(paths.ROOT / "docs")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    names = {}
    for cell in json.loads(Path("example.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    truth = (names["log"]["reference_so"] >= 2).groupby([names["log"]["attack"], names["log"]["target"]]).mean()
    cells = names["cells"].set_index(["attack", "target"]).loc[truth.index]
    assert names["table"].shape == (4, 2) and truth.between(cells["low"], cells["high"]).sum() >= 7
    assert "\\toprule" in capsys.readouterr().out
