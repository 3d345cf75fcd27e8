"""The first schema: tables, counters, views, flow control and the queue."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None

SQL = Path(__file__).parents[1] / "sql"


def upgrade() -> None:
    parts = ("tables", "counters", "views", "flow", "queue")
    script = "\n".join((SQL / f"0001_{part}.sql").read_text(encoding="utf-8") for part in parts)
    # `op.execute` prepares its statement, and so refuses a script of several.
    op.get_bind().connection.run_async(lambda driver: driver.execute(script))
