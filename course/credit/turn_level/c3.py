"""C3 (2026, arXiv 2603.06859), as its code has it in the `reward_only` mode."""

from course.credit.context import Context
from course.credit.needs import require, require_team
from course.credit.trees import Siblings, TreeMethod


def against_siblings(values: Siblings) -> Siblings:
    """Leave-one-out, standardised. The factor that leaving one out brings cancels."""
    gaps = values - values.mean(dim=1, keepdim=True)
    differ = values.amax(dim=1, keepdim=True) > values.amin(dim=1, keepdim=True)
    # Among equals the gaps are only rounding, which the division would magnify.
    return differ * gaps / (values.std(dim=1, correction=0, keepdim=True) + 1e-6)


class C3(TreeMethod):
    """Freeze the transcript before each role speaks, and compare several messages played out."""

    departs = "This is the code's `reward_only` mode. Its default uses a learned critic."
    default_task = "team"
    needs = "a team"

    def prepare(self, context: Context) -> None:
        require_team(self, context)
        roles = len(getattr(context.task, "roles", ()))
        need = f"one role for each of its {len(self.branching)} levels"
        require(self, roles == len(self.branching), need, f"Give branching {roles} numbers")

    def compare(self, values: Siblings) -> Siblings:
        return against_siblings(values)
