"""A program written against an earlier release keeps working."""

import json
from pathlib import Path

import interface
import pytest

RELEASED = json.loads((Path(__file__).parent / "interface.json").read_text())


def positional(parameters):
    return [parameter for parameter in parameters if " POSITIONAL" in parameter]


@pytest.fixture(scope="module")
def signatures():
    return interface.signatures()


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_a_released_call_keeps_its_meaning(name, signatures):
    then, now = RELEASED["signatures"][name], signatures[name]
    assert positional(now) == positional(then)
    assert set(then) <= set(now)
    assert not [added for added in set(now) - set(then) if added.endswith(" required")]


def test_released_flags_keep_their_meaning():
    flags = interface.flags()
    for flag, then in RELEASED["flags"].items():
        assert set(then["choices"]) <= set(flags[flag]["choices"]), flag
        assert flags[flag] | {"choices": []} == then | {"choices": []}, flag
    released_commands = {flag.split()[0] for flag in RELEASED["flags"]}
    added = [flag for flag in flags.keys() - RELEASED["flags"] if flags[flag]["required"]]
    assert not [flag for flag in added if flag.split()[0] in released_commands]


def test_the_snapshot_holds_all_that_is_public(signatures):
    """Otherwise an addition could break unnoticed. ``interface.py`` says how to update it."""
    assert signatures == RELEASED["signatures"]
    assert interface.flags().keys() == RELEASED["flags"].keys()
