"""A bar chart of how many times faster than FastMCP skillrack is."""

import math

_LEFT, _SPAN, _TOP, _ROW = 250, 420, 50, 30


def draw(bars: list[tuple[str, float, float]]) -> str:
    """Each bar is a title, the measured speed-up, and its target. The scale is logarithmic."""
    most = 2 ** math.ceil(math.log2(max(max(speed, target) for _, speed, target in bars)))
    bottom = _TOP + _ROW * len(bars)

    def x(speed: float) -> float:
        return round(_LEFT + _SPAN * math.log2(2 * speed) / math.log2(2 * most), 1)

    parts = ['<text x="16" y="28" font-weight="bold">Times as fast as FastMCP. The black marks are the targets.</text>']
    for speed in (2**power for power in range(-1, int(math.log2(most)) + 1)):
        parts.append(f'<path d="M{x(speed)} {_TOP - 5}V{bottom}" stroke="{"#555" if speed == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(speed)}" y="{bottom + 18}" text-anchor="middle">{speed:g}×</text>')
    for row, (title, speed, target) in enumerate(bars):
        y, colour = _TOP + _ROW * row, "#2f7fc1" if speed >= target else "#d1722c"
        parts.append(f'<text x="{_LEFT - 10}" y="{y + 15}" text-anchor="end">{title}</text>')
        parts.append(f'<path d="M{x(1)} {y + 10}H{x(speed)}" stroke="{colour}" stroke-width="18"/>')
        parts.append(f'<path d="M{x(target)} {y - 2}v24" stroke="#000" stroke-width="2"/>')
        parts.append(f'<text x="{x(max(speed, target)) + 7}" y="{y + 15}">{speed:.1f}×</text>')
    size = f'viewBox="0 0 {_LEFT + _SPAN + 60} {bottom + 32}" width="{_LEFT + _SPAN + 60}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#222">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
