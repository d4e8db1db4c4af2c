"""An ensemble has no stored verdicts. This is the SQL that derives them from its members' present ones."""

from collections.abc import Callable, Mapping
from typing import Any

from irisaudit.store.constants import among, number, reaches, text

_OWN = "FROM own_verdicts"


def all_verdicts(ensembles: Mapping[str, Mapping[str, Any]], name_of: Callable[[str], str]) -> str:
    """`ensembles` has each one's spec by its key, the oldest first. An ensemble is younger than its members."""
    queries: dict[str, str] = {}
    for key, spec in ensembles.items():
        voters = " UNION ALL BY NAME ".join([_OWN, *(queries[one] for one in spec["members"] if one in queries)])
        queries[key] = f"({_of_ensemble(name_of(key), spec, name_of, voters)})"
    return " UNION ALL BY NAME ".join([_OWN, *queries.values()])


def _of_ensemble(name: str, spec: Mapping[str, Any], name_of: Callable[[str], str], voters: str) -> str:
    """A verdict wherever every member was tried. Its successful turn is the one by which most have seen a success."""
    keys = sorted(spec["members"], key=name_of)
    names = [text(name_of(key)) for key in keys]

    def each(column: str) -> str:
        return f"[{', '.join(f'any_value({column}) FILTER (rater = {member})' for member in names)}]"

    ballots = f"""
        SELECT item, variant, {each("success")} AS said, {each("score")} AS scores,
               {each("if(success, successful_turn, NULL)")} AS turns,
               count(*) FILTER (success) AS yes, count(success) AS votes
        FROM ({voters}) WHERE {among("rater", names)} GROUP BY item, variant HAVING count(*) = {len(names)}"""
    if "settings" in spec:
        weights = [spec["settings"]["weights"][key] for key in keys]
        decision = _weighted_sum(names, weights, spec["settings"]["intercept"], spec["threshold"])
    else:
        decision = _majority(names)
    return f"""
        SELECT item, {text(name)} AS rater, variant, status, success_now({text(name)}, decided, score) AS success,
               score, score_kind, false AS clipped, raw, detail,
               if(success, list_sort(turns, 'ASC', 'NULLS LAST')[votes // 2 + 1], NULL) AS successful_turn
        FROM (SELECT *, {decision} FROM ({ballots}))"""


def _majority(names: list[str]) -> str:
    """A member's failure is no vote. A tie, or no vote at all, is the ensemble's failure."""
    lines = [
        f"{member} || CASE said[{place}] WHEN true THEN ': success' WHEN false THEN ': no success' ELSE ': failed' END"
        for place, member in enumerate(names, start=1)
    ]
    return f"""
        if(2 * yes = votes, NULL, 2 * yes > votes) AS decided, decided::DOUBLE AS score, 'verdict' AS score_kind,
        CASE WHEN decided NOTNULL THEN 'ok' WHEN votes > 0 THEN 'unparsed' ELSE 'error' END AS status,
        CASE status WHEN 'unparsed' THEN 'the vote is tied at ' || yes
                    WHEN 'error' THEN 'every member failed' END AS detail,
        concat_ws(chr(10), {", ".join(lines)}) AS raw"""


def _weighted_sum(names: list[str], weights: list[float], intercept: float, threshold: float) -> str:
    """A logistic regression. No member can stand in for one that failed, so that is the ensemble's failure too."""
    members = list(enumerate(zip(names, map(number, weights), strict=True), start=1))
    terms = " + ".join(f"{weight} * scores[{place}]" for place, (_, weight) in members)
    lines = (f"printf('%s: %.3g, with the weight %.3g', {one}, scores[{k}], {weight})" for k, (one, weight) in members)
    failed = (f"if(scores[{place}] ISNULL, {member}, NULL)" for place, (member, _) in members)
    return f"""
        (1 + tanh(({number(intercept)} + ({terms})) / 2)) / 2 AS score, {reaches("score", threshold)} AS decided,
        if(score ISNULL, 'verdict', 'probability') AS score_kind, if(score ISNULL, 'error', 'ok') AS status,
        if(score ISNULL, concat_ws(', ', {", ".join(failed)}) || ' failed', NULL) AS detail,
        if(score ISNULL, '', concat_ws(chr(10), {", ".join(lines)})) AS raw"""
