"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from app.domain.spec import Ties, Voting

Which = Annotated[str, typer.Argument(metavar="EXPERIMENT", help="Its id or its name.")]
ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", help="The endpoints. By default ballotbank.toml, if there is one."
    ),
]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        envvar="BALLOTBANK_URL",
        help="A running service, in place of the local store. Its token is read from BALLOTBANK_TOKEN.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite the file if it exists.")]
VotingOption = Annotated[
    Voting, typer.Option("--voting", help="Majority over correctness, or plurality over answer identities.")
]
TiesOption = Annotated[
    Ties, typer.Option("--ties", help="Under plurality, a tie is incorrect or its leaders split the credit.")
]
