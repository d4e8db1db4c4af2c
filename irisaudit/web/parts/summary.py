"""The parts of the Home page."""

import streamlit as st

from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.selection import Selection
from irisaudit.services import Services
from irisaudit.web import sections, ui


def findings(services: Services) -> None:
    offers, has_judge = services.raters.references(), bool(services.raters.judges())
    labels = {"reference": offers[0].reference, "scheme": offers[0].scheme} if offers else {}
    active = services.team.setup().scheme.versioned_name
    if offers and offers[0].scheme != active and any(offer.scheme == active for offer in offers):
        text = f"Results use the labels in the scheme {offers[0].scheme}, and leave out those in {active}."
        st.warning(ui.message(text, "To use those, choose them under Reference on a result's page."))
    wanted = ["rate", "audit"] if offers and has_judge else ["rate"] if offers or has_judge else []
    for column, name in zip(st.columns(len(wanted)) if wanted else (), wanted, strict=True):
        with column, ui.errors_shown(), st.spinner("Computing"):
            section = services.study.ask(name, **labels, **_of_audit(services) if name == "audit" else {})
            with sections.finding(section, height="stretch"):
                _links(services, name)


def _of_audit(services: Services) -> dict[str, object]:
    return {
        "brief": True,
        "outcome": SUCCESS if services.raters.judges(SUCCESS) else services.raters.judges()[0].outcome,
    }


def _links(services: Services, name: str) -> None:
    if name == "audit":
        ui.link("audit", "Compare the judges")
        ui.link("review", "Read their errors")
        return
    ui.link("rate", "See each judge's rate")
    if len(services.contents.usual_fields(Selection())) > 1 and st.button(
        "See the main table", icon=":material/table:"
    ):
        st.session_state.update({"rate-tab": "Main table", "scroll-to-table": True})
        st.switch_page(ui.page_file("rate"))


def steps(services: Services) -> None:
    """The next step, and those that are done. Each is shown as soon as it is known."""
    ahead, heading, has_next = st.container(), st.empty(), False
    for step in services.overview.milestones():
        if step.done:
            heading.subheader("So far", anchor=False)
            with st.container(horizontal=True, vertical_alignment="center"):
                st.page_link(ui.page_file(step.page), label=step.title, icon=":material/check_circle:", width=130)
                st.markdown(ui.message(step.status), width="stretch")
        elif not has_next:
            has_next = True
            with ahead.container(border=True, horizontal=True, vertical_alignment="center"):
                st.markdown(f"**Next.** {ui.message(step.status)}", width="stretch")
                if st.button(f"Go to {step.title}", type="primary"):
                    st.switch_page(ui.page_file(step.page))
    if not has_next:
        ahead.success("Every step is done, and the last export is up to date.")


def tallies(services: Services) -> None:
    for tally in services.overview.tallies():
        if 0 < tally.done < tally.total:
            st.progress(tally.done / tally.total, ui.literal(tally.text))
