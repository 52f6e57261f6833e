"""Credit methods. Each gathers its inputs, and hands them to a rule in `course.functional`."""

# ruff: noqa: F401

from typing import Any

from course.credit.agentprm import AgentPRM
from course.credit.context import Context, Cost
from course.credit.delta import DelTA
from course.credit.distillation import Distill, SelfDistill
from course.credit.episode_level.dapo import DAPO
from course.credit.episode_level.grpo import (
    CISPO,
    GRPO,
    GSPO,
    RLOO,
    AgentLightning,
    DrGRPO,
    GroupMethod,
    StarPO,
)
from course.credit.functions import Batch, as_method, is_estimator, method_class_of
from course.credit.further.hindsight import HCAPO, IGPO
from course.credit.further.implicit_rewards import DPO, ITPO, PRL, SPRO, TREG, IStar, SweetRL
from course.credit.further.judged import CAPO, HICRA, PURE, TARL, FinePO, InT, Judged
from course.credit.further.ledger import Ledger
from course.credit.further.redistribution import RED, SCAR
from course.credit.further.stitch import Stitch
from course.credit.further.teams import (
    CCPO,
    LLMMCA,
    MAPPA,
    MGRPO,
    QLLM,
    SHARP,
    DifferenceRewards,
    DrMAS,
    ShapleyCredit,
)
from course.credit.further.trees import C3, SPO, TEMPO, SPOTree, TreeRL
from course.credit.further.turn_critics import POAD, SORL, ArCHer, StepAgent, TurnPPO
from course.credit.gigpo import GiGPO
from course.credit.method import Method, construct
from course.credit.oracle import Oracle
from course.credit.ppo import PPO
from course.credit.rredcot import RREDCoT
from course.credit.sp3o import SP3O
from course.credit.timeline import Timeline
from course.credit.traits import ExtraWork, RunSize
from course.credit.vineppo import VinePPO
from course.errors import look_up
from course.functional import dr_grpo_advantages, grpo_advantages, rloo_advantages
from course.plumbing.user_files import load_definition, names_a_file, short_name

# Those that the arena enters by default.
CORE_METHODS: dict[str, type[Method]] = {
    "grpo": GRPO,
    "rloo": RLOO,
    "dr_grpo": DrGRPO,
    "dapo": DAPO,
    "ppo": PPO,
    "vineppo": VinePPO,
    "rredcot": RREDCoT,
    "sp3o": SP3O,
    "starpo": StarPO,
    "gigpo": GiGPO,
    "agentprm": AgentPRM,
    "delta": DelTA,
    "stitch": Stitch,
    "ledger": Ledger,
    "oracle": Oracle,
}
METHODS = CORE_METHODS | {
    "distill": Distill,
    "self_distill": SelfDistill,
    "dpo": DPO,
    "treg": TREG,
    "red": RED,
    "istar": IStar,
    "itpo": ITPO,
    "spro": SPRO,
    "prl": PRL,
    "pure": PURE,
    "finepo": FinePO,
    "capo": CAPO,
    "int": InT,
    "hicra": HICRA,
    "stepagent": StepAgent,
    "spo": SPO,
    "spo_tree": SPOTree,
    "tempo": TEMPO,
    "treerl": TreeRL,
    "scar": SCAR,
    "turn_ppo": TurnPPO,
    "sorl": SORL,
    "archer": ArCHer,
    "poad": POAD,
    "sweet_rl": SweetRL,
    "tarl": TARL,
    "hcapo": HCAPO,
    "igpo": IGPO,
    "agent_lightning": AgentLightning,
    "c3": C3,
    "ccpo": CCPO,
    "difference": DifferenceRewards,
    "shapley": ShapleyCredit,
    "m_grpo": MGRPO,
    "dr_mas": DrMAS,
    "sharp": SHARP,
    "mappa": MAPPA,
    "llm_mca": LLMMCA,
    "qllm": QLLM,
    "gspo": GSPO,
    "cispo": CISPO,
}


def method_class(name: str) -> type[Method]:
    """One of `METHODS`, or a class or a function in a file, as in "my_method.py:MyMethod"."""
    if not names_a_file(name):
        return look_up("method", name, METHODS)
    meaning = "credit method (a function of a batch, or a subclass of course.credit.Method)"
    return method_class_of(load_definition(name, "method", _may_be_a_method, meaning))


def _may_be_a_method(value: Any) -> bool:
    """A subclass that lacks `credit` passes, so that the error can say so."""
    return is_estimator(value) or (isinstance(value, type) and issubclass(value, Method))


def display_name(method: str) -> str:
    """As its paper writes it, or as a user's file and class."""
    return (
        METHODS[method].__name__.replace("SP3O", "SP³O")
        if method in METHODS
        else short_name(method)
    )


def make_method(name: str, **options: Any) -> Method:
    return construct(method_class(name), options)


__all__ = [
    *("CORE_METHODS", "METHODS", "as_method", "make_method", "method_class"),
    *("Batch", "Context", "Cost", "ExtraWork", "GroupMethod", "Judged", "Method", "RunSize"),
    *("Timeline", "dr_grpo_advantages", "grpo_advantages", "rloo_advantages"),
    *(kind.__name__ for kind in METHODS.values()),
]
