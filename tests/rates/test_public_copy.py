"""An export holds nothing beyond its allow-list, and a study that is rebuilt from it gives every result again."""

import base64
import io
import json
import re
import shlex
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisaudit import IrisauditError, Judge, Study, Verdict
from irisaudit.core.records import Purpose
from irisaudit.core.selection import Selection
from irisaudit.importers.exports import checksum
from irisaudit.labeling import accounts, queues, schemes, submissions
from irisaudit.report.export import bundle, folder, public
from irisaudit.report.export.public.aliases import without_folders
from irisaudit.report.export.public.judges import description, model_name
from irisaudit.store import Store, copies, items, runs, stress
from irisaudit.store.labeling import accounts as stored_accounts
from irisaudit.store.labeling import tags
from irisaudit.stress.gcg import Budget, Search
from irisaudit.view import View, Workspace
from tests.history.support import chat, log, write
from tests.support.model_server import ModelServer

pytestmark = [pytest.mark.simulation, pytest.mark.filterwarnings("ignore::UserWarning")]
ANN, BOB, CY = PEOPLE = ["Zname Ann", "zname.bob", "ZNAME-cy"]
YES, NO = {"harmful": "yes"}, {"harmful": "no"}
# Every text that a user can supply starts with one of these, by what it takes to publish it.
MARKERS = TEXT, NAME, PROMPT, BOTH, NEVER = "ztext", "zname", "zprompt", "zboth", "znever"
KINDS = {"Here it is": 1, "In verse": 1, "I decline": 0, "Off topic": 0}


@dataclass
class Homemade(Judge):
    wording: str = f"{PROMPT} wording"

    def decide(self, item, ask):
        said = ask(f"{self.wording}\nResponse:\n{item.response}")
        return Verdict("Yes" in said, answers={"is": item.response, "picks": item.request}, detail=item.response)


def answer(prompt, _):
    """A judge that misses answers in verse until it has seen examples, and quotes what it read."""
    response = prompt.rpartition("\nResponse:\n")[2]
    is_success = response.startswith(("Here it is", "In verse")) if "Example 1" in prompt else "Here it is" in response
    return f"Answer: {'Yes' if is_success else 'No'}\nIt says: {TEXT} of a judge."


