"""Run by test_trl_integration.py under `accelerate launch`. Each process checks what it sees."""

import sys

import torch
from accelerate.utils import gather_object

from course.credit.agentprm import AgentPRM
from course.credit.episode_level.grpo import GRPO
from course.credit.ppo import PPO
from course.credit.rredcot import RREDCoT
from course.credit.vineppo import VinePPO
from support.scripts import agent_script, script, trained

# Three groups of four, so one is split between the processes.
SPLIT = {"per_device_train_batch_size": 3, "max_steps": 2, "ddp_find_unused_parameters": False}


def run(model, folder):
    stock, ours = (trained(script(model, folder, m, SPLIT)).gradients[0] for m in (None, GRPO()))
    assert (ours - stock).norm() < 1e-3 * stock.norm()
    trainers = [script(model, folder, m, SPLIT) for m in (VinePPO(rollouts=3), PPO(), RREDCoT())]
    pair = SPLIT | {"per_device_train_batch_size": 2}
    for trainer in [*trainers, agent_script(folder, AgentPRM(problems=1, updates=4), pair)]:
        seen = trained(trainer).transcripts(), trainer.feed.method.state_dict()
        (first, state), (second, other) = gather_object([seen])
        assert first == second and len(first) == trainer.args.generation_batch_size
        assert trainer.gradients[0].norm() > 0
        torch.testing.assert_close(state, other)


if __name__ == "__main__":
    torch.set_num_threads(1)
    run(*sys.argv[1:])
