"""Recorded experiments. `course record NAME` rebuilds one."""

from course.experiments.curves import Curve
from course.experiments.watching import watched_run

# Every layer is adapted, nothing holds the policy back, and the rate is too high on purpose.
ECHO_TRAP = {"task": "text_world", "prompts": 4, "group_size": 4, "steps": 60}
ECHO_TRAP |= {"learning_rate": 0.012, "tether": 0.0, "weight_decay": 0.0}
ECHO_TRAP |= {"model_options": {"lora_layers": "all"}}
_WATCHED = {"every": 10, "signs": ["entropy", "reward_spread", "repetition"]}

STUDIES = {
    "echo_trap": [
        Curve(method, watched_run, {"method": method, **ECHO_TRAP, **_WATCHED})
        for method in ("grpo", "starpo", "oracle")
    ]
}
