"""Every name, argument and flag in the `docs/api.md` of release 0.1.0 (ac0c622) still works."""

import importlib
import json
from pathlib import Path

import pytest

from tests.release import surface
from tests.tools import require_module

FILES = Path(__file__).with_name("files")
NAMES = json.loads((FILES / "names.json").read_text(encoding="utf-8"))
COMMANDS = json.loads((FILES / "commands.json").read_text(encoding="utf-8"))


def by_position(parameters):
    return [name for name, kind, _ in parameters if "POSITIONAL" in kind]


@pytest.mark.parametrize("path", NAMES)
def test_a_released_name_takes_the_released_arguments(path):
    if path.startswith("nir."):
        require_module("nir")
    found, released = surface.resolve(path), NAMES[path]
    if released is None:
        return
    now = surface.parameters(found)
    assert by_position(now)[: len(by_position(released))] == by_position(released)
    assert [parameter for parameter in released if parameter not in now] == []
    added = [parameter for parameter in now if parameter not in released]
    assert [name for name, kind, default in added if default is None and "VAR" not in kind] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_a_released_command_keeps_its_flags_and_their_defaults(command):
    now = surface.commands()[command]
    assert {flag: now.get(flag) for flag in COMMANDS[command]} == COMMANDS[command]


@pytest.mark.parametrize("name", ["encode", "losses", "models", "sparse", "surrogate"])
def test_a_released_module_is_imported_by_its_path(name):
    module = importlib.import_module(f"snnkit.{name}")
    assert module is getattr(importlib.import_module("snnkit"), name)
