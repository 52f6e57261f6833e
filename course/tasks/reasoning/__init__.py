"""Chains of operations in which a completion chooses how to think: step, leap, or check.

prompt   solve: a) *7 b) +3 c) -4 d) *9 from x=4
completion    now do a) *7 on 4: x=8
         then do b) *3 on 8: x=4                 a misreading
         wait, check b) plus-3 on 8: x=1         a check, which recovers from it
         now do c) -4 and d) *9 on 1: x=3        a leap over two operations
         so <answer> x=3 </answer>
"""

from course.tasks.reasoning.puzzles import Puzzle
from course.tasks.reasoning.task import Reasoning

__all__ = ["Puzzle", "Reasoning"]
