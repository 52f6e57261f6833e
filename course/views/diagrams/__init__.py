"""One diagram of the training loop, redrawn for each method with its mechanism beneath."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from course.errors import look_up
from course.views.diagrams import loop, mechanisms
from course.views.diagrams.canvas import Canvas
from course.views.pictures import Picture

MECHANISM_HEIGHT = 25


class Diagram(NamedTuple):
    changes: Mapping[str, str]  # By the loop's stage.
    mechanism: Callable[[Canvas], None] | None
    caption: str
    alt: str


DIAGRAMS = {
    "loop": Diagram(
        {"Credit": "one number for each token"},
        None,
        "Every method in this course runs this loop. They differ in how a completion's one reward "
        "becomes credit for each of its tokens.",
        "The stage of credit is marked.",
    ),
    "grpo": Diagram(
        {
            "Credit": "the reward, less its group's mean",
            "Loss": "a clipped ratio times the credit",
        },
        mechanisms.group,
        "GRPO compares the completions to one prompt, and gives each completion's tokens one "
        "number. It then divides by the group's spread, which is not drawn.",
        "Below, every token of one right completion is blue, and every token of three wrong ones "
        "is pale orange.",
    ),
    "ppo": Diagram(
        {"Credit": "changes in a critic's values", "Update": "the policy, and the critic"},
        mechanisms.dense_critic,
        "PPO trains a second network to predict the reward from every token. Where its prediction "
        "jumps, a token gets credit or blame.",
        "Below, arrows lead from the final reward to the critic's value at every token.",
    ),
    "vineppo": Diagram(
        {"Credit": "changes in values from rollouts"},
        mechanisms.vine,
        "VinePPO measures a value by finishing the completion several more times. A step's credit "
        "is the value after it, less the value before. The rollouts are not trained on.",
        "Below, four rollouts branch from before each of four steps. Three succeed before step 2 "
        "and none after it, so step 2 is orange.",
    ),
    "rredcot": Diagram(
        {
            "Prompt": "a problem, and a reference solution",
            "Credit": "changes in the reference's odds",
        },
        mechanisms.segments,
        "RREDCoT merges lines into segments, and moves the reward to those that earned it. It "
        "samples nothing more, and only reads a known solution after each segment.",
        "Below, seven lines merge into three segments, and the reference is scored after each.",
    ),
    "sp3o": Diagram(
        {"Credit": "changes in a critic's values", "Update": "the critic learns only at anchors"},
        mechanisms.sparse_critic,
        "SP³O is PPO with the critic trained at only a few places in each completion. It is still "
        "read at every token.",
        "Below, arrows lead from the final reward to only three of the critic's eleven values.",
    ),
    "gigpo": Diagram(
        {"Sample": "episodes of many turns", "Credit": "GRPO's, plus one from equal states"},
        mechanisms.anchor_states,
        "GiGPO compares the turns that began in the same state. A turn does well if the reward "
        "followed it soon. No extra episode is played.",
        "Below, three episodes visit the kitchen four times in all. Lines join those visits, "
        "which are ranked by their returns.",
    ),
    "agentprm": Diagram(
        {"Sample": "episodes of many turns", "Reward": "a PRM's view of the ending"},
        mechanisms.prm,
        "AgentPRM fits a PRM of turns beforehand. Its score is a turn's promise, and the "
        "change in promise is the turn's progress. It guides a search, or replaces the reward.",
        "Below, five commands pass through a PRM. Bars of promise rise, except after a detour.",
    ),
    "delta": Diagram(
        {"Credit": "the reward, less its group's mean", "Loss": "each token gets its own weight"},
        mechanisms.centroids,
        "DelTA gives more weight to the tokens that tell right completions from wrong ones. Each "
        "dot stands for a token's gradient, and its size for the token's weight.",
        "Below, small dots of both colours mix between two centroids, and large dots of one "
        "colour lie beyond each.",
    ),
    "distill": Diagram(
        {"Reward": "none is needed", "Credit": "teacher's log-probability, less its own"},
        mechanisms.teacher,
        "In on-policy distillation the student writes, and the teacher only reads. A token is "
        "blamed if the teacher finds it less likely than the student did.",
        "Below, the teacher and the student agree on every token but one, which is orange.",
    ),
    "treerl": Diagram(
        {"Sample": "a tree, in place of a group", "Credit": "changes in the leaves' mean"},
        mechanisms.tree,
        "Completions that begin alike form a tree. A node's value is the mean reward of the leaves "
        "below it, and a segment's credit is the change in that value.",
        "Below, a trunk parts twice. The segments that lead to more wins are blue.",
    ),
    "archer": Diagram(
        {"Credit": "Q less V, from a critic", "Update": "the critic also replays old turns"},
        mechanisms.replay,
        "ArCHer keeps old turns. Q learns from all of them, and V is today's policy's mean of Q.",
        "Below, old batches feed Q, Q and the policy give V, and V gives Q its next targets.",
    ),
    "teams": Diagram(
        {"Sample": "each role speaks in turn", "Credit": "what the team loses without it"},
        mechanisms.replays,
        "A difference reward replays the episode with one role silent, and pays that role the "
        "change in the team's reward.",
        "Below, the team loses without its planner or its solver, and wins without its free rider.",
    ),
    "loss": Diagram(
        {"Loss": "which tokens count, and how much", "Update": "several steps on one batch"},
        None,
        "The credit is fixed once for each batch. The loss then decides, at every update, how "
        "much of each token's credit reaches the gradient.",
        "The stages of loss and update are marked.",
    ),
}


def diagram(method: str = "loop") -> Picture:
    changes, mechanism, caption, alt = look_up("diagram", method, DIAGRAMS)
    canvas = Canvas(loop.HEIGHT + MECHANISM_HEIGHT * (mechanism is not None))
    loop.draw_loop(canvas, changes)
    if mechanism:
        mechanism(canvas)
        caption += " Yellow marks what is new. The lower half is a sketch, not a measurement."
    changed = " ".join(f"{stage}: {words}." for stage, words in changes.items())
    alt = f"A loop of six stages: {', '.join(loop.STAGES).lower()}. {changed} {alt}"
    return Picture.of(canvas.figure, caption, alt)
