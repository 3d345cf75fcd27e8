"""Looking after the database."""

import json

from app.cli.options import AsJson
from app.cli.process import opened, run_async
from app.domain.config import Config
from app.store.migrate import revisions


def migrate(as_json: AsJson = False) -> None:
    """Bring the database's tables up to date. Every other command does so too, as it starts."""
    run_async(_migrate())
    revision = revisions()[-1]
    print(json.dumps({"revision": revision}) if as_json else f"The database is at revision {revision}.")


async def _migrate() -> None:
    async with opened(Config()):
        pass
