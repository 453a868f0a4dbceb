"""The report as one HTML file, with a plot of solved against cost. It fetches nothing."""

from importlib.resources import files

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli.backtest.reporting import words
from fusion_cli.backtest.reporting.report import Report
from fusion_contracts.text import clip
from fusion_lead.review import markup
from fusion_lead.views.words import figures

_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 380, 14, 254  # of the plot, in the SVG's units
_LETTER, _LINE = 8, 17  # the room that a label's text takes
_TICKS = (0, 0.25, 0.5, 0.75, 1)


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
    widest = figures.scale(max(((each.usd or 0) / each.of for each in report.strategies), default=0)) or 1
    return markup.render_file(
        (files("fusion_cli.backtest.reporting") / "templates" / "report.html").read_text("utf-8"),
        report=report,
        told=words,
        box=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        points=_points(report, widest),
        costs=[(_x(part), f"${part * widest:g}") for part in _TICKS],
        shares=[(_y(part), f"{part:.0%}") for part in _TICKS],
    )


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
