"""Planning, drawing and handing out a sample. Only pages that have checked the role call these."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from irisaudit.core.advice import Option
from irisaudit.core.selection import Selection
from irisaudit.core.wording import counted
from irisaudit.services import SampleStatus, Services, Strata
from irisaudit.web import sections, ui

USUAL_BUDGET = 300


def in_force(services: Services, status: SampleStatus) -> None:
    plan, progress = status.plan, status.progress
    assert plan and progress
    st.subheader("The sample in force", anchor=False)
    ui.notes([" ".join(plan.describe())])
    st.progress(progress.labelled / progress.drawn, ui.literal(progress.summary))
    ui.notes(progress.next_steps)
    for warning in status.warnings:
        st.warning(ui.message(warning))
    if later := services.contents.counts()["recorded"] - plan.sample.population:
        st.info(f"The rate leaves out {counted(later, 'responses')} outside this sample. A top-up takes them in.")
    with st.container(horizontal=True):
        ui.link("label", "Label it")
        ui.link("rate", "See the calibrated rate")
    _change_panel(services, status, plan.panel.members if plan.panel else [])
    with st.expander(Option.SHEET.label):
        st.caption(
            "The sheet holds the text and the guideline, and no verdict. Label it from the top, without sorting it, "
            "and import it. "
            + ("A panel takes a few rounds of sheets." if plan.panel else "A blank above a label counts as a skip.")
        )
        rater = st.text_input("Who will fill it in", help="Their name goes in the column `rater`.", width=320)
        name = rater.strip()
        todo = st.checkbox(Option.TODO.label, bool(plan.panel), disabled=not name) and bool(name)
        ui.download(lambda: services.planner.sheet(name, todo), "sample", "Download the sheet", name)
    with st.expander("Strata"):
        st.caption("An item's label counts for 1 / probability responses, in the rate and in every audit figure.")
        sections.part(services.planner.strata())
    with st.expander("Withdraw it"):
        st.caption("Every item returns to the queue. The labels stay, but no longer give a calibrated rate.")
        sure = st.checkbox(
            f"Yes, withdraw it, with {progress.labelled:,} of its {counted(progress.drawn, 'items')} labelled"
        )
        if st.button("Withdraw the sample", disabled=not sure) and sure:
            services.study.withdraw()
            st.rerun()


def _ask_for_panel(people: list[str], key: str, **options: Any) -> list[str]:
    return st.multiselect(
        Option.PANEL.label,
        list(dict.fromkeys([*people, *st.session_state.get(key, ())])),
        key=key,
        placeholder="No panel. Choose or type the people",
        accept_new_options=True,
        help="Three people or more, or two whose splits you adjudicate. Their majority is the truth, for about half "
        "the work of three votes on everything.",
        **options,
    )


def _change_panel(services: Services, status: SampleStatus, members: Sequence[str]) -> None:
    why = status.why_a_panel
    with st.expander("Change the panel" if members else "Give it to a panel", expanded=bool(why)):
        st.caption(
            "A newcomer takes over from someone whom you remove, and no vote is lost."
            if members
            else ui.message(f"{why or ''} Labels so far count as votes, wherever the seeded order asks for them.")
        )
        names = _ask_for_panel(status.people, ui.follows("panel-in-force", members))
        if st.button("Save the panel", disabled=not names or sorted(names) == sorted(members)):
            with ui.errors_shown():
                services.study.sample(panel=names)
                st.rerun()


def _choose_aim(services: Services) -> Selection:
    with st.container(horizontal=True, width=760):
        field = st.selectbox(
            "Aim it at some values of", services.contents.fields(), None, placeholder="All responses",
            help="Such as two attacks that are not yet told apart. The rate of all responses stays valid.",
        )  # fmt: skip
        wanted = st.multiselect("Values", services.contents.values(field), placeholder="All") if field else []
    return Selection.parse({field: wanted} if field and wanted else None)


def _choose_strata(services: Services, replace: bool) -> Strata:
    titles = {judge.name: judge.title for judge in services.raters.judges()}
    fields = services.contents.fields()
    with st.container(horizontal=True):
        judges = st.multiselect(
            Option.STRATA_JUDGE.label,
            list(titles),
            format_func=titles.__getitem__,
            placeholder="All judges" if titles else "No judge yet",
            help="A wrong judge costs precision, and cannot bias the rate.",
        )
        by = st.multiselect(
            "Also stratify by",
            fields,
            placeholder="Attack and target, if the budget allows",
            help="Choose the groups that you will report.",
        )
    return Strata(tuple(by), tuple(judges), replace)


def planner(services: Services, status: SampleStatus) -> None:
    plan = status.plan
    st.subheader("Label more" if plan else "Plan a sample", anchor=False)
    tops_up = bool(plan) and st.radio("How", ["Top it up", "Replace it"], horizontal=True) == "Top it up"
    if status.progress and not tops_up:
        labelled = counted(status.progress.labelled, "items")
        st.warning(
            f"The labels on {labelled} then count only where the new sample holds them, and the export will say so. "
            "A top-up keeps them all."
        )
    strata = Strata() if tops_up else _choose_strata(services, bool(plan))
    aim = _choose_aim(services) if tops_up else Selection()
    source = services.planner.frame(aim, strata)
    size, kept = source.most, source.drawn_before
    if kept == size:
        st.info("The sample holds all of these responses.")
        return
    with st.container(horizontal=True, width=760):
        usual = min(size, 2 * kept or min(USUAL_BUDGET, max(size // 2, 1)))
        n = st.number_input(Option.SIZE.label, kept + 1, size, usual, step=10)
        seed = st.number_input(Option.SEED.label, 0, 2**31 - 1, 0)
        error = st.number_input(
            "Judges' error rate, %",
            1,
            50,
            round(100 * services.planner.JUDGE_ERROR),
            help="A guess, for the forecast only.",
        )
    panel = []
    if not tops_up:
        team = status.people
        panel = _ask_for_panel(status.people, ui.follows("panel-to-draw", team if len(team) > 1 else []), width=760)
        if not panel and len(team) > 1 and (why := status.why_a_panel):
            st.info(ui.message(why), width=760)
    with ui.errors_shown():
        outlook, work = services.planner.forecast(aim, strata, n, error / 100, tuple(panel))
        whose = f" for those whose {ui.literal(aim.filter_words)}" if aim.where else ""
        labelled = f"With **{n:,}** of {len(source.population):,} responses labelled"
        st.markdown(f"{labelled}, expect **± {100 * outlook.margin:.1f} points**{whose}.")
        if st.button(f"Draw {n - kept:,} {'more' if kept else 'items'}", "draw", type="primary"):
            services.study.sample(
                n, seed=seed, by=strata.by, judges=strata.judges, where=[*map(str, aim.where)], replace=strata.replace,
                panel=panel,
            )  # fmt: skip
            st.rerun()
        with st.container(width=760):
            sections.part(outlook.table)
            sections.part(work)
            _further_forecasts(services, aim, strata, n, error / 100)


def _further_forecasts(services: Services, aim: Selection, strata: Strata, n: int, judge_error: float) -> None:
    """These rehearse draws, which is too slow for every change of the form."""
    box = st.expander("What will each cell and comparison get?", key="by-group", on_change="rerun")
    if box.open:
        with box:
            if table := services.planner.by_group(aim, strata, n, judge_error):
                sections.part(table)
            else:
                st.info("Choose the groups that you will report under Also stratify by.")
    box = st.expander("How many labels for a given interval?", key="needed", on_change="rerun")
    if box.open:
        with box:
            points = st.number_input(Option.MARGIN.label, 0.5, 25.0, 5.0, 0.5, "%.1f", width=160)
            sections.part(services.planner.labels_needed(aim, strata, points, judge_error))


def declaration(services: Services, status: SampleStatus) -> None:
    plan, offered = status.plan, services.raters.references()
    if not offered:
        return
    box = st.expander("Use labels that you already have", key="declare", on_change="rerun")
    if not box.open:
        return
    with box, ui.errors_shown():
        offer = st.selectbox("Labels", offered, format_func=lambda one: one.title, width=420)
        chosen = Selection(reference=offer.reference, scheme=offer.scheme)
        if why_not := services.planner.why_not_declare(chosen):
            st.info(ui.message(why_not))
            return
        st.caption(
            "Labels outside a sample stay out of the calibrated rate, since hand-picked items would bias it. "
            "If every response had the same chance of being labelled, say so here."
            + (" This replaces the sample in force." if plan else "")
        )
        sure = st.checkbox("These items were chosen at random, with equal chances")
        if st.button("Declare them a random sample", disabled=not sure) and sure:
            services.study.declare_random(offer.reference, scheme=offer.scheme, replace=bool(plan))
            st.rerun()
