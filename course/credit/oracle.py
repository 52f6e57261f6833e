"""The oracle: what training would be like if credit assignment were solved."""

from course.credit.context import Context
from course.credit.method import Method
from course.episodes import Episodes, PerToken
from course.losses import LossSettings
from course.truth import solver_for


class Oracle(Method):
    """Train on the true advantages. A yardstick, since real tasks do not reveal them."""

    needs = "a task whose truth can be computed"
    loss = LossSettings(average="constant")

    def prepare(self, context: Context) -> None:
        solver_for(context.task, context.policy)

    def credit(self, episodes: Episodes, context: Context) -> PerToken:
        return context.truth(episodes).advantages
