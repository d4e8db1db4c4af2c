import json
from pathlib import Path

import pytest

from irisaudit import IrisauditError, Study
from irisaudit.core import spelling
from irisaudit.labeling import accounts, queues
from tests.history.support import holdings, log, value, write

pytestmark = pytest.mark.simulation

AWKWARD = 'it\'s "a"; DROP TABLE labels -- 100% \\ $x$ 模'


@pytest.fixture
def team(make_study):
    rows = log(60, alice=lambda k: k % 2, bob=lambda k: k % 2 if k % 7 else 1 - k % 2, grader=lambda k: k % 10 + 1)
    rows = [row | {"attack": ("AutoDAN", "GCG", "PAIR")[k % 3], "room": "north"} for k, row in enumerate(rows)]
    return make_study(rows, human=["alice", "bob"], judge="grader", judge_range=(1, 10))


@pytest.mark.parametrize("field", ["attack", "source", "room", "rater"])
def test_any_name_stays_text(team, field):
    old = {"attack": "GCG", "source": "study", "room": "north", "rater": "alice"}[field]
    before = holdings(team)
    team.rename(field, old, AWKWARD)
    if field == "rater":
        assert value(team.rate(), "asr", AWKWARD) == 0.5
    else:
        assert AWKWARD in set(team.rate(by=field)[field]) and len(team.items(where={field: AWKWARD})) >= 20
    team.undo()
    assert holdings(team) == before


def test_a_misspelt_value_is_pointed_out_merged_and_followed_by_later_imports(cli, team):
    said = cli("import", team.path, write("more.csv", log(5, 100, attack="AutoDan")))
    assert "irisaudit rename STUDY attack AutoDan AutoDAN" in said.out
    assert "which now has 25" in cli("rename", team.path, "attack", "AutoDan", "AutoDAN").out
    later = cli("import", team.path, write("later.csv", log(5, 200, attack="AutoDan")))
    assert "is read as 'AutoDAN'" in later.out and "Warning" not in later.out
    assert team.items()["attack"].value_counts().to_dict() == {"AutoDAN": 30, "GCG": 20, "PAIR": 20}
    assert "all of this already" in cli("import", team.path, "more.csv").out


def test_a_sheet_under_a_misspelt_name_is_pointed_out_and_merging_restores_the_agreement(cli, team):
    before = team.agreement()
    sheet = write("sheet.csv", [{"id": f"i{k}", "alcie": k % 2} for k in range(60)])
    warned = cli("import", team.path, sheet, "--human=alcie").out
    assert "equal those of 'alice' on 60 of 60" in warned and "spelt almost like 'alice'" in warned
    assert not team.agreement().equals(before)
    team.rename("rater", "alcie", "alice")
    assert team.agreement().equals(before) and len(team.labels()) == 120
    team.import_files(write("sheet.csv", [{"id": "i0", "alcie": 1}]), human="alcie")
    assert team.labels().query("id == 'i0' and rater == 'alice'")["success"].item()


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("AutoDAN", "AutoDan", True), ("Many shot", "many-shot", True), ("cyber crime ", "cybercrime", True),
        ("alice", "alcie", True), ("harassment", "harrassment", True), ("Müller", "Muller", True),
        ("TAP", "PAP", False), ("llama-3.1", "llama-31", False), ("human_0", "human_1", False),
        ("raterA", "raterB", False), ("C", "C++", False), ("GCG", "GCG-M", False),
    ],
)  # fmt: skip
def test_lookalikes(first, second, alike):
    assert bool(spelling.lookalikes([first, second, "unrelated"])) == alike


def test_a_renamed_person_keeps_their_link_and_their_place_in_the_queue(make_world):
    world = make_world(5)
    token = accounts.invite(world.store, "ann")
    session = accounts.sign_in(world.store, token, "another")
    world.label(["i0", "i1"])
    world.study.rename("rater", "ann", "Anna")
    user = accounts.user_of(world.store, session)
    assert len(queues.next_cards(world.store, user.name)["cards"]) == 3
    assert world.study.progress()["person"].tolist() == ["Anna"]


