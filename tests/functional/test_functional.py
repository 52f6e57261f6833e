"""`course.functional`, on its own."""

import doctest
import pkgutil
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.commands import ROOT
from torch import tensor

import course.functional
from course.functional.dr_grpo import dr_grpo_advantages
from course.functional.tensors import spread_mask

MODULES = [f"course.functional.{m.name}" for m in pkgutil.iter_modules(course.functional.__path__)]
# Every installed package but torch and what torch itself needs is made unimportable.
ONLY_TORCH = """
import doctest, importlib, os, sys
import torch
allowed = {name.partition(".")[0] for name in sys.modules} | sys.stdlib_module_names | {"course"}
class Refuse:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in allowed:
            raise ImportError(name)
sys.meta_path.insert(0, Refuse())
before = dict(os.environ)
modules = map(importlib.import_module, sys.argv[1:])
failures = sum(doctest.testmod(module, extraglobs={"torch": torch}).failed for module in modules)
loaded = {name.split(".")[1] for name in sys.modules if name.startswith("course.")}
assert not failures and loaded == {"errors", "functional"} and dict(os.environ) == before
"""


def test_it_needs_only_torch_runs_its_examples_and_changes_nothing():
    subprocess.run([sys.executable, "-c", ONLY_TORCH, *MODULES], check=True)


@pytest.mark.parametrize("name", course.functional.__all__)
def test_each_public_function_has_an_example(name):
    assert doctest.DocTestParser().get_examples(getattr(course.functional, name).__doc__)


@pytest.mark.parametrize(
    "ids",
    [[7, 3, 7, 3], list("abab"), np.array(["x", "y", "x", "y"], object), tensor([5, 1, 5, 1])],
)
def test_group_ids_may_be_of_any_kind(ids):
    found = dr_grpo_advantages(tensor([1.0, 5, 0, 1]), ids)
    assert found.tolist() == [0.5, 2, -0.5, -2]


def test_a_spread_mask_keeps_the_first_and_spaces_the_rest():
    mask = torch.arange(9) < tensor([[9], [2]])
    assert [row.nonzero()[:, 0].tolist() for row in spread_mask(mask, 3)] == [[0, 3, 6], [0, 1]]


def test_the_manuals_recipe_registers_an_estimator_with_verl(monkeypatch):
    registered = {}
    core = SimpleNamespace(register_adv_est=lambda name: lambda f: registered.setdefault(name, f))
    monkeypatch.setitem(sys.modules, "verl.trainer.ppo.core_algos", core)
    page = (ROOT / "docs/api.md").read_text("utf-8")
    exec(
        next(code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "verl" in code), {}
    )
    [estimator] = registered.values()
    mask, rewards = tensor([[1, 1], [1, 0]]), tensor([[0.0, 1], [0, 0]])
    index = np.array(["a", "a"], object)
    advantages, returns = estimator(
        token_level_rewards=rewards, response_mask=mask, config=None, index=index
    )
    assert advantages.tolist() == returns.tolist() == [[1, 1], [-1, 0]]
