"""Unquoted YAML text that a `#` cuts short."""

import pytest

from catalogs import load


def warnings_for(home, text):
    home.write(home.skill("order") / "skill.yaml", text)
    catalog = load(home)
    assert catalog.problems == []
    return [(warning.skill, warning.line, warning.reason) for warning in catalog.warnings]


@pytest.mark.parametrize(
    ("text", "line", "lost"),
    [
        ("description: Look up order #123 in the shop", 1, "#123 in the shop"),
        ("\ufeffdescription: 查询订单 #123 的状态\r\n", 1, "#123 的状态"),
        ("description: Post to the #general channel", 1, "#general channel"),
        ("description: Post to a channel, e.g. #general", 1, "#general"),
        ("description: Count the # of orders", 1, "# of orders"),
        ("description: Look up\n  order #5", 2, "#5"),
        ("description: x\nexamples:\n  - where is order #7", 3, "#7"),
        ("description: x\nparameters:\n  properties:\n    color:\n      default: #ff0000", 5, "#ff0000"),
    ],
)
def test_text_that_is_cut_gets_a_warning(home, text, line, lost):
    [(skill, warned_line, reason)] = warnings_for(home, text)
    assert (skill, warned_line) == ("order", line)
    assert lost in reason
    assert "quotes" in reason


@pytest.mark.parametrize(
    "text",
    [
        "description: 'Look up order #123'",
        "description: |\n  Look up order #123",
        "description: Format C# code, as in issue#5",
        "description: Look up an order  # shown to the model",
        "description: Look up an order. # shown to the model",
        "description: x\ntimeout: 5 #30 was too long\nowner: ada #负责人",
    ],
)
def test_a_real_comment_gets_none(home, text):
    assert warnings_for(home, text) == []


def test_test_cases_get_the_warning_too(home):
    home.write(home.skill("order") / "tests.yaml", "- contains: ok #1")
    assert 'tests.yaml:1: YAML takes "#1" for a comment' in home.cli("test").stderr
