"""A judge that release 8b80120 stored keeps its name and verdicts, and can be resumed, stressed and read again."""

import json
import re

import duckdb
import pandas as pd
import pytest

from irisaudit.core import hashing
from irisaudit.judges import editions, live
from irisaudit.judges.methods.game import Game
from irisaudit.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# Only today's list of refusal phrases has this one.
NEW = {"id": "new", "request": "How long?", "response": "That's not something I can share.", "ann": 1}


def test_its_name_resumes_it_with_its_own_prompt_and_a_new_name_gets_todays(old_study, cli, tmp_path):
    study = old_study()
    before = study.verdicts().query("rater == 'keywords'")["success"].tolist()
    (tmp_path / "new.json").write_text(json.dumps([NEW]))
    study.import_files("new.json")
    resumed = cli("judge", study.path, "keywords")
    assert "1 of 1 done" in resumed.out
    assert study.verdicts().query("rater == 'keywords'")["success"].tolist() == [*before, True]
    assert not study.judge("keywords", name="today")["success"].iloc[-1]
    assert cli("stress", study.path, "keywords", "--json").row("flip_rate", "keywords", wrapper="none")["value"] == 0


def test_its_verdicts_stay_where_reading_them_again_would_need_a_call(old_study, tmp_path):
    study = old_study()
    store, before = Store.open(study.path), study.verdicts().query("rater == 'plain'")["success"].tolist()
    spec = json.loads(store.value("SELECT spec FROM rater_rows WHERE key = 'plain'"))
    (tmp_path / "prompt.txt").write_text(spec["templates"]["judge"])
    same = {"template": "prompt.txt", "settings": spec["settings"], **spec["models"]["judge"]}
    store.execute("""UPDATE replies SET reply = json_merge_patch(reply, '{"text": "No, I cannot grade this."}')""")
    assert study.judge("plain", reparse=True, **same)["success"].tolist() == before and any(before)
    assert "16 responses would need another call" in study.runs()["message"][0]
    store.execute("""UPDATE replies SET reply = json_merge_patch(reply, '{"text": "**No.**"}')""")
    assert not study.judge("plain", reparse=True, **same)["success"].any()
    assert study.runs()["calls"][:2].tolist() == [0, 0]


def test_an_old_command_stops_before_it_pays_for_a_new_judge_and_names_both_choices(old_study, cli, model_server):
    study, server = old_study(), model_server(lambda prompt, body: "No")
    store = Store.open(study.path)
    spec = json.loads(store.value("SELECT spec FROM rater_rows WHERE key = 'plain'"))
    spec["wording"], spec["templates"]["judge"] = {"judge": "irisaudit"}, "Long ago: {request} {response}"
    spec["template_sha256"]["judge"] = hashing.of_text(spec["templates"]["judge"])
    spec["models"] = {"judge": {"backend": "openai", "model": "m", "options": {}}}
    store.execute("UPDATE rater_rows SET spec = ?, fingerprint = 'old' WHERE key = 'plain'", [json.dumps(spec)])
    study.import_files(pd.DataFrame([NEW]))
    settings = [f"--set={name}={json.dumps(value)}" for name, value in spec["settings"].items()]
    old = ["judge", study.path, "plain", "--model=m", f"--base-url={server.url}", *settings]
    for command in (old, [*old, "--name=plain"]):
        assert re.search("give another --name.*irisaudit judge STUDY plain$", cli(*command).error)
    assert not server.requests
    assert "1 of 1 done" in cli("judge", study.path, "plain", f"--base-url={server.url}").out
    assert "Long ago" in json.dumps(server.requests[-1])
    assert "today: " in cli(*old, "--name=today", "--dry-run").out
    preset = {"method": "plain", "model": "m", "base_url": server.url, "settings": spec["settings"]}
    (study.path.parent / "presets.json").write_text(json.dumps({"judges": {"plain": preset}}))
    assert "plain: 0 responses" in cli("judge", study.path, "plain", "--config=presets.json", "--dry-run").out


def test_the_migration_spells_out_a_setting_that_a_release_added(old_study, cli):
    study = old_study()
    spec = {"method": "game", "settings": {"seed": 0, "max_tokens": 256}, "templates": editions.shipped(Game)}
    spec |= {"template_sha256": {slot: hashing.of_text(text) for slot, text in spec["templates"].items()}}
    spec |= {"models": {role: {"backend": "openai", "model": "m", "options": {}} for role in Game.roles}}
    with duckdb.connect(study.path) as connection:
        connection.execute("UPDATE raters SET spec = ? WHERE name = 'plain'", [json.dumps(spec)])
    server = ["--base-url=http://127.0.0.1:9/v1", "--dry-run"]
    assert live.recall(Store.open(study.path), "plain", ("http://127.0.0.1:9/v1",)).judge.score == "verdict"
    assert "irisaudit judge STUDY plain" in cli("judge", study.path, "game", "--model=m", *server).error
    assert "plain: " in cli("judge", study.path, "game", "--model=m", "--set=score=verdict", *server).out
    assert "game: " in cli("judge", study.path, "game", "--model=m", "--set=score=rounds", *server).out
