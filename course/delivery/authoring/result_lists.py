"""The manual's tables of results, from the recordings."""

from course.arena.comparison.results import UNITS
from course.arena.comparison.studies import ComparisonStudy, recorded_comparison
from course.arena.comparison.views import written
from course.arena.english import CEILING, HEADER, ceiling, grade_rows
from course.arena.recordings import SURVEY_COMPARISONS, load_survey, markdown_comparisons
from course.arena.results import load_results
from course.arena.views import markdown_overview, markdown_tables
from course.chapters.experiments.the_map_and_the_arena import (
    SEVEN_HEADER,
    english_grades,
    the_seven,
)
from course.chapters.gathering import all_studies
from course.experiments.pretrained import PRETRAINED_STUDIES, load_pretrained_run
from course.plumbing.markdown import markdown_table
from course.truth.english import load_english


def table_of_seven() -> str:
    return markdown_table(SEVEN_HEADER, [row.cells() for row in the_seven()])


def result_tables() -> str:
    on_real_text = english_grades() | {CEILING: ceiling(load_english())}
    sections = {
        "The seven methods": table_of_seven(),
        "On real text": markdown_table(HEADER, grade_rows(on_real_text)),
        "On a pretrained model": _pretrained_runs(),
        "Comparisons": _comparisons(),
        "The arena": markdown_tables(load_results()),
        "Every method": f"{markdown_overview(load_survey())}\n\n{markdown_comparisons()}",
    }
    return "\n\n".join(f"## {title}\n\n{tables}" for title, tables in sections.items())


def _pretrained_runs() -> str:
    rows = []
    for study in PRETRAINED_STUDIES:
        run = load_pretrained_run(study.removeprefix("pretrained_"))
        episodes = f"{run.curve['episodes'][-1]:,.0f}"
        gains = "; ".join(map(str, run.gains()))
        rows.append([f"`{study}`", episodes, str(run.before.pass_at(1)), gains])
    header = ["`course record`", "episodes", "success before", "gain, for each seed"]
    return markdown_table(header, rows)


def _comparisons() -> str:
    """Each method beside the first of its study, with an interval for that pair alone."""
    rows = []
    for name, study in all_studies().items():
        if not isinstance(study, ComparisonStudy) or name in SURVEY_COMPARISONS:
            continue
        comparison = recorded_comparison(name)
        first, *others = comparison.finished
        for other in others:
            gains = [written(comparison.gain(other, first, unit), "+.2f") for unit in UNITS]
            rows.append([f"`{name}`", other, first, *gains])
    return markdown_table(["`course record`", "method", "against", *SEVEN_HEADER[-2:]], rows)
