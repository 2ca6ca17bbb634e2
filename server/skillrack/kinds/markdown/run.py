"""Has a SKILL.md skill's worker write files and run a script or a command."""

from typing import Any

import anyio.to_thread

from skillrack.api.errors import SkillError
from skillrack.catalog.bundled import read_bundled, served_files
from skillrack.kinds.kind import RunningCall
from skillrack.kinds.markdown.advice import advice_on
from skillrack.kinds.markdown.paths import choose_file, expand, lasting_workdir, refuse_nul
from skillrack.package_specs import BUN
from skillrack.problems import ProblemError
from skillrack.runtime.programs.interpreters import interpreter_name
from skillrack.skills.code import Code
from skillrack.skills.requirements import Dependency, collect, from_script_block
from skillrack.workers.plan import Plan
from skillrack.workers.result import Result

# Scripts exit with 2 when they were misused, which is the caller's fault.
_BLAMELESS_EXIT_CODES = (0, 2)


async def run_program(call: RunningCall) -> Result:
    """Run the call in the worker. A program's failure is a result too, so that the model can read its output."""
    arguments = _worker_arguments(call)
    code = None
    if "script" in call.arguments:
        arguments["script"], code = await anyio.to_thread.run_sync(_prepare_script, call)
    result = await call.run_in_worker(arguments=arguments, code=code)

    data = result.data
    if not isinstance(data, dict) or not isinstance(data.get("stderr"), str):  # A command can tamper with its worker.
        return result
    # The model writes a command, so its failure says nothing of the skill.
    if "script" in call.arguments and data.get("exit_code") not in _BLAMELESS_EXIT_CODES:
        call.count_as_failed()
    data["stderr"] += await advice_on(data, call)
    return result


def _worker_arguments(call: RunningCall) -> dict[str, Any]:
    given = call.arguments
    refuse_nul(given.get("command", ""), "command")
    files = []
    for file in given.get("write", ()):
        files.append({"path": expand(file["path"], call.plan, "write"), "text": file["text"]})
    return {
        "action": "execute",
        "folder": call.skill.folder,
        "workdir": lasting_workdir(call.plan),
        "secrets": list(call.plan.access.held.secrets),
        "write": files,
        "args": [expand(word, call.plan, "args") for word in given.get("args", ())],
        "command": given.get("command"),
        "stdin": given.get("stdin", ""),
    }


def _prepare_script(call: RunningCall) -> tuple[str, Code]:
    """The name of the script that is meant, and the code of a worker that has the packages for it."""
    skill = call.skill
    scripts = sorted(set(skill.scripts) & set(served_files(skill, call.catalog)))
    script = choose_file(skill, "script", call.arguments["script"], scripts)
    try:
        return script, _with_script_dependencies(call.plan, script)
    except ProblemError as error:
        raise SkillError(f"{script} cannot run until this is mended: {error}", code="unavailable") from None


def _with_script_dependencies(plan: Plan, script: str) -> Code:
    """The skill's code, with the packages in this script's own `# /// script` block, or with Bun if it needs that."""
    skill = plan.skill
    path = skill.code.path(script)
    content = read_bundled(skill, script)
    dependencies = list(from_script_block(content, path))
    if interpreter_name(script, content) == "bun" and not _has_bun(plan):
        dependencies.append(Dependency(BUN, path, line=None))
    if not dependencies:
        return skill.code
    shared = skill.code.requirements
    if shared:
        dependencies += [Dependency(package, shared.file, shared.line) for package in shared.packages]
    return skill.code.with_requirements(collect(dependencies))


def _has_bun(plan: Plan) -> bool:
    return BUN in plan.program.package_names or any(program.name == "bun" for program in plan.program.programs)
