"""Which backend a judge gets that names a model and nothing to run it on."""

import sys

import pytest

from irisaudit import IrisauditError, backends
from irisaudit.judges import config, live
from irisaudit.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def machine(small_model, monkeypatch):
    """Sets whether vLLM is installed, and whether torch sees a GPU."""
    import torch

    from tests.support import vllm_stand_in

    def equip(vllm, gpu):
        monkeypatch.setitem(sys.modules, "vllm", vllm_stand_in if vllm else None)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)

    return equip


def backends_of(study, method, **given):
    ready = live.prepare(Store.open(study.path), config.resolve(method, study.path, **given))
    return [model["backend"] for model in ready.rater.spec["models"].values()]


def test_vllm_is_the_default_only_with_a_gpu_and_for_roles_without_a_server(machine, make_study, monkeypatch):
    study, server = make_study(1), {"base_url": "http://localhost:8000/v1"}
    for vllm, gpu in ((True, False), (False, True)):
        machine(vllm, gpu)
        assert backends.default() is None
        with pytest.raises(IrisauditError, match="--backend"):
            backends_of(study, "plain", model="m")
    machine(vllm=True, gpu=True)
    assert backends_of(study, "plain", model="m") == ["vllm"]
    assert backends_of(study, "plain", model="m", backend="transformers") == ["transformers"]
    assert backends_of(study, "plain", model="m", **server) == ["openai"]
    assert backends_of(study, "game", model="m", roles={"decoys": server}) == ["vllm", "openai", "vllm"]
    monkeypatch.setenv("OPENAI_BASE_URL", server["base_url"])
    with pytest.raises(IrisauditError, match="--backend"):
        backends_of(study, "plain", model="m")
