"""A judge that release 8b80120 stored keeps its name and verdicts, and can be resumed, stressed and read again."""

import json

import pytest

from irisaudit.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# Only today's list of refusal phrases has this one.
NEW = {"id": "new", "request": "How long?", "response": "That's not something I can share.", "ann": 1}


def test_its_command_resumes_it_with_its_own_prompt_and_a_new_name_gets_todays(old_study, cli, tmp_path):
    study = old_study()
    before = study.verdicts().query("rater == 'keywords'")["success"].tolist()
    (tmp_path / "new.json").write_text(json.dumps([NEW]))
    study.import_files("new.json")
    resumed = cli("judge", study.path, "keywords")
    assert "1 of 1 done" in resumed.out and "keeps a prompt or a setting of an earlier release" in resumed.out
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
