"""How two judges differ against the reference, on the labelled items that both decided."""

from irisaudit.core.wording import counted
from irisaudit.stats.agreement import judge_pairs
from irisaudit.stats.agreement.judge_pairs import Gap, Said
from irisaudit.view import View, basis, kept


@kept(ignoring=("by",))
def between(view: View, first: str, second: str) -> dict[str, Gap]:
    chosen = basis.required(view)
    a, b = (chosen.against(view.verdicts(name)).dropna(subset="success") for name in (first, second))
    a, b = a.align(b, join="inner", axis="index")
    found = judge_pairs.compare(
        Said(a["success"].to_numpy(bool), a["score"].to_numpy(float)),
        Said(b["success"].to_numpy(bool), b["score"].to_numpy(float)),
        Said(a["truth"].to_numpy(bool), a["true_score"].to_numpy(float)),
        clusters=chosen.clusters(a),
        weights=chosen.weights(a),
        missed=a["missed"].to_numpy(float) if "missed" in a else None,
    )
    lacking = len(chosen.frame) - len(a)
    note = f"leaves out {counted(lacking, 'labelled items')} without a verdict from both" if lacking else None
    return {name: gap._replace(difference=chosen.noted(gap.difference, note)) for name, gap in found.items()}
