"""Draws the scores as SVG: a small bar chart for each measure."""

from collections.abc import Iterator, Sequence
from html import escape

from agent_memory.evaluation.compaction import Score

MEASURES = {
    "chars": ("Size, characters", "{:,}"),
    "times_smaller": ("Times smaller", "{:.1f}"),
    "current_facts_kept": ("Current facts kept", "{:.1f}%"),
    "all_facts_kept": ("All facts kept", "{:.1f}%"),
    "facts_invented": ("Facts invented", "{:,}"),
    "outdated_as_current": ("Outdated facts shown as current", "{:,}"),
    "recall_before": ("Recall before", "{:.1f}%"),
    "recall_after": ("Recall after", "{:.1f}%"),
    "tokens": ("Model tokens", "{:,}"),
    "seconds": ("Seconds", "{:.2f}"),
}

_LOWER_IS_BETTER = {"chars", "facts_invented", "outdated_as_current", "tokens", "seconds"}
_COLOURS = ("#999999", "#e69f00", "#0072b2", "#009e73")
_COLUMNS, _PANEL_WIDTH, _LABEL_WIDTH, _BAR_WIDTH, _ROW_HEIGHT = 2, 470, 170, 200, 20
_MAX_LABEL_CHARS = 24


def svg_of(scores: Sequence[Score]) -> str:
    panel_height = _ROW_HEIGHT * (len(scores) + 2)
    panels = []
    for index, measure in enumerate(MEASURES):
        row, column = divmod(index, _COLUMNS)
        place = f"translate({column * _PANEL_WIDTH + 10} {row * panel_height + 20})"
        panels.append(f'<g transform="{place}">{"".join(_panel(scores, measure))}</g>\n')
    size = f'width="{_COLUMNS * _PANEL_WIDTH}" height="{-(-len(MEASURES) // _COLUMNS) * panel_height}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">\n'
        f'<rect {size} fill="white"/>\n{"".join(panels)}</svg>\n'
    )


def _panel(scores: Sequence[Score], measure: str) -> Iterator[str]:
    title, form = MEASURES[measure]
    values = [getattr(score, measure) for score in scores]
    scale = _BAR_WIDTH / (100 if form.endswith("%") else max(values) or 1)
    hint = f'<tspan fill="#666666">({"lower" if measure in _LOWER_IS_BETTER else "higher"} is better)</tspan>'
    yield f'<text><tspan font-weight="bold">{title}</tspan> {hint}</text>'
    for row, (score, value) in enumerate(zip(scores, values, strict=True)):
        y, width = _ROW_HEIGHT * (row + 1), value * scale
        yield f'<text y="{y}">{escape(score.method[:_MAX_LABEL_CHARS])}</text>'
        bar = f'x="{_LABEL_WIDTH}" y="{y - 11}" width="{width:.1f}" height="14"'
        yield f'<rect {bar} fill="{_COLOURS[row]}"/>'
        yield f'<text x="{_LABEL_WIDTH + width + 5:.1f}" y="{y}">{form.format(value)}</text>'
