"""The variables that a script or a command is started with, on top of the worker's own."""

import os

from skillrack.api.context import Context
from skillrack.platforms.current import worker_side

_FIXED = {
    "PYTHONUTF8": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    # An installer that is refused the network should fail at once, and not after a minute of trying again.
    "PIP_RETRIES": "0",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_HTTP_RETRIES": "0",
    "npm_config_fetch_retries": "0",
    "npm_config_update_notifier": "false",
    # Otherwise Bun fetches any package that it does not find.
    "BUN_OPTIONS": "--no-install",
}


def child_environment(folder: str, secrets: list[str], ctx: Context) -> dict[str, str]:
    """`folder` is the skill's, and `secrets` names those that it holds."""
    variables = dict(os.environ)
    for name in secrets:
        variables[name] = ctx.secret(name)
    python_path = folder
    packages = os.environ.get("PYTHONPATH")
    if packages:
        python_path = packages + os.pathsep + folder
    # With the spellings that instructions for other hosts use, and the one that the config does.
    variables |= dict.fromkeys(("SKILL_DIR", "CLAUDE_SKILL_DIR"), folder)
    variables |= dict.fromkeys(("WORKSPACE", "workspace"), str(ctx.workspace))
    if ctx.principal:
        variables["SKILLRACK_PRINCIPAL"] = ctx.principal
    return variables | _FIXED | {"PYTHONPATH": python_path, "PATH": worker_side().search_path()}
