"""What `show_config` reports."""

import numpy as np
import pytest

import clarray as xp

COVERS = ["show_config"]


def test_it_prints_what_it_can_return(capsys):
    config = xp.show_config(mode="dicts")
    assert capsys.readouterr().out == ""
    assert config["Versions"]["numpy"] == np.__version__
    assert xp.default_device().name in config["Devices"]["default"]
    assert xp.show_config() is None
    printed = capsys.readouterr().out
    assert all(value in printed for entries in config.values() for value in entries.values())


def test_another_mode_is_refused():
    with pytest.raises(ValueError, match=r"show_config.*'json'"):
        xp.show_config("json")
