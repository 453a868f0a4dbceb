"""The report as one HTML file, with a plot of solved against cost. It has no script, and fetches nothing."""

import math

from jinja2 import Environment, PackageLoader, StrictUndefined
from msgspec import Struct
from msgspec.structs import replace

from fusion_cli.backtest.reporting import words
from fusion_cli.backtest.reporting.report import Report
from fusion_contracts.text import clip, printable
from fusion_lead.views.words.wording import dollars

_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 380, 14, 254  # of the plot, in the SVG's units
_LETTER, _LINE = 8, 17  # the room that a label's text takes


class Point(Struct, frozen=True):
    label: str
    x: float
    y: float
    low: float  # these two are the ends of its interval
    high: float
    label_x: float  # of its end that is nearer to the point
    label_y: float
    estimated: bool
    chosen: bool

    @property
    def leftward(self) -> bool:
        return self.label_x < self.x

    @property
    def span(self) -> tuple[float, float]:
        width = _LETTER * len(self.label)
        return (self.label_x - width, self.label_x) if self.leftward else (self.label_x, self.label_x + width)

    def covers(self, other: "Point") -> bool:
        """Whether the two labels overlap."""
        (start, end), (other_start, other_end) = self.span, other.span
        return start < other_end and other_start < end and abs(self.label_y - other.label_y) < _LINE


def page(report: Report) -> str:
    loader = PackageLoader("fusion_cli.backtest.reporting")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    step = _step(max(((each.usd or 0) / each.of for each in report.strategies), default=0))
    plot = {
        "box": (_LEFT, _RIGHT, _TOP, _BOTTOM),
        "points": _points(report, 4 * step),
        "costs": [(_x(tick / 4), f"${tick * step:g}") for tick in range(5)],
        "shares": [(_y(tick / 4), f"{tick / 4:.0%}") for tick in range(5)],
    }
    template = environment.get_template("report.html")
    return printable(template.render(report=report, words=words, dollars=dollars, **plot))


def _step(most: float) -> float:
    """A round number of dollars, of which four reach past the dearest strategy."""
    if not most:
        return 1.0
    unit = 10.0 ** math.floor(math.log10(most / 4))
    return next(unit * times for times in (1, 1.5, 2, 2.5, 4, 5, 7.5, 10, 15) if 4 * unit * times > most)


def _x(share: float) -> float:
    return round(_LEFT + share * (_RIGHT - _LEFT), 1)


def _y(share: float) -> float:
    return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)


def _points(report: Report, widest: float) -> list[Point]:
    """The strategies whose cost is known. Each label lies toward the middle, as far as it must to cover no other."""
    points: list[Point] = []
    for each in report.strategies:
        if each.usd is None:
            continue
        label, x, y = clip(words.label(each), 20), _x(each.usd / each.of / widest), _y(each.solved / each.of)
        across = _LINE if x < (_LEFT + _RIGHT) / 2 else -_LINE
        down = _LINE if y < (_TOP + _BOTTOM) / 2 else -_LINE
        low, high = map(_y, each.interval)
        chosen = report.advice is not None and report.advice.strategy == each.name
        point = Point(label, x, y, low, high, x + across, y + down, each.estimated, chosen)
        while any(map(point.covers, points)):
            point = replace(point, label_y=point.label_y + down)
        points.append(point)
    return points
