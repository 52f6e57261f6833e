"""Run by test_trl_integration.py, alone and under `accelerate launch`. Saves each gradient."""

import sys

import torch
from safetensors.torch import save_file

from course.cli import main
from course.credit import make_method
from course.plumbing import processes
from course.policies import compiled
from course.tasks import ArithmeticChains, TextWorld
from course.training import Learner, Settings
from course.training.trl_trainer import train_with_trl
from support.learners import nudged_policy, record_gradients

# Three groups, so one of them is always split between two processes.
SETTINGS = Settings(steps=2, prompts=3, group_size=3, learning_rate=1e-4, max_grad_norm=1e9)
METHODS = {
    "grpo": {"beta": 0.1},
    "dapo": {},
    "vineppo": {"rollouts": 3},
    "ppo": {},
    "rredcot": {},
    "delta": {},
    "gigpo": {},
    "agentprm": {"problems": 1, "updates": 8},
}


def run(folder):
    found, fed = {}, []
    write = compiled.write
    compiled.write = lambda model, rows, *rest: fed.append(len(rows)) or write(model, rows, *rest)
    for name, options in METHODS.items():
        task, model = (TextWorld(rooms=3), "tiny-agent") if name == "gigpo" else (None, "tiny")
        method, policy = make_method(name, **options), nudged_policy(model=model)
        learner = Learner(task or ArithmeticChains(4), policy, method, SETTINGS)
        seen = record_gradients(learner.optimizer, policy)
        train_with_trl(learner)
        found[name] = torch.stack(seen)
        found[f"{name}/cost"] = torch.tensor(list(vars(learner.cost).values()))
    found["rows fed"] = torch.tensor(sum(fed))
    save_file(found, f"{folder}/{processes.rank()}.safetensors")
    quick = ["--task-option", "length=3", "--eval-problems", "16", "--out", f"{folder}/run"]
    for steps in ("1", "2", "2"):  # Begin, extend, and find it finished.
        assert main(["train", "ppo", "--steps", steps, *quick]) == 0
        if processes.launched() > 1:
            torch.distributed.barrier()


if __name__ == "__main__":
    torch.set_num_threads(1)
    run(sys.argv[1])
