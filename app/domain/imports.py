"""What a user asks for when bringing in a file."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from app.domain.errors import InvalidInput
from app.domain.spec import Input, Name

Filename = Annotated[str, Field(min_length=1, max_length=1000)]
Pairs = Annotated[list[Name], Field(max_length=100)]


def parse_pairs(pairs: Iterable[str], example: str) -> dict[str, str]:
    """Options written as `left=right`."""
    parsed = {}
    for pair in pairs:
        left, equals, right = (part.strip() for part in pair.partition("="))
        if not equals or left in parsed:
            raise InvalidInput(f"{pair!r} must be one pair with a name of its own, as in {example}.")
        parsed[left] = right
    return parsed


class DatasetOptions(Input):
    name: Name = Field(examples=["math500"])
    filename: Filename = Field(description="Its ending gives the format.", examples=["test.jsonl"])
    map: Pairs = Field([], description="`ours=theirs`, where ours is `id`, `problem` or `reference`.")

    @property
    def mapping(self) -> dict[str, str]:
        return parse_pairs(self.map, "reference=solution")
