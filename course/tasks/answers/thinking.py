"""Thinking is no answer. Only what follows it is graded."""

from typing import NamedTuple


class ThinkingMarks(NamedTuple):
    opening: str
    closing: str
    opened_by_prompt: bool = False  # Then the completion begins in mid-thought.

    def after(self, completion: str) -> str:
        """What follows the thinking. If that never ends, the model has said nothing."""
        _, closing, rest = completion.rpartition(self.closing)
        never_closed = self.opened_by_prompt and not closing
        if never_closed or (self.opening and self.opening in rest):
            return ""
        return rest.lstrip() if closing else rest


# Those of Qwen and DeepSeek, of Mistral and of Gemma, for text whose chat template is unknown.
COMMON_MARKS = (
    ThinkingMarks("<think>", "</think>"),
    ThinkingMarks("[THINK]", "[/THINK]"),
    ThinkingMarks("<|channel>", "<channel|>"),
)
