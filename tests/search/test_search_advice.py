"""`list` and `doctor` suggest search by meaning, but only to a rack that has outgrown its list of tools."""

ADVICE = "semantic = true"


def test_it_is_suggested_past_the_tools_that_are_listed_until_it_is_on(home):
    for number in range(30):
        home.skill(f"skill_{number}")
    assert ADVICE not in home.cli("list").stdout
    home.skill("one_more")
    assert ADVICE in home.cli("list").stdout
    assert ADVICE in home.cli("doctor", status=None).stdout
    home.config(search={"semantic": True})
    assert ADVICE not in home.cli("list").stdout