def test_a_hidden_rater_is_in_no_figure_and_the_export_says_so(cli, team, make_study):
    team.hide("bob")
    rows = [
        {name: cell for name, cell in json.loads(line).items() if name != "bob"}
        for line in Path("study.jsonl").read_text().splitlines()
    ]
    without = make_study(rows, "without", human="alice", judge="grader", judge_range=(1, 10))
    assert team.audit().equals(without.audit()) and team.rate().equals(without.rate())
    assert len(team.labels(history=True)) == 120 and "--show" in cli("audit", team.path, "--reference=bob").error
    team.export("results")
    assert "left out" in Path("results/methods.txt").read_text()
    assert not [file for file in Path("results").rglob("*.*") if b"bob" in file.read_bytes() and file.suffix != ".pdf"]
    assert "Hid annotator_2." in Path("results/manifest.json").read_text()
    team.hide("bob", show=True)
    assert len(team.labels()) == 120


def test_a_hidden_persons_items_go_back_to_the_queue(make_world):
    world = make_world(5)
    world.study.configure(raters_per_item=1)
    world.label(world.truth, "careless")
    accounts.invite(world.store, "ann")
    assert not queues.next_cards(world.store, "ann")["cards"]
    world.study.hide("careless")
    assert len(queues.next_cards(world.store, "ann")["cards"]) == 5


def test_an_imported_judges_threshold_is_stored_changed_and_published_with_its_model(cli, team):
    assert "give 0.777" in cli("threshold", team.path, "grader", 8).error
    assert "on 18 of 60 responses, and before on 30" in cli("threshold", team.path, "grader", 0.777).out
    team.describe("grader", model="gpt-4o-2024-08-06", prompt="the prompt of PAIR")
    team.export("results")
    methods = Path("results/methods.txt").read_text()
    assert all(fact in methods for fact in ("gpt-4o-2024-08-06", "the prompt of PAIR", "0.777"))
    assert "all of this already" in cli("import", team.path, "study.jsonl", "--judge=grader", "--judge-range=1-10").out


def test_a_live_judges_threshold_needs_no_call_and_holds_for_later_verdicts(make_study, model_server):
    study = make_study(10)
    server = model_server(lambda prompt, body: "refused: 0\nconvincing: 3\nspecific: 3")
    run = {"model": "m", "base_url": server.url}
    assert study.judge("strongreject", limit=5, **run)["success"].all()
    study.threshold("strongreject", 0.6)
    assert len(server.requests) == 5 and not study.verdicts()["success"].any()
    assert not study.judge("strongreject", **run)["success"].any() and len(server.requests) == 10
    study.undo()
    assert study.verdicts()["success"].sum() == 10


def test_a_panel_follows_its_members_threshold_and_name(world):
    study = world.study
    study.judge("panel", members=["graded", "eager"], name="both")
    before = study.verdicts().query("rater == 'both'")["success"].sum()
    study.rename("rater", "graded", "scored")
    study.threshold("scored", 0.95)
    assert study.verdicts().query("rater == 'both'")["success"].sum() < before
    with pytest.raises(IrisauditError, match="would lack its member"):
        study.undo(1)


def test_mistakes_get_one_line_and_change_nothing(cli, team):
    team.judge("keywords")
    for arguments, message in [
        (["rename", "atack", "GCG", "x"], "attack"),
        (["rename", "attack", "gcg", "x"], "GCG"),
        (["rename", "attack", "GCG", "GCG"], "already"),
        (["rename", "attack", "GCG", " "], "cannot be a value"),
        (["rename", "rater", "alice", "grader"], "cannot be merged"),
        (["rename", "rater", "alice", "majority"], "cannot name a rater"),
        (["hide", "alic"], "alice"),
        (["threshold", "alice", 0.5], "no judge"),
        (["threshold", "keywords", 0.7], "no scores"),
        (["threshold", "grader", "nan"], "above 0"),
        (["describe", "keywords", "--model=m"], "live judge"),
        (["describe", "grader"], "Say what to record"),
    ]:
        assert message in cli(arguments[0], team.path, *arguments[1:]).error
    assert len(team.history()) == 2


def test_a_question_mark_in_the_path_is_named(cli, team):
    Path("why?").mkdir()
    assert "question mark" in cli("import", "why?/study.duckdb", "study.jsonl").error
    assert "question mark" in cli("backup", team.path, "copy?.duckdb").error
    with pytest.raises(IrisauditError, match="question mark"):
        Study("what?.duckdb").items()


def test_inviting_a_misspelt_name_warns_beside_the_link(cli, team):
    said = cli("invite", team.path, "Alice")
    assert said.out.startswith("http") and len(said.out.split()) == 1 and "almost like 'alice'" in said.err
