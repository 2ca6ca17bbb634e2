"""Says how a logged call ended.

A script that fails still gives its client a result. So its call has the status "ok", although it counts as failed.
"""

from typing import Any


def outcome_of(call: dict[str, Any]) -> str:
    """One word for a call's end: "ok", "cancelled", its error's code, or "failed" for a script."""
    if _is_failed_script(call):
        return "failed"
    outcome: str = call["error_code"] or call["status"]
    return outcome


def with_script_error(call: dict[str, Any]) -> dict[str, Any]:
    """A call, with a failed script's exit status as its error message and the script's stderr as its traceback."""
    result = call["result"]
    if not _is_failed_script(call) or not isinstance(result, dict):  # The log may have kept no result.
        return call
    message = f"The script exited with status {result.get('exit_code')}."
    return {**call, "error_message": message, "traceback": result.get("stderr")}


def _is_failed_script(call: dict[str, Any]) -> bool:
    return bool(call["status"] == "ok" and call["failure"])
