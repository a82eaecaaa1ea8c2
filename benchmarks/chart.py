"""The lead over the peer, as bars on a logarithmic scale."""

import math
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 940, 325, 715, 64, 28
STYLE = """
text{font:13px system-ui,sans-serif;fill:#1f2328} .faint{fill:#59636e;font-size:12px} .title{font-weight:600}
.page{fill:#fff} .grid{stroke:#d1d9e0} .target{stroke:#1f2328;stroke-width:2} .met{fill:#2f7ed8} .missed{fill:#d9822b}
@media (prefers-color-scheme:dark){.page{fill:#0d1117} text{fill:#e6edf3} .faint{fill:#9198a1} .grid{stroke:#3d444d}
.target{stroke:#e6edf3}}
"""


def amount(value, unit=""):
    if value is None:
        return ""
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number}{unit}" if unit.startswith("/") else f"{number} {unit}".strip()


def lead(figure):
    """Rounded down, so that a near miss never reads as the target."""
    return f"{math.floor(figure.lead * 10) / 10:.1f}×" if figure.lead else ""


def draw(figures):
    leads = [1, *(figure.lead for figure in figures), *(figure.wanted or 1 for figure in figures)]
    low, high = math.log(min(leads)), math.log(max(2, *leads))
    bottom = TOP + ROW * len(figures)

    def x(times):
        return round(LEFT + (RIGHT - LEFT) * (math.log(times) - low) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 32}" role="img">',
        f"<title>the-loop against its peer</title><style>{STYLE}</style>",
        '<rect class="page" width="100%" height="100%"/>',
        '<text class="title" x="16" y="24">How many times better than the peer</text>',
        '<text class="faint" x="16" y="43">Logarithmic scale. A tick marks the target; an orange bar missed it.</text>',
        f'<text class="faint" x="{WIDTH - 16}" y="{TOP - 8}" text-anchor="end">the-loop · peer</text>',
    ]
    for times in (times for times in (1, 2, 5, 10, 20, 50, 100, 200, 500) if x(times) <= RIGHT):
        parts.append(f'<path class="grid" d="M{x(times)} {TOP - 4}V{bottom}"/>')
        parts.append(f'<text class="faint" x="{x(times)}" y="{bottom + 18}" text-anchor="middle">{times}×</text>')
    for position, figure in enumerate(figures):
        y, (start, end) = TOP + ROW * position, sorted([x(1), x(figure.lead)])
        kind, name = "missed" if figure.met is False else "met", escape(figure.measure.replace("`", ""))
        both = f"{amount(figure.ours, figure.unit)} · {amount(figure.peer, figure.unit)}"
        parts += [
            f'<text x="{LEFT - 12}" y="{y + 17}" text-anchor="end">{name}</text>',
            f'<rect class="{kind}" x="{start}" y="{y + 5}" width="{end - start:.1f}" height="16" rx="2"/>',
            *[f'<path class="target" d="M{x(figure.wanted or 1)} {y + 2}v22"/>'] * bool(figure.wanted),
            f'<text x="{max(end, x(figure.wanted or 1)) + 6:.1f}" y="{y + 17}">{lead(figure)}</text>',
            f'<text class="faint" x="{WIDTH - 16}" y="{y + 17}" text-anchor="end">{both}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
