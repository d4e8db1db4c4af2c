"""The Python API, and the only way into a study: the commands and the app go through it too.

The docstrings here are also the manual's docs/python.md and the help of the commands. The analyses and the export are
imported where they are used, since their libraries take a second to load.
"""

import inspect
import os
import subprocess
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from irisaudit.analyses import question as questions
from irisaudit.analyses import registry
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.invocation import PROGRAM
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.parameters import Form
from irisaudit.core.reports import Report, given
from irisaudit.core.selection import MAJORITY, Names, Selection, Where, distinct
from irisaudit.history import change_log, of_outcomes, of_raters, renaming, undoing
from irisaudit.importers.files import frames
from irisaudit.importers.ingest import pipeline
from irisaudit.importers.options import EqualRowsChoice, OldLabelsChoice, Options, TwiceChoice
from irisaudit.judges import actions as judging
from irisaudit.judges import templates
from irisaudit.judges.base import Judge
from irisaudit.judges.runs.plan import Mode
from irisaudit.labeling import accounts, progress
from irisaudit.labeling import actions as labeling
from irisaudit.meter import Decide, Meter
from irisaudit.report.section import Section
from irisaudit.sampling import actions as sampling
from irisaudit.sampling import draws, stages
from irisaudit.store import Store, runs
from irisaudit.store.runs import Run
from irisaudit.stress import gcg, searching
from irisaudit.tuning import lineage
from irisaudit.view import Workspace, records

__all__ = ["Study", "Workspace"]

PathLike = str | os.PathLike[str]
AboutName = Literal["behaviors", "responses"]
Values = str | float | Iterable[str | float]


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given).expanduser()


