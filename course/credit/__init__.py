"""Credit methods, with a subpackage for each row of the map. What they share is at this level.

To add one, write its file and import its class below. The file's name becomes its short name.
"""

# ruff: noqa: F401

from collections.abc import Iterable
from typing import Any

from course.credit.companions import Judged
from course.credit.context import Context, Cost
from course.credit.episode_level.dapo import overlong_penalty
from course.credit.episode_level.dr_grpo import dr_grpo_advantages
from course.credit.episode_level.grpo import grpo_advantages
from course.credit.episode_level.rloo import rloo_advantages
from course.credit.extra_work import ExtraWork, RunSize
from course.credit.groups import GroupMethod, is_dead
from course.credit.loading import construct, is_method, load_method_class
from course.credit.method import Method
from course.credit.timeline import Timeline
from course.errors import look_up
from course.plumbing.user_files import names_a_file

# In the order in which they are listed.
# isort: off
from course.credit.episode_level.grpo import GRPO
from course.credit.episode_level.rloo import RLOO
from course.credit.episode_level.dr_grpo import DrGRPO
from course.credit.episode_level.dapo import DAPO
from course.credit.token_level.ppo import PPO
from course.credit.token_level.vineppo import VinePPO
from course.credit.segment_level.rredcot import RREDCoT
from course.credit.token_level.sp3o import SP3O
from course.credit.step_level.starpo import StarPO
from course.credit.step_level.gigpo import GiGPO
from course.credit.turn_level.agentprm import AgentPRM
from course.credit.token_level.delta import DelTA
from course.credit.step_level.stitch import Stitch
from course.credit.step_level.ledger import Ledger
from course.credit.oracle import Oracle
from course.credit.token_level.distill import Distill
from course.credit.token_level.self_distill import SelfDistill
from course.credit.token_level.dpo import DPO
from course.credit.token_level.treg import TREG
from course.credit.token_level.red import RED
from course.credit.step_level.istar import IStar
from course.credit.turn_level.itpo import ITPO
from course.credit.step_level.spro import SPRO
from course.credit.step_level.prl import PRL
from course.credit.step_level.pure import PURE
from course.credit.step_level.finepo import FinePO
from course.credit.step_level.capo import CAPO
from course.credit.step_level.int import InT
from course.credit.step_level.hicra import HICRA
from course.credit.step_level.stepagent import StepAgent
from course.credit.segment_level.spo import SPO
from course.credit.segment_level.spo_tree import SPOTree
from course.credit.segment_level.tempo import TEMPO
from course.credit.segment_level.treerl import TreeRL
from course.credit.segment_level.scar import SCAR
from course.credit.turn_level.turn_ppo import TurnPPO
from course.credit.turn_level.sorl import SORL
from course.credit.turn_level.archer import ArCHer
from course.credit.step_level.poad import POAD
from course.credit.turn_level.sweet_rl import SweetRL
from course.credit.turn_level.tarl import TARL
from course.credit.turn_level.hcapo import HCAPO
from course.credit.turn_level.igpo import IGPO
from course.credit.step_level.agent_lightning import AgentLightning
from course.credit.turn_level.c3 import C3
from course.credit.turn_level.ccpo import CCPO
from course.credit.multi_agent.difference import DifferenceRewards
from course.credit.multi_agent.shapley import ShapleyCredit
from course.credit.multi_agent.m_grpo import MGRPO
from course.credit.multi_agent.dr_mas import DrMAS
from course.credit.multi_agent.sharp import SHARP
from course.credit.multi_agent.mappa import MAPPA
from course.credit.multi_agent.llm_mca import LLMMCA
from course.credit.multi_agent.qllm import QLLM
from course.credit.episode_level.gspo import GSPO
from course.credit.episode_level.cispo import CISPO

# isort: on


def _by_name(kinds: Iterable[Any]) -> dict[str, type[Method]]:
    return {kind.__module__.rpartition(".")[2]: kind for kind in kinds if is_method(kind)}


METHODS = _by_name(list(globals().values()))
# Those of chapters 04 to 14, which the arena enters by default.
CORE_METHODS = _by_name(
    [GRPO, RLOO, DrGRPO, DAPO, PPO, VinePPO, RREDCoT, SP3O]
    + [StarPO, GiGPO, AgentPRM, DelTA, Stitch, Ledger, Oracle]
)


def method_class(name: str) -> type[Method]:
    """One of `METHODS`, or a class in a file, as in "my_method.py:MyMethod"."""
    return load_method_class(name) if names_a_file(name) else look_up("method", name, METHODS)


def make_method(name: str, **options: Any) -> Method:
    return construct(method_class(name), options)


__all__ = [
    *("CORE_METHODS", "METHODS", "make_method", "method_class"),
    *("Context", "Cost", "ExtraWork", "GroupMethod", "Judged", "Method", "RunSize", "Timeline"),
    *("dr_grpo_advantages", "grpo_advantages", "is_dead", "overlong_penalty", "rloo_advantages"),
    *(kind.__name__ for kind in METHODS.values()),
]
