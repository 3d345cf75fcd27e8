"""An answer read as one exact rational number."""

import re
from dataclasses import dataclass
from fractions import Fraction

from app.grading.notation import MAX_ANSWER, tidy

MAX_EXPONENT = 1_000

_DECIMAL = (
    r"(?:[1-9]\d{0,2}(?:,\d{3})++(?!\d)|[1-9]\d{0,2}(?: \d{3})++(?![\d/])|\d++|(?=\.\d|\.\\))"
    r"(?:\.\d*+\\(?:overline|bar) ?(?:\{\d++\}|\d)|\.\d++)?+"
)
_SIGNED = rf"[-+]? ?{_DECIMAL}"
_NUMBER = re.compile(
    rf"""(?P<sign>[-+])?[ ]?(?:
        (?:(?P<whole>\d++)[ ]?)?\\frac\{{[ ]?(?P<top>(?-x:{_SIGNED}))[ ]?\}}
                                     \{{[ ]?(?P<bottom>(?-x:{_SIGNED}))[ ]?\}}
      | (?:(?P<whole_>\d++)[ ])?(?P<top_>(?-x:{_DECIMAL}))[ ]?/[ ]?(?P<bottom_>(?-x:{_SIGNED}))
      | (?:(?P<mantissa>(?-x:{_DECIMAL}))[ ]?(?:\\cdot|[x*])[ ]?)?
        10[ ]?\^[ ]?(?P<power>[-+]?\d++|\{{[ ]?[-+]?\d++[ ]?\}}|\([-+]?\d++\))
      | (?P<decimal>(?-x:{_DECIMAL}))(?:[eE](?P<exponent>[-+]?\d++))?
    )""",
    re.VERBOSE | re.ASCII,
)
_OPENING_WORDS = re.compile(r"(?:(?:[^\W\d_][\w'’]*+(?<![\d_])[,:]?+ )*+)(?:\\approx ?)?")
_UNIT_MARKS = re.compile(
    r"\^ ?\\circ ?[CF]?\b|\^ ?\{? ?(?=st|nd|rd|th)|(?<=[a-zA-Z}]) ?\^ ?(?:[23]|\{-[123]\})|\\cdot(?= [a-z])"
)
_WORDS = re.compile(r"(?:[^\W\d_]|[ .,/()'’%¢{}!-])*+")
_WORD = re.compile(r"[^\W\d_]+")

_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_SHORT_UNITS = re.compile(
    r"[cmkdn]m|[km]g|ml|ft|in|mi|yd|lbs?|oz|hrs?|min|sec|ms|sq|cu|mph|kph|deg|rad|gal|day|[ap]m|st|nd|rd|th"
)
_ONE_LETTER_UNITS = frozenset("mgshLNJWVK")
# Beside a number, each of these makes the answer something other than that number.
_CHANGES_THE_VALUE = re.compile(
    r"n?or|and|not|no|except|than|least|most|over|under|above|below|between|plus|minus|negative|divided|twice"
    r"|half|halves|(?:third|quarter|fourth|fifth|sixth|seventh|eighth|ninth|tenth|hundredth|thousandth)s?"
    r"|pi|sqrt|root|factorial|power|log|ln|exp|sin|cos|tan|mod|modulo|base|multiples?|infinity|[a-z]+illions?"
)
_ALTERNATIVES = re.compile(r"[<>;]|,(?!\d{3}\b)|\\(?:le|ge|ne|pm)\b|\b(?:or|and|if|when|for|except)\b")


@dataclass(frozen=True, slots=True)
class Number:
    value: Fraction
    """The figure as written, without the two below."""
    percent: bool
    scale: int
    """1,000 for `3 thousand`."""


def read_number(answer: str) -> Number | None:
    """The number that an answer states, alone or as the result of an equation."""
    if len(answer) > MAX_ANSWER:
        return None
    exact, *rounded = tidy(answer).split(r"\approx")
    for statement in (exact, *rounded[-1:]):
        subject, _, rest = statement.partition("=")
        if rest and (subject.endswith(("<", ">", "!")) or _ALTERNATIVES.search(rest)):
            return None
        if number := read_quantity(statement.rpartition("=")[2].strip()):
            return number
    return None


def read_quantity(text: str) -> Number | None:
    """Tidied text that holds one number, and around it only units or plain words."""
    opening = _OPENING_WORDS.match(text)
    start = opening.end() if opening else 0
    number = _NUMBER.match(text, start)
    if number is None or not _is_lead_in(text[:start]):
        return None
    unit = text[number.end() :]
    words = _WORD.findall(unit.lower())
    scale = _SCALES.get(words[0], 1) if words else 1
    if scale > 1:
        unit = unit.lower().partition(words[0])[2]
    if not is_unit(unit):
        return None
    try:
        value = _value(number)
    except (ZeroDivisionError, OverflowError):
        return None
    return Number(value, unit.lstrip().startswith(("%", "percent")), scale)


def is_unit(text: str) -> bool:
    """Whether this can follow a number and leave its value alone: `cm^2` can, `x^2` and `or more` cannot."""
    bare = _UNIT_MARKS.sub(" ", text)
    if not _WORDS.fullmatch(bare) or bare.startswith("!") or bare.lstrip().startswith("-"):
        return False
    words = _WORD.findall(bare)
    if not words:
        return True
    if any(_CHANGES_THE_VALUE.fullmatch(word.lower()) for word in words if word != "quarters"):
        return False
    first, set_apart = words[0], not bare.startswith(words[0])
    if len(first) == 1:
        return set_apart and (first in _ONE_LETTER_UNITS or words[:2] in (["a", "m"], ["p", "m"]))
    if _SHORT_UNITS.fullmatch(first.lower()):
        return True
    return len(first) >= (3 if set_apart else 4) and first not in ("squared", "cubed")


def _is_lead_in(text: str) -> bool:
    words = _WORD.findall(text)
    if words and len(words[-1]) == 1 and words[-1] not in "as":
        return False
    return not any(_CHANGES_THE_VALUE.fullmatch(word.lower()) for word in words)


def _value(number: re.Match[str]) -> Fraction:
    if top := number["top"] or number["top_"]:
        value = _decimal(top) / _decimal(number["bottom"] or number["bottom_"])
        value += int(number["whole"] or number["whole_"] or 0)
    else:
        exponent = int((number["power"] or number["exponent"] or "0").strip("{}() "))
        if abs(exponent) > MAX_EXPONENT:
            raise OverflowError
        value = _decimal(number["mantissa"] or number["decimal"] or "1")
        if exponent:
            value *= Fraction(10) ** exponent
    return -value if number["sign"] == "-" else value


def _decimal(text: str) -> Fraction:
    digits, _, overlined = text.replace(",", "").replace(" ", "").partition("\\")
    if not overlined:
        return Fraction(digits)
    period = "".join(filter(str.isdigit, overlined))
    repeating = Fraction(int(period), (10 ** len(period) - 1) * 10 ** len(digits.partition(".")[2]))
    return Fraction(digits + "0") + (-repeating if digits.startswith("-") else repeating)
