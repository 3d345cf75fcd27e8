"""The program in a reply."""

from app.domain.text import storable

_FENCE = "```"


def extract_program(text: str) -> str | None:
    """The text between the last two fence lines, as LiveCodeBench reads it. None if there is none."""
    lines = text.split("\n")
    fences = [number for number, line in enumerate(lines) if _FENCE in line]
    if len(fences) < 2:
        return None
    program = "\n".join(lines[fences[-2] + 1 : fences[-1]])
    return storable(program) if program.strip() else None
