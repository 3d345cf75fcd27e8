"""One line a problem, holding all its replies."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from app.formats.columns import normalise
from app.formats.datasets import REFERENCE_NAMES
from app.formats.files import Record, Records, SourceFile
from app.formats.layouts import Layout
from app.formats.sample_fields import FIELDS, PREDICTION_NAMES
from app.formats.values import BadValue, show

_REPLY = ("text", "answer", "correct")
_PER_SAMPLE = (
    *_REPLY,
    *("extracted", "reasoning", "score", "finish_reason", "tokens", "prompt_tokens", "completion_tokens"),
)
_PAIRS = "all_answers"

Split = Callable[[Record], Iterable[Record]]


def recognise(file: SourceFile, first: Record, records: Records, mapping: Mapping[str, str]) -> Layout | None:
    names = {normalise(name): name for name in first}
    # Beside the replies, a lone `answer` is the problem's own.
    lone_answer = "answer" in names and not isinstance(first[names["answer"]], list)
    references = [name for name in (*REFERENCE_NAMES, *["answer"] * lone_answer) if name in names]
    found = {"reference": references[0]} if references else {}

    split: Split
    if isinstance(first.get(_PAIRS), list):
        found |= {"answer": f"{_PAIRS}[0]", "completion_tokens": f"{_PAIRS}[1]"}
        name, split = "lists of answers with token counts", _pairs
    elif column := next((names[name] for name in _holding_objects(first, names)), None):
        name, split = "lists of reply objects", partial(_objects, column=column)
        found |= _own_answer(first[column][0])
    elif models := [name for name, value in first.items() if _is_labelled(value)]:
        found |= _own_answer(first[models[0]])
        found |= {"text": "solution"} if "solution" in first[models[0]] else {}
        name, split = "a column for each model", partial(_by_model, models=models)
    elif lists := _parallel_lists(first, names, mapping):
        found |= dict.fromkeys(_PER_SAMPLE, "") | lists
        name = "LiveCodeBench results" if "graded_list" in first else "lists of replies"
        split = partial(_zipped, columns=lists.values())
    else:
        return None
    identified = any(
        mapping.get(ours, not names.keys().isdisjoint(FIELDS[ours].aliases)) for ours in ("task", "problem")
    )
    return Layout(name, _flatten(file, records, split, identified), found)


def _flatten(file: SourceFile, records: Records, split: Split, identified: bool) -> Records:
    for row, (number, record) in enumerate(records):
        shared = record if identified else record | {"task": row}
        try:
            samples = list(split(record))
        except BadValue as error:
            raise file.fault(error, number) from error
        if not samples:  # The problem is still one of the plan's tasks.
            emptied = {name: None for name, value in record.items() if value == []}
            samples = [emptied | {"state": "failed", "reason": "the file has no reply"}]
        for position, sample in enumerate(samples):
            yield number, shared | {"position": position} | sample


def _plurals(ours: str) -> Iterator[str]:
    for alias in FIELDS[ours].aliases:
        yield from (alias, alias.replace("reply", "replie") + "s", f"{alias}_list")


def _parallel_lists(first: Record, names: Mapping[str, str], mapping: Mapping[str, str]) -> dict[str, str]:
    """Our field to the column that holds a list of it. Nothing if the line is a single sample."""
    lists = {name: first[theirs] for name, theirs in names.items() if isinstance(first[theirs], list)}
    wanted = {ours: list(_plurals(ours)) for ours in _PER_SAMPLE}
    for name in wanted["score"].copy():
        # Qwen's evaluation writes its labels as `score`, and its reward model's scores as `pred_score`.
        if lists.get(name) and isinstance(lists[name][0], bool):
            wanted["score"].remove(name)
            wanted["correct"].append(name)
    taken = {normalise(theirs) for theirs in mapping.values()}
    found = {}
    for ours, usual in wanted.items():
        choices = [normalise(mapping[ours])] if ours in mapping else [n for n in usual if n not in taken]
        if column := next((names[name] for name in choices if name in lists), None):
            found[ours] = column
    one_reply = "text" not in found and any(name in names for name in FIELDS["text"].aliases)
    return {} if one_reply or found.keys().isdisjoint(_REPLY) else found


def _holding_objects(first: Record, names: Mapping[str, str]) -> Iterator[str]:
    for name in (*_plurals("text"), "samples"):
        value = first[names[name]] if name in names else None
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield name


def _is_labelled(value: Any) -> bool:
    return isinstance(value, dict) and "is_correct" in value


def _list(record: Record, column: str, kind: type = object) -> list[Any]:
    items = record.get(column)
    if not isinstance(items, list) or not all(isinstance(item, kind) for item in items):
        raise BadValue(f"{show(column)} holds {show(items)}. Give it a list like the first line's")
    return items


def _apart(reply: Record) -> Record:
    """A reply's `answer` is the model's, and must not take the place of the problem's."""
    return {"model_answer" if normalise(name) == "answer" else name: value for name, value in reply.items()}


def _own_answer(reply: Record) -> dict[str, str]:
    return {"answer": next((name for name in _apart(reply) if normalise(name) in PREDICTION_NAMES), "")}


def _objects(record: Record, column: str) -> Iterator[Record]:
    return map(_apart, _list(record, column, dict))


def _zipped(record: Record, columns: Iterable[str]) -> Iterator[Record]:
    lists = {column: _list(record, column) for column in columns}
    if len({len(items) for items in lists.values()}) > 1:
        lengths = ", ".join(f"{show(column)} has {len(items)}" for column, items in lists.items())
        raise BadValue(f"its lists differ in length: {lengths}. Give each an entry for every reply")
    return (dict(zip(lists, items, strict=True)) for items in zip(*lists.values(), strict=True))


def _pairs(record: Record) -> Iterator[Record]:
    for pair in _list(record, _PAIRS):
        answer, tokens = pair if isinstance(pair, list) and len(pair) == 2 else (pair, None)
        yield {f"{_PAIRS}[0]": answer, f"{_PAIRS}[1]": tokens}


def _by_model(record: Record, models: Iterable[str]) -> Iterator[Record]:
    for model in dict.fromkeys([*models, *(name for name, value in record.items() if _is_labelled(value))]):
        if (reply := record.get(model)) is None:
            continue
        if not isinstance(reply, dict):
            raise BadValue(f"{show(model)} holds {show(reply)}. Give it an object like the first line's")
        yield _apart(reply) | {"model": model, "position": 0}
