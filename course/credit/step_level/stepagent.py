"""StepAgent (2024, arXiv 2411.03817), from its abstract."""

import torch
import torch.nn.functional as F
from torch import Tensor

from course.credit.companions import Companion, WithCompanion
from course.credit.context import Context
from course.credit.extra_work import ExtraWork, RunSize
from course.credit.groups import centred, over_steps
from course.credit.needs import require, require_one_row
from course.credit.timeline import Along, Timeline, steps_of
from course.episodes import Episodes, PerToken
from course.losses import LossSettings
from course.policies.scorers import make_scorer
from course.tasks import SearchTask


def discriminator_loss(of_expert: Tensor, of_agent: Tensor) -> Tensor:
    """Cross-entropy, for logits that a step is the expert's."""
    return -F.logsigmoid(of_expert).mean() - F.logsigmoid(-of_agent).mean()


class StepAgent(WithCompanion):
    """Learn to tell an expert's steps from the agent's, and credit those that pass for expert."""

    needs = "one row, and an expert"
    departs = (
        "It rests on the abstract alone, which names inverse RL on each step and gives no "
        "equation. The discriminator and its loss are the usual ones of adversarial imitation, "
        "and the centring is ours. Its other variant, with an implicit reward, is not built. "
        "In text the expert is the reference solution, whose wording gets credit too, and "
        "which a policy can imitate without being right. So its default task is a table."
    )
    default_task = "fork_chain"
    loss = LossSettings(average="token")
    rewrites_prompts = True

    def extra_work(self, size: RunSize) -> ExtraWork:
        return ExtraWork(adapters=1, critic_rows=2 * size.rows, passes=6)

    def prepare(self, context: Context) -> None:
        require_one_row(self, context, "an expert's episode on each problem")
        is_met = not isinstance(context.task, SearchTask)
        require(self, is_met, "an expert who sees no more than the agent", "Use another task")
        scorer = make_scorer(context.policy, context.rng.getrandbits(31))
        self.companion = Companion(scorer, scorer.learning_rate)

    def logits(self, steps: Timeline, context: Context) -> Along:
        return steps.gather(context.step_scores(self.companion.model, steps.episodes))

    @torch.no_grad()
    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        steps = steps_of(episodes, context.task)
        rewards = self.logits(steps, context)
        return steps.spread(over_steps(centred, rewards, steps.mask, steps.group_ids))

    def update(self, episodes: Episodes, context: Context) -> dict[str, float]:
        both = (steps_of(e, context.task) for e in (context.demonstrations(episodes), episodes))
        loss = discriminator_loss(*(self.logits(steps, context)[steps.mask] for steps in both))
        return {"discriminator_loss": self.companion.learn(loss)}
