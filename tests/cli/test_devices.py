"""gengine devices, on the delegates of fixtures/devices.c, which come after any bundled ones."""

import json

import pytest
from harness import gengine


@pytest.fixture(scope="module")
def plugins(build_plugin):
    return build_plugin("devices")


def test_the_list_shows_what_to_type_and_keeps_names_as_text(plugins):
    assert gengine("devices", *plugins).stdout.splitlines()[-6:] == [
        r'rich:device=0  Fast "X"\x1b[2J\xff',
        r"  8 GB\x0aof memory",
        "rich:device=2  Old",
        "  unusable: too old",
        "poor has no devices: no?driver",
        "bare has no devices",
    ]


def test_json_has_each_delegate_with_its_devices_or_its_reason(plugins):
    text = gengine("devices", "--json", *plugins).stdout
    assert "\x1b" not in text
    fast = {"name": 'Fast "X"\x1b[2J\ufffd', "details": "8 GB\nof memory", "unusable": None}
    old = {"name": "Old", "details": None, "unusable": "too old"}
    devices = [
        {"number": 0, "delegate": "rich:device=0", **fast},
        {"number": 2, "delegate": "rich:device=2", **old},
    ]
    assert json.loads(text)["delegates"][-3:] == [
        {"name": "rich", "devices": devices, "error": None},
        {"name": "poor", "devices": [], "error": "no?driver"},
        {"name": "bare", "devices": [], "error": None},
    ]


def test_it_answers_with_the_bundled_plugins_alone():
    assert gengine("devices").stdout
    assert isinstance(json.loads(gengine("devices", "--json").stdout)["delegates"], list)
