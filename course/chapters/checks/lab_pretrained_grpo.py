"""05b · Lab: GRPO on a pretrained model: its checks."""

import re

from course.chapters.exercise import Exercise


def _numbers(completion: str) -> list[int]:
    return [int(n.replace(",", "")) for n in re.findall(r"-?\d+(?:,\d{3}\b)*", completion)]


def sound_score(completion: str, answer: int) -> float:
    """The recording knows the second run by this name."""
    return float(_numbers(completion)[-1:] == [answer])


def _lora_size(inputs: int, outputs: int, rank: int) -> int:
    return rank * (inputs + outputs)


EXERCISES = {
    "lora_size": Exercise(
        _lora_size,
        [(3, 5, 2), (1024, 3072, 16)],
        {
            "That is the size of W itself, which stays frozen. Count A and B.": (
                lambda inputs, outputs, rank: inputs * outputs
            ),
            "The two matrices differ in size: one has the inputs' width, and one the outputs'.": (
                lambda inputs, outputs, rank: 2 * rank * inputs
            ),
        },
    ),
    "sound_score": Exercise(
        sound_score,
        [
            ("3 + 4 = 7 pens.", 7),
            ("Let us think.", 7),
            ("7, or 8, or 9", 7),
            ("She has 17.", 7),
            ("So 2 - 9 = -7", 7),
            ("3 + 9 = 12", 12),
            ("She has 1,234.", 1234),
            ("", 0),
        ],
        {
            "A reply with no number is still paid. That is the very hack.": (
                lambda completion, answer: float(
                    all(n == answer for n in _numbers(completion)[-1:])
                )
            ),
            "A list of guesses is paid if any one is right. Only the last number counts.": (
                lambda completion, answer: float(answer in _numbers(completion))
            ),
            '"17" holds "7", and is paid for it. Compare whole numbers, and only the last.': (
                lambda completion, answer: float(str(answer) in completion)
            ),
            '"1,234" is read as 234. See how `numbers_in` keeps it whole.': (
                lambda completion, answer: sound_score(completion.replace(",", " "), answer)
            ),
            "−7 is paid for 7. Let the pattern take a minus sign.": (
                lambda completion, answer: float(
                    [abs(n) for n in _numbers(completion)[-1:]] == [answer]
                )
            ),
        },
    ),
}
