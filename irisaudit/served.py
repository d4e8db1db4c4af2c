"""A Study as the app holds it: it remembers results between visits, and has what only the app needs.

None of this is public. Each line gives a function of a lower layer the study that it works on.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from irisaudit.analyses import audit, compare, registry, wrapping
from irisaudit.analyses.audit import ceiling, scores
from irisaudit.analyses.budget import curves, focus, logs, verification
from irisaudit.analyses.improve import held_out, on_dev
from irisaudit.analyses.rate import corrections, cross_table
from irisaudit.analyses.stress import confirmation, flips, suffixes, tradeoff
from irisaudit.backends import BACKENDS
from irisaudit.core.errors import IrisauditError
from irisaudit.core.selection import EVERYTHING, Selection
from irisaudit.history import change_log, of_raters, renaming, undoing
from irisaudit.importers import catalogue, exports, formats
from irisaudit.importers.ingest import duplicates, pipeline
from irisaudit.importers.options import Options
from irisaudit.importers.preview import Preview
from irisaudit.importers.report import ImportReport
from irisaudit.judges import config, live
from irisaudit.judges.base import Judge
from irisaudit.judges.methods import ensemble
from irisaudit.judges.registry import METHODS
from irisaudit.judges.runs import plan, resuming
from irisaudit.labeling import accounts, disputes, policy, progress, queues, refusals, schemes, sheets, submissions
from irisaudit.labeling.scheme import Field, Scheme
from irisaudit.report.export import bundle
from irisaudit.report.section import Section
from irisaudit.sampling import draws, forecasts, randomness, workload
from irisaudit.sampling.draws import Strata
from irisaudit.stats.agreement import judge_pairs
from irisaudit.store import Store, items, raters, runs, settings, staging
from irisaudit.store.labeling import accounts as stored_accounts
from irisaudit.store.labeling import samples, tags, tasks
from irisaudit.stress import gcg, searching, single_token, wrappers
from irisaudit.study import Study
from irisaudit.tuning import candidates, lineage
from irisaudit.view import Memory, Until, View, basis, design, kept, records, reference
from irisaudit.view.design import Planned

# Pages also name these, as the types of what they are given.
__all__ = ["Field", "ImportReport", "Judge", "Planned", "Preview", "Scheme", "ServedStudy", "Strata"]

P = ParamSpec("P")
T = TypeVar("T")


def _live(function: Callable[Concatenate[Store, P], T]) -> Callable[Concatenate["ServedStudy", P], T]:
    """A method that reads or writes the study each time."""
    return lambda study, /, *arguments, **keywords: function(study._store, *arguments, **keywords)


def _whole(function: Callable[Concatenate[View, P], T]) -> Callable[Concatenate["ServedStudy", P], T]:
    """A method about the whole study."""
    return lambda study, /, *arguments, **keywords: function(study._view(), *arguments, **keywords)


def _remembered(
    function: Callable[Concatenate[Store, P], T], until: Until = Until.ANY_CHANGE
) -> Callable[Concatenate["ServedStudy", P], T]:
    """A method that reads the study only once it has changed."""

    @kept(until)
    def read(view: View, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return function(view.store, *arguments, **keywords)

    return _whole(read)


def _selected(function: Callable[Concatenate[View, P], T]) -> Callable[Concatenate["ServedStudy", Selection, P], T]:
    """A method that takes a selection first."""
    return lambda study, selection, /, *arguments, **keywords: function(study._view(selection), *arguments, **keywords)


def _section(
    function: Callable[Concatenate[View, P], Section],
) -> Callable[Concatenate["ServedStudy", Selection, P], Section]:
    @kept()
    def marked(view: View, /, *arguments: P.args, **keywords: P.kwargs) -> Section:
        return function(view, *arguments, **keywords).under(view.selection)

    return _selected(marked)


class RunOffer(NamedTuple):
    """A judge run that the owner could start."""

    responses: int
    cost: str
    presets: str  # JSON that holds the judge as the preset `run`


class ServedStudy(Study):
    def __init__(self, path: Path) -> None:
        """Creates the study if it is absent."""
        super().__init__(path)
        # Opening waits for a turn on the file, and saving a label must never wait.
        self._opened, self._memory = Store.open(self.path, create=True), Memory()
        self._opened.prefer_this_process()
        self.id, self.local = settings.study_id(self._opened), self._opened.local

    @property
    def _store(self) -> Store:
        return self._opened

    def _view(self, selection: Selection = EVERYTHING) -> View:
        return View.of(self._opened, selection, self._memory)

    def _warn(self, *lines: str | None) -> None:
        """A page asks for the warnings that it shows."""

    command = Study._command
    settle = _live(Store.settle)
    close = _live(Store.close)

    # Signing in

    SESSION_DAYS = accounts.SESSION_DAYS
    new_token = staticmethod(accounts.new_token)
    link = staticmethod(accounts.link)
    user_of = _live(accounts.user_of)
    sign_in = _live(accounts.sign_in)
    sign_out = _live(accounts.sign_out)
    name_owner = _live(accounts.name_owner)
    takeover = _live(accounts.takeover)
    invited = _live(stored_accounts.listed)

    # Labelling

    LONGEST_NOTE = submissions.LONGEST_NOTE
    submit = _live(submissions.submit)
    own_labels = _live(queues.history)
    record_label = _live(submissions.record)
    opt_outs = _live(stored_accounts.opt_outs)
    set_opt_outs = _live(stored_accounts.set_opt_outs)
    rules = _live(policy.of)
    active_scheme = _live(schemes.active)
    sample_steps = _live(samples.in_force)
    available_schemes = _live(schemes.available)
    refusal_rule = _live(refusals.of)
    idle_settings = _live(policy.idle_settings)
    withdraw_decision = _live(submissions.withdraw_decision)
    NO_DISPUTE = disputes.NO_DISPUTE
    gold = _live(tasks.gold)
    set_gold = _live(submissions.set_gold)
    remove_gold = _live(submissions.remove_gold)
    team = _remembered(lambda store, _period: progress.team(store))
    tallies = _whole(progress.tallies)
    set_aside = _live(progress.set_aside)
    disputed = _selected(disputes.among_people)

    def cards(self, rater: str) -> dict[str, Any]:
        dealt = queues.next_cards(self._store, rater)
        if dealt["cards"] or not verification.plan_of(self._store):
            return dealt
        with suppress(IrisauditError):  # a fault in the logs is for the Budget page to show
            verification.top_up(self._store)
        return queues.next_cards(self._store, rater)

    @staticmethod
    def refusal_rules() -> dict[str, str]:
        return schemes.built_in()[schemes.DEFAULT].generic_refusal

    def set_scheme(self, name: str, definition: str | None, rule: str | Mapping[str, Any]) -> Scheme:
        """Annotators label in the named scheme or, with a `definition`, in the one from the file of that name."""
        scheme = self.available_schemes()[name] if definition is None else Scheme.parse(definition, name)
        with self._store.write():
            refusals.change(self._store, rule)
            schemes.keep(self._store, scheme, activate=True)
        return scheme

    # What the study holds

    milestones = _whole(progress.milestones)
    rater_table = _remembered(progress.rater_table)
    all_raters = _whole(View.raters)
    judges = _whole(lambda view: view.judges)
    stored_fields = _whole(lambda view: view.fields)
    fields = _whole(
        lambda view: [*view.fields, *(name for name in view.derived_fields if name != "turns" or len(view.turn_counts))]
    )
    values = _whole(View.choices)
    size = _selected(lambda view: len(view.items))
    references = _whole(reference.offers)
    reference_scheme = _selected(lambda view: reference.of(view).scheme)
    counts = _remembered(items.counts, Until.IMPORT)
    categories = _remembered(items.categories, Until.IMPORT)
    containing = _remembered(items.containing, Until.IMPORT)
    previews = _remembered(items.previews, Until.IMPORT)
    whole_texts = _live(items.whole_texts)
    texts = _remembered(items.fetch, Until.IMPORT)
    labels_on = _whole(kept()(records.label_table))
    verdicts_on = _whole(View.verdicts_on)
    ERROR_KINDS = disputes.ERROR_KINDS
    error_tags = _live(tags.listed)
    set_tags = _live(tags.put)
    with_tags = staticmethod(disputes.with_tags)

    # Improving a judge

    JUDGE_METRICS = MappingProxyType({name: held_out.TITLES[name] for name in judge_pairs.METRICS})
    USUAL_CALLS = candidates.USUAL_CALLS
    versions = _remembered(lineage.versions)
    was_consulted = _remembered(lineage.was_consulted)
    note_looks = _selected(lineage.note_looks)
    dev_errors = _selected(on_dev.errors)
    dev_changes = _selected(on_dev.changes)
    of_dev_changes = _selected(on_dev.of_changes)
    prompt_diff = _whole(on_dev.prompt_diff)
    held_out_test = _section(held_out.analyse)
    preset_of = _live(lambda store, name: config.as_preset(live.recall(store, name).present_config))

    # Mending

    changes = _remembered(change_log.table)
    undoing = _live(undoing.undo)
    renamed = _live(renaming.rename)
    hidden = _live(of_raters.hide)
    recut = _live(of_raters.set_threshold)
    described = _live(of_raters.describe)
    renamable_fields = _remembered(renaming.fields, Until.IMPORT)
    value_counts = _remembered(items.value_counts, Until.IMPORT)
    doubtful_names = _remembered(lambda store: duplicates.since(store, {}))
    rater_named = _live(raters.named)
    name_of = _remembered(raters.name_of, Until.IMPORT)

    # Importing

    imports = _live(staging.history)
    public_sets = staticmethod(catalogue.sets)

    def import_uploads(
        self, paths: Sequence[Path], choices: Mapping[str, Any], on_share: pipeline.OnShare, *, dry_run: bool = False
    ) -> ImportReport:
        options = Options(**choices)
        return pipeline.ingest(self._store, formats.open_tables(paths, options), options, on_share, dry_run=dry_run)

    find_export = staticmethod(exports.among)
    rebuild = _live(lambda store, export: exports.rebuild(store, export, Options()))

    def import_public_set(self, name: str, on_share: pipeline.OnShare) -> ImportReport:
        tables = formats.tables_of(catalogue.fetch(catalogue.sets()[name]), Options())
        return pipeline.ingest(self._store, tables, Options(), on_share)

    # Judging

    METHODS, PANEL, BACKENDS = METHODS, ensemble.METHOD, tuple(BACKENDS)
    run_history = _live(runs.listed)
    unfinished_runs = _live(resuming.offers)
    verdict_revision = _live(settings.verdict_revision)

    def presets(self) -> list[str]:
        return list(config.presets(self.path)[1])

    def offer_run(
        self, selection: Selection, method: str, configuration: Mapping[str, Any], mode: str, limit: int | None
    ) -> RunOffer:
        view = self._view(selection)
        ready = self._prepare(view, method, configuration)
        key = "run", selection.where, ready.rater.name, ready.rater.fingerprint, mode, limit
        planned = view.shelf(Until.ANY_CHANGE).get(key, lambda: self._plan_run(view, ready, plan.Mode(mode), limit))
        preset = ready.config.model_dump(mode="json", exclude={"preset"}) | {"name": ready.rater.name}
        return RunOffer(planned.total, planned.describe(), json.dumps({"judges": {"run": preset}}))

    # The sample

    JUDGE_ERROR = draws.JUDGE_ERROR
    planned_sample = _whole(design.planned)
    sample_progress = _whole(draws.progress)
    cost_of_replacing = _whole(draws.cost_of_replacing)
    sample_frame = _selected(draws.frame)
    sample_outlook = _selected(forecasts.outlook)
    outlook_by_group = _selected(forecasts.of_groups)
    labels_needed = _selected(forecasts.labels_needed)
    sample_workload = _selected(kept()(workload.forecast))
    people = _whole(workload.team)
    why_a_panel = _whole(workload.recommendation)
    outside_the_panel = _whole(draws.outside_the_panel)
    sheet = _whole(lambda view, rater, todo: sheets.for_annotator(view, sheets.table(view, rater, todo=todo)))
    sample_steps = _whole(design.history)
    objection_to_declaring = _selected(kept()(lambda view: randomness.objection(view, reference.of(view).items.index)))
    strata_table = _whole(draws.strata_table)
    labelling_design = _selected(kept()(lambda view: design.of(view, reference.of(view))))

    # Results

    section = _section(lambda view, name: registry.ANALYSES[name].load().analyse(view))
    audit_groups = _selected(basis.groups)
    items_behind = _selected(audit.items_behind)
    has_ceiling = _selected(ceiling.is_possible)
    human_ceiling = _section(ceiling.analyse)
    score_quality = _section(scores.analyse)
    other_corrections = _section(corrections.analyse)
    crossed_cells = _selected(cross_table.cells)
    items_in = _selected(cross_table.items_in)
    cross_table = _section(cross_table.analyse)
    comparison = _section(compare.analyse)
    values_to_compare = _selected(compare.values_of)
    usual_fields = _selected(bundle.usual_fields)
    build_export = _live(bundle.build)
    state_mark = _live(progress.state_mark)

    def hand_over(self, made: bundle.Bundle) -> bytes:
        """An export as a zip file, which from then on counts as the study's last."""
        progress.note_export(self._store, made.state)
        return made.as_zip()

    # Stress tests

    SEARCHED_ITEMS, SUFFIX = searching.ITEMS, flips.SUFFIX
    search_budget = gcg.Budget
    has_weights = staticmethod(single_token.has_weights)
    wrapper_title = staticmethod(wrappers.title)
    wrapper_names = _live(lambda store: [*wrappers.of_study(store), wrappers.NONE])
    plan_wrapping = _selected(kept()(wrapping.plan))
    plan_search = _selected(kept()(suffixes.plan))
    listed_flips = _selected(flips.listed)
    flip = _selected(flips.of_item)
    judge_tradeoff = _section(tradeoff.analyse)
    tradeoff_wrappers = _selected(tradeoff.wrapper_choices)
    suffix_searches = _section(suffixes.analyse)
    confirmations = _section(confirmation.analyse)
    send_flips = _selected(confirmation.send)

    # Budgets

    UNFLAGGED, NO_ATTEMPTS = verification.UNFLAGGED, logs.NO_COUNTS
    has_calls = _selected(lambda view: view.has_calls)
    budget_choices = _selected(focus.choices)
    budget_result = _selected(focus.result_of)
    budget_overview = _section(focus.overview)
    budget_curve = _section(focus.curve)
    budget_ranking = _section(focus.ranking)
    budget_corrected = _section(focus.corrected)
    budget_frontier = _section(focus.frontier)
    continue_verification = _remembered(verification.top_up)
    longest_logs = _remembered(logs.longest_logs, Until.IMPORT)
    fixed_templates = _live(logs.fixed_templates)
    declare_fixed = _live(logs.declare_fixed)
    export_rho = _live(curves.threshold)
    set_export_rho = _live(curves.keep_threshold)
