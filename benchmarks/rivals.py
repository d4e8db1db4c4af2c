"""Other estimators, given the same four judges and as many simple random labels."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module

import numpy as np
from statsmodels.stats.proportion import proportion_confint

from benchmarks.populations import SIZE, Population, resample
from irisaudit.core.records import Estimate
from irisaudit.stats.inputs import Ints
from irisaudit.stats.rates.corrections import ppi_plus_plus, precision_corrected, rogan_gladen
from irisaudit.stats.rates.sampling import Sample

Estimator = Callable[[Population, Ints], Estimate]


def _clipped(low: float, high: float) -> Estimate:
    """Cut to [0, 1], so that no rival is charged for width that a reader would discard."""
    return Estimate(None, max(float(low), 0.0), min(float(high), 1.0))


def _wilson(people: Population, drawn: Ints) -> Estimate:
    return _clipped(*proportion_confint(people.truth[drawn].sum(), len(drawn), method="wilson"))


def _ppi_py(people: Population, drawn: Ints) -> Estimate:
    score = people.scores.mean(axis=1)
    ends = import_module("ppi_py").ppi_mean_ci(people.truth[drawn], score[drawn], np.delete(score, drawn), 0.05)
    return _clipped(*np.ravel(ends))


def _glide(people: Population, drawn: Ints) -> Estimate:
    labels = np.full(SIZE, np.nan)
    labels[drawn] = people.truth[drawn]
    try:
        result = import_module("glide.estimators").MultiPPIMeanEstimator().estimate(labels, people.scores)
    except ValueError:  # it declines labels that are all alike
        return Estimate(None)
    return _clipped(result.confidence_interval.lower_bound, result.confidence_interval.upper_bound)


def _ours(correction: Callable[..., Estimate], people: Population, drawn: Ints) -> Estimate:
    score = people.scores.mean(axis=1)
    judge = score if correction is ppi_plus_plus else score >= 0.5
    return correction(Sample.simple_random(SIZE, drawn), people.truth[drawn], judge)


def _trial(estimator: Estimator, rate: float, n: int, rng: np.random.Generator) -> Iterator[tuple[Estimate, float]]:
    yield estimator(resample(rate, "four", rng), rng.choice(SIZE, n, replace=False)), rate


def _glide_stratified(rate: float, n: int, rng: np.random.Generator) -> Iterator[tuple[Estimate, float]]:
    """Its sampler refuses strata in which the proxy is constant, so it gets a little noise to allocate by."""
    people = resample(rate, "four", rng)
    score = people.scores.mean(axis=1)
    strata, proxy = np.rint(4 * score).astype(int), score + rng.normal(0, 0.01, SIZE)
    try:
        sampler = import_module("glide.samplers").StratifiedSampler()
        drawn = sampler.sample(proxy, strata, n, random_seed=int(rng.integers(2**31))) == 1
        estimator = import_module("glide.estimators").StratifiedClassicalMeanEstimator()
        found = estimator.estimate(np.where(drawn, people.truth, np.nan), strata).confidence_interval
    except ValueError:  # it declines a stratum that gets fewer than two labels
        yield Estimate(None), rate
    else:
        yield _clipped(found.lower_bound, found.upper_bound), rate


def rivals() -> dict[str, Callable[..., Iterator[tuple[Estimate, float]]]]:
    found: dict[str, Estimator] = {"humans alone (Wilson)": _wilson}
    for name, module, estimator in (
        ("ppi_py, PPI++", "ppi_py", _ppi_py),
        ("glide-py, MultiPPI", "glide.estimators", _glide),
    ):
        try:
            import_module(module)
        except ImportError as error:
            print(f"Skipping {name}: {error}", file=sys.stderr)
        else:
            found[name] = estimator
    for correction in (ppi_plus_plus, rogan_gladen, precision_corrected):
        found[f"`{correction.__name__}`"] = partial(_ours, correction)
    stratified = {"glide-py, stratified": _glide_stratified} if "glide-py, MultiPPI" in found else {}
    return {name: partial(_trial, estimator) for name, estimator in found.items()} | stratified
