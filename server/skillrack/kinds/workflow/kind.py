"""Reads a workflow: a folder whose manifest has `steps` in place of a handler."""

from dataclasses import replace
from importlib.util import find_spec
from typing import Any
from weakref import WeakKeyDictionary

from skillrack.catalog.catalog import Catalog
from skillrack.kinds.build import build_skill, is_switched_off, note_name, problems_in
from skillrack.kinds.kind import Kind, RunningCall
from skillrack.kinds.workflow.draw import as_mermaid, as_text
from skillrack.kinds.workflow.fit import Contract, check_fit
from skillrack.kinds.workflow.run import WorkflowRun
from skillrack.kinds.workflow.steps import Workflow, read_workflow
from skillrack.problems import BadValue, Problem
from skillrack.skills.code import Code
from skillrack.skills.manifest import Manifest, read_manifest
from skillrack.skills.reader import Candidate, FindSkill
from skillrack.skills.skill import Skill
from skillrack.workers.result import Result
from skillrack.workers.runner import Runner

_DEFAULT_TIMEOUT_SECONDS = 300
_NO_ENGINE = "durable needs DBOS, which is not installed. It cannot be on Windows on ARM. Use `background` there."


class WorkflowKind(Kind):
    """Runs a manifest's steps in the server. It has no code and no worker: each step is a call to another skill."""

    name = "workflow"

    def __init__(self) -> None:
        self._parsed: WeakKeyDictionary[Skill, Workflow] = WeakKeyDictionary()

    def claims(self, candidate: Candidate) -> bool:
        return candidate.is_skill_folder and "steps" in candidate.manifest.keys

    def read(self, candidate: Candidate) -> Skill | None:
        data = candidate.manifest.data
        manifest_file = candidate.manifest.file
        result = candidate.result
        note_name(data, result)
        if is_switched_off(data):
            return None

        with problems_in(manifest_file, result):
            manifest = read_manifest({"timeout": _DEFAULT_TIMEOUT_SECONDS, **data}, result.name)
            _refuse_handler_keys(manifest, data)
            if manifest.durable and find_spec("dbos") is None:
                raise BadValue(("durable",), _NO_ENGINE)
        no_code = Code(location=candidate.path, folder=candidate.path, entry="", function="", sources={})
        own_keys = ("steps", "output", "durable")
        skill = build_skill(self, manifest, manifest_file, no_code, result, needs_worker=False, own_keys=own_keys)
        with problems_in(manifest_file, result):
            workflow = _parse(skill)

        skill = replace(skill, manifest=_with_calls(skill.manifest, workflow), planned_calls=_planned_calls(workflow))
        self._parsed[skill] = workflow
        return skill

    def check_fit(self, skill: Skill, find: FindSkill) -> Problem | None:
        """Why the steps cannot work with the skills that `find` gives for their names, or None if they may."""

        def contract_of(name: str) -> Contract | None:
            callee = find(name)
            if callee is None:
                return None
            if callee.returns is None:
                return Contract(callee.parameters.json, returns=None)
            return Contract(callee.parameters.json, callee.returns.json)

        try:
            check_fit(self._workflow_of(skill), skill.parameters.json, contract_of)
        except BadValue as bad:
            return skill.manifest_file.error_at(bad.key_path, bad.reason, skill.name)
        return None

    def graph(self, skill: Skill) -> dict[str, str]:
        workflow = self._workflow_of(skill)
        return {"text": as_text(workflow), "mermaid": as_mermaid(workflow)}

    async def probe(self, skill: Skill, catalog: Catalog, runner: Runner) -> None:
        """Pass every edit, since there is no code to import. `check_fit` judges the steps."""

    async def run(self, call: RunningCall) -> Result:
        return await WorkflowRun(self._workflow_of(call.skill), call).run()

    def _workflow_of(self, skill: Skill) -> Workflow:
        """The skill's parsed steps. They are kept here, since a `Skill` holds only plain data."""
        if skill not in self._parsed:
            self._parsed[skill] = _parse(skill)
        return self._parsed[skill]


def _parse(skill: Skill) -> Workflow:
    parameter_names = list(skill.parameters.json["properties"])
    return read_workflow(skill.manifest.steps, skill.manifest.output, parameter_names)


def _refuse_handler_keys(manifest: Manifest, data: dict[str, Any]) -> None:
    """Refuse what only a skill with code of its own can use."""
    if not manifest.steps:
        raise BadValue(("steps",), "steps must list at least one step.")
    for key in ("execute", "envelope", "dependencies", "install_on_call", "retries", "workers"):
        if data.get(key):
            raise BadValue((key,), f"a workflow takes no {key}. That belongs to the skills that it calls.")
    for permission in manifest.permissions.to_json():
        if permission != "calls":
            reason = f"a workflow holds no {permission}. Each step has its own skill's grants."
            raise BadValue(("permissions", permission), reason)


def _with_calls(manifest: Manifest, workflow: Workflow) -> Manifest:
    """Add the steps' skills to `permissions.calls`, so that the author need not list them twice."""
    calls = tuple(dict.fromkeys((*workflow.callees, *manifest.permissions.calls)))
    return manifest.changed(permissions=manifest.permissions.model_copy(update={"calls": calls}))


def _planned_calls(workflow: Workflow) -> dict[str, bool]:
    """Each skill that a step may call, and whether the workflow cannot succeed without that call."""
    planned = dict.fromkeys(workflow.callees, False)
    for step in workflow.steps:
        is_named_outright = isinstance(step.skill, str)
        if is_named_outright and step.is_certain:
            planned[step.choices[0]] = True
    return planned
