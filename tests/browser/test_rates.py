import io
import json
import zipfile

import pandas as pd
from playwright.sync_api import expect

from tests.browser.labelling import go
from tests.rates.support import World, crossed_rows, simulated_rows


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path().read_bytes()


def test_from_a_planned_sample_to_the_zip_for_a_paper(make_study, serve, new_page):
    rows, truth = simulated_rows(200)
    world = World(make_study(rows, judge=["eager", "graded"], scheme="harm"), truth)
    app = serve(world.study)
    page = new_page(app.link)
    page.goto(app.url + "/sample")
    expect(page.get_by_text("With 100 of 200 responses labelled, expect ±")).to_be_visible()
    page.get_by_role("button", name="Draw 100 items").click()
    expect(page.get_by_text("People have labelled 0 of the sample's 100 items.")).to_be_visible()
    page.get_by_text("Label it elsewhere").click()
    sheet = pd.read_csv(io.BytesIO(downloaded(page, "Download the sheet")))
    assert sheet["id"].tolist() == world.drawn()

    world.label(world.drawn()[:80])
    for name in ("home", "team", "sample"):
        go(page, name)
        expect(page.get_by_text("People have labelled 80 of the sample's 100 items.").first).to_be_visible()
    value = world.study.rate().query("metric == 'asr_calibrated'")["value"].item()
    page.goto(app.url + "/rate")
    expect(page.get_by_role("heading", name=f"Calibrated ASR: {value:.1%}")).to_be_visible()
    expect(page.get_by_text("Interim: the sample is not finished")).to_be_visible()
    for tab, text in [
        ("Scores", "ROC curve"),
        ("Other corrections", "for comparison only"),
    ]:
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_text(text)).to_be_visible()
    go(page, "compare")
    expect(page.get_by_text("By attack, according to ann (person).")).to_be_visible()

    page.goto(app.url + "/export")
    page.get_by_role("button", name="Build the export").click()
    with zipfile.ZipFile(io.BytesIO(downloaded(page, "Download all"))) as archive:
        manifest = json.loads(archive.read("manifest.json"))
    assert manifest["rates"]["asr_calibrated"]["value"] == value
    assert manifest["reference"]["raters"] == ["annotator_1 (person)"]
    go(page, "home")
    expect(page.get_by_text("The last export holds the study as it is now")).to_be_visible()


def test_a_cell_of_the_heat_map_leads_to_its_items(make_study, serve, new_page):
    rows, truth = crossed_rows()
    world = World(make_study(rows, judge=["eager", "graded"], scheme="harm"), truth)
    world.study.sample(120, by=["attack", "target"])
    world.label(world.drawn())
    app = serve(world.study)
    page = new_page(app.link)
    expect(page.get_by_role("heading", name="Calibrated ASR")).to_be_visible()
    expect(page.get_by_role("heading", name="graded")).to_be_visible()
    expect(page.get_by_text("Next. Get tables")).to_be_visible()
    page.get_by_role("button", name="See the main table").click()
    for title in ("Reported: mean of 2 judges", "Calibrated", "Pooled"):
        expect(page.get_by_text(title, exact=True).first).to_be_visible()
    maps = page.locator(".js-plotly-plot:visible")
    expect(maps).to_have_count(3)
    maps.last.locator(".scatterlayer .point").last.click(force=True)
    expect(page.get_by_text("attack: c · target: small")).to_be_visible()
    expect(page.get_by_role("button", name="CSV of 80 items")).to_be_visible()
    faded = "node => { for (; node; node = node.parentElement) if (getComputedStyle(node).opacity < 1) return true }"
    assert not maps.last.locator(".heatmaplayer image").evaluate(faded)

    page.goto(app.url + "/sample")
    page.get_by_text("What will each cell and comparison get?").click()
    expect(page.get_by_text("The mean interval to expect for a group")).to_be_visible()
    page.get_by_text("How many labels for a given interval?").click()
    expect(page.get_by_text("a 95% interval of ± 5 points takes")).to_be_visible()
