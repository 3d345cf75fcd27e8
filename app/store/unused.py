"""Taking back what was stored for an experiment that never came to be."""

from app.store import datasets
from app.store.database import Connection, execute


async def drop_dataset(connection: Connection, name: str) -> None:
    """Unless some experiment has taken it up meanwhile."""
    if dataset := await datasets.claim_name(connection, name):
        await execute(connection, "SELECT FROM datasets WHERE id = :id FOR UPDATE", id=dataset.id)
        used = await execute(connection, "SELECT 1 FROM experiments WHERE dataset_id = :id", id=dataset.id)
        if used.first() is None:
            await execute(connection, "DELETE FROM tasks WHERE dataset_id = :id", id=dataset.id)
            await execute(connection, "DELETE FROM datasets WHERE id = :id", id=dataset.id)
