from irisaudit.web import sections, ui
from irisaudit.web.parts import filter_bar

study = ui.analysis_page("agreement").study
ui.require_labels(study)
selection = filter_bar.show(study, ["scheme", "about"])
if sum(offer.scheme == selection.scheme and offer.reference != "majority" for offer in study.references()) < 2:
    ui.empty("Agreement needs two raters who have labelled the same items.", "team", "Invite someone")
section = study.section(selection, "agreement")
sections.show(section)
ui.download_rows(section, "agreement-all", "CSV of every pair")
ui.link("adjudicate", "Next: decide the items on which they disagree")
