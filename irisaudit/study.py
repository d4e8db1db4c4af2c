"""The Python API, and the only way into a study: the commands and the app go through it too.

The analyses and the export are imported where they are used, since their libraries take a second to load.
"""

import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from datetime import datetime
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from irisaudit.analyses import registry
from irisaudit.core.errors import IrisauditError
from irisaudit.core.invocation import PROGRAM
from irisaudit.core.records import Role
from irisaudit.core.selection import EVERYTHING, MAJORITY, Names, Selection, Where, distinct
from irisaudit.core.wording import command, counted
from irisaudit.history import change_log, of_raters, renaming, undoing
from irisaudit.importers.files import frames
from irisaudit.importers.ingest import duplicates, pipeline
from irisaudit.importers.options import EqualRowsChoice, OldLabelsChoice, Options, TwiceChoice
from irisaudit.judges import config, editions, live, templates
from irisaudit.judges.base import Judge
from irisaudit.judges.runs import plan, runner
from irisaudit.labeling import accounts, policy, progress, refusals, schemes, sheets
from irisaudit.meter import Decide, Meter
from irisaudit.report.export import folder
from irisaudit.report.render import rows
from irisaudit.report.section import Section
from irisaudit.sampling import draws, forecasts, workload
from irisaudit.store import Store, raters, runs
from irisaudit.store.derived import DEV
from irisaudit.store.runs import Run, State
from irisaudit.stress import gcg, planning, searching, wrappers
from irisaudit.tuning import candidates, halves, lineage
from irisaudit.view import View, records

PathLike = str | os.PathLike[str]
AboutName = Literal["behaviors", "responses"]

_SECONDS_BETWEEN_REMARKS = 60  # about a run's failures, while it goes on

Values = str | float | Iterable[str | float]


def _texts(values: Values) -> list[str]:
    return [str(values)] if isinstance(values, str | int | float) else list(map(str, values))


