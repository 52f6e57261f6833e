"""The tree form of Segment Policy Optimization (2025, arXiv 2505.23564), as its code has it."""

from course.credit.context import Context
from course.credit.segment_level.spo import is_unsure
from course.credit.trees import Siblings, TreeMethod
from course.episodes import Episodes, PerToken


def against_parent(values: Siblings) -> Siblings:
    return values - values.mean(dim=1, keepdim=True)


class SPOTree(TreeMethod):
    """Sample a tree, and credit each segment with its value minus its parent's."""

    departs = "Our tree branches 2-2-2 and not 6-6-6, and its advantages are not whitened."

    def compare(self, values: Siblings) -> Siblings:
        return against_parent(values)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return super().credit(episodes, context) * is_unsure(episodes)
