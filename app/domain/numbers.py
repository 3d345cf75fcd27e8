"""Numbers as sentences, tables and pages all write them."""


def points(fraction: float) -> str:
    """Signed percentage points, to one decimal. Only an exact zero has no sign."""
    return f"{100 * fraction:+.1f}".replace("-", "−") if fraction else "0.0"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
