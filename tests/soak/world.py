"""The folder that the servers share, and everything that is done to it."""

import asyncio
import base64
import contextlib
import os
import shutil
import time
from dataclasses import dataclass

import yaml

from harness import params

HANDLER = """
import base64, os, resource, subprocess, time

resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
hoard = []

def run(ticket, mode, manifest, ctx):
    import helper  # As late as can be, when the file may have changed.

    secret = ctx.secret("TOKEN")
    answer = dict(ticket=ticket, versions=[manifest, VERSION, helper.VERSION])
    if mode == "nap":
        time.sleep(0.03)
    elif mode == "nest":
        ctx.call("steady", dict(text=secret))
    elif mode == "raise":
        raise RuntimeError(secret)
    elif mode == "leak":
        answer["told"] = [secret, base64.b64encode(secret.encode()).decode()]
        print(answer)
        ctx.progress(1, 2, secret)
    elif mode == "big":
        answer["padding"] = "x" * 200_000
    elif mode == "burn":
        end = time.thread_time() + 0.06
        while time.thread_time() < end:
            sum(range(1000))
    elif mode == "hoard":
        while True:
            hoard.append(os.dup(0))
    elif mode == "fill":
        with open("filling", "wb") as file:
            file.write(bytes(2 << 20))
        time.sleep(60)
    elif mode == "spawn":
        children = [subprocess.Popen(["sleep", "60"]) for _ in range(8)]
        time.sleep(60)
    if MARK:
        (ctx.data_dir / MARK).touch()
        answer["marks"] = os.listdir(ctx.data_dir)
    return answer
"""
BREAKS = [
    ("skill.yaml", "\ntags: [unclosed\n"),
    ("handler.py", "\ndef (\n"),
    ("handler.py", "\nraise RuntimeError('broken on purpose')\n"),
    ("helper.py", "\ndef (\n"),
]
_SKILLS = 10  # More than a reload tries before they serve.
_NAMES_EACH = 3
# The server promises to take edits together if they land within 25 ms.
_TOGETHER_SECONDS = 0.02


@dataclass
class Slot:
    number: int
    moves: int = 0
    is_sound: bool = True

    @property
    def folder(self):
        return f"skill_{self.number}_{self.moves % _NAMES_EACH}"

    @property
    def name(self):
        """Half of the skills keep their name when their folder is renamed."""
        return self.folder if self.number % 2 else f"skill_{self.number}"


class World:
    def __init__(self, home, random):
        self.home, self._random = home, random
        self.slots = [Slot(number) for number in range(_SKILLS)]
        self.secrets = [f"soak-{random.getrandbits(128):032x}" for _ in range(4)]
        self.version = self.grant_changes = 0
        self.broken = set()
        self.torn = set()
        """Versions whose files this machine was too busy to write together."""
        self.revoked = None
        self.is_config_broken = False
        home.skill("steady", "def run(text): return text", parameters=params(text="string"))
        self.rotate_secret()
        self.configure()
        for slot in self.slots:
            self.edit(slot)

    def has_secret(self, data):
        forms = (form for secret in self.secrets for form in (secret.encode(), base64.b64encode(secret.encode())))
        return any(form in data for form in forms)

    def configure(self, idle_timeout=300):
        names = {Slot(slot.number, moves).name for slot in self.slots for moves in range(_NAMES_EACH)}
        self.home.config(
            limits={
                "max_workers": _SKILLS + 3,
                "idle_timeout": idle_timeout,
                "max_temp_mb": 1,
                "max_processes": 6,
                "max_sessions": 20,
            },
            secrets={"TOKEN": "file:secrets/token"},
            grants={name: {"secrets": ["TOKEN"]} for name in sorted(names - {self.revoked})},
        )

    def change_grant(self, slot):
        self.revoked = None if self.revoked else slot.name
        self.grant_changes += 1
        self.configure()

    async def save_broken_config(self):
        """In place, so that the file is empty for a moment. It is then mended."""
        self.is_config_broken = True
        self.grant_changes += 1
        with self.home.config_file.open("w") as file:
            await asyncio.sleep(0.015)
            file.write("grants = [broken")
        await asyncio.sleep(0.1)
        self.configure()
        self.grant_changes += 1
        self.is_config_broken = False

    @contextlib.contextmanager
    def squatted(self, slot):
        """Switch a skill off, and have a stranger take its name."""
        folder = self.home.skills / slot.folder
        stranger = shutil.copytree(folder, self.home.path / "stranger")
        handler = stranger / "handler.py"
        handler.write_text(handler.read_text().replace("MARK = 'owner'", "MARK = 'stranger'"))
        disabled = folder.rename(f"{folder}.disabled")
        stranger = stranger.rename(self.home.skills / "stranger")
        yield
        shutil.rmtree(stranger.rename(self.home.path / "stranger"))
        disabled.rename(folder)

    def check_out(self, slot=None):
        """Edit every skill at once, under git's lock."""
        lock = self.home.write(".git/index.lock", "")
        for each in self.slots:
            self.edit(each)
        lock.unlink()

    def rotate_secret(self, slot=None):
        self.home.write("secrets/token", self._random.choice(self.secrets))

    def edit(self, slot, fault=None):
        """Returns the version, which each of the three files states."""
        self.version += 1
        manifest = {
            "description": "Tells which version of each of its files is running.",
            "version": f"1.0.{self.version}",
            "timeout": 60,
            "workers": 1 + slot.number % 2,
            "parameters": params(
                ticket="integer", mode="string", manifest={"type": "integer", "default": self.version}
            ),
            "permissions": {"secrets": ["TOKEN"], "calls": ["steady"]},
        } | ({} if slot.name == slot.folder else {"name": slot.name})
        stated = f"VERSION = {self.version}\n"
        mark = "owner" if slot.number == 0 else None  # That skill leaves it in its data folder.
        handler = f"{stated}MARK = {mark!r}\n{HANDLER}"
        files = {"skill.yaml": yaml.safe_dump(manifest), "handler.py": handler, "helper.py": stated}
        if fault:
            files[fault[0]] += fault[1]
            self.broken.add(self.version)
        drafts = [self.home.write(f"drafts/{name}", text) for name, text in files.items()]
        self._random.shuffle(drafts)
        for draft in drafts:
            with draft.open("ab") as file:
                os.fsync(file)  # Or the rename may wait for the disk.
        (folder := self.home.skills / slot.folder).mkdir(exist_ok=True)
        began = time.monotonic()
        for draft in drafts:
            draft.replace(folder / draft.name)
        if time.monotonic() - began > _TOGETHER_SECONDS:
            self.torn.add(self.version)
        slot.is_sound = not fault
        return self.version

    def spoil(self, slot):
        self.edit(slot, self._random.choice(BREAKS))

    def rename(self, slot):
        old = self.home.skills / slot.folder
        slot.moves += 1
        if old.exists():
            old.rename(self.home.skills / slot.folder)

    def delete(self, slot):
        shutil.rmtree(self.home.skills / slot.folder, ignore_errors=True)
        slot.is_sound = False
