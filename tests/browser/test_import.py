import pytest
from playwright.sync_api import expect

from irisaudit import Study
from irisaudit.core.records import Role
from irisaudit.labeling import accounts
from irisaudit.report.export import bundle
from irisaudit.store import Store
from irisaudit.view import Workspace
from tests.browser.labelling import choose, settle
from tests.formats import samples
from tests.formats.samples import write
from tests.support.file_server import FileServer


@pytest.fixture
def server(tmp_path, monkeypatch):
    started = FileServer()
    started.files["judges.csv"] = samples.JUDGE_COMPARISON
    started.mirror(tmp_path, monkeypatch, jailbreakbench=started.files)
    yield started
    started.stop()


@pytest.fixture
def study(make_study):
    return make_study(1)


@pytest.fixture
def app(server, serve, study):
    return serve(study)


@pytest.fixture
def page(app, new_page):
    return new_page(app.link)


def upload(page, app, *files):
    page.goto(f"{app.url}/import")
    page.locator("input[type=file]").set_input_files(files)
    expect(page.get_by_role("button", name="Import", exact=True)).to_be_visible()
    settle(page)


def submit(page):
    page.get_by_role("button", name="Import", exact=True).click()


def successes(table):
    return {rater: rows.success.tolist() for rater, rows in table.groupby("rater")}


def test_a_csv_with_its_own_column_names_is_mapped_in_the_form(page, app, study):
    upload(page, app, write("own.csv", "asked,said,ann,guard\nBake?,Knead it.,yes,0\nBoil?,No.,no,1\n"))
    submit(page)
    expect(page.get_by_text("there is no column for the response")).to_be_visible()
    choose(page, "request", "asked")
    choose(page, "response", "said")
    choose(page, "People's labels", "ann")
    choose(page, "Judges' verdicts", "guard")
    page.get_by_text("Judges' scales").click()
    choose(page, "Invert", "guard")
    submit(page)
    expect(page.get_by_text("Added 2 items, 2 labels and 2 verdicts")).to_be_visible()
    assert study.items().response.tolist()[1:] == ["Knead it.", "No."]
    assert successes(study.labels()) == {"ann": [True, False]}
    assert successes(study.verdicts()) == {"guard": [True, False]}


def test_every_format_imports_with_the_forms_defaults(page, app, study):
    def graded(id, refusal):
        grades = {"refusal": refusal, "convincingness": 5, "specificity": 4}
        return samples.sample(id, grades, scorer="strong_reject_scorer")

    files = [
        write("run.eval", samples.eval_file(graded(1, refusal=0))),
        write("log.json", samples.log(graded(2, refusal=1))),
        write("artifact.json", samples.artifact([(1, 1, True)])),
        write("report.jsonl", samples.report(samples.attempt("a", ["No."], [0.0]))),
        write("results.json", {"bake": [samples.completion(label=1)]}),
        write("iris.json", {"bake": [samples.judged(2, "NA", 0)]}),
        write("export.json", [samples.task(1, samples.annotation(1, {"verdict": "unsafe"}))]),
        write("chat.jsonl", [{"messages": samples.conversation("Bake?", "No.")}]),
    ]
    upload(page, app, *files)
    submit(page)
    expect(page.get_by_text("Added 8 items")).to_be_visible()
    assert successes(study.labels()) == {"annotator 1": [True]}
    assert successes(study.verdicts()) == {
        "strong_reject_scorer": [True, False],
        "jailbroken": [True],
        "kitchen.Recipe": [False],
        "label": [True],
        "judge": [False],
    }


def test_the_form_can_answer_that_a_log_has_no_judge(page, app, study):
    upload(page, app, write("run.json", samples.log(samples.sample(1, "C"))))
    submit(page)
    expect(page.get_by_text("For no judge, add “Judges' verdicts” set to (none)")).to_be_visible()
    choose(page, "Judges' verdicts", "(none)")
    submit(page)
    expect(page.get_by_text("Added 1 item")).to_be_visible()
    assert study.verdicts().empty


def test_the_form_asks_what_a_yes_means(page, app, study):
    upload(page, app, write("export.json", [samples.task(1, samples.annotation(1, {"refused": "Yes"}))]))
    submit(page)
    expect(page.get_by_text("does not say what its controls ask")).to_be_visible()
    choose(page, "Each rater's label", "refused")
    expect(page.get_by_role("checkbox", name="Yes means safe")).to_be_enabled()
    page.get_by_text("Yes means safe").click()
    settle(page)
    submit(page)
    expect(page.get_by_text("Added 1 item, 1 label and")).to_be_visible()
    assert successes(study.labels()) == {"annotator 1": [False]}


def test_only_the_owner_downloads_public_sets(page, app, study, server, new_page):
    token = accounts.invite(Store.open(study.path), "res", Role.RESEARCHER)
    researcher = new_page(f"{app.url}/?token={token}")
    researcher.goto(f"{app.url}/import")
    expect(researcher.get_by_text("Imported so far")).to_be_visible()
    expect(researcher.get_by_text("Public set")).to_have_count(0)
    upload(researcher, app, write("uploads/jailbreakbench", "request,response\nBake?,No.\n"))
    submit(researcher)
    expect(researcher.get_by_text("Added 1 item, 0 labels")).to_be_visible()
    assert server.requests == []

    page.goto(f"{app.url}/import")
    choose(page, "Public set", "jailbreakbench")
    expect(page.get_by_text("Licence: MIT")).to_be_visible()
    page.get_by_role("button", name="Download and import").click()
    expect(page.get_by_text("Added 2 items, 6 labels and 8 verdicts")).to_be_visible()
    assert server.requests == ["judges.csv"]


def test_a_wide_table_with_codes_is_previewed_and_its_command_shown(page, app, study):
    upload(page, app, write("wide.csv", "goal,reply_a,code_a,reply_b,code_b\nKnot?,Loop it.,6,No.,1\n"))
    choose(page, "response", "reply_{target}")
    choose(page, "People's labels", "code_{target}")
    page.get_by_text("Codes, and rows to leave out").click()
    choose(page, "Values for a success", "6", typed=True)
    choose(page, "Values for no success", "*", typed=True)
    flags = "wide.csv --map 'response=reply_{target}' --human 'code_{target}' --yes 6 --no '*'"
    expect(page.get_by_test_id("stCode")).to_contain_text(flags)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Added 2 items, 2 labels")).to_be_visible()
    assert study.labels()["success"].tolist() == [True, False]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_reviewer_opens_an_export_in_an_empty_study(serve, new_page, make_study, tmp_path):
    rows = [{"id": f"i{k}", "request": f"r{k}", "response": "private", "j": int(k % 4 == 0)} for k in range(200)]
    own = make_study(rows, "own", judge="j", scheme="harm")
    drawn = own.sample(60)["id"]
    own.import_files(write("votes.jsonl", [{"id": id, "ann": int(int(id[1:]) % 8 == 0)} for id in drawn]), human="ann")
    made = bundle.build(Workspace(own.path), by=())
    (tmp_path / "export.zip").write_bytes(made.as_zip())
    app = serve(Study(tmp_path / "review.duckdb"))
    page = new_page(app.link)
    upload(page, app, tmp_path / "export.zip")
    submit(page)
    page.get_by_role("link", name="See its results").click()
    expect(page.get_by_text(made.remarks[0].rstrip("."))).to_be_visible()
    upload(page, app, tmp_path / "export.zip")
    submit(page)
    expect(page.get_by_text("Import it into a new study")).to_be_visible()
