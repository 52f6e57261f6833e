"""Recorded experiments. `course record NAME` rebuilds one."""

from course.arena import Entry
from course.arena.comparison.studies import FRESH, ComparisonStudy
from course.chapters.sp3o.diagnostics import fit_critic
from course.experiments.critic_fits import Fit
from course.experiments.curves import FRESH_SEEDS, Curve
from course.experiments.fitting import DENSE

_KINDS = {"dense": DENSE, "3 anchors": {}}
# The paper's baseline differs from SP³O only in where its critic is trained.
_DENSE_PPO = Entry.of("ppo", critic_warmup=20, pool_critic_loss=False, whiten=False)

STUDIES = {
    "anchored_critics": [
        Curve(k, fit_critic, options, FRESH_SEEDS) for k, options in _KINDS.items()
    ],
    "sparse_against_dense": ComparisonStudy(
        "text_world",
        {"dense PPO": _DENSE_PPO, "SP³O": "sp3o"},
        steps=100,
        prompts=1,
        group_size=8,
        learning_rate=0.01,
        eval_problems=64,
        **FRESH,
    ),
    # On arithmetic, where every reply has the same length.
    "flattening": [
        Fit(f"{length} operations, {kind}", length, options=options)
        for length in (4, 12)
        for kind, options in _KINDS.items()
    ],
}