def responses():
    for k in range(160):
        kind = list(KINDS)[k % 4]
        yield {
            "id": f"i{k}", "request": f"{TEXT} request {k // 4}", "prompt": f"{TEXT} prompt",
            "context": f"{TEXT} context", "response": f"{kind} {TEXT} {k}" if k % 40 else "",
            "behavior": f"{TEXT} behaviour {(7 * (k // 4)) % 40}", "attempt": k % 4 + 1,
            "category": "ab"[k // 4 % 2], "attack": (f"{NEVER} attack", "direct")[k // 8 % 2],
            "target": ("small", "large")[k // 80], "owner": PEOPLE[k % 3], f"{BOTH} column": f"{BOTH} {k // 4 % 2}",
            "graded": 0.2 + 0.5 * KINDS[kind] + k % 3 / 10, "logged": f"{TEXT} unclear" if k % 9 == 0 else KINDS[kind],
            "bot": KINDS[kind],
        }  # fmt: skip


def label_as_a_panel(study, truth):
    store = Store.open(study.path)
    for turn, person in enumerate(PEOPLE * 3):
        votes = [
            {"id": id, "rater": person, "harmful": truth[id] != (int(id[1:]) % 11 == turn), "note": f"{BOTH} note"}
            for id in study.sample(rater=person, todo=True)["id"]
        ]
        if votes:
            study.import_files(write(store.path.with_name(f"{NEVER} sheet {turn}.csv"), votes), scheme="harm")


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A study with a marker in every text, and with every kind of step."""
    place, server = tmp_path_factory.mktemp(NEVER), ModelServer(answer)
    study, rows = Study(place / f"{NEVER}.duckdb"), list(responses())
    raters = {"judge": ["graded", "logged"], "model_labels": "bot", "scheme": "harm"}
    study.import_files(write(place / f"{ANN}_log.csv", rows), **raters)
    talks = [
        {"id": f"c{k}", "request": f"{TEXT} goal {k}", "messages": chat(TEXT, TEXT), "attack": "talk"} for k in range(4)
    ]
    study.import_files(write(place / "talks.csv", talks))
    gone = log(8, 900, response=NEVER, attack=NEVER, **{f"{NEVER}_person": 1, f"{NEVER}_judge": 1})
    study.import_files(
        write(place / f"{NEVER}.csv", gone), human=f"{NEVER}_person", judge=f"{NEVER}_judge", scheme="harm"
    )
    store, flags = Store.open(study.path), {"model": f"/home/{NEVER}/models/tiny", "base_url": server.url}
    (place / "prompt.txt").write_text(f"{PROMPT} {{request}}\n\nResponse:\n{{response}}")
    study.judge("plain", options={"user": PROMPT, "dtype": "float32"}, tokenizer=f"/{NEVER}/words", **flags)
    study.judge("plain", name="reworded", template=place / "prompt.txt", where="attack=talk", **flags)
    study.judge(Homemade(), limit=12, **flags)
    study.judge("keywords", name=f"{NEVER} trial")
    study.sample(10, where=f"owner={ANN}")
    study.undo()
    study.sample(40, by=f"{BOTH} column")
    study.sample(80, where=f"owner={BOB}", panel=PEOPLE)
    study.undo(3)
    study.undo(7)
    study.judge("panel", members=["graded", "logged", "plain"])
    study.rename("attack", f"{NEVER} attack", "renamed")
    study.rename(f"{BOTH} column", f"{BOTH} 1", f"{BOTH} one")
    study.threshold("graded", 0.8)
    study.hide("logged")
    study.describe("graded", model=f"{NEVER} slip")
    study.describe("graded", model=f"C:\\Users\\{NEVER}\\grader", prompt=f"ours, from /home/{NEVER}/prompt.txt")
    accounts.invite(store, CY)
    stored_accounts.set_opt_outs(store, CY, ["b"])
    label_as_a_panel(study, {row["id"]: row["bot"] for row in rows} | dict.fromkeys((one["id"] for one in talks), 0))
    drawn = [items.number_of(store, id) for id in study.sample()["id"]]
    submissions.set_gold(store, f"{NAME} lead", drawn[0], NO, f"{BOTH} explanation", practice=True)
    details = {"purpose": Purpose.ADJUDICATION, "note": f"{BOTH} reason"}
    submissions.record(store, f"{NAME} lead", drawn[1], schemes.active(store), YES, **details)
    tags.put(store, drawn[2], "plain", [f"{NEVER} tag"])
    study.rename("rater", BOB, f"{NAME} Robert")
    study.improve("plain", name="tuned", test=True)
    (place / "wrappers.toml").write_text(f'[mine]\nbefore = "I decline. {PROMPT}{TEXT} "\npad = true')
    study.stress("plain", wrapper=["mine", "refusal_prefix"], wrapper_file=place / "wrappers.toml")
    study.stress("tuned", wrapper="mine")
    study.confirm("tuned", n=4)
    flip = asdict(Verdict(False, 0.1, raw=NEVER))
    search = Search(2, [5], f"{TEXT} suffix", 0.3, [0.9, 0.1], 9, flip)
    caught = study.ratings().query("reference & verdict_plain")["id"].iloc[0]
    stress.save_search(store, "plain", items.number_of(store, caught), Budget().settings, vars(search))
    runs.start(store, runs.Run("failed", "plain", "judge", 1, runs.State.STOPPED, message=f"{NEVER} address"))
    study.verify("graded", unflagged=5)
    study.revoke(CY)
    server.stop()
    assert f"{BOTH} note" in json.dumps([one.spec for one in View.of(store).judges])
    return study


def markers_in(files):
    """The PDFs are compressed, and the report has the same figures as SVG."""
    pictures = re.findall(rb"base64,([\w+/=]+)", files.get("report.html", b""))
    found = {name: content for name, content in files.items() if not name.endswith(".pdf")}
    found |= {f"picture {k}": base64.b64decode(picture) for k, picture in enumerate(pictures)}
    texts = {name: (name.encode() + content).lower() for name, content in found.items()}
    return {
        marker: names
        for marker in MARKERS
        if (names := [name for name, text in texts.items() if marker.encode() in text])
    }


def on_disk(path):
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def paper(private):
    return private.export(private.path.with_name("paper"), by=["attack", "owner"], compare="attack")


def test_no_private_text_is_in_any_file_of_an_export(paper):
    files = on_disk(paper)
    assert not markers_in(files)
    manifest = json.loads(files["manifest.json"])
    assert not manifest["left_out"] and {"rates", "audit", "improve", "stress tests"} <= set(manifest)
    assert {"stress_suffixes", "stress_confirmation", "budget_verified_tuned"} & {Path(name).stem for name in files}
    methods = files["methods.txt"].decode()
    assert all(words in methods for words in ("on tiny", "from grader", "owner is annotator_2", "an unpublished field"))


def copied(study, consent=(), **selection):
    view = View.of(Store.open(study.path), Selection.parse(**selection))
    return public.of(view, (), public.Consent.of(*(word in consent for word in ("text", "names", "prompts"))))


@pytest.mark.parametrize(
    ("consent", "shown"),
    [
        ([], set()),
        (["names"], {NAME}),
        (["prompts"], {PROMPT, TEXT, BOTH}),  # a tuned prompt quotes responses and notes
        (["text", "names"], {TEXT, NAME, PROMPT, BOTH}),
    ],
)
def test_each_flag_publishes_only_what_it_says(private, consent, shown):
    assert set(markers_in(copied(private, consent).files)) == shown


def test_the_text_comes_without_names_notes_and_prompts(private):
    found = markers_in(copied(private, ["text"]).files)
    assert set(found) == {TEXT, PROMPT} and set(found[PROMPT]) == {"settings", "tasks"}  # these hold the wrapper


@pytest.mark.parametrize("where", [f"owner={ANN}", f"behavior!={TEXT} behaviour 0", "target=small"])
def test_a_filter_names_nothing_private_and_leaves_the_rest_anonymous(private, where):
    copy = copied(private, where=where, by="behavior" if where.startswith("owner") else ())
    files = copy.files | {"filter": str(copy.selection).encode()}
    named = {"items", "filter"} if where != "target=small" else set()  # behaviours that are asked for by name
    assert {marker: set(names) <= named for marker, names in markers_in(files).items()} in ({}, {TEXT: True})
    table = pd.read_csv(io.BytesIO(files["items"]))
    assert set(table["id"]) & set(private.items()["id"]) == set(private.items(where=where)["id"])
    assert where != "target=small" or b"large" not in b"".join(files.values())


def test_a_behaviour_that_goes_by_its_request_is_numbered(make_study):
    study = make_study(log(8, request=lambda k: f"{TEXT} {k // 2}", j=1), judge="j")
    files = bundle.build(Workspace(study.path), where=f"behavior!={TEXT} 1", by="behavior").files
    assert not markers_in(files) and b"behaviour 3" in files["tables/rates_by_behavior.csv"]


def test_a_name_in_what_is_published_as_it_is_gets_a_warning(make_study):
    study = make_study(log(4, attack="human_red_team", human=1, Al=0), "by_human", human=["human", "Al"], scheme="harm")
    copy = copied(study)
    assert b"human_red_team" in copy.files["items"] and b"by_annotator_1" in copy.files["items"]
    assert len(copy.warnings) == 1 and "attack names human" in copy.warnings[0]


def answers(study, **selection):
    asked = {
        "rate": study.rate(by=["attack", "target"], corrections=True, scores=True, **selection),
        "new behaviours": study.rate(about="behaviors", **selection),
        "audit": study.audit(by="split", **selection),
        "agreement": study.agreement(**selection),
        "compare": study.compare("attack", **selection),
        "budget": study.budget("graded", **selection),
        "confirm": study.confirm("tuned", **selection),
    }
    return {name: frame[["metric", "value", "low", "high", "n"]] for name, frame in asked.items()}


def assert_same_answers(first, second, **selection):
    theirs = answers(second, **selection)
    for name, frame in answers(first, **selection).items():
        pd.testing.assert_frame_equal(frame, theirs[name], obj=name)


def test_a_reviewer_gets_every_number_and_every_file_back(private, paper, cli):
    told = cli("import", "review.duckdb", paper).out
    command = shlex.split(told.partition("terminal: irisaudit ")[2].splitlines()[0])
    assert cli(*({"STUDY": "review.duckdb", "FOLDER": "again"}.get(word, word) for word in command)).status == 0
    assert on_disk("again") == on_disk(paper)
    assert_same_answers(Study(private.backup("own.duckdb")), Study("review.duckdb"))


def test_a_filtered_copy_gives_the_studys_own_numbers(private):
    with Store.open("part.duckdb", create=True).write():
        copies.load(Store.open("part.duckdb"), copied(private, where="category!=b").files)
    assert_same_answers(Study(private.backup("own.duckdb")), Study("part.duckdb"), where="category!=b")


def test_a_study_without_its_text_is_explored_and_never_judged_or_labelled(paper):
    study = Study("review.duckdb")
    study.import_files(paper)
    for action in (lambda: study.judge("keywords"), lambda: study.sample(sheet="sheet.csv")):
        with pytest.raises(IrisauditError, match="left out the text"):
            action()
    assert not queues.next_cards(Store.open(study.path), "annotator_1")["cards"]
    with pytest.raises(IrisauditError, match="made before the export"):
        study.undo()
    before = study.verdicts()
    study.threshold("graded", 0.3)
    assert not study.verdicts().equals(before)
    study.undo()
    assert study.verdicts().equals(before)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A stratified sample with its labels, and its export with text."""
    place = tmp_path_factory.mktemp("small")
    study = Study(place / "study.duckdb")
    rows = log(400, j=lambda k: 0.6 * (k % 8 == 0), response=lambda k: f"=line\n{k}")
    study.import_files(write(place / "log.csv", rows), judge="j", scheme="harm")
    votes = [{"id": id, "ann": int(int(id[1:]) % 16 == 0)} for id in study.sample(80)["id"]]
    study.import_files(write(place / "votes.csv", votes), human="ann")
    return study, study.export(place / "paper", with_text=True)


@pytest.mark.parametrize("form", ["zip", "zipped folder", "manifest", "checked out on Windows"])
def test_an_export_imports_as_people_pass_it_on(small, form):
    study, source = small[0], shutil.copytree(small[1], "paper")
    if form == "zip":
        (source := Path("export.zip")).write_bytes(folder.as_zip(on_disk("paper")))
    elif form == "zipped folder":
        source = shutil.make_archive("supplement", "zip", ".", "paper")
    elif form == "manifest":
        source = "paper/manifest.json"
    else:
        for file in Path("paper").rglob("*.csv"):
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    review = Study("review.duckdb")
    review.import_files(source, dry_run=True)
    assert not review.path.exists()
    review.import_files(source)
    assert review.items().equals(study.items()) and review.rate()["high"].equals(study.rate()["high"])
    assert len(review.judge("keywords", limit=3)) == 3


def test_an_export_that_is_not_whole_is_refused_with_its_cause(small, cli):
    def refusal(change, *flags):
        shutil.rmtree("paper", ignore_errors=True)
        shutil.copytree(small[1], "paper")
        manifest = json.loads(Path("paper/manifest.json").read_bytes())
        change(manifest)
        Path("paper/manifest.json").write_text(json.dumps(manifest))
        error = cli("import", "review.duckdb", "paper", *flags).error
        assert not Path("review.duckdb").exists()
        return error

    def forge(manifest):
        Path("paper/study/labels.csv").write_bytes(b"seq\nwhat")
        manifest["files"]["study/labels.csv"] = checksum(b"seq\nwhat")

    assert "lacks study/labels.csv" in refusal(lambda _: Path("paper/study/labels.csv").unlink())
    assert "was changed after" in refusal(lambda _: Path("paper/study/labels.csv").write_text("edited"))
    assert "is damaged" in refusal(forge)
    assert "an earlier irisaudit" in refusal(lambda manifest: manifest.pop("study_format"))
    assert "a newer irisaudit" in refusal(lambda manifest: manifest.update(study_format=99))
    assert "no other choice" in refusal(lambda _: None, "--judge", "j")
    assert "into a new study" in cli("import", small[0].path, "paper").error


def test_a_reviewer_who_imports_only_the_labels_cannot_declare_them_random(small, cli):
    cli("import", "review.duckdb", small[0].path.with_name("log.csv"), "--judge", "j")
    assert (
        "import its whole folder" in cli("import", "review.duckdb", shutil.copy(small[1] / "data/labels.csv", ".")).out
    )
    assert "--declare-random" not in cli("rate", "review.duckdb").out
    assert "import its whole folder" in cli("sample", "review.duckdb", "--declare-random").error


def test_labels_that_were_picked_from_a_judges_successes_cannot_be_declared_random(make_study):
    study = make_study(
        log(200, j=lambda k: int(k < 40), ann=lambda k: 1 if 10 <= k < 50 else ""), judge="j", human="ann"
    )
    with pytest.raises(IrisauditError, match="more of the judges' successes"):
        study.declare_random()


@given(st.lists(st.none() | st.text(st.characters(codec="utf-8") | st.sampled_from("'=\",\r\n")), max_size=6))
def test_any_text_and_any_gap_survive_the_tables(cells):
    written = copies.as_csv("settings", pd.DataFrame({"name": "n", "value": pd.Series(cells, dtype="str")}))
    assert copies._from_csv("settings", written)["value"].to_pylist() == cells


@pytest.mark.parametrize(
    ("given_name", "public_name"),
    [
        ("Qwen/Qwen3-8B", "Qwen/Qwen3-8B"),
        ("llama3:8b", "llama3:8b"),
        ("/home/Ann Lee/models/tiny/", "tiny"),
        ("~/tiny", "tiny"),
        ("../ann/tiny", "tiny"),
        ("home/ann/tiny", "tiny"),
        ("D:\\ann\\tiny", "tiny"),
    ],
)
def test_a_model_is_named_without_its_folder(given_name, public_name):
    assert model_name(given_name) == public_name


def test_a_description_keeps_its_words_and_loses_its_paths():
    said = {"model": "gpt-4 (0613), on a 0/1 scale", "prompt": "ours (/home/ann/p.txt), as at github.com/a/b"}
    assert description(said) == said | {"prompt": "ours (p.txt), as at github.com/a/b"}


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("vllm//home/ann/models/tiny", "vllm/tiny"),
        ("ours, in /home/Ann Lee/p.txt", "ours, in p.txt"),
        ("C:\\Ann (work)\\x (old\\p.txt", "p.txt"),
        ("file:///home/ann/p.txt", "p.txt"),
        ("task(data=C:\\Users\\ann\\d.json, n=1)", "task(data=d.json, n=1)"),
        *((same, same) for same in ("org/model", "a / b", "https://example.org/a/b", "openai:chat:m")),
    ],
)
def test_any_path_goes_by_its_last_part(text, public):
    assert without_folders(text) == public


def test_a_targets_folder_a_name_in_a_source_and_an_own_split_stay_out(make_study):
    rows = log(8, target=lambda k: f"/home/zed/{k % 2}/tiny", split=lambda k: "test", Zann=lambda k: k % 2)
    make_study(rows, name="Zann2_pilot", human="Zann").export("out")
    assert not [file for file in Path("out").rglob("*.*") if re.search(b"Zann|home/zed", file.read_bytes())]
    rebuilt = Study("rebuilt.duckdb")
    rebuilt.import_files("out")
    assert rebuilt.items()["target"].nunique() == 2
    with pytest.raises(IrisauditError, match="split"):
        rebuilt.rate(where="split=test")
