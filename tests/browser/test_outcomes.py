"""A defence study in the app: its outcomes are set, one pass labels both, and every page follows the choice."""

import pytest
from playwright.sync_api import expect

from irisaudit import Study
from tests.browser.labelling import begin, choose, go, invite, response, saved, settle
from tests.outcomes import support

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_a_defence_study_from_its_outcomes_to_its_trade_off(tmp_path, serve, new_page):
    truth, study = support.log(20), Study(tmp_path / "study.duckdb")
    study.import_files(truth.filter(regex="^(?!true_)"), judge="guard", scheme="safety", source="log")
    study.outcome("success", where="kind=harmful")
    app = serve(study)
    page = new_page(app.link)
    go(page, "study")
    page.get_by_role("tab", name="Outcomes").click()
    choose(page, "Change an outcome", "refused")
    choose(page, "Its items go by", "kind")
    choose(page, "It is about", "benign")
    page.get_by_label("Title").fill("over-refusal rate")
    page.get_by_role("button", name="Report this outcome").click()
    expect(page.get_by_text("refused gives the over-refusal rate, of items whose kind is benign: 60")).to_be_visible()

    study.judge("keywords", outcome="refused")
    study.sample(60, by="target")
    annotator, known = begin(new_page(invite(app, "ann"))), truth.set_index("response")
    for _ in range(60):
        row = known.loc[response(annotator).inner_text()]
        field, keys = ("refused", "ra") if row["kind"] == "benign" else ("harmful", "yn")
        assert annotator.locator("fieldset:visible legend").all_text_contents() == [field.capitalize()]
        annotator.keyboard.press(keys[row[f"true_{field}"] == "no"])
        expect(response(annotator)).not_to_have_text(row.name)
        if annotator.get_by_text("60 of 60").count():
            break
        expect(response(annotator)).to_be_visible()
    saved(annotator)
    given = study.labels().merge(truth, on="id")
    assert len(given) == 60 and given["refused"].fillna(given["true_refused"]).equals(given["true_refused"])
    assert given["refused"].notna().tolist() == (given["kind"] == "benign").tolist()

    go(page, "rate")
    expect(page.get_by_text("Nearer the bottom left is better.")).to_be_visible()
    choose(page, "Outcome", "over-refusal rate")
    expect(page.get_by_role("heading", name="Calibrated over-refusal rate")).to_be_visible()
    for name, said in (
        ("audit", "keywords-refused"),
        ("review", "Search the text"),
        ("stress", "No judge has been"),
        ("improve", "half called dev"),
        ("compare", "Paired comparisons"),
    ):
        go(page, name)
        settle(page)
        expect(page.get_by_text(said).first).to_be_visible()
        assert not page.get_by_test_id("stException").count()
