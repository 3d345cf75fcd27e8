"""The ways in which files arrange samples. Each is flattened to one record a sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from app.formats.files import Records


@dataclass(frozen=True, slots=True)
class Layout:
    name: str
    records: Records
    mapping: Mapping[str, str] = field(default_factory=dict)
    """Where this layout keeps our fields. The user's mapping goes over it."""
    warnings: Sequence[str] = ()
    """Complete once the records have been read."""
