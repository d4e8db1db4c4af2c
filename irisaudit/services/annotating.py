"""Labelling: an annotator's queue, and a researcher's second look at single items."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from irisaudit.analyses.budget import verification
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.selection import Selection
from irisaudit.labeling import disputes, outcomes, policy, queues, refusals, schemes, submissions
from irisaudit.labeling.scheme import Field, Scheme
from irisaudit.sampling import attempts, claims, stages
from irisaudit.services.service import Service
from irisaudit.store import items
from irisaudit.store.labeling import accounts, samples, tags
from irisaudit.view import Until


class Queue(Service):
    def form(self) -> dict[str, Any]:
        """What the labelling component asks, in its own names."""
        store, scheme = self._store, schemes.active(self._store)
        names = [field.name for field in scheme.fields]
        return {
            "scheme": [scheme.name, scheme.version],
            "fields": [field.model_dump(include={"name", "title", "question", "options"}) for field in scheme.fields],
            "combinations": scheme.combinations,
            "successes": [
                bool(scheme.says(SUCCESS, dict(zip(names, one, strict=True)))) for one in scheme.combinations
            ],
            "blocked": [scheme.blocked[field.name] for field in scheme.fields] if scheme.blocked else None,
            "guideline": refusals.of(store).guideline(scheme),
            "breakMinutes": policy.of(store).break_minutes,
            "longestNote": submissions.LONGEST_NOTE,
            "sample": [step.number for step in samples.in_force(store)],  # a change makes it fetch its items anew
        }

    def cards(self, rater: str, is_looking: bool = False) -> dict[str, Any]:
        dealt = queues.next_cards(self._store, rater, is_looking)
        if dealt["cards"] or not (verification.plan_of(self._store) or claims.stored(self._store)):
            return dealt
        with suppress(IrisauditError):  # a fault in the logs is for the Budget page to show
            attempts.top_up(self._view())
        with suppress(IrisauditError):  # another annotator's visit has drawn the stage just now
            stages.advance(self._store)
        # Which way a claim went stays hidden, since that could tilt the labels for the next one.
        return queues.next_cards(self._store, rater, is_looking) | {"isSettled": stages.are_settled(self._view())}

    def pulse(self, rater: str, wants_counts: bool) -> dict[str, Any]:
        return queues.pulse(self._store, rater, wants_counts)

    def submit(self, rater: str, events: Sequence[Any]) -> list[str | None]:
        return submissions.submit(self._store, rater, events)

    def settle(self) -> None:
        """Move the saved labels from the inbox into the study."""
        self._store.settle()

    def history(self, rater: str, page: int) -> dict[str, Any]:
        return queues.history(self._store, rater, page)

    def categories(self) -> list[str]:
        return self._view().read(items.categories, until=Until.IMPORT)

    def opt_outs(self, rater: str) -> list[str]:
        return accounts.opt_outs(self._store, rater)

    def opt_out(self, rater: str, categories: Sequence[str]) -> None:
        accounts.set_opt_outs(self._store, rater, categories)


class Review(Service):
    LONGEST_NOTE, NO_DISPUTE, ERROR_KINDS = submissions.LONGEST_NOTE, disputes.NO_DISPUTE, disputes.ERROR_KINDS

    def disputed(self, selection: Selection) -> pd.DataFrame:
        return disputes.among_people(self._view(selection))

    def label(
        self, rater: str, item: int, scheme: Scheme, answers: Mapping[str, str], turn: int | None, **details: Any
    ) -> None:
        if turn and not scheme.label(answers).success:
            raise IrisauditError(
                f"reply {turn} is marked as the first success, but the label is no success. Change one."
            )
        submissions.record(self._store, rater, item, scheme, answers, turn, **details)

    def asked(self, scheme: Scheme, item: int) -> list[Field]:
        return outcomes.asked_of(scheme, outcomes.reported(self._store, scheme), items.fetch(self._store, [item])[item])

    def withdraw_decision(self, item: int, scheme: Scheme) -> None:
        submissions.withdraw_decision(self._store, item, scheme)

    def tags(self) -> pd.DataFrame:
        return tags.listed(self._store)

    def with_tags(self, frame: pd.DataFrame, judge: str, wanted: Sequence[str]) -> pd.DataFrame:
        return disputes.with_tags(frame, self.tags(), judge, wanted)

    def set_tags(self, item: int, judge: str, kinds: Sequence[str]) -> None:
        tags.put(self._store, item, judge, kinds)
