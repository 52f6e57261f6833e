"""What each method does inside the loop. These are schematic, and show no measurement."""

from itertools import pairwise
from statistics import fmean

from course.views.diagrams.canvas import CHANGED, Canvas
from course.views.diagrams.loop import HEIGHT as TOP
from course.views.style import BLUE, GREY, INK, ORANGE


def _note(canvas: Canvas, y: float, words: str, x: float = 2) -> None:
    canvas.text((x, TOP + y), words, ha="left")


def group(canvas: Canvas) -> None:
    rewards = [1, 0, 0, 0]
    for words, x in (
        ("four completions to one prompt", 30),
        ("reward", 62),
        ("minus the mean", 78),
    ):
        canvas.text((x, TOP + 1.5), words)
    for row, (reward, length) in enumerate(zip(rewards, (10, 8, 11, 9), strict=True)):
        y, advantage = TOP + 6 + 4.4 * row, reward - fmean(rewards)
        for token in range(length):
            canvas.credited((6 + 4.6 * token, y), (4, 3.2), "", advantage)
        canvas.text((62, y), str(reward))
        canvas.arrow((65, y), (73, y))
        canvas.text((78, y), f"{advantage:+.2f}".replace("-", "−"))


def _critic(canvas: Canvas, trained: range | tuple[int, ...]) -> None:
    values = [0.45, 0.45, 0.45, 0.75, 0.75, 0.75, 0.75, 0.15, 0.15, 0.15, 0.15]
    points = [(24 + 6.4 * t, TOP + 19 - 11 * value) for t, value in enumerate(values)]
    canvas.line((points[0][0], TOP + 2), (95, TOP + 2), ls=":")
    canvas.outcome((96, TOP + 2), False)
    canvas.line(*points, colour=INK)
    for t, (x, y) in enumerate(points):
        canvas.box((x, TOP + 21.5), (5.4, 3.2))
        canvas.dot((x, y), filled=t in trained, radius=0.6)
        if t in trained:
            canvas.arrow((x, TOP + 2), (x, y - 1))
    _note(canvas, 2, "the final reward")
    _note(canvas, 7.5, "is the target for")
    _note(canvas, 14, "the critic's values")
    _note(canvas, 21.5, "of the tokens")


def dense_critic(canvas: Canvas) -> None:
    _critic(canvas, range(11))


def sparse_critic(canvas: Canvas) -> None:
    _critic(canvas, (3, 6, 9))


def vine(canvas: Canvas) -> None:
    fans = [(1, 0, 1, 0), (1, 1, 0, 1), (0, 0, 0, 0), (0, 0, 0, 0)]
    values, trunk = [*map(fmean, fans), 0.0], TOP + 15
    canvas.line((22, trunk), (94, trunk), colour=INK, lw=2)
    canvas.outcome((96, trunk), False)
    for step, fan in enumerate(fans):
        x, change = 22 + 18 * step, values[step + 1] - values[step]
        for k, solved in enumerate(fan):
            tip = x + 3.4 * (k - 1.5), TOP + 4.5
            canvas.line((x, trunk), tip, colour=BLUE if solved else ORANGE)
            canvas.outcome((tip[0], tip[1] - 1.6), bool(solved))
        canvas.dot((x, trunk), radius=0.7)
        canvas.credited((x + 9, trunk), (11, 3.6), f"step {step + 1}", change)
        canvas.text((x, trunk + 3.6), f"{sum(fan)}/{len(fan)}")
        canvas.text(
            (x + 9, trunk + 7), f"{round(4 * change):+}/4".replace("-", "−") if change else "0"
        )
    for y, words in ((3, "rollouts"), (15, "the completion"), (18.6, "value"), (22, "credit")):
        _note(canvas, y, words)


def segments(canvas: Canvas) -> None:
    for piece in range(7):
        canvas.box((29 + 10.5 * piece, TOP + 2.5), (9.5, 3.4), f"line {piece + 1}")
    for (first, last), credit in (((0, 2), 0.35), ((3, 4), -0.9), ((5, 6), -0.1)):
        middle, width = 29 + 10.5 * fmean((first, last)), 10.5 * (last - first) + 9.5
        for piece in range(first, last + 1):
            canvas.arrow(
                (29 + 10.5 * piece, TOP + 4.2),
                (middle + 4 * (piece - (first + last) / 2), TOP + 8.2),
            )
        canvas.credited((middle, TOP + 10), (width, 3.6), "segment", credit)
        end = middle + width / 2
        canvas.arrow((end - 0.5, TOP + 11.8), (end - 0.5, TOP + 17))
    canvas.box(
        (60.5, TOP + 20), (73.5, 6), "How likely is the reference solution from here?", CHANGED
    )
    _note(canvas, 2.5, "the completion's lines")
    _note(canvas, 10, "merged, and tinted\nby their change in")
    _note(canvas, 20, "the potential")


def anchor_states(canvas: Canvas) -> None:
    episodes = [
        (["hall", "kitchen", "study", "cellar"], True),
        (["hall", "kitchen", "hall", "kitchen", "study", "cellar"], True),
        (["hall", "garden", "hall", "kitchen", "hall", "garden"], False),
    ]
    visits = []
    for row, (states, solved) in enumerate(episodes):
        y = TOP + 3.5 + 8 * row
        canvas.line((7, y), (7 + 11 * len(states) - 5, y))
        canvas.outcome((7 + 11 * len(states) - 3.5, y), solved)
        for turn, state in enumerate(states):
            is_anchor = state == "kitchen"
            canvas.box(
                (7 + 11 * turn, y), (9, 3.8), state, CHANGED if is_anchor else "white", is_anchor
            )
            visits += [(7 + 11 * turn, y)] * is_anchor
    for here, there in pairwise(visits):
        bend = [(here[0], here[1] + 4), (there[0], here[1] + 4)] if here[1] == there[1] else []
        canvas.line(here, *bend, there, colour=INK, lw=1.8)
    canvas.text((86, TOP + 2), "the four visits, by return")
    ranked = [("soon ✓", 0.6), ("soon ✓", 0.6), ("later ✓", 0.25), ("never ✗", -1.0)]
    for place, (words, credit) in enumerate(ranked):
        canvas.credited((86, TOP + 6.5 + 4.4 * place), (14, 3.6), words, credit)


