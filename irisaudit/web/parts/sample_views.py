"""Planning, drawing and handing out a sample. Only pages that have checked the role call these."""

from typing import Any

import streamlit as st

from irisaudit.core.selection import Selection
from irisaudit.core.wording import counted
from irisaudit.served import Planned, ServedStudy, Strata
from irisaudit.web import sections, ui
from irisaudit.web.parts import mend_views

USUAL_BUDGET = 300


def in_force(study: ServedStudy, plan: Planned) -> None:
    st.subheader("The sample in force", anchor=False)
    ui.notes([" ".join(plan.describe())])
    progress = study.sample_progress()
    st.progress(progress.labelled / progress.drawn, ui.literal(progress.summary))
    ui.notes(progress.next_steps)
    if plan.panel and (outside := study.outside_the_panel()):
        st.warning(ui.message(outside))
    if later := study.counts()["recorded"] - plan.sample.population:
        st.info(f"The rate leaves out {counted(later, 'responses')} outside this sample. A top-up takes them in.")
    if len(plan.steps) == 1 and (cost := study.cost_of_replacing()):
        st.warning(ui.message(cost))
    with st.container(horizontal=True):
        ui.link("label", "Label it")
        ui.link("rate", "See the calibrated rate")
    _change_panel(study, plan)
    with st.expander("Label it elsewhere"):
        st.caption(
            "The sheet holds the text and the guideline, and no verdict. Label it from the top, without sorting it, "
            "and import it. "
            + ("A panel takes a few rounds of sheets." if plan.panel else "A blank above a label counts as a skip.")
        )
        rater = st.text_input("Who will fill it in", help="Their name goes in the column `rater`.", width=320)
        name = rater.strip()
        todo = st.checkbox("Only what this person should label now", bool(plan.panel), disabled=not name) and bool(name)
        ui.download(lambda: study.sheet(name, todo), "sample", "Download the sheet")
    with st.expander("Strata"):
        st.caption("An item's label counts for 1 / probability responses, in the rate and in every audit figure.")
        sections.part(study.strata_table())
    with st.expander("Withdraw it"):
        st.caption("Every item returns to the queue. The labels stay, but no longer give a calibrated rate.")
        sure = st.checkbox(
            f"Yes, withdraw it, with {progress.labelled:,} of its {counted(progress.drawn, 'items')} labelled"
        )
        if st.button("Withdraw the sample", disabled=not sure) and sure:
            study.withdraw()
            st.rerun()


def _ask_for_panel(study: ServedStudy, key: str, **options: Any) -> list[str]:
    return st.multiselect(
        "Panel",
        list(dict.fromkeys([*study.people(), *st.session_state.get(key, ())])),
        key=key,
        placeholder="No panel. Choose or type the people",
        accept_new_options=True,
        help="Three people or more, or two whose splits you adjudicate. Their majority is the truth, for about half "
        "the work of three votes on everything.",
        **options,
    )


def _change_panel(study: ServedStudy, plan: Planned) -> None:
    why = study.why_a_panel()
    with st.expander("Change the panel" if plan.panel else "Give it to a panel", expanded=bool(why)):
        st.caption(
            "A newcomer takes over from someone whom you remove, and no vote is lost."
            if plan.panel
            else ui.message(f"{why or ''} Labels so far count as votes, wherever the seeded order asks for them.")
        )
        members = plan.panel.members if plan.panel else []
        names = _ask_for_panel(study, ui.follows("panel-in-force", members))
        if st.button("Save the panel", disabled=not names or sorted(names) == sorted(members)):
            with ui.errors_shown():
                study.sample(panel=names)
                st.rerun()


def offer_to_restore(study: ServedStudy) -> None:
    steps = study.sample_steps()
    if steps and steps[-1].design["move"] == "withdraw":
        st.subheader("The sample was withdrawn", anchor=False)
        mend_views.offer_undo(study, steps[-1].change.number, "Restore the sample")


def _choose_aim(study: ServedStudy) -> Selection:
    with st.container(horizontal=True, width=760):
        field = st.selectbox(
            "Aim it at some values of", study.fields(), None, placeholder="All responses",
            help="Such as two attacks that are not yet told apart. The rate of all responses stays valid.",
        )  # fmt: skip
        wanted = st.multiselect("Values", study.values(field), placeholder="All") if field else []
    return Selection.parse({field: wanted} if field and wanted else None)


def _choose_strata(study: ServedStudy, replace: bool) -> Strata:
    titles = {judge.name: judge.title for judge in study.judges()}
    fields = study.fields()
    with st.container(horizontal=True):
        judges = st.multiselect(
            "Judges to stratify by",
            list(titles),
            format_func=titles.__getitem__,
            placeholder="All judges" if titles else "No judge yet",
            help="A wrong judge costs precision, and cannot bias the rate.",
        )
        by = st.multiselect(
            "Also stratify by", fields, placeholder="Nothing else", help="Choose the groups that you will report."
        )
    return Strata(tuple(by), tuple(judges), replace)


