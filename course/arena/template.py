"""A credit method to start from. Edit `credit`, and then:

course arena --estimator my_method.py:MyMethod --out runs/arena
course train my_method.py:MyMethod --out runs/mine
"""

from torch import Tensor

from course.credit import Context, rloo_advantages
from course.credit.method import Method
from course.episodes import Episodes


class MyMethod(Method):
    def credit(self, episodes: Episodes, context: Context) -> Tensor:
        """One number for each token, in the shape of `episodes.mask`: (rows, time)."""
        rewards = episodes.per_episode(episodes.returns)
        groups = episodes.per_episode(episodes.group_ids)
        advantages = episodes.broadcast(rloo_advantages(rewards, groups))
        # An idea to test: the less sure the policy was of a token, the more it counts.
        doubt = 1 - episodes.logprobs.exp()
        return advantages * doubt