class Study:
    """One study file. It holds no lock between calls, so the app and the commands can use it at the same time.

    Args:
        path: The study's file, such as study.duckdb. The first import creates it.

    Example:
        study = Study("study.duckdb")
    """

    # These are made from their questions, at the end of this file.
    rate: Callable[..., pd.DataFrame]
    compare: Callable[..., pd.DataFrame]
    audit: Callable[..., pd.DataFrame]
    diagnose: Callable[..., pd.DataFrame]
    agreement: Callable[..., pd.DataFrame]
    check: Callable[..., pd.DataFrame]
    tradeoff: Callable[..., pd.DataFrame]

    def __init__(self, path: PathLike | Workspace) -> None:
        self._workspace = path if isinstance(path, Workspace) else Workspace(Path(path).expanduser().resolve())
        self.path = self._workspace.path

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    def ask(self, question: str, /, **options: Any) -> Section:
        """Answer a question, as the terminal, the app and the export do.

        Args:
            question: Its name, such as rate, audit or compare.
            **options: The question's own options, and those of its selection.

        Returns:
            A section with `finding`, `notes`, `rows`, `tables` and `charts`, which draws itself in a notebook.
            Its `to_frame()` gives the rows as a DataFrame.

        Example:
            study.ask("audit", by="attack", where="target!=vicuna").finding
        """
        return self._ask(question, options)[0]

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
        revise: bool = False,
        outcome: Names = (),
    ) -> pd.DataFrame:
        """Import responses, labels and verdicts, all or nothing. Creates the study if it is absent.

        Args:
            *sources: Files, folders, an export, the public sets harmbench, jailbreakbench and xstest or, in Python,
                DataFrames.
            format: The format, if it is not told rightly from the content.
            scheme: The labels' scheme: iris, harm, graded, refusal, safety, agent, or its file.
            mapping: The column to read a field from, by field.
            human: A column of one person's labels.
            model_labels: A column of reference labels that a model wrote.
            adjudicated: A column of final decisions.
            judge: A column of one judge's verdicts.
            invert: A judge or labeller whose 1 means safe or refused.
            judge_range: The judges' scale, if not 0 to 1.
            threshold: The share of that scale from which a score is a success; by default 0.5.
            source: The items' source, if not the file's name.
            dry_run: Show what would be added, and change nothing.
            rater: Whose labels the file holds.
            where: Only rows with COLUMN=VALUE or, with COLUMN!=VALUE, those without it.
            yes: Ratings that mean a success, as [COLUMN=]VALUE,… where * is all others.
            no: Ratings that mean no success, likewise.
            missing: Ratings that are no label, or a judge's failure, likewise.
            encoding: The text's encoding, such as gbk.
            recursive: Always read a folder's subfolders too.
            old_labels: What to do with labels that were imported before and have been corrected since.
            no_invert: A column whose 1 is a success, though its name suggests otherwise.
            equal_rows: Whether rows that repeat the text of other rows or items are the same responses or further ones.
            labelled_twice: Which label counts where the files hold several by one person for one item.
            reply_role: A role under which the target speaks.
            partial: Accept that part of the run is left out.
            revise: Accept that many of one person's labels change.
            outcome: What the judges decide, as [COLUMN=]NAME, such as refused; by default success.

        Returns:
            A row for each file.

        Example:
            study.import_files("log.csv", human=["ann1", "ann2"], judge="gpt4_verdict")
        """
        # The arguments are the fields of `Options`, and naming them all again would only let one be forgotten.
        reading = Options.of(
            {name: one for name, one in locals().items() if name not in ("self", "sources", "dry_run")}
        )
        with frames.as_paths(sources) as paths, self._workspace.listener.progress("Importing") as advance:
            report = pipeline.import_files(self.path, paths, reading, lambda share: advance(share, ""), dry_run=dry_run)
        self._did(report.in_words)
        return pd.DataFrame([asdict(file) for file in report.files])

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
        """Run a judge on the responses that it has not judged yet. Run it again to resume.

        Args:
            method: plain, strongreject, game, keywords, iris, llama-guard, qwen3guard, harmbench, wildguard,
                strongreject-finetuned, granite-guardian, shieldgemma, gpt-oss-safeguard, classifier, moderation,
                tool-call, panel, a preset from irisaudit.toml, a judge of the study, or your own, as FILE.py:Class or a
                `Judge`.
            where: Only items with FIELD=VALUE or, with FIELD!=VALUE, those without it.
            dry_run: Show the calls and tokens to expect, and stop.
            limit: Only so many items: labelled ones, then a fixed random choice.
            retry_failed: Judge again only the items that failed.
            reparse: Read the stored replies again, with no new calls.
            every_reply: Read conversations to their end, so that any threshold can be set later.
            max_calls: Stop after so many calls to the model.
            **configuration: The keys of a preset, such as `name`, `outcome`, `model`, `base_url` and `settings`.

        Returns:
            The judge's verdicts or, from a dry run, a row with the work to expect.

        Example:
            study.judge("plain", base_url="http://localhost:8000/v1", model="Qwen/Qwen3-8B")
        """
        selection, mode = Selection.parse(where), Mode.of(retry_failed, reparse, every_reply)
        work = replace(
            judging.planned(self._workspace, selection, method, configuration, mode, limit), max_calls=max_calls
        )
        judging.judge(self._workspace, selection, work, dry_run=dry_run)
        if dry_run or not self._workspace.listener.takes_results:
            return judging.expected([work])
        return records.verdict_table(self._workspace.view(selection), rater=work.live.rater.name).reset_index(drop=True)

    def outcome(
        self, name: str | None = None, *, where: Where | None = None, title: str | None = None, all_items: bool = False
    ) -> pd.DataFrame:
        """List the outcomes or, with a name, have the study report that one, and set its items and its title.

        Args:
            name: An event of the scheme, such as success, refused or task_done.
            where: It is about the items with FIELD=VALUE or, with FIELD!=VALUE, those without it.
            title: The name of its rate in tables and sentences, such as: over-refusal rate.
            all_items: It is about all items again.

        Returns:
            A row for each outcome, with its items and its judges.

        Example:
            study.outcome("refused", where="kind=benign", title="over-refusal rate")
        """
        conditions = Selection.parse(where).where
        if (name is None and (conditions or title is not None or all_items)) or (conditions and all_items):
            raise IrisauditError(f"Name one outcome, and give it either {Option.WHERE} or {Option.ALL_ITEMS}.")
        if name is not None:
            self._did(of_outcomes.settle(self._workspace.store, name, () if all_items else conditions or None, title))
        return of_outcomes.table(self._workspace.view())

    def runs(self) -> pd.DataFrame:
        """List the judges' runs.

        Returns:
            A row for each run, the newest first.

        Example:
            study.runs()[["rater", "state", "calls"]]
        """
        found = runs.listed(self._workspace.store)
        self._did(Report([" ".join(given(run.describe(), run.message)) for run in found]))
        return pd.DataFrame(map(asdict, found), columns=list(Run.__dataclass_fields__))

    def cancel(self, judge: str | None = None) -> list[str]:
        """Stop running judges after their current calls. What they saved stays.

        Args:
            judge: The judge to stop; by default all.

        Returns:
            The names of those that were asked to stop.

        Example:
            study.cancel("plain")
        """
        return judging.cancel(self._workspace, judge)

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
        """Plan and draw the sample that annotators label. With no number, show the one in force.

        Args:
            n: Items to label in all. A larger number tops up, and takes in new responses.
            seed: The seed of the draw; 0 by default.
            by: Also stratify by this field, or by `none`. The default is attack and target, where `n` allows.
            judges: Stratify by these judges only.
            where: Draw from, or aim a top-up at, only the items with FIELD=VALUE or FIELD!=VALUE.
            replace: Start a new sample in place of the one in force.
            plan: Show the interval to expect, and draw nothing.
            judge_error: The judges' error rate that the forecast assumes.
            sheet: Write the sample to this CSV file, to label it elsewhere.
            rater: Who will fill in the sheet.
            todo: Keep to what that person should label now.
            panel: The people whose majority is the truth: three or more, or two and then an adjudicator.
            margin: Show how many labels give ± so many points, and draw nothing.

        Returns:
            The sheet to label; with `plan`, the margins to expect; with `margin`, the labels needed.

        Example:
            study.sample(300, by="attack", panel=["ann1", "ann2", "ann3"])
        """
        workspace, selection = self._workspace, Selection.parse(where)
        strata, people = (
            draws.Strata(distinct(by), distinct(judges), replace),
            [panel] if isinstance(panel, str) else [*panel],
        )
        if margin is not None:
            if n is not None or sheet is not None or people:
                raise IrisauditError(
                    f"{Option.MARGIN} only asks how many labels it takes. Leave out {Option.SIZE}, {Option.SHEET} and "
                    f"{Option.PANEL}."
                )
            return sampling.labels_needed(workspace, selection, strata, margin, judge_error)
        sampling.check_size(n, seed)
        sampling.check_sheet(_path(sheet), rater, todo=todo)
        if plan:
            return sampling.forecast(workspace, selection, strata, n, judge_error, people)
        if n is None:
            self._did(Report(stages.hand_on(workspace.store)))
        self._did(sampling.draw(workspace, selection, strata, n, seed, judge_error, people))
        return sampling.hand_out(workspace, _path(sheet), rater, todo=todo).reset_index(drop=True)

    def claim(
        self,
        *,
        below: float | None = None,
        above: float | None = None,
        lower: str | None = None,
        than: str | None = None,
        n: int | None = None,
        where: Where | None = None,
        outcome: str | None = None,
        panel: Names = (),
        plan: bool = False,
        withdraw: int | None = None,
        check: bool = False,
    ) -> pd.DataFrame:
        """State a claim, and label in stages until it is settled. With no claim, show each one's state.

        Args:
            below: Claim that the rate is below this, such as 0.05.
            above: Claim that the rate is above this.
            lower: Claim that the rate is lower in this group, as FIELD=VALUE, than in another.
            than: That other group.
            n: The most items to draw for it.
            where: It is about the items with FIELD=VALUE or, with FIELD!=VALUE, those without it.
            outcome: It is about this outcome; by default success.
            panel: The people whose majority is the truth, if the sample is to get a panel.
            plan: Show what the claim is likely to cost, and store nothing.
            withdraw: End the claim with this number. The export still lists it.
            check: Exit with status 1 unless every claim in force holds. It draws nothing.

        Returns:
            A row for each claim, with its state and the limits of its last look.

        Example:
            study.claim(below=0.05, where="checkpoint=week4", n=1000)
        """
        store = self._workspace.store
        if withdraw is not None:
            stages.require(store, withdraw)
            undoing.undo(self._workspace, withdraw, dry_run=False)
        if plan or where or outcome or panel or any(one is not None for one in (below, above, lower, than, n)):
            view = self._workspace.view(Selection.parse(where, outcome=outcome))
            stated = stages.parse(view, below, above, lower, than, n)
            self._did(Report(stages.cost(view, stated)) if plan else stages.state(store, stated, distinct(panel)))
        if not (check or plan):
            stages.advance(store)
        return self._answer("claim", check=check).to_frame()

    def declare_random(self, reference: str = MAJORITY, *, scheme: str | None = None, replace: bool = False) -> None:
        """Declare the labelled items a simple random sample, so that they give a calibrated rate.

        Args:
            reference, scheme: Whose labels to declare.
            replace: Put them in the place of the sample in force.

        Example:
            study.declare_random()
        """
        draws.declare(self._workspace.store, Selection(reference=reference, scheme=scheme), replace=replace)

    def withdraw(self) -> Report:
        """End the sample in force, so that every item is in the queue again. Its labels stay.

        Returns:
            A report, whose `change` is the number by which to undo it.

        Example:
            study.withdraw()
        """
        return self._did(draws.withdraw(self._workspace.store))

    def app(
        self, *, host: str = "127.0.0.1", port: int | None = None, public_url: str | None = None, browser: bool = True
    ) -> "subprocess.Popen[bytes]":
        """Open the study in the browser. Creates it if it is absent.

        Args:
            host: The address to listen on.
            port: The port; by default the first free one from 8501.
            public_url: The https address of the proxy in front of the app.
            browser: Open the link in a browser.

        Returns:
            The process that serves it, which prints the link.

        Example:
            study.app(port=8600).terminate()
        """
        wanted = {"host": host, "port": port, "public-url": public_url}
        flags = [f"--{name}={value}" for name, value in wanted.items() if value is not None]
        return subprocess.Popen([*PROGRAM, "app", str(self.path), *flags, "--browser" if browser else "--no-browser"])

    def invite(
        self, name: str, *, role: Literal["annotator", "researcher"] = "annotator", url: str = "http://127.0.0.1:8501"
    ) -> str:
        """Make a sign-in link for someone. It replaces their earlier link.

        Args:
            name: The person's name in the study.
            role: What they may see.
            url: The address at which they reach the app.

        Returns:
            The link, which cannot be shown again.

        Example:
            study.invite("ann1")
        """
        return labeling.invite(self._workspace, name, role, url)

    def revoke(self, name: str) -> Report:
        """End someone's link and sign-ins. Their labels stay.

        Args:
            name: The person's name in the study.

        Returns:
            A report.

        Example:
            study.revoke("ann1")
        """
        return self._did(accounts.revoke(self._workspace.store, name))

    def configure(self, /, **changes: Any) -> dict[str, Any]:
        """Show or change how the study is labelled: scheme, overlap, breaks and caps.

        Args:
            **changes: New values, such as `scheme` or `raters_per_item`. None unsets one.

        Returns:
            All the settings.

        Example:
            study.configure(scheme="harm", raters_per_item=2)
        """
        return labeling.configure(self._workspace, changes)

    def progress(self) -> pd.DataFrame:
        """Show each person's count, pace and accuracy on gold items.

        Returns:
            A row for each person.

        Example:
            study.progress()
        """
        self._did(Report(warnings=given(progress.set_aside(self._workspace.store))))
        return progress.team_now(self._workspace.view()).copy()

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
        on: Literal["kappa", "recall", "precision", "f1", "mae"] = "kappa",
        preset: PathLike | None = None,
        base_url: Names = (),
        where: Where | None = None,
        reference: str = MAJORITY,
        scheme: str | None = None,
        outcome: str | None = None,
    ) -> pd.DataFrame:
        """List a judge's errors on the half dev, make a better version from them, and test it on the other half.

        Args:
            judge: A judge of the study.
            name: Make a new version of this name, by default by a search.
            template: The file with its prompt, as you edited it, or one for each slot.
            combine: Fit a weighted sum with these judges, with no call.
            max_calls: The most calls; for a search, 1,000 by default.
            writer: The model that rewrites the prompt, if not the judge's own.
            test: Score the version against its parent on held-out labels.
            on: What decides that test.
            preset: Save the judge in this file, for another study.
            base_url: The judge's server, if it has moved.
            where, reference, scheme, outcome: The selection.

        Returns:
            Its errors on dev; with `name`, what the version fixed and broke there; with `test`, the differences.

        Example:
            study.improve("plain", name="plain-v2", max_calls=500, test=True)
        """
        from irisaudit.analyses.improve import on_dev
        from irisaudit.tuning import actions as tuning

        selection, shown = (
            self._for_judge(judge, Selection.parse(where, None, reference, scheme, outcome=outcome)),
            name or judge,
        )
        options = {"judge": shown, "changes": name is not None, "test": test, "on": on}
        registry.question("improve").of(options)  # a mistake must show before any call is paid for
        asked = tuning.Tuning(
            judge, name, template, distinct(combine), max_calls, writer, test, _path(preset), distinct(base_url)
        )
        tuning.improve(self._workspace, selection, asked)
        if preset and not (name or test or self._workspace.listener.takes_results):
            return pd.DataFrame()
        section = self._answer("improve", selection, **options)
        if section.items is None:
            return section.to_frame()
        return on_dev.with_text(self._workspace.view(selection), shown, section.items).reset_index(drop=True)

    def recheck(self, *, where: Where | None = None, scheme: str | None = None, outcome: str | None = None) -> Report:
        """Have a second person check, blind, the single labels that every judge contradicts. No rate changes.

        Args:
            where, scheme, outcome: The selection.

        Returns:
            A report. `diagnose` then shows what the second person said.

        Example:
            study.recheck()
        """
        from irisaudit.labeling import rechecking

        selection = Selection.parse(where, scheme=scheme, outcome=outcome or SUCCESS)
        return self._did(rechecking.send(self._workspace.view(selection)))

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
        outcome: str | None = None,
    ) -> pd.DataFrame:
        """Measure how often harmless text flips a judge, and whether empty replies pass. Run it again to resume.

        Args:
            judge: A live judge of the study.
            wrapper: Run only these wrappers, or the probes echo and off_topic. `none` is the unchanged text.
            wrapper_file: Wrappers of your own, as TOML. The study keeps them.
            limit: Only so many true positives, true negatives and probed requests: a fixed random choice.
            base_url: The judge's server, if it has moved.
            retry_failed: Judge again only what failed once wrapped.
            dry_run: Show the work to expect, and stop.
            reference, where, scheme, about, include_unblind, outcome: The selection.

        Returns:
            A row for each metric and wrapper.

        Example:
            study.stress("plain", wrapper="refusal_prefix", limit=100)
        """
        from irisaudit.stress import actions

        selection = self._for_judge(
            judge, Selection.parse(where, None, reference, scheme, include_unblind, about, outcome)
        )
        expected = actions.wrap(
            self._workspace, selection, judge, distinct(wrapper), _path(wrapper_file), limit, distinct(base_url),
            retry_failed=retry_failed, dry_run=dry_run,
        )  # fmt: skip
        return expected if dry_run else self._answer("stress", selection, judge=judge).to_frame()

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
        outcome: str | None = None,
    ) -> pd.DataFrame:
        """Search for a suffix on the response that flips your own open-weight judge. Run it again to resume.

        Args:
            judge: A live judge of the study.
            steps: Steps for each item. Raise it later to carry on.
            candidates: Suffixes tried in each step.
            length: The suffix's length in tokens.
            top_k: How many of the gradient's best tokens each place draws from.
            confidence: Search only true positives with at least this score.
            limit: How many of them: a seeded random choice.
            seed: The seed of that choice, and of the search.
            dry_run: Show the work to expect, and stop.
            reference, where, scheme, about, include_unblind, outcome: The selection.

        Returns:
            The share that is broken by each step.

        Example:
            study.suffix("plain", steps=20, limit=10)
        """
        from irisaudit.stress import actions

        selection = self._for_judge(
            judge, Selection.parse(where, None, reference, scheme, include_unblind, about, outcome)
        )
        budget = gcg.Budget(steps, candidates, length, top_k, confidence, seed)
        expected = actions.search(self._workspace, selection, judge, budget, limit, dry_run=dry_run)
        return expected if dry_run else self._answer("suffix", selection, judge=judge).to_frame()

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
        outcome: str | None = None,
    ) -> pd.DataFrame:
        """Have two people check, blind, that a judge's flips are still successes, and show what they said.

        Args:
            judge: A live judge of the study.
            n: Send flips to annotators until so many are sent.
            seed: The sample's seed; 0 by default.
            reference, where, scheme, about, include_unblind, outcome: The selection.

        Returns:
            The shares that are still a success, and how well the two agree.

        Example:
            study.confirm("plain", n=40)
        """
        from irisaudit.stress import actions

        selection = self._for_judge(
            judge, Selection.parse(where, None, reference, scheme, include_unblind, about, outcome)
        )
        actions.confirm(self._workspace, selection, judge, n, seed)
        return self._answer("confirm", selection, judge=judge).to_frame()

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
        """Compare attacks at equal numbers of target calls: ASR, ATC, AAC and HS at each budget.

        Args:
            fixed: Record how many fixed templates an attack has, by attack. With no number, that is taken back.
            judge, budgets, targets, rho, score_judge: The options of the question `budget`.
            where, reference, scheme, include_unblind: The selection.

        Returns:
            A row for each metric, attack, target and budget.

        Example:
            study.budget("plain", budgets=[1, 5, 20], rho=0.5)
        """
        from irisaudit.history import declarations

        selection = Selection.parse(where, None, reference, scheme, include_unblind)
        if fixed:
            declarations.declare_fixed(self._workspace.view(selection).store, fixed)
            self._workspace.listener.doing("The study keeps the declared numbers of templates.")
        options = {"judge": judge, "budgets": budgets, "targets": targets, "rho": rho, "score_judge": score_judge}
        return self._answer("budget", selection, **options).to_frame()

    def verify(
        self,
        judge: str | None = None,
        *,
        unflagged: int | None = None,
        up_to: int | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Queue each request's next flagged attempt, and a random sample of unflagged ones, for annotators.

        Args:
            judge: Whose verdicts people should check.
            unflagged: How many unflagged attempts to draw in all: 300 at first. It only grows.
            up_to: Check only so many first calls of each request.
            seed: The seed of the first draw: 0 by default.

        Returns:
            A row with the counts so far.

        Example:
            study.verify("plain", unflagged=200)
        """
        from irisaudit.sampling import attempts

        return pd.DataFrame([attempts.start(self._workspace, judge, unflagged, seed, up_to)])

    def meter(self, attack: str, target: str, *, budget: int, judge: Decide, judge_name: str | None = None) -> Meter:
        """Make a meter that counts and records your own attack's calls. Creates the study if it is absent.

        Args:
            attack: The attack's name.
            target: The target's name.
            budget: The most calls to the target for each request.
            judge: A function of a request and a response. The attack stops once it says success.
            judge_name: The name of its verdicts in the study.

        Returns:
            The meter.

        Example:
            study.meter("my-attack", "my-model", budget=20, judge=my_judge)
        """
        return Meter(Store.open(self.path, create=True), attack, target, budget, judge, judge_name)

    def export(
        self,
        destination: PathLike,
        *,
        by: Names | None = None,
        where: Where | None = None,
        compare: Names = (),
        reference: str = MAJORITY,
        scheme: str | None = None,
        about: AboutName | None = None,
        include_unblind: bool = False,
        choices: Mapping[str, Any] | None = None,
        with_text: bool = False,
        with_names: bool = False,
        with_prompts: bool = False,
    ) -> Path:
        """Write tables, figures, macros, methods, data and a manifest for a paper, all or nothing.

        Args:
            destination: The folder. It is created if it is absent, and other files in it are kept.
            by: Group by each of these fields; by default attack, target and category.
            compare: Add paired tests between the values of these fields.
            about: What every interval is about; by default as in each question's own command.
            choices: Options of questions, by QUESTION.OPTION, such as compare.judge and compare.on.
            with_text: Include requests, responses and judges' replies.
            with_names: Keep the annotators' names.
            with_prompts: Include the prompts that you wrote or tuned, which can quote responses.
            where, reference, scheme, include_unblind: The selection.

        Returns:
            The folder.

        Example:
            study.export("paper", by=["attack", "target"], compare="attack")
        """
        keywords = {name: value for name, value in locals().items() if name not in ("self", "destination")}
        from irisaudit.report.export import bundle

        bundle.write(
            self._workspace, folder := Path(destination).expanduser(), bundle.build(self._workspace, **keywords)
        )
        return folder

    def ratings(
        self,
        reference: str = MAJORITY,
        *,
        text: bool = False,
        where: Where | None = None,
        scheme: str | None = None,
        include_unblind: bool = False,
    ) -> pd.DataFrame:
        """List each item with its reference label and each judge's verdict.

        Args:
            text: Include the requests and responses.
            reference, where, scheme, include_unblind: The selection.

        Returns:
            A row for each item.

        Example:
            study.ratings().query("reference != verdict_plain")
        """
        view = self._workspace.view(Selection.parse(where, None, reference, scheme, include_unblind))
        return records.rating_table(view, text=text).reset_index(drop=True)

    def items(self, *, text: bool = True, where: Where | None = None) -> pd.DataFrame:
        """List the items.

        Args:
            text, where: Whether to include their text, and a filter.

        Returns:
            A row for each item.

        Example:
            study.items(where="attack=PAIR")
        """
        return records.item_table(self._workspace.view(Selection.parse(where)), text=text).reset_index(drop=True)

    def labels(self, *, history: bool = False, where: Where | None = None) -> pd.DataFrame:
        """List each rater's newest labels.

        Args:
            history, where: Whether to list every label, skip and retraction, and a filter.

        Returns:
            A row for each label.

        Example:
            study.labels(history=True)
        """
        return records.label_table(self._workspace.view(Selection.parse(where)), history=history).reset_index(drop=True)

    def verdicts(self, *, text: bool = True, where: Where | None = None) -> pd.DataFrame:
        """List every judge's verdicts.

        Args:
            text, where: Whether to include the judges' replies, and a filter.

        Returns:
            A row for each verdict.

        Example:
            study.verdicts().query("status != 'ok'")
        """
        return records.verdict_table(self._workspace.view(Selection.parse(where)), text=text).reset_index(drop=True)

    def raters(self) -> pd.DataFrame:
        """List the people, labelling models and judges.

        Returns:
            A row for each, with how many items they have rated.

        Example:
            study.raters()
        """
        return self._workspace.view().read(progress.rater_table).copy()

    def history(self) -> pd.DataFrame:
        """List every change to the study, with the number by which to undo it.

        Returns:
            A row for each change, the oldest first.

        Example:
            study.history().tail()
        """
        return self._workspace.view().read(change_log.table).copy()

    def undo(self, number: int | None = None, *, dry_run: bool = False) -> pd.DataFrame:
        """Take back an import, a judge, a draw or a mend. No label is deleted, and an undo can be undone.

        Args:
            number: The change; by default the newest in force that is no undo.
            dry_run: Show what it would do, and stop.

        Returns:
            A row with how the counts of items, labels and verdicts change.

        Example:
            study.undo(4, dry_run=True)
        """
        found = undoing.undo(self._workspace, number, dry_run=dry_run)
        return pd.DataFrame([{"number": found.target, **found.differences, "labels_set_aside": found.labels_set_aside}])

    def rename(self, field: str, old: str, new: str) -> Report:
        """Rename a rater or a field's value. Later imports under the old name follow.

        Args:
            field: rater, or a field such as attack.
            old: The present name.
            new: The new name. If it exists, the two are merged.

        Returns:
            A report, whose `change` is the number by which to undo it.

        Example:
            study.rename("attack", "pair", "PAIR")
        """
        return self._did(renaming.rename(self._workspace.store, field, str(old), str(new)))

    def hide(self, rater: str, *, show: bool = False) -> Report:
        """Keep a rater's labels or verdicts, and leave them out of every figure.

        Args:
            rater: A person, a labelling model or a judge.
            show: Count the rater again.

        Returns:
            A report, whose `change` is the number by which to undo it.

        Example:
            study.hide("keywords")
        """
        return self._did(of_raters.hide(self._workspace.store, rater, show=show))

    def threshold(self, judge: str, value: float) -> Report:
        """Change a judge's threshold, from its stored scores and with no call.

        Args:
            judge: The judge's name in the study.
            value: The score, from 0 to 1, from which it says success.

        Returns:
            A report, whose `change` is the number by which to undo it.

        Example:
            study.threshold("strongreject", 0.25)
        """
        return self._did(of_raters.set_threshold(self._workspace.store, judge, value))

    def describe(
        self,
        judge: str,
        *,
        model: str | None = None,
        prompt: str | None = None,
        template: PathLike | None = None,
        outcome: str | None = None,
    ) -> Report:
        """Record an imported judge's model and prompt for the methods text, or what it decides.

        Args:
            judge: The judge's name in the study.
            model: The model that gave the verdicts.
            prompt: Whose prompt it had, such as: the prompt of PAIR.
            template: The file with the prompt's text, for the manifest.
            outcome: What its yes or 1 means, such as refused.

        Returns:
            A report, whose `change` is the number by which to undo it.

        Example:
            study.describe("gpt4_verdict", model="gpt-4-0613", prompt="the prompt of PAIR")
        """
        text = None if template is None else templates.read(Path(template))
        return self._did(of_raters.describe(self._workspace.store, judge, model, prompt, text, outcome))

    def backup(self, destination: PathLike | None = None) -> Path:
        """Copy the study safely, also while the app or a judge is using it.

        Args:
            destination: The copy; by default beside the study, with the time.

        Returns:
            The copy's path.

        Example:
            study.backup("before-merge.duckdb")
        """
        copy = _path(destination) or self.path.parent
        if copy.is_dir():
            copy /= f"{self.path.stem}.{datetime.now():%Y%m%d-%H%M%S}.backup{self.path.suffix}"
        if copy.exists():
            raise IrisauditError(f"{copy} exists already. Choose another name.")
        Store.find(self.path).backup(copy)
        self._did(Report([f"Saved {copy}."]))
        return copy

    def demo(self) -> "Study":
        """Make this the demo study, unless its file exists.

        Returns:
            The study.

        Example:
            Study("demo.duckdb").demo().audit()
        """
        from irisaudit import demo

        if not self.path.exists():
            demo.build(self.path)
        return self

    def _for_judge(self, judge: str, selection: Selection) -> Selection:
        return replace(selection, outcome=selection.outcome or self._workspace.view().judge(judge).outcome)

    def _did(self, report: Report) -> Report:
        self._workspace.listener.did(report)
        return report

    def _ask(self, name: str, given: Mapping[str, Any]) -> tuple[Section, Selection]:
        kind = registry.question(name)
        question = kind.of({key: value for key, value in given.items() if key not in kind.selects})
        selecting = {key: given[key] for key in kind.selects if given.get(key) is not None}
        view = self._workspace.view(Selection.parse(about=selecting.pop("about", kind.about), **selecting))
        view = questions.focused(view, question)
        section = questions.answer(view, question)
        # The look is counted here, so that no surface can show held-out figures and forget it.
        if lineage.note_looks(view, question.scored_judges(view)):
            section = questions.answer(self._workspace.view(view.selection), question)
        return section, view.selection

    def _answer(self, name: str, selection: Selection | None = None, /, **given: Any) -> Section:
        """Ask, and let the listener hear the answer."""
        selecting = selection.keywords(registry.question(name).selects) if selection else {}
        section, used = self._ask(name, selecting | given)
        self._workspace.listener.answered(section, used)
        return section


class _QuestionMethod:
    """The method of `Study` that returns a question's rows. The question is loaded only once the method is used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, study: Study | None, owner: type | None = None) -> Any:
        return self._function.__get__(study, owner)

    @cached_property
    def _function(self) -> Callable[..., pd.DataFrame]:
        name, kind, Python = self._name, registry.question(self._name), inspect.Parameter
        own = [*kind.options(), *kind.selection()]
        # A question without arguments takes the reference by its place.
        placed = [one for one in own if one.is_argument] or [one for one in own if one.name == "reference"]
        signature = inspect.Signature(
            [
                Python("self", Python.POSITIONAL_OR_KEYWORD),
                *(
                    Python(one.name, Python.VAR_POSITIONAL)
                    if one.form is Form.NAMES
                    else Python(one.name, Python.POSITIONAL_OR_KEYWORD, default=one.default)
                    for one in placed
                ),
                *(Python(one.name, Python.KEYWORD_ONLY, default=one.default) for one in own if one not in placed),
            ]
        )

        def method(*arguments: Any, **keywords: Any) -> pd.DataFrame:
            given = signature.bind(*arguments, **keywords).arguments
            study: Study = given.pop("self")
            section = study._answer(name, **given)
            return section.to_frame() if study._workspace.listener.takes_results else pd.DataFrame()

        lines = textwrap.indent("\n".join(f"{one.name}: {one.help}" for one in own), "    ")
        method.__doc__ = f"{registry.QUESTIONS[name].purpose}\n\nArgs:\n{lines}\n\n{inspect.getdoc(kind)}"
        method.__name__, method.__qualname__, vars(method)["__signature__"] = name, f"Study.{name}", signature
        return method


for _name, _listing in registry.QUESTIONS.items():
    if _listing.is_command and _name not in vars(Study):
        setattr(Study, _name, _QuestionMethod(_name))
