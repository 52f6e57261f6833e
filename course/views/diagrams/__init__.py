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
        {"Credit": "one number\nfor each token"},
        None,
        "Every method in this course runs this loop. They differ in how a reply's one reward "
        "becomes credit for each of its tokens.",
        "The stage of credit is marked.",
    ),
    "grpo": Diagram(
        {
            "Credit": "the reward, less\nits group's mean",
            "Loss": "a clipped ratio\ntimes the credit",
        },
        mechanisms.group,
        "GRPO compares the replies to one prompt, and gives each reply's tokens one number. It "
        "then divides by the group's spread, which is not drawn.",
        "Below, every token of one right reply is blue, and every token of three wrong ones is "
        "pale orange.",
    ),
    "ppo": Diagram(
        {"Credit": "changes in a\ncritic's values", "Update": "the policy,\nand the critic"},
        mechanisms.dense_critic,
        "PPO trains a second network to predict the reward from every token. Where its prediction "
        "jumps, a token gets credit or blame.",
        "Below, arrows lead from the final reward to the critic's value at every token.",
    ),
    "vineppo": Diagram(
        {"Credit": "changes in values\nfrom rollouts"},
        mechanisms.vine,
        "VinePPO measures a value by finishing the reply several more times. A step's credit is "
        "the value after it, less the value before. The rollouts are not trained on.",
        "Below, four rollouts branch from before each of four steps. Three succeed before step 2 "
        "and none after it, so step 2 is orange.",
    ),
    "rredcot": Diagram(
        {
            "Prompt": "a problem, and a\nreference solution",
            "Credit": "changes in the\nreference's odds",
        },
        mechanisms.segments,
        "RREDCoT merges lines into segments, and moves the reward to those that earned it. It "
        "samples nothing more, and only reads a known solution after each segment.",
        "Below, seven lines merge into three segments, and the reference is scored after each.",
    ),
    "sp3o": Diagram(
        {"Credit": "changes in a\ncritic's values", "Update": "the critic learns\nonly at anchors"},
        mechanisms.sparse_critic,
        "SP³O is PPO with the critic trained at only a few places in each reply. It is still read "
        "at every token.",
        "Below, arrows lead from the final reward to only three of the critic's eleven values.",
    ),
    "gigpo": Diagram(
        {"Sample": "episodes of\nmany turns", "Credit": "GRPO's, plus one\nfrom equal states"},
        mechanisms.anchor_states,
        "GiGPO compares the turns that began in the same state. A turn does well if the reward "
        "followed it soon. No extra episode is played.",
        "Below, three episodes visit the kitchen four times in all. Lines join those visits, "
        "which are ranked by their returns.",
    ),
    "agentprm": Diagram(
        {"Sample": "episodes of\nmany turns", "Reward": "a fitted scorer's\nopinion of the end"},
        mechanisms.scorer,
        "AgentPRM fits a scorer of turns beforehand. Its score is a turn's promise, and the "
        "change in promise is the turn's progress. It guides a search, or replaces the reward.",
        "Below, five commands pass through a scorer. Bars of promise rise, except after a detour.",
    ),
    "delta": Diagram(
        {"Credit": "the reward, less\nits group's mean", "Loss": "each token gets\nits own weight"},
        mechanisms.centroids,
        "DelTA gives more weight to the tokens that tell right replies from wrong ones. Each dot "
        "stands for a token's gradient, and its size for the token's weight.",
        "Below, small dots of both colours mix between two centroids, and large dots of one "
        "colour lie beyond each.",
    ),
}


def diagram(method: str = "loop") -> Picture:
    changes, mechanism, caption, alt = look_up("diagram", method, DIAGRAMS)
    canvas = Canvas(loop.HEIGHT + MECHANISM_HEIGHT * (mechanism is not None))
    loop.draw_loop(canvas, changes)
    if mechanism:
        mechanism(canvas)
        caption += " Yellow marks what is new. The lower half is a sketch, not a measurement."
    changed = " ".join(f"{stage}: {words}." for stage, words in changes.items()).replace("\n", " ")
    alt = f"A loop of six stages: {', '.join(loop.STAGES).lower()}. {changed} {alt}"
    return Picture.of(canvas.figure, caption, alt)
