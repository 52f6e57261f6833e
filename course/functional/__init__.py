"""The papers' mathematics, as pure functions on tensors. It needs only torch.

batch      one row for each completion, or for each trajectory of an agent
time       its tokens, padded on the right
mask       (batch, time): true or 1 on the policy's own tokens
group_ids  (batch,): equal for the completions of one prompt. Integers, strings or an array
"""

from course.functional.agentprm import agentprm_advantages, agentprm_loss
from course.functional.dapo import overlong_penalty
from course.functional.delta import delta_advantages
from course.functional.distillation import distillation_advantages
from course.functional.dr_grpo import dr_grpo_advantages
from course.functional.gae import gae, td_errors, whiten
from course.functional.gigpo import gigpo_advantages
from course.functional.grpo import grpo_advantages
from course.functional.losses import aggregation_weights, policy_loss, value_loss
from course.functional.rloo import rloo_advantages
from course.functional.rredcot import potential_advantages, redistributed_advantages
from course.functional.sp3o import anchor_mask, sp3o_value_loss
from course.functional.vineppo import vineppo_advantages

__all__ = [
    "agentprm_advantages",
    "agentprm_loss",
    "aggregation_weights",
    "anchor_mask",
    "delta_advantages",
    "distillation_advantages",
    "dr_grpo_advantages",
    "gae",
    "gigpo_advantages",
    "grpo_advantages",
    "overlong_penalty",
    "policy_loss",
    "potential_advantages",
    "redistributed_advantages",
    "rloo_advantages",
    "sp3o_value_loss",
    "td_errors",
    "value_loss",
    "vineppo_advantages",
    "whiten",
]