def prm(canvas: Canvas) -> None:
    turns = {"go west": 0.35, "take key": 0.65, "go west ": 0.45, "go east": 0.65, "unlock": 0.9}
    canvas.box((58, TOP + 8), (76, 3.6), "the PRM reads a state and a command", CHANGED)
    for turn, (command, (before, promise)) in enumerate(
        zip(turns, pairwise([0.25, *turns.values()]), strict=True)
    ):
        x = 28 + 15 * turn
        canvas.box((x, TOP + 2), (12, 3.4), command.strip())
        canvas.arrow((x, TOP + 3.7), (x, TOP + 6.2))
        canvas.box((x, TOP + 19 - 4.5 * promise), (5, 9 * promise), fill="#dddddd")
        canvas.credited(
            (x, TOP + 22), (8, 3), "up" if promise > before else "down", 3 * (promise - before)
        )
    for y, words in ((2, "the turns"), (16, "promise"), (22, "progress")):
        _note(canvas, y, words)


def centroids(canvas: Canvas) -> None:
    shared = [(-3, -2), (-1, 2.5), (2.5, -3), (3, 2), (0, -0.5), (-4, 1.5)]
    own = [(21, -4), (25, 1), (19, 4)]
    for side, colour, name in ((1, BLUE, "right"), (-1, ORANGE, "wrong")):
        points = [(50 + side * x, TOP + 11 + side * y) for x, y in shared + own]
        for i, point in enumerate(points):
            canvas.dot(point, colour, 0.5 if i < len(shared) else 1.1, filled=side > 0)
        centre = fmean(x for x, _ in points), fmean(y for _, y in points)
        canvas.text(centre, "✚", color=colour, size=17)
        canvas.text((centre[0], centre[1] - 3.4), "centroid")
        canvas.text(
            (50 + 38 * side, TOP + 11), f"tokens found only\nin {name} completions:\nmore weight"
        )
    canvas.line((50, TOP + 1), (50, TOP + 18), colour=GREY, ls=":")
    canvas.text((50, TOP + 21), "formatting that both sides share: less weight")


def teacher(canvas: Canvas) -> None:
    tokens = {"7": (1.0, 1.0), "×": (1.0, 1.0), "3": (0.9, 0.9), "=": (1.0, 1.0), "24": (0.6, 0.1)}
    for place, (token, (own, taught)) in enumerate(tokens.items()):
        x = 40 + 13 * place
        canvas.box((x, TOP + 3), (9, 3.6), token)
        canvas.text((x, TOP + 9), f"{own:.1f}")
        canvas.text((x, TOP + 14), f"{taught:.1f}")
        canvas.credited(
            (x, TOP + 20), (9, 3.6), "blame" if taught < own else "0", 2 * (taught - own)
        )
    _note(canvas, 3, "the student's tokens")
    _note(canvas, 9, "the student's probability")
    _note(canvas, 14, "the teacher's probability")
    _note(canvas, 20, "credit")


def tree(canvas: Canvas) -> None:
    # Each node's place and value, and its parent.
    nodes = {
        "root": ((14, 14), 1 / 3, "root"),
        "good": ((46, 7.5), 1 / 2, "root"),
        "won": ((78, 3), 1.0, "good"),
        "lost late": ((78, 12), 0.0, "good"),
        "lost early": ((78, 21), 0.0, "root"),
    }
    for (x, y), value, parent in nodes.values():
        (from_x, from_y), before, _ = nodes[parent]
        colour = BLUE if value > before else ORANGE
        canvas.line((from_x, TOP + from_y), (x, TOP + y), colour=colour, lw=3)
        words = {1 / 3: "value 1/3", 1 / 2: "value 1/2"}.get(value, f"reward {value:g}")
        canvas.box((x, TOP + y), (12, 3.8), words)


def replay(canvas: Canvas) -> None:
    for age in range(4):
        canvas.box((11, TOP + 4 + 5 * age), (18, 3.8), "an old batch" if age else "today's batch")
        canvas.arrow((20, TOP + 4 + 5 * age), (31, TOP + 10 + age))
    canvas.box((44, TOP + 11.5), (26, 8), "Q: the reward, plus\nV of the next state", CHANGED)
    canvas.box((83, TOP + 11.5), (26, 8), "V: the mean of Q\nunder today's policy", CHANGED)
    canvas.arrow((57, TOP + 9.5), (70, TOP + 9.5))
    canvas.arrow((70, TOP + 13.5), (57, TOP + 13.5))


def replays(canvas: Canvas) -> None:
    roles = ("planner", "solver", "free rider")
    for row, solved in enumerate((True, False, False, True)):
        y = TOP + 3.5 + 5.6 * row
        canvas.text((2, y), "a replay" if row else "the episode", ha="left")
        for place, role in enumerate(roles, start=1):
            is_silent = place == row
            words, fill = ("silent", CHANGED) if is_silent else (role, "white")
            canvas.box((10 + 15 * place, y), (13, 3.8), words, fill)
        canvas.outcome((66, y), solved)
        if row:
            canvas.credited((84, y), (22, 3.8), f"{roles[row - 1]} earns {1 - solved}", 1 - solved)
