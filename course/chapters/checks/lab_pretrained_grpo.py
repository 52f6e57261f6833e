"""05b · Lab: GRPO on a pretrained model: its checks, and the mistakes that get a hint."""

import tempfile
from typing import Any

from course.chapters.assembly import FromSource, Results
from course.chapters.sources import solved
from course.policies.loading import TOOL_USER
from course.tasks.questions.word_problems import WordProblems

_QUESTIONS = WordProblems().problems(2, seed=0)
_SETTINGS = (
    *("output_dir", "num_generations", "per_device_train_batch_size", "generation_batch_size"),
    *("max_steps", "learning_rate", "max_completion_length", "lr_scheduler_type", "bf16"),
    *("chat_template_kwargs", "activation_checkpointing", "use_cpu", "logging_steps"),
    *("log_completions", "num_completions_to_print", "report_to"),
)
_TRICKS = {
    "3 + 4 = 7 pens.": 7,
    "Let us think.": 7,
    "7, or 8, or 9": 7,
    "She has 17.": 7,
    "So 2 - 9 = -7": 7,
    "She has 1,234.": 1234,
    "": 0,
}


def _rows(make_dataset: Any) -> Results:
    dataset = make_dataset(_QUESTIONS, "Be brief.")
    return {
        "Its type": type(dataset).__name__,
        "The last row": dataset[-1],
        "Its size": len(dataset),
    }


def _configuring(make_config: Any) -> Results:
    config = make_config("runs/lab", 7, 3e-4, 20, False)
    found = {f"`{name}`": getattr(config, name) for name in _SETTINGS}
    for_a_gpu = make_config("runs/lab", 7, 3e-4, 20, True)
    return found | {"On a GPU, `activation_checkpointing`": for_a_gpu.activation_checkpointing}


def _building(make_trainer: Any) -> Results:
    from peft import LoraConfig

    lab = solved("lab_pretrained_grpo")
    dataset = lab.make_dataset(_QUESTIONS, "Be brief.")
    lora = LoraConfig(target_modules="all-linear")
    with tempfile.TemporaryDirectory() as folder:
        config = lab.make_config(folder, 7, 3e-4, 20, False)
        trainer = make_trainer(str(TOOL_USER), dataset, lab.sound_reward, lora, config)
    return {
        "That it has an adapter": hasattr(trainer.model, "peft_config"),
        "Its `max_steps`": trainer.args.max_steps,
        "Its reward function": trainer.reward_func_names,
        "The number of steps that it has taken": trainer.state.global_step,
    }


def _rewarding(sound_reward: Any) -> Results:
    chats = [[{"role": "assistant", "content": text}] for text in _TRICKS]
    rewards = sound_reward(completions=chats, answer=[*_TRICKS.values()], prompts=[])
    pairs = zip(_TRICKS.items(), rewards, strict=True)
    return {f"With the answer {right}, the reward of {text!r}": r for (text, right), r in pairs}


EXERCISES = {
    "make_dataset": FromSource(
        _rows,
        {
            "The answer is still text. The reward function compares it with integers.": (
                "int(question.answer)",
                "question.answer",
            ),
            "A prompt that is plain text gets no chat template. Make it a list of messages.": (
                "[system, user]",
                "question.text",
            ),
        },
    ),
    "make_config": FromSource(
        _configuring,
        {
            "A step has only one group. The batch size times the accumulation counts completions.": (
                "gradient_accumulation_steps=4",
                "gradient_accumulation_steps=2",
            ),
            "By default the learning rate decays to zero. Set `lr_scheduler_type`.": (
                'lr_scheduler_type="constant",',
                "",
            ),
            "Qwen3 would think until the limit cut it off. Set `chat_template_kwargs`.": (
                'chat_template_kwargs={"enable_thinking": False},',
                "",
            ),
        },
    ),
    "make_trainer": FromSource(
        _building,
        {
            "Every weight would be trained. Pass LoRA as `peft_config`.": ("peft_config=lora,", ""),
            "TRL would use its own defaults. Pass the configuration as `args`.": (
                "args=config",
                "args=GRPOConfig(config.output_dir, bf16=False, use_cpu=True)",
            ),
        },
    ),
    "sound_reward": FromSource(
        _rewarding,
        {
            "A completion with no number is still rewarded. That is the very hack.": (
                "numbers[-1:] == [right]",
                "numbers[-1:] in ([], [right])",
            ),
            "A list of guesses is rewarded if any one is right. Only the last number counts.": (
                "numbers[-1:] == [right]",
                "right in numbers",
            ),
            '"17" holds "7", and is rewarded for it. Compare whole numbers, and only the last.': (
                "numbers[-1:] == [right]",
                'str(right) in chat[0]["content"]',
            ),
        },
    ),
}
