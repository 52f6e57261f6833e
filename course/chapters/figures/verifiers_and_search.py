"""17 · Verifiers and search: its own figures and widgets."""

from collections.abc import Mapping, Sequence

from course.rewards.mcts import Node
from course.views.explorer import Explorer, choice, slider
from course.views.sketches import WIDTH, segment, svg, text
from course.views.style import GREY, INK, credit_colour, signed

ROW, TOP, LEFT = 38, 42, 30


def tree_sketch(root: Node) -> str:
    """One column for each line of the completion. A box holds the line's result, over its Q."""
    columns = [*root.chain.operations, "answer"]
    gap, links, boxes = (WIDTH - LEFT - 75) / len(columns), list[str](), list[str]()

    def place(node: Node, depth: int, row: int) -> int:
        """Draw the node on this row, and its children from there down. Return the next row."""
        x, y, free = LEFT + gap * depth, TOP + ROW * row, row
        for child in node.children:
            links.append(segment(x + 23, y, x + gap - 23, TOP + ROW * free))
            free = place(child, depth + 1, free)
        words = node.text.strip().rpartition("\n")[2].split()
        label = next((w for w in words if w.startswith("x=")), "?")
        edge = f'stroke="{INK}" stroke-dasharray="3 2"' if node.rejected else f'stroke="{GREY}"'
        boxes.append(
            f'<rect x="{x - 23:.0f}" y="{y - 16}" width="46" height="32" rx="4" '
            f'fill="{credit_colour(node.q, 1)}" {edge}/>'
        )
        boxes.append(text(x, y - 2, label if depth else f"x={root.chain.start}"))
        value = "fails" if node.rejected else signed(node.q) if node.visits else "untried"
        boxes.append(text(x, y + 12, value))
        if node.is_whole_completion:
            boxes.append(text(x + 28, y + 5, "right" if node.outcome == 1 else "wrong", "start"))
        return max(free, row + 1)

    rows = place(root, 0, 0)
    headings = [text(LEFT + gap * (i + 1), 16, name) for i, name in enumerate(columns)]
    outcomes = [n.outcome for n in root.walk() if n.is_whole_completion]
    alt = (
        f"A search tree with {rows} branches. {outcomes.count(1)} reach the right answer, and "
        f"{outcomes.count(-1)} a wrong one."
    )
    return svg([*headings, *links, *boxes], TOP + ROW * rows - 14, alt)


def grow_the_tree(trees: Mapping[str, Sequence[Node]]) -> Explorer:
    """`trees[name][k]` is the root after k + 1 rollouts."""

    def draw(rollouts: int, name: str) -> str:
        root = trees[name][rollouts - 1]
        state = "Nothing is left to try." if root.exhausted else "Some lines are still untried."
        return f"{tree_sketch(root)}<div>A budget of <b>{rollouts}</b>. {state}</div>"

    most = min(map(len, trees.values()))
    return Explorer(
        draw,
        "Each rollout adds one path, and changes the Q of every line on it. "
        "A box shows a line's result over its Q, from −1 in orange to +1 in blue.",
        rollouts=slider("Rollouts", min(4, most), 1, most),
        name=choice("Search", list(trees)),
    )