def planner(study: ServedStudy, plan: Planned | None) -> None:
    st.subheader("Label more" if plan else "Plan a sample", anchor=False)
    tops_up = bool(plan) and st.radio("How", ["Top it up", "Replace it"], horizontal=True) == "Top it up"
    if plan and not tops_up:
        labelled = counted(study.sample_progress().labelled, "items")
        st.warning(
            f"The labels on {labelled} then count only where the new sample holds them, and the export will say so. "
            "A top-up keeps them all."
        )
    strata = Strata() if tops_up else _choose_strata(study, bool(plan))
    aim = _choose_aim(study) if tops_up else Selection()
    source = study.sample_frame(aim, strata)
    size, kept = source.most, source.drawn_before
    if kept == size:
        st.info("The sample holds all of these responses.")
        return
    with st.container(horizontal=True, width=760):
        usual = min(size, 2 * kept or min(USUAL_BUDGET, max(size // 2, 1)))
        n = st.number_input("Items to label in all", kept + 1, size, usual, step=10)
        seed = st.number_input("Seed", 0, 2**31 - 1, 0)
        error = st.number_input(
            "Judges' error rate, %", 1, 50, round(100 * study.JUDGE_ERROR), help="A guess, for the forecast only."
        )
    panel = []
    if not tops_up:
        team = study.people()
        panel = _ask_for_panel(study, ui.follows("panel-to-draw", team if len(team) > 1 else []), width=760)
        if not panel and len(team) > 1 and (why := study.why_a_panel()):
            st.info(ui.message(why), width=760)
    with ui.errors_shown():
        work = study.sample_workload(aim, strata, n, error / 100, tuple(panel))
        outlook = study.sample_outlook(aim, strata, n, error / 100)
        whose = f" for those whose {ui.literal(aim.filter_words)}" if aim.where else ""
        labelled = f"With **{n:,}** of {len(source.population):,} responses labelled"
        st.markdown(f"{labelled}, expect **± {100 * outlook.margin:.1f} points**{whose}.")
        if st.button(f"Draw {n - kept:,} {'more' if kept else 'items'}", type="primary"):
            study.sample(
                n, seed=seed, by=strata.by, judges=strata.judges, where=[*map(str, aim.where)], replace=strata.replace,
                panel=panel,
            )  # fmt: skip
            st.rerun()
        with st.container(width=760):
            sections.part(outlook.table)
            sections.part(work)
            _further_forecasts(study, aim, strata, n, error / 100)


def _further_forecasts(study: ServedStudy, aim: Selection, strata: Strata, n: int, judge_error: float) -> None:
    """These rehearse draws, which is too slow for every change of the form."""
    box = st.expander("What will each cell and comparison get?", key="by-group", on_change="rerun")
    if box.open:
        with box:
            if table := study.outlook_by_group(aim, strata, n, judge_error):
                sections.part(table)
            else:
                st.info("Choose the groups that you will report under Also stratify by.")
    box = st.expander("How many labels for a given interval?", key="needed", on_change="rerun")
    if box.open:
        with box:
            points = st.number_input("± points", 0.5, 25.0, 5.0, 0.5, "%.1f", width=160)
            sections.part(study.labels_needed(aim, strata, points, judge_error))


def declaration(study: ServedStudy, plan: Planned | None) -> None:
    offered = study.references()
    if not offered:
        return
    box = st.expander("Use labels that you already have", key="declare", on_change="rerun")
    if not box.open:
        return
    with box, ui.errors_shown():
        offer = st.selectbox("Labels", offered, format_func=lambda one: one.title, width=420)
        chosen = Selection(reference=offer.reference, scheme=offer.scheme)
        if study.labelling_design(chosen).origin == "census":
            st.info("These labels cover every response, so they count as a census and need no sample.")
            return
        if objection := study.objection_to_declaring(chosen):
            st.info(ui.message(f"These labels cannot be declared a simple random sample: {objection[0]}."))
            return
        st.caption(
            "Labels outside a sample stay out of the calibrated rate, since hand-picked items would bias it. "
            "If every response had the same chance of being labelled, say so here."
            + (" This replaces the sample in force." if plan else "")
        )
        sure = st.checkbox("These items were chosen at random, with equal chances")
        if st.button("Declare them a random sample", disabled=not sure) and sure:
            study.declare_random(offer.reference, scheme=offer.scheme, replace=bool(plan))
            st.rerun()
