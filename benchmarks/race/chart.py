"""Draws each workload's lead over its best peer, as a small SVG."""

import math

from benchmarks.race.contest import best_peer, leads
from benchmarks.race.engines import OURS, PEERS

WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 720, 240, 50, 56, 26, 10
COLOURS = dict(zip(OURS, ("#1f5fa8", "#e69f00"), strict=True))


def chart(workloads):
    rows = {name: row for name, row in workloads.items() if leads(row)}
    most = math.ceil(max((lead for row in rows.values() for lead in leads(row).values()), default=1))
    unit, bottom = (WIDTH - LEFT - RIGHT) / most, TOP + ROW * len(rows)
    parts = [_box(0, 0, WIDTH, bottom + 24, "white"), _text(10, 20, "Speed over the fastest peer's; longer is better")]
    for k, (engine, colour) in enumerate(COLOURS.items()):
        parts += [_box(LEFT + 110 * k, 32, BAR, BAR, colour), _text(LEFT + 110 * k + 15, 41, OURS[engine].title)]
    for times in sorted({1, *range(0, most + 1, math.ceil(most / 10))}):
        x = LEFT + unit * times
        parts += [_box(x, TOP - 4, 1, bottom - TOP + 4, "#555" if times == 1 else "#ddd")]
        parts += [_text(x, bottom + 14, f"{times}x", 'text-anchor="middle"')]
    for position, (name, row) in enumerate(rows.items()):
        top = TOP + ROW * position
        parts += [_text(LEFT - 8, top + 14, f"{name} ({PEERS[best_peer(row)].title})", 'text-anchor="end"')]
        for k, (engine, lead) in enumerate(leads(row).items()):
            parts += [_box(LEFT, top + BAR * k, unit * lead, BAR - 1, COLOURS[engine])]
            parts += [_text(LEFT + unit * lead + 4, top + BAR * k + 8, f"{lead:.2f}", 'font-size="9"')]
    size = f'width="{WIDTH}" height="{bottom + 24}" viewBox="0 0 {WIDTH} {bottom + 24}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, *parts, "</svg>\n"])


def _box(x, y, width, height, colour):
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def _text(x, y, content, attributes=""):
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{content}</text>'
