import pytest

from app.grading.programs import extract_program
from tests.support.labelled_programs import livecodebench_submissions


@pytest.mark.parametrize(
    ("reply", "program"),
    [
        ("```python\nprint(1)\n```", "print(1)"),
        ("Draft:\n```\nprint(1)\n```\nFinal:\n```py\nprint(2)\nprint(3)\n```\nDone.", "print(2)\nprint(3)"),
        ("```python\n    return a + b\n```", "    return a + b"),
        ("```\nprint('\x00')\n```", "print('\ufffd')"),
        ("print(1)", None),
        ("```python\nprint(1)", None),
        ("```python\n  \n```", None),
    ],
)
def test_the_program_is_between_the_last_two_fence_lines(reply, program):
    assert extract_program(reply) == program


def test_extraction_matches_the_official_one_on_real_replies(shared):
    entries = livecodebench_submissions(shared / "data", "o1-preview").values()
    ours = [extract_program(entry["output_list"][0]) or "" for entry in entries]
    assert ours == [entry["code_list"][0] for entry in entries]
