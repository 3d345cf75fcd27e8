"""What every use case is given."""

from dataclasses import dataclass

from app.domain.config import Config
from app.store.database import DATABASE_ERRORS, Database, is_outage

__all__ = ["DATABASE_ERRORS", "Context", "is_outage"]


@dataclass(frozen=True, eq=False)
class Context:
    """Compared and hashed by identity, so a cache can be keyed by it."""

    database: Database
    config: Config
