import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import team_views

visit = ui.page(Role.RESEARCHER, "Team", "Who labels, how much overlaps, and how it is going.")
if visit.is_owner:
    names = ["Progress", "People", "Queue and care", "Scheme", "Gold items"]
    progress, people, queue, scheme, gold = st.tabs(names, default=st.session_state.get("team-tab"))
    with people:
        team_views.manage_people(visit)
    with queue:
        team_views.manage_queue(visit.services)
    with scheme:
        team_views.manage_scheme(visit.services)
    with gold:
        team_views.manage_gold(visit)
    with progress:
        team_views.show_progress(visit.services)
else:
    team_views.show_progress(visit.services)
