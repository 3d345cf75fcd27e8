"""The final answer of a reply: its last box or, without a box, what follows its last answer marker."""

import re
from collections import deque

from app.domain.text import storable
from app.grading.notation import MAX_ANSWER

# An empty box is the prompt's instruction repeated, not an answer.
_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?![a-zA-Z])\s*+(?!\{\s*+\})(?=[{\d-])")
_BRACE = re.compile(rf"(?P<box>{_BOX.pattern}\{{)|\\.|[{{}}]", re.DOTALL)
_UNBRACED = re.compile(r"-?\d+(?:\.\d+)?")
_MARKER = re.compile(
    r"""
      (?i:answer)(?:[ ]to[ ](?:the|this)[ ](?:question|problem))?
      [*_]{0,3}(?:[ ](?:is|would[ ]be|will[ ]be)\b[*_]{0,3}[ ]?:?|[ ]?[:=])
    | (?i:final[ ]answer)[*_]{0,3}(?=[ ]{0,3}\r?\n)
    | <answer>
    | ^[ *]{0,4}A:
    # Markdown headings start the same way, but they are words, with more text below.
    | (?<!\#)\#{4}(?!\#)(?=[^\n]{0,200}+\s*+\Z|[-\d$.,/ ]{1,200}+\r?$)
    """,
    re.VERBOSE | re.MULTILINE,
)
_DISPLAY = re.compile(r"\\\[(.+?)\\\]|\$\$(.+?)\$\$", re.DOTALL)
_END = re.compile(r"\n|</answer>|(?<![A-Z]\.[A-Z])[.!][*$]{0,3} +(?=[A-Z])|,? (?:because|since|which)\b")
_ONLY_A_NUMBER = re.compile(r"[*$]{0,3}[-−]?\$?\d[\d,./]*+%?[*$]{0,3}\.?")


def extract_answer(text: str) -> str | None:
    """None if the reply is unreadable. `text` is the visible text alone, without any reasoning."""
    if box := _last(_BOX, text):
        answer = _boxed(text, box)
    elif marker := _last(_MARKER, text):
        answer = _statement(text[marker.end() : marker.end() + MAX_ANSWER])
    else:
        answer = text if len(text) <= MAX_ANSWER and _ONLY_A_NUMBER.fullmatch(text.strip()) else ""
    return storable(answer.strip()) or None


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next(iter(deque(pattern.finditer(text), maxlen=1)), None)


def _boxed(text: str, last: re.Match[str]) -> str:
    """What the last box holds, or the outermost box around it. Nothing if it is never closed."""
    if text[last.end()] != "{":
        unbraced = _UNBRACED.match(text, last.end(), last.end() + MAX_ANSWER)
        return unbraced[0] if unbraced else ""
    first = _BOX.search(text, max(0, last.start() - MAX_ANSWER)) or last
    answer = ""
    opened: list[re.Match[str]] = []
    for token in _BRACE.finditer(text, first.start(), last.end() + MAX_ANSWER + 2):
        if token["box"] or token[0] == "{":
            opened.append(token)
        elif token[0] == "}" and opened:
            opening = opened.pop()
            if opening["box"] and opening.start() <= last.start() < token.start():
                answer = text[opening.end() : token.start()]
            if answer and not opened:
                break
    return answer


def _statement(following: str) -> str:
    """Up to the end of the first line, sentence or displayed formula."""
    following = following.lstrip("*_: \t\r\n")
    if display := _DISPLAY.match(following):
        return display[1] or display[2]
    return _END.split(following, maxsplit=1)[0].strip().rstrip(".*_ ")
