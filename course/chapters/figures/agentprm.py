"""12 · AgentPRM: its own figures and widgets."""

from collections import Counter
from collections.abc import Mapping, Sequence

from course.policies.search import Path, Round
from course.truth import AgentTable
from course.views.explorer import Explorer, choice, slider
from course.views.style import table_markup
from course.views.world import plan_markup

LAST_SHOWN = 4  # Commands of each path.


def step_the_beam(agent: AgentTable, searches: Mapping[int, Sequence[Round]]) -> Explorer:
    """`searches[n]` holds the rounds of an n × n search in the agent's layout."""

    def true_promise(path: Path) -> float:
        state, turn, _ = path.dialogue.snapshot.world  # type: ignore[attr-defined]
        return path.success + float(agent.tables[0][turn, agent.world.numbers[state]])

    def draw(turn: int, width: int) -> str:
        [paths] = searches[width][min(turn, len(searches[width])) - 1].candidates
        drawn, kept = (
            Counter(path.completions for path in some) for some in (paths, paths[:width])
        )
        rows = [
            [
                "… " * (len(completions) > LAST_SHOWN) + ", ".join(completions[-LAST_SHOWN:]),
                f"{path.score:.2f}",
                f"{true_promise(path):.2f}",
                drawn[completions],
                f"✓ {kept[completions]}" if kept[completions] else "dropped",
                ("delivered" if path.success else "time is up") if path.finished else "",
            ]
            for completions, path in {path.completions: path for path in paths}.items()
        ]
        room = paths[0].dialogue.snapshot.world.state.room  # type: ignore[attr-defined]
        header = ["path", "score", "exact Q", "copies", "kept", ""]
        return plan_markup(agent.world.layout, room) + table_markup(header, rows)

    return Explorer(
        draw,
        "The beam follows the scores, whether or not they are right. "
        "The plan shows where the best-scoring path has got to.",
        turn=slider("Turn", 5, 1, max(map(len, searches.values()))),
        width=choice("Beam", [(f"{n} × {n}", n) for n in searches], len(searches) - 1),
    )
