from irisaudit.web import questions, sections, ui

services = ui.analysis_page("agreement").services
ui.require_labels(services)
selection = questions.select(services, "agreement")
if (
    sum(offer.scheme == selection.scheme and offer.reference != "majority" for offer in services.raters.references())
    < 2
):
    ui.empty("Agreement needs two raters who have labelled the same items.", "team", "Invite someone")
section = questions.ask(services, "agreement", selection)
sections.show(section)
ui.download_rows(section, "agreement-all", "CSV of every pair")
ui.link("adjudicate", "Next: decide the items on which they disagree")
