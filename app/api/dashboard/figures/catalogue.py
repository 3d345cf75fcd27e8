"""Which figures there are, and how to get one drawn."""

from collections.abc import Mapping
from typing import Literal

from markupsafe import Markup

from app.api.dashboard import studio
from app.api.dashboard.addresses import View
from app.domain.results.base import VotedResult
from app.domain.results.pivotal import Pivotal
from app.domain.results.report import Report

FigureName = Literal[
    "gains", "tallies", "accuracy", "terms", "sensitivity", "panel-sizes", "degradation", "policies", "matrix"
]
Format = Literal["inline", "svg", "png"]
Sources = Mapping[FigureName, VotedResult | None]

HEADLINE: tuple[FigureName, ...] = ("gains", "tallies", "accuracy", "terms")
_OF_ALL_VERIFIERS = ("gains", "policies", "matrix")
_SECONDS = 120


def headline_sources(pivotal: Pivotal) -> Sources:
    return dict.fromkeys(HEADLINE, pivotal)


def further_sources(report: Report) -> Sources:
    return {
        "sensitivity": report.sensitivity,
        "panel-sizes": report.panel_sizes,
        "degradation": report.degradation,
        "policies": report.policies,
        "matrix": report.matrix,
    }


async def draw(name: FigureName, result: VotedResult | None, view: View, file_format: Format) -> bytes | None:
    """None if there is nothing to draw."""
    if result is None or view.verifier is None:
        return None
    if name in _OF_ALL_VERIFIERS:
        view = view.of(None)
    return await studio.make(_draw, name, result, view, file_format, seconds=_SECONDS)


async def inline(sources: Sources, view: View) -> dict[FigureName, Markup | None]:
    drawn = {name: await draw(name, result, view, "inline") for name, result in sources.items()}
    return {name: Markup(svg.decode()) if svg else None for name, svg in drawn.items()}


def _draw(name: FigureName, result: VotedResult, view: View, file_format: Format) -> bytes | None:
    from app.api.dashboard.figures.drawing import draw_figure

    return draw_figure(name, result, view, file_format)
