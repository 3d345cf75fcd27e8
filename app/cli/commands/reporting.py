"""The analyses, as text, Markdown, LaTeX, HTML or JSON."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli.connecting import connect
from app.cli.display.document import Block, Document, Heading, Paragraph, Table
from app.cli.display.latex import to_latex
from app.cli.display.markdown import to_markdown
from app.cli.display.terminal import emit
from app.cli.options import AsJson, Force, TiesOption, Url, VotingOption
from app.cli.views import decisions, pivotal, robustness
from app.client import Experiment, InvalidInput
from app.client.results import SchemeOptions
from app.domain.results.base import Result
from app.domain.results.report import Report

Format = Literal["text", "markdown", "latex"]

# In the order of a whole report: each section, the analysis that it shows, and how.
_SECTIONS: dict[str, tuple[str, Callable[[Any], Document]]] = {
    "pivotal": ("pivotal", pivotal.headline),
    "accounting": ("accounting", pivotal.accounting),
    "accuracy": ("pivotal", pivotal.accuracy),
    "tallies": ("pivotal", pivotal.tallies),
    "comparisons": ("comparisons", robustness.comparisons),
    "policies": ("policies", decisions.policies),
    "panel-sizes": ("panel_sizes", robustness.panel_sizes),
    "degradation": ("degradation", robustness.degradation),
    "sensitivity": ("sensitivity", robustness.sensitivity),
    "missing-verdicts": ("missing_verdicts", robustness.missing_verdicts),
    "breakdown": ("breakdowns", lambda found: (b for each in found for b in robustness.breakdown(each))),
    "matrix": ("matrix", decisions.matrix),
    "scores": ("scores", decisions.scores),
    "plan": ("plan", decisions.plan),
    "checklist": ("checklist", pivotal.checklist),
    "audits": ("pivotal", pivotal.audits),
}


def report(
    which: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[EXPERIMENT]...", help="Ids or names. Several, or none for all, give one summary."
        ),
    ] = None,
    section: Annotated[
        list[str] | None,
        typer.Option("--section", "-s", metavar="NAME", help=f"Only these: {', '.join(_SECTIONS)}."),
    ] = None,
    voting: VotingOption = "majority",
    ties: TiesOption = "incorrect",
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The breakdown by this task column.")
    ] = None,
    width: Annotated[
        float | None,
        typer.Option(metavar="PP", min=0.1, max=200, help="The plan for an interval this many points wide."),
    ] = None,
    format: Annotated[Format, typer.Option(help="Markdown and LaTeX are for pasting.")] = "text",
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the whole report, with figures.")
    ] = None,
    force: Force = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print the analyses of an experiment, or a summary of several. It makes no model call."""
    which, scheme = which or [], SchemeOptions(voting=voting, ties=ties)
    sections = _chosen([*(section or []), *["breakdown"] * bool(by), *["plan"] * bool(width)])
    if len(which) != 1 and (sections or html):
        raise InvalidInput("Sections and --html are for one experiment. Name exactly one.")
    if html and (sections or format != "text"):
        raise InvalidInput("--html saves the whole report as HTML. Leave out the sections and --format.")
    data: object
    document: Document
    with connect(url) as client:
        if len(which) != 1:
            data = client.summary(which, **scheme)
            document = pivotal.summary(data)
        elif html:
            client.experiment(which[0]).save_html(html, overwrite=force, **scheme)
            data, document = {"file": html}, [Paragraph(f"Wrote {html}.")]
        elif sections:
            experiment = client.experiment(which[0])
            analyses = dict.fromkeys(_SECTIONS[name][0] for name in sections)
            data = {name: _fetch(experiment, name, scheme, by or [], width) for name in analyses}
            document = _some(data, sections)
        else:
            data = client.experiment(which[0]).report(**scheme)
            document = _whole(data)
    if format == "text" or as_json:
        emit(data, document, as_json=as_json)
    else:
        print(to_markdown(document) if format == "markdown" else to_latex(document))


def _chosen(given: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(name.strip() for listed in given for name in listed.split(",")))
    for name in names:
        if name not in _SECTIONS:
            raise InvalidInput(f"No section is named {name!r}. Choose from: {', '.join(_SECTIONS)}.")
    return names


def _fetch(
    experiment: Experiment, analysis: str, scheme: SchemeOptions, by: Sequence[str], width: float | None
) -> Any:
    match analysis:
        case "pivotal":
            return experiment.pivotal(intervals="all", **scheme)
        case "accounting" | "checklist":
            return getattr(experiment, analysis)()
        case "policies":
            return experiment.policies(ties=scheme["ties"])
        case "plan":
            return experiment.plan(width and width / 100, **scheme)
        case "breakdowns" if by:
            return [experiment.breakdown(column, **scheme) for column in by]
        case "breakdowns":
            raise InvalidInput("Say which task column to break the gain down by, as in --by level.")
        case _:
            return getattr(experiment, analysis)(**scheme)


def _some(analyses: dict[str, Any], sections: Sequence[str]) -> Iterator[Block]:
    first = next(iter(analyses.values()))
    result: Result = first[0] if isinstance(first, list) else first
    yield from pivotal.caveats(result)
    for name in sections:
        analysis, view = _SECTIONS[name]
        yield from _labelled(view(analyses[analysis]), result)


def _whole(found: Report) -> Iterator[Block]:
    chosen, other = found.majority, found.plurality
    if found.voting == "plurality" and other:
        chosen, other = other, chosen
    yield Heading(f"Experiment {found.experiment_id}: {found.experiment}")
    yield from pivotal.caveats(found)
    warned = set()
    for name, (analysis, view) in _SECTIONS.items():
        if result := chosen if analysis == "pivotal" else getattr(found, analysis):
            blocks = [*view(result), *([pivotal.gains(other)] if name == "pivotal" and other else [])]
            for block in _labelled(blocks, found):
                if isinstance(block, Paragraph):
                    if block in warned:  # the checklist repeats the headline's warnings
                        continue
                    warned.add(block)
                yield block
    for analysis, reason in found.not_applicable.items():
        yield Paragraph(f"Not shown, {analysis.replace('_', '-')}: {reason}", tone="quiet")


def _labelled(document: Document, result: Result) -> Iterator[Block]:
    """A table is copied alone, so its own title says if it is simulated or provisional."""
    labels = ", ".join(["simulated"] * result.simulated + ["provisional"] * result.provisional)
    for block in document:
        if not isinstance(block, Table):
            yield block
        elif block.rows:
            yield replace(block, title=f"{block.title} ({labels})") if labels else block
