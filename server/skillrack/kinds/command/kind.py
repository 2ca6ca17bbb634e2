"""Reads a folder whose manifest has `command` in place of a handler, and runs that program for each call."""

import os
from functools import partial
from weakref import WeakKeyDictionary

from skillrack.kinds.build import build_skill, is_switched_off, note_name, problems_in
from skillrack.kinds.command.line import CommandLine
from skillrack.kinds.kind import Kind, RunningCall
from skillrack.kinds.programs import asking_for, program_code, refuse_keys, secrets_in, with_advice
from skillrack.models import Permissions
from skillrack.paths import is_within
from skillrack.skills.manifest import read_manifest
from skillrack.skills.reader import Candidate
from skillrack.skills.skill import Skill, Traits
from skillrack.workers.plan import Plan
from skillrack.workers.result import Result

_HANDLER = "skillrack.runtime.programs.command:Command"


class CommandKind(Kind):
    """Builds the program's arguments in the server, and has the skill's confined worker start it."""

    name = "command"
    traits = Traits(starts_program=True)

    def __init__(self) -> None:
        self._lines: WeakKeyDictionary[Skill, CommandLine] = WeakKeyDictionary()

    def claims(self, candidate: Candidate) -> bool:
        return candidate.is_skill_folder and "command" in candidate.manifest.keys

    def read(self, candidate: Candidate) -> Skill | None:
        data = candidate.manifest.data
        manifest_file = candidate.manifest.file
        result = candidate.result
        note_name(data, result)
        if is_switched_off(data):
            return None

        with problems_in(manifest_file, result):
            manifest = read_manifest({**data, "command": data["command"] or []}, result.name)
            refuse_keys(manifest, ("execute", "envelope"), "is for a handler, and this skill has a `command`.")
            manifest = asking_for(manifest, Permissions(secrets=tuple(secrets_in(manifest.env, ("env",)))))
        code = program_code(candidate, manifest, _HANDLER, {"env": manifest.env, "stdout": manifest.stdout})
        skill = build_skill(self, manifest, manifest_file, code, result, own_keys=("command", "stdin", "stdout", "env"))
        with problems_in(manifest_file, result):
            self._line_of(skill)
        return skill

    async def run(self, call: RunningCall) -> Result:
        plan = call.plan
        line = self._line_of(call.skill)
        scope = {
            "input": call.arguments,
            "workspace": plan.config.workspace,
            "data_dir": plan.program.data_dir,
            "user_dir": plan.program.user_dir(call.principal),
            "skill_dir": call.skill.folder,
        }
        arguments = {"words": line.words(scope), "stdin": line.stdin(scope), "cwd": _working_folder(plan)}
        call.rewrite_failures(partial(with_advice, plan=plan))
        return await call.run_in_worker(arguments=arguments)

    def _line_of(self, skill: Skill) -> CommandLine:
        """The skill's parsed command. It is kept here, since a `Skill` holds only plain data."""
        if skill not in self._lines:
            self._lines[skill] = CommandLine(skill.manifest, list(skill.parameters.json["properties"]), skill.folder)
        return self._lines[skill]


def _working_folder(plan: Plan) -> str:
    """Where relative paths start: the workspace if the skill holds it, and otherwise its own folder."""
    held = plan.access.held
    workspace = os.path.realpath(plan.config.workspace)
    if os.path.isdir(workspace) and any(is_within(workspace, path) for path in held.read + held.write):
        return workspace
    return plan.skill.folder