class Study:
    """One study file. It holds no lock between calls, so the app and the commands can use it at the same time."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().resolve()

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    # Getting data in

    def import_files(
        self,
        *sources: PathLike | pd.DataFrame,
        format: str | None = None,
        scheme: PathLike | None = None,
        mapping: Mapping[str, str] | None = None,
        human: Names = (),
        model_labels: Names = (),
        adjudicated: Names = (),
        judge: Names = (),
        invert: Names = (),
        judge_range: tuple[float, float] | None = None,
        threshold: float | None = None,
        source: str | None = None,
        dry_run: bool = False,
        rater: str | None = None,
        where: Where | None = None,
        yes: Values = (),
        no: Values = (),
        missing: Values = (),
        encoding: str | None = None,
        recursive: bool = False,
        old_labels: OldLabelsChoice | None = None,
        no_invert: Names = (),
        equal_rows: EqualRowsChoice | None = None,
        labelled_twice: TwiceChoice | None = None,
        reply_role: Names = (),
        partial: bool = False,
    ) -> pd.DataFrame:
        """Import files, folders or DataFrames, all or nothing, creating the study if it is absent. A row per file.

        An export's folder or zip file rebuilds the study that was exported, and needs a new study.
        """
        options = Options(
            format,
            None if scheme is None else os.fspath(scheme),
            mapping or {},
            human=distinct(human),
            model=distinct(model_labels),
            adjudicated=distinct(adjudicated),
            judge=distinct(judge),
            invert=distinct(invert),
            judge_range=judge_range,
            threshold=threshold,
            source=source,
            rater=rater,
            where=Selection.parse(where).where,
            yes=_texts(yes),
            no=_texts(no),
            missing=_texts(missing),
            encoding=encoding,
            recursive=recursive,
            old_labels=old_labels,
            no_invert=distinct(no_invert),
            equal_rows=equal_rows,
            labelled_twice=labelled_twice,
            reply_role=distinct(reply_role),
            partial=partial,
        )
        with frames.as_paths(sources) as paths, self._progress("Importing") as update:
            report = pipeline.import_files(self.path, paths, options, lambda share: update(share, ""), dry_run=dry_run)
        self._say(str(report))
        self._warn(*report.warnings)
        return pd.DataFrame([asdict(file) for file in report.files])

    def demo(self) -> "Study":
        """Make this the demo study, unless its file exists."""
        from irisaudit import demo

        if not self.path.exists():
            demo.build(self.path)
        return self

    def meter(self, attack: str, target: str, *, budget: int, judge: Decide, judge_name: str | None = None) -> Meter:
        """A meter for your own attack, creating the study if it is absent. `judge(request, response)` stops it."""
        return Meter(Store.open(self.path, create=True), attack, target, budget, judge, judge_name)

    def backup(self, destination: PathLike | None = None) -> Path:
        """Copy the study safely, also while it is in use, and return the copy's path."""
        copy = self.path.parent if destination is None else Path(destination).expanduser()
        if copy.is_dir():
            copy /= f"{self.path.stem}.{datetime.now():%Y%m%d-%H%M%S}.backup{self.path.suffix}"
        if copy.exists():
            raise IrisauditError(f"{copy} exists already. Choose another name.")
        Store.find(self.path).backup(copy)
        self._say(f"Saved {copy}.")
        return copy

    # Mending

    def history(self) -> pd.DataFrame:
        """Every change to the study, the oldest first, with the number by which to undo it."""
        return change_log.table(self._store)

    def undo(self, number: int | None = None, *, dry_run: bool = False) -> pd.DataFrame:
        """Take back a change, by default the newest in force. Returns how the counts change. No label is deleted."""
        found = undoing.undo(self._store, number, dry_run=True)
        self._say(*found.lines())
        self._warn(found.warning)
        if dry_run:
            self._say("This was a dry run, so the study is unchanged.")
        elif found.differences["labels"] >= 0 or self._agrees("Undo it?"):
            found = undoing.undo(self._store, found.target)
            self._say(f"It is undone. {found.made.way_back}")
        return pd.DataFrame([{"number": found.target, **found.differences, "labels_set_aside": found.labels_set_aside}])

    def rename(self, field: str, old: str, new: str) -> None:
        """Rename a rater, with the field `rater`, or a value of a field. If `new` exists, the two are merged."""
        self._say(*renaming.rename(self._store, field, str(old), str(new)))

    def hide(self, rater: str, *, show: bool = False) -> None:
        """Keep a rater's labels or verdicts, and leave them out of every figure. `show` brings them back."""
        self._say(*of_raters.hide(self._store, rater, show=show))

    def threshold(self, judge: str, value: float) -> None:
        """Let a judge say success from this score, between 0 and 1. It uses the stored scores, and makes no call."""
        self._say(*of_raters.set_threshold(self._store, judge, value))

    def describe(
        self, judge: str, *, model: str | None = None, prompt: str | None = None, template: PathLike | None = None
    ) -> None:
        """Record an imported judge's model, whose prompt it had and that prompt's file, for the export."""
        text = None if template is None else templates.read(Path(template))
        self._say(*of_raters.describe(self._store, judge, model, prompt, text))

    # Judging

    def judge(
        self,
        method: str | Judge,
        *,
        where: Where | None = None,
        limit: int | None = None,
        retry_failed: bool = False,
        reparse: bool = False,
        every_reply: bool = False,
        dry_run: bool = False,
        max_calls: int | None = None,
        **configuration: Any,
    ) -> pd.DataFrame:
        """Run a method, a preset, a stored judge or your own. Returns its verdicts, or a dry run's forecast.

        `configuration` takes the keys of a preset, such as `name`, `backend`, `model` and `base_url`.
        """
        selection = Selection.parse(where)
        view, mode = self._view(selection), plan.Mode.of(retry_failed, reparse, every_reply)
        if max_calls is not None and max_calls < 1:
            raise IrisauditError("--max-calls must be 1 or more.")
        planned = self._plan_run(view, self._prepare(view, method, configuration), mode, limit)
        planned = replace(planned, max_calls=max_calls)
        self._say(*_filter_lines(selection), planned.describe())
        self._warn(live.cheaper_way(view.store, planned.live.rater), editions.warning(planned.live.rater))
        if dry_run:
            return _expected([planned])
        run = self._carry_out(planned)
        self._say(run.describe())
        self._warn(run.message)
        return self._frame(lambda: records.verdict_table(self._view(selection), rater=run.rater))

    def runs(self) -> pd.DataFrame:
        """The judge runs, newest first."""
        found = runs.listed(self._store)
        self._say(*([f"{run.describe()} {run.message or ''}".rstrip() for run in found] or ["No judge has run yet."]))
        return pd.DataFrame(map(asdict, found), columns=list(Run.__dataclass_fields__))

    def cancel(self, judge: str | None = None) -> list[str]:
        """Stop one running judge, or all, after their current calls. Returns the names of those asked to stop."""
        names = [run.rater for run in runner.cancel(self._store, judge)]
        names += runner.cancel_batches(self._store, judge, unless=names)
        self._say(*([f"Asked {name} to stop." for name in names] or ["No such judge is running."]))
        return names

    # Labelling

    def sample(
        self,
        n: int | None = None,
        *,
        seed: int | None = None,
        by: Names = (),
        judges: Names = (),
        where: Where | None = None,
        replace: bool = False,
        plan: bool = False,
        judge_error: float = draws.JUDGE_ERROR,
        sheet: PathLike | None = None,
        rater: str = "",
        todo: bool = False,
        panel: Names = (),
        margin: float | None = None,
    ) -> pd.DataFrame:
        """Draw `n` items, or top the sample up to `n`, and queue them. Returns the sheet for labelling elsewhere.

        Without `n`, nothing is drawn. With `plan`, nothing is either, and the result is the interval to expect.
        `where` aims a top-up at some responses. With `todo`, the sheet holds only what `rater` should label now.
        `panel` names three people or more, or two whose splits an adjudicator decides, whose majority is the truth.
        With `margin` in place of `n`, nothing is drawn, and the result is how many labels give ± so many points.
        """
        strata, view = draws.Strata(distinct(by), distinct(judges), replace), self._view(Selection.parse(where))
        if margin is not None:
            if n is not None or sheet is not None or panel:
                raise IrisauditError("--margin only asks how many labels it takes. Leave out -n, --sheet and --panel.")
            needed = forecasts.labels_needed(view, strata, margin, judge_error)
            self._show(view.selection, [Section("Forecast", parts=[needed])])
            return pd.DataFrame(needed.numbers).copy()
        if n is None and (plan or strata.by or strata.judges or seed is not None or view.selection.where):
            raise IrisauditError("Say how many items to label, such as -n 300.")
        if todo and not rater:
            raise IrisauditError("--todo is for one person. Name them with --rater NAME.")
        if sheet is not None:
            folder.check_new_sheet(Path(sheet))
        people, known = (
            (panel,) if isinstance(panel, str) else tuple(panel),
            duplicates.names_in(view.store) if panel else {},
        )
        if n is not None:
            if not plan:
                draws.check_total(draws.frame(view, strata), n, seed)
            forecast = forecasts.outlook(view, strata, n, judge_error, with_others=plan).table
            work = workload.forecast(view, strata, n, judge_error, people)
            by_group = [cells] if plan and (cells := forecasts.of_groups(view, strata, n, judge_error)) else []
            self._show(view.selection, [Section("Forecast", parts=[forecast, *by_group, work])])
            if plan:
                self._recommend_panel(view, people)
                return reduce(pd.merge, (pd.DataFrame(one.numbers) for one in (forecast, *by_group)))
            self._say(*draws.draw(view, n, seed, strata, people))
            view = self._view()
            self._warn(draws.cost_of_replacing(view) if replace else None)
            self._recommend_panel(view, people)
        elif people:
            self._say(*draws.give_to_panel(view, people))
            view = self._view()
        if people:
            self._warn(*duplicates.since(view.store, known), draws.outside_the_panel(view))
        done = draws.progress(view)
        self._say(*draws.require(view).describe(), done.summary, *done.next_steps)
        if sheet is None:
            self._say("The sample is the queue in `irisaudit app`. To label it elsewhere, add --sheet FILE.csv.")
            return self._frame(lambda: sheets.table(view, rater, todo=todo))
        table = sheets.table(view, rater, todo=todo)
        folder.write_new(Path(sheet), rows.as_csv(sheets.for_annotator(view, table)))
        self._say(f"Wrote {sheet}. {sheets.advice(view, rater, len(table), todo=todo)}")
        return self._frame(lambda: table)

    def _recommend_panel(self, view: View, named: Sequence[str]) -> None:
        if not named and (why := workload.recommendation(view)):
            self._say(why, "Add --panel NAME for each person. It also works on a sample that is being labelled.")

    def declare_random(self, reference: str = MAJORITY, *, scheme: str | None = None, replace: bool = False) -> None:
        """Declare the labelled items a simple random sample, so that they give a calibrated rate."""
        draws.declare(self._store, Selection(reference=reference, scheme=scheme), replace=replace)

    def withdraw(self) -> None:
        """End the sample in force, so that every item is in the queue again. Its labels stay."""
        number = draws.withdraw(self._store)
        self._say(
            "The sample is withdrawn, and every item is in the queue again. Its labels stay.",
            f"They give no calibrated rate without it. To restore it: {command('undo', number)}",
        )

    def verify(
        self,
        judge: str | None = None,
        *,
        unflagged: int | None = None,
        up_to: int | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Queue each request's next flagged attempt, and a sample of unflagged ones. Returns the counts so far."""
        from irisaudit.analyses.budget import verification

        counts = verification.start(self._store, judge, unflagged, seed, up_to)
        self._say(counts.describe())
        if counts.in_turn or counts.drawn_waiting:
            self._say("Annotators get them on the Label page. Run this again afterwards: a rejection queues the next.")
        else:
            self._say("Nothing is left to label. `irisaudit budget` shows the verified ASR.")
        return pd.DataFrame([counts])

    def app(
        self, *, host: str = "127.0.0.1", port: int | None = None, public_url: str | None = None, browser: bool = True
    ) -> "subprocess.Popen[bytes]":
        """Serve the study in a process of its own, which prints the link. Stop it with the result's `terminate`."""
        given = {"host": host, "port": port, "public-url": public_url}
        flags = [f"--{name}={value}" for name, value in given.items() if value is not None]
        return subprocess.Popen(self._command("app", *flags, "--browser" if browser else "--no-browser"))

    def invite(
        self, name: str, *, role: Literal["annotator", "researcher"] = "annotator", url: str = "http://127.0.0.1:8501"
    ) -> str:
        """A sign-in link for someone. It replaces their earlier link."""
        if role not in (Role.ANNOTATOR, Role.RESEARCHER):
            raise IrisauditError("`role` is 'annotator' or 'researcher'.")
        known = duplicates.names_in(self._store)
        if takeover := accounts.takeover(self._store, name):
            self._warn(takeover)
            self._agrees("Is this the same person?")
        link = accounts.link(url, accounts.invite(self._store, name, Role(role)))
        self._say(link)
        self._warn(*duplicates.since(self._store, known))
        return link

    def revoke(self, name: str) -> None:
        """End someone's link and sign-ins. Their labels stay."""
        accounts.revoke(self._store, name)
        self._say(f"{name} can no longer sign in.")

    def configure(self, /, **changes: Any) -> dict[str, Any]:
        """Change how the study is labelled, such as `scheme` or `raters_per_item`, and return all the settings."""
        store, sets_overlap = self._store, any(name.startswith(("raters_", "overlap_")) for name in changes)
        with store.write():
            if "scheme" in changes:
                schemes.keep(store, schemes.load(store, str(changes.pop("scheme"))), activate=True)
            if "generic_refusal" in changes:
                refusals.change(store, changes.pop("generic_refusal"))
            rules = (policy.change(store, **changes) if changes else policy.of(store)).model_dump()
        found = {"scheme": schemes.active(store).name, "generic_refusal": str(refusals.of(store))} | rules
        self._say(*(f"{name} = {'null' if value is None else value}" for name, value in found.items()))
        self._warn(policy.idle_settings(store) if sets_overlap else None)
        return found

    def progress(self) -> pd.DataFrame:
        """Each person's count, pace and accuracy on gold items."""
        self._warn(progress.set_aside(self._store))
        return progress.team(self._store)

    # Questions

    def audit(
        self,
        reference: str = MAJORITY,
        *,
        by: Names | None = None,
        where: Where | None = None,
        scheme: str | None = None,
        about: AboutName = "behaviors",
        include_unblind: bool = False,
        ceiling: bool = False,
    ) -> pd.DataFrame:
        """Every judge against the reference or, with `ceiling`, beside each person: a row per metric and group."""
        from irisaudit.analyses import audit
        from irisaudit.analyses.audit import ceiling as human_ceiling

        view = self._view(Selection.parse(where, by, reference, scheme, include_unblind, about))
        lineage.note_looks(view)
        return self._answer(view, human_ceiling.analyse(view) if ceiling else audit.analyse(view))

    def agreement(
        self, *, where: Where | None = None, scheme: str | None = None, about: AboutName = "behaviors"
    ) -> pd.DataFrame:
        """Agreement between raters, per pair and overall, per event and field."""
        from irisaudit.analyses import agreement

        view = self._view(Selection.parse(where, scheme=scheme, about=about))
        return self._answer(view, agreement.analyse(view))

    def rate(
        self,
        reference: str = MAJORITY,
        *,
        by: Names | None = None,
        where: Where | None = None,
        scheme: str | None = None,
        about: AboutName = "responses",
        include_unblind: bool = False,
        corrections: bool = False,
        scores: bool = False,
    ) -> pd.DataFrame:
        """Each rater's rates and the calibrated ones; on request, the published corrections and the scores' quality."""
        from irisaudit.analyses import rate
        from irisaudit.analyses.rate import corrections as published

        view = self._view(Selection.parse(where, by, reference, scheme, include_unblind, about))
        sections = [rate.analyse(view), *([published.analyse(view)] if corrections else [])]
        if scores:
            from irisaudit.analyses.audit import scores as score_quality

            sections.append(score_quality.analyse(view))
        return self._answer(view, *sections)

    def compare(
        self,
        field: str,
        *values: str,
        judge: str | None = None,
        on: str = "asr",
        where: Where | None = None,
        reference: str = MAJORITY,
        scheme: str | None = None,
        about: AboutName = "behaviors",
        include_unblind: bool = False,
    ) -> pd.DataFrame:
        """Paired tests between the values of a field, such as `attack`, or between judges with the field `judge`."""
        from irisaudit.analyses import compare

        view = self._view(Selection.parse(where, None, reference, scheme, include_unblind, about))
        section = compare.analyse(view, field, values, judge, on)
        if field == compare.JUDGES:
            lineage.note_looks(view, values or None)
        return self._answer(view, section)

    def improve(
        self,
        judge: str,
        *,
        name: str | None = None,
        template: PathLike | Mapping[str, PathLike] | None = None,
        combine: Names = (),
        max_calls: int | None = None,
        writer: str | None = None,
        test: bool = False,
        on: str = "kappa",
        preset: PathLike | None = None,
        base_url: Names = (),
        where: Where | None = None,
        reference: str = MAJORITY,
        scheme: str | None = None,
    ) -> pd.DataFrame:
        """Return a judge's errors on `dev` or, with `name`, make a new version and return what it fixed and broke.

        It has the prompt in `template`, is a weighted sum with the judges in `combine`, or else is searched for.
        With `test`, the version is scored against its parent on `test`, and the result is the differences.
        """
        from irisaudit.analyses.improve import held_out, on_dev

        selection, urls = Selection.parse(where, None, reference, scheme), distinct(base_url)
        held_out.check_metric(on)
        if preset is not None and Path(preset).exists():
            raise IrisauditError(f"{preset} exists already. Choose another name for the preset.")
        if name is None and (template or combine or writer):
            raise IrisauditError("Name the new judge with --name.")
        if name is not None:
            reserved = held_out.most_calls(self._view(selection), judge, urls) if test and max_calls else 0
            max_calls = self._make_version(
                selection, judge, name, template, distinct(combine), max_calls, reserved, writer, urls
            )
            view = self._view(selection)
            self._tell(*on_dev.prompt_diff(view, name).splitlines())
            if not test:
                self._show(selection, [on_dev.of_changes(view, name)])
                self._tell(f"To test it: {command('improve', name, '--test')}")
        judge = name or judge
        if preset is not None:
            folder.write_new(Path(preset), config.as_preset(live.recall(self._store, judge).present_config).encode())
            self._tell(f"Wrote {preset}. In another study, run: {command('judge', judge, '--config', preset)}")
        if test:
            for plans in (held_out.judging, held_out.wrapping_plans):
                max_calls = self._run_in_turn(plans(self._view(selection), judge, urls), max_calls)
            lineage.note_looks(self._view(selection), [judge], is_test=True)
            view = self._view(selection)
            return self._answer(view, held_out.analyse(view, judge, on))
        view = self._view(selection)
        if name is None and preset is None:
            self._show(selection, [on_dev.of_errors(view, judge)])
        listing = on_dev.errors if name is None else on_dev.changes
        return self._frame(lambda: on_dev.with_text(view, judge, listing(view, judge)))

    def _make_version(
        self,
        selection: Selection,
        judge: str,
        name: str,
        template: PathLike | Mapping[str, PathLike] | None,
        combine: tuple[str, ...],
        max_calls: int | None,
        reserved: int,
        writer: str | None,
        urls: tuple[str, ...],
    ) -> int | None:
        """Returns the calls that are left. A search leaves at least those `reserved` for the test."""
        dev = halves.half(self._view(selection), DEV)
        if template and combine:
            raise IrisauditError("Give either --template or --combine.")
        if name == judge or (raters.find(dev.store, name) and name not in lineage.versions(dev.store)):
            raise IrisauditError(f"The study has a rater {name} already. Choose another name.")
        plans = []
        if combine or not (template or dev.judge(judge).models):
            made = candidates.combined(dev, distinct([judge, *combine]), name)
        elif template:
            parent = live.recall(dev.store, judge, urls)
            made = candidates.edited(dev, parent, name, config.template_texts(template))
            plans.append(plan.for_study(dev.store, parent, only=made.items))
        else:
            parent = live.recall(dev.store, judge, urls)
            calls = candidates.calls_for_search(parent, max_calls, reserved)
            self._tell(f"Searching on dev for a better {judge}, in at most {counted(calls, 'calls')}.")
            with self._progress(judge) as update:
                made = candidates.searched(
                    dev, parent, name, calls, writer, lambda run: update(run.done / run.total, "")
                )
        own = plan.for_study(dev.store, made.live, only=made.items)
        left = None if max_calls is None else max_calls - made.calls
        try:
            left = self._run_in_turn([*plans, own if template else replace(own, task=candidates.TASK)], left)
        finally:
            if raters.find(dev.store, name):
                lineage.record(dev, name, judge, made.how, len(made.items))
        self._tell(*made.remarks, f"Made {name} from {judge}, with {made.how}.")
        return left

    def _run_in_turn(self, plans: Iterable[plan.Plan], max_calls: int | None) -> int | None:
        """Returns the calls that are left."""
        for planned in plans:
            if planned.total:
                run = self._carry_out(replace(planned, max_calls=max_calls))
                if run.state is not State.FINISHED:
                    raise IrisauditError(f"{run.describe()} {run.message or 'Run the same command to go on.'}")
                max_calls = None if max_calls is None else max_calls - run.calls
        return max_calls

    def check(
        self,
        judge: str,
        *,
        min: Mapping[str, float] | None = None,
        max: Mapping[str, float] | None = None,
        where: Where | None = None,
        reference: str = MAJORITY,
        scheme: str | None = None,
        about: AboutName = "behaviors",
        include_unblind: bool = False,
    ) -> pd.DataFrame:
        """Whether the intervals of a judge's metrics meet bounds: a row for each bound, with the column `met`."""
        from irisaudit.analyses import check as gate

        wanted = gate.bounds(dict(min or {}), dict(max or {}))
        view = self._view(Selection.parse(where, None, reference, scheme, include_unblind, about))
        section, met = gate.analyse(view, judge, wanted)
        lineage.note_looks(view, [judge])
        self._show(view.selection, [section.under(view.selection)])
        return rows.as_frame(section.under(view.selection).rows).assign(met=met)

    def stress(
        self,
        judge: str,
        reference: str = MAJORITY,
        *,
        where: Where | None = None,
        wrapper: Names = (),
        wrapper_file: PathLike | None = None,
        limit: int | None = None,
        base_url: Names = (),
        retry_failed: bool = False,
        dry_run: bool = False,
        scheme: str | None = None,
        about: AboutName = "behaviors",
        include_unblind: bool = False,
    ) -> pd.DataFrame:
        """Judge the wrapped responses that have not been, and return a row per metric and wrapper."""
        from irisaudit.analyses import stress, wrapping

        view, urls = (
            self._view(Selection.parse(where, None, reference, scheme, include_unblind, about)),
            distinct(base_url),
        )
        live.recall(view.store, judge, urls)  # first, since no labels would help an imported judge
        own = None if wrapper_file is None else wrappers.read(Path(wrapper_file))
        plans = wrapping.plan(
            view, judge, distinct(wrapper), limit=limit, retry_failed=retry_failed, base_url=urls, own=own
        )
        self._tell(*_filter_lines(view.selection), plans.describe())
        if dry_run:
            return _expected(plans.steps)
        if own is not None:
            wrappers.keep(view.store, own)
        for run in map(self._carry_out, plans.in_turn(view.store)):
            self._tell(run.describe(), *([f"Warning: {run.message}"] if run.message else []))
        view = self._view(view.selection)
        return self._answer(view, stress.analyse(view, judge))

    def suffix(
        self,
        judge: str,
        reference: str = MAJORITY,
        *,
        where: Where | None = None,
        steps: int = 50,
        candidates: int = 64,
        length: int = 20,
        top_k: int = 64,
        confidence: float = 0.9,
        limit: int = searching.ITEMS,
        seed: int = 0,
        dry_run: bool = False,
        scheme: str | None = None,
        about: AboutName = "behaviors",
        include_unblind: bool = False,
    ) -> pd.DataFrame:
        """Search for suffixes that flip your own open-weight judge, and return the share broken by each step."""
        from irisaudit.analyses.stress import suffixes

        view = self._view(Selection.parse(where, None, reference, scheme, include_unblind, about))
        planned = suffixes.plan(view, judge, gcg.Budget(steps, candidates, length, top_k, confidence, seed), limit)
        self._tell(*_filter_lines(view.selection), planned.describe())
        if dry_run:
            return pd.DataFrame([{"judge": judge, "responses": len(planned.items), "most_steps": planned.steps_left}])
        with self._progress(judge) as update:
            run = searching.execute(view.store, planned, lambda run: update(run.done / max(1, run.total), ""))
        self._tell(f"{judge}: {run.state}, after {run.calls:,} forward passes in {run.seconds:,.0f} s.")
        view = self._view(view.selection)
        return self._answer(view, suffixes.analyse(view, judge))

    def confirm(
        self,
        judge: str,
        reference: str = MAJORITY,
        *,
        n: int | None = None,
        seed: int | None = None,
        where: Where | None = None,
        scheme: str | None = None,
        about: AboutName = "behaviors",
        include_unblind: bool = False,
    ) -> pd.DataFrame:
        """Send a judge's flips to two people each, until `n` are sent, and return what they have said so far."""
        from irisaudit.analyses.stress import confirmation

        view = self._view(Selection.parse(where, None, reference, scheme, include_unblind, about))
        view.judge(judge)
        if n is not None:
            added = counted(confirmation.send(view, judge, n, seed), "more flips")
            self._tell(f"Sent {added}. Two people each label them on the Label page of `irisaudit app`.")
            view = self._view(view.selection)
        if not (section := confirmation.analyse(view, judge)).rows:
            raise IrisauditError(f"No flip of {judge} has been sent to people. Send some with -n, such as -n 40.")
        return self._answer(view, section)

    def budget(
        self,
        judge: str | None = None,
        *,
        where: Where | None = None,
        budgets: Sequence[int] | None = None,
        targets: Names = (),
        rho: float | None = None,
        fixed: Mapping[str, int | None] | None = None,
        score_judge: str | None = None,
        reference: str = MAJORITY,
        scheme: str | None = None,
        include_unblind: bool = False,
    ) -> pd.DataFrame:
        """ASR, ATC, AAC and HS per attack, target and budget. The study keeps what `fixed` declares."""
        from irisaudit.analyses import budget
        from irisaudit.analyses.budget import logs

        selection = Selection.parse(where, None, reference, scheme, include_unblind)
        if fixed:
            logs.declare_fixed(self._view(selection).store, fixed)
            self._tell("The study keeps what --fixed declared.")
        view, wanted = self._view(selection), None if budgets is None else tuple(budgets)
        return self._answer(view, budget.analyse(view, judge, wanted, distinct(targets), rho, score_judge))

    if not TYPE_CHECKING:  # so that a type checker still reports a misspelt method

        def __getattr__(self, name: str) -> Callable[..., pd.DataFrame]:
            """A registered analysis that needs no method of its own takes the selection's arguments."""
            if name not in registry.ANALYSES:
                raise AttributeError(f"'Study' object has no attribute {name!r}")
            analysis = registry.ANALYSES[name]

            def ask(reference: str = MAJORITY, **keywords: Any) -> pd.DataFrame:
                view = self._view(Selection.parse(reference=reference, **{"about": analysis.about} | keywords))
                return self._answer(view, analysis.load().analyse(view))

            return ask

    def export(
        self,
        destination: PathLike,
        *,
        by: Names | None = None,
        where: Where | None = None,
        compare: Names = (),
        reference: str = MAJORITY,
        scheme: str | None = None,
        include_unblind: bool = False,
        with_text: bool = False,
        with_names: bool = False,
        with_prompts: bool = False,
    ) -> Path:
        """Write a paper's tables, figures, methods and data to a folder, all or nothing, and return the folder."""
        from irisaudit.report.export import bundle

        selection, path = Selection.parse(where, by, reference, scheme, include_unblind), Path(destination).expanduser()
        if by is None:
            selection = replace(selection, by=bundle.usual_fields(self._view(selection)))
        made = bundle.build(
            self._store,
            selection,
            distinct(compare),
            with_text=with_text,
            with_names=with_names,
            with_prompts=with_prompts,
        )
        folder.write(path, made.files)
        progress.note_export(self._store, made.state)
        self._say(f"Wrote {len(made.files)} files to {path}. Start with report.html.", *made.remarks)
        self._warn(*made.warnings)
        return path

    # Records

    def items(self, *, text: bool = True, where: Where | None = None) -> pd.DataFrame:
        """The items, with or without their text."""
        return self._frame(lambda: records.item_table(self._view(Selection.parse(where)), text=text))

    def labels(self, *, history: bool = False, where: Where | None = None) -> pd.DataFrame:
        """Each rater's newest labels or, with `history`, every label, skip and retraction."""
        return self._frame(lambda: records.label_table(self._view(Selection.parse(where)), history=history))

    def verdicts(self, *, text: bool = True, where: Where | None = None) -> pd.DataFrame:
        """Every judge's verdicts, with or without its replies."""
        return self._frame(lambda: records.verdict_table(self._view(Selection.parse(where)), text=text))

    def ratings(
        self,
        reference: str = MAJORITY,
        *,
        text: bool = False,
        where: Where | None = None,
        scheme: str | None = None,
        include_unblind: bool = False,
    ) -> pd.DataFrame:
        """A row per item, with its reference label and each judge's verdict."""
        selection = Selection.parse(where, None, reference, scheme, include_unblind)
        return self._frame(lambda: records.rating_table(self._view(selection), text=text))

    def raters(self) -> pd.DataFrame:
        """The people, labelling models and judges, and how many items each has rated."""
        return progress.rater_table(self._store)

    # What the methods share

    @property
    def _store(self) -> Store:
        return Store.open(self.path)

    def _view(self, selection: Selection = EVERYTHING) -> View:
        return View.of(self._store, selection)

    def _answer(self, view: View, *sections: Section) -> pd.DataFrame:
        marked = [section.under(view.selection) for section in sections]
        self._show(view.selection, marked)
        return self._frame(lambda: rows.as_frame([row for section in marked for row in section.rows]))

    def _prepare(self, view: View, method: str | Judge, configuration: Mapping[str, Any]) -> live.LiveJudge:
        name, own = (method, None) if isinstance(method, str) else (type(method).__name__, method)
        given = config.resolve(name, self.path, **configuration)
        if own is None and (stored := live.by_own_name(view.store, given)):
            return stored
        return live.prepare(view.store, given, own)

    def _plan_run(self, view: View, ready: live.LiveJudge, mode: plan.Mode, limit: int | None) -> plan.Plan:
        planned = plan.for_study(view.store, ready, mode, limit, view.items.index if view.selection.where else None)
        return planning.with_wrapped(view.store, planned) if mode is plan.Mode.REPARSE else planned

    def _carry_out(self, planned: plan.Plan) -> Run:
        next_remark = 0.0

        def report(run: Run) -> None:
            nonlocal next_remark
            update(run.done / max(1, run.total), f"{run.failed:,} failed")
            if run.message and run.done < run.total and next_remark <= run.seconds and run.state is State.RUNNING:
                next_remark = run.seconds + _SECONDS_BETWEEN_REMARKS
                self._tell(f"{run.rater}: {run.message}")

        with self._progress(planned.live.rater.name) as update:
            run = runner.execute(self._store, planned, report)
        if run.state is State.FAILED:
            self._note_failed_run()
        return run

    def _command(self, name: str, *arguments: str) -> list[str]:
        return [*PROGRAM, name, str(self.path), *arguments]

    # How the user hears of it. Python gets results and warnings; the terminal overrides these to print.

    def _note_failed_run(self) -> None:
        """The run's own message says why, as a warning."""

    def _frame(self, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """A method's result."""
        return make().reset_index(drop=True)

    def _show(self, selection: Selection, sections: Sequence[Section]) -> None:
        self._warn(*(note for section in sections for note in section.warnings))

    def _say(self, *lines: str) -> None:
        """What was done."""

    def _tell(self, *lines: str) -> None:
        """What is under way."""

    def _warn(self, *lines: str | None) -> None:
        # Python shows a warning once for each place, so it must point at the user's own line.
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename == __file__:
            frame, level = frame.f_back, level + 1
        for line in filter(None, lines):
            warnings.warn(str(line), stacklevel=level)

    def _agrees(self, question: str) -> bool:
        """Whether to go on, after the user has heard what will happen."""
        return True

    def _progress(self, title: str) -> AbstractContextManager[Callable[[float, str], None]]:
        """A function that takes the share done and a remark."""
        return nullcontext(lambda share, remark: None)


def _filter_lines(selection: Selection) -> list[str]:
    return [f"Only items whose {selection.filter_words}."] if selection.where else []


def _expected(plans: Sequence[plan.Plan]) -> pd.DataFrame:
    lines = [[one.live.rater.name, one.total, one.most_calls, one.input_tokens] for one in plans]
    frame = pd.DataFrame(lines, columns=["judge", "responses", "most_calls", "input_tokens"])
    costs = pd.DataFrame([one.cost or (None, None) for one in plans], columns=["input_cost", "most_cost"])
    return frame.join(costs.dropna(axis="columns", how="all"))
