"""What only this lab's notebook needs, under one name. `kit.NAME??` shows the code."""

from course.chapters.lab_pretrained_grpo.figures import curve, dashboard, memory_bill
from course.chapters.lab_pretrained_grpo.lab import choose_lab
from course.policies.footprint import QWEN3_06B

__all__ = ["QWEN3_06B", "choose_lab", "curve", "dashboard", "memory_bill"]
