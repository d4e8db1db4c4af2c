from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import mend_views, sample_views

visit = ui.page(Role.RESEARCHER, "Sample", "Label a planned few, and get the rate of all with an honest interval.")
study = visit.study
if not study.counts()["recorded"]:
    ui.empty("There are no responses to draw from yet.", "import", "Import responses")
mend_views.show_outcome()
if plan := study.planned_sample():
    sample_views.in_force(study, plan)
else:
    sample_views.offer_to_restore(study)
sample_views.planner(study, plan)
sample_views.declaration(study, plan)
