"""What skillrack decides for a Mac, checked as data. Nothing here shows that macOS accepts or enforces the profile."""

import dataclasses
import os
import re
import sys

import pytest

from harness import posix_only
from skillrack.config.source import ConfigSource
from skillrack.platforms.macos.sandbox import MacSandbox
from skillrack.platforms.macos.seatbelt import profile
from skillrack.platforms.network_filter import NetworkFilter
from skillrack.policy.confinement import confinement_for, create_writable_paths
from skillrack.policy.exposure import exposure
from skillrack.rack import read_catalog

pytestmark = posix_only


def parse(text):
    """A profile's rules, as nested lists of words."""
    open_lists = [[]]
    for token in re.findall(r'"(?:\\.|[^"\\])*"|;.*|[()]|[^\s()]+', text):
        if token == "(":
            open_lists.append([])
        elif token == ")":
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        elif token.startswith('"'):
            open_lists[-1].append(re.sub(r"\\(.)", r"\1", token[1:-1]))
        elif not token.startswith(";"):
            open_lists[-1].append(token)
    [rules] = open_lists
    return rules


def allowed(rules, operation):
    """The filters of each rule that allows an operation. A rule with none allows it everywhere."""
    found = []
    for action, *parts in rules:
        names = [part for part in parts if isinstance(part, str)]
        if action == "allow" and any(operation.startswith(name.removesuffix("*")) for name in names):
            found.append([part for part in parts if isinstance(part, list)])
    return found


def may(rules, operation, path):
    """Seatbelt judges the file that a path leads to."""
    real = os.path.realpath(path)
    for filters in allowed(rules, operation):
        if not filters:
            return True
        [(kind, granted)] = filters
        if real == granted or (kind == "subpath" and real.startswith(f"{granted}/")):
            return True
    return False


async def sandbox_on_a_mac(home, name, **held):
    catalog = await read_catalog(ConfigSource(str(home.path)))
    skill = catalog.skills[name]
    permissions = skill.manifest.permissions.model_copy(update=held)
    data_dirs = (str(home.state / "data" / name),)
    create_writable_paths(permissions, data_dirs)
    confinement = confinement_for(skill.code, permissions, data_dirs, catalog.protected_paths)
    confinement = dataclasses.replace(confinement, mechanisms=frozenset({"seatbelt"}))
    return MacSandbox(confinement, NetworkFilter(confinement.network, print))


async def test_the_profile_opens_what_is_granted_and_no_more(home):
    folder, other = home.skill("a"), home.skill("other")
    notes = home.write("notes.txt", "")
    sandbox = await sandbox_on_a_mac(home, "a", read=(str(notes),), write=(str(home.work),))
    rules = parse(sandbox.rules()["profile"])
    assert rules[:2] == [["version", "1"], ["deny", "default"]]

    writable = [home.work / "new", home.state / "data/a/new", os.devnull]
    readable = [folder / "handler.py", notes, sys.executable, os.__file__, "/bin/sh", "/dev/urandom"]
    closed = [other / "handler.py", home.config_file, home.state / "calls.sqlite", f"{notes}.bak", "/etc/passwd"]
    everything = writable + readable + closed
    assert [path for path in everything if may(rules, "file-write-data", path)] == writable
    assert [path for path in everything if may(rules, "file-read-data", path)] == writable + readable


def test_every_step_of_a_path_through_a_symlink_can_be_followed():
    assert [] in allowed(parse(profile([], [], None)), "file-read-metadata")


async def test_the_only_way_to_the_network_is_the_workers_own_proxy(home):
    home.skill("a")
    without = parse((await sandbox_on_a_mac(home, "a")).rules()["profile"])
    sandbox = await sandbox_on_a_mac(home, "a", network=("api.shop.localhost:443",))
    sandbox.close()
    await sandbox.serve()  # It only releases the proxy's port.
    rules, port = parse(sandbox.rules()["profile"]), sandbox.environment["HTTPS_PROXY"].rpartition(":")[2]
    assert allowed(without, "network-outbound") == []
    assert allowed(rules, "network-outbound") == [[["remote", "tcp", f"localhost:{port}"]]]
    assert allowed(rules, "network-bind") == allowed(rules, "network-inbound") == []


def test_mach_services_and_other_processes_are_closed():
    rules = parse(profile([], [], 8080))
    services = [name for [(kind, name)] in allowed(rules, "mach-lookup") if kind == "global-name"]
    assert len(services) == len(allowed(rules, "mach-lookup")) > 0
    assert re.findall(r"(?i)dns|security|trustd|pasteboard|launch|appleevents", " ".join(services)) == []
    for operation in ("signal", "process-info-pidinfo"):
        assert allowed(rules, operation) == [[["target", "self"]], [["target", "same-sandbox"]]]
    assert not any("kern.procargs2".startswith(prefix) for [(_, prefix)] in allowed(rules, "sysctl-read"))


@pytest.mark.parametrize("name", ['x")) (allow default) ; ', "back\\", "line\n(allow default)", "文件 夹"])
def test_a_path_stays_text(name):
    plain, rules = parse(profile([], [], None)), parse(profile([f"/{name}"], [], None))
    assert rules == [*plain, ["allow", "file-read*", "file-map-executable", ["literal", f"/{name}"]]]


async def test_a_protected_path_is_known_by_each_spelling_that_a_mac_accepts(home, monkeypatch):
    home.config(secrets={"TOKEN": "file:café/token"})
    places = (await read_catalog(ConfigSource(str(home.path)))).protected_paths
    spellings = {
        str(home.config_file).upper(): "the config",
        f"{home.path}/STATE/data": "the state folder",
        f"{home.path}/cafe\u0301": "a secret file",
        f"/System/Volumes/Data{home.state}": "the state folder",
    }
    monkeypatch.setattr(sys, "platform", "darwin")
    for path, what in spellings.items():
        assert f"would expose {what}" in exposure(path, places, writes=False)
    assert "make code writable" in exposure(f"{home.path}/Skills/new", places, writes=True)
    assert exposure(f"{home.path}/statement", places, writes=False) is None
