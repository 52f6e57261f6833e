"""A task's prompt as a pretrained model expects to see it.

Each turn is rendered afresh and keeps the token ids that it was sampled from. So it does no harm
that a template may rewrite earlier turns, as Qwen3's does by deleting their thinking.
"""

import re
from typing import Any

from course.tasks import TextTask
from course.tasks.answers.thinking import COMMON_MARKS, ThinkingMarks


def render_prompt(
    tokenizer: Any, task: TextTask, prompt: str, thinking: bool = False, briefed: bool = True
) -> str:
    """Unless it is `briefed`, the model sees neither the instructions nor the examples."""
    instructions, examples = (task.instructions, task.examples) if briefed else ("", ())
    if tokenizer.chat_template is None:
        parts = [
            instructions,
            *(question + completion for question, completion in examples),
            prompt,
        ]
        return _opening(tokenizer) + "\n\n".join(filter(None, parts))

    from jinja2 import TemplateError

    messages = []
    for question, completion in [*examples, *task.earlier_turns(prompt)]:
        messages += [
            {"role": "user", "content": question},
            {"role": "assistant", "content": completion},
        ]
    messages.append({"role": "user", "content": task.latest_observation(prompt)})
    options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": thinking}
    try:
        system = {"role": "system", "content": instructions}
        return tokenizer.apply_chat_template([system, *messages], **options)
    except TemplateError:  # Some templates have no system role.
        messages[0]["content"] = f"{instructions}\n\n{messages[0]['content']}".lstrip()
        return tokenizer.apply_chat_template(messages, **options)


def _opening(tokenizer: Any) -> str:
    """The token that begins every text, if the tokenizer adds one."""
    return tokenizer.bos_token if tokenizer.encode("a")[0] == tokenizer.bos_token_id else ""


def end_of_turn(tokenizer: Any) -> str | None:
    """The special token with which the chat template closes a completion, if it has one."""
    if tokenizer.chat_template is None:
        return None
    chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "REPLY"}]
    closing = tokenizer.apply_chat_template(chat, tokenize=False).rpartition("REPLY")[2].lstrip()
    specials = [token.content for token in tokenizer.added_tokens_decoder.values()]
    return max((t for t in specials if t.strip() and closing.startswith(t)), key=len, default=None)


def thinking_marks(tokenizer: Any, switched_on: bool = False) -> ThinkingMarks | None:
    """How this model's completions set their thinking apart, if its chat template has a way."""
    template = str(tokenizer.chat_template or "")
    if not template:
        return None
    question = [{"role": "user", "content": "QUESTION"}]
    # Templates differ in the field from which they take a message's thinking.
    thought = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), "THOUGHT")
    answer = {"role": "assistant", "content": "ANSWER", **thought}

    def rendered(messages: list[dict[str, str]], thinks: bool) -> str:
        text = tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=messages is question,
            enable_thinking=thinks,
        )
        return text.rpartition("QUESTION")[2]

    prompt = rendered(question, switched_on)
    if shown := re.match("(.*)THOUGHT(.*)ANSWER", rendered([*question, answer], True), re.DOTALL):
        opening = shown[1].removeprefix(rendered(question, True)).strip()
        closing = shown[2].strip()
        if closing:
            return ThinkingMarks(opening, closing, not opening and closing not in prompt)
    # Some templates never show earlier thinking, but still name a mark in order to remove it.
    for opening, closing, _ in COMMON_MARKS:
        if opening in template or closing in template:
            return ThinkingMarks(opening, closing, prompt.rstrip().endswith(opening))
    return None


def will_think(tokenizer: Any, switched_on: bool) -> bool:
    """Some templates begin every completion with thinking, whatever the switch says."""
    marks = thinking_marks(tokenizer, switched_on)
    return marks is not None and (switched_on or marks.opened_by_prompt)
