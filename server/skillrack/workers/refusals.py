"""Adds to a confined job's failure what only the server knows: refused connections, and the platform's limits.

Client libraries bury a refused connection in errors of their own, so the worker cannot name it. The server knows what
it has refused a worker, but not for which of the worker's calls.
"""

from skillrack.platforms.current import launcher
from skillrack.platforms.network_filter import NOT_GRANTED, NetworkFilter, describe_refusals
from skillrack.runtime.denials import UNNAMED_DENIAL
from skillrack.runtime.messages import Error, Failed
from skillrack.workers.job import Job

_CODES_THAT_MAY_HIDE_A_REFUSAL = ("skill_error", "permission_denied", "unavailable")


def explain_failure(failure: Failed, job: Job, network_filter: NetworkFilter) -> None:
    """Change the failure in place."""
    error = failure["error"]
    text = error["message"] + failure["detail"]
    refused = network_filter.refused_since(job.began)
    if job.has_shared_worker:
        refused = _shown_in(text, refused)
    if refused and error["code"] in _CODES_THAT_MAY_HIDE_A_REFUSAL:
        message = describe_refusals(refused)
        if not error["message"].startswith(UNNAMED_DENIAL):
            message = f"{error['message'].rstrip('.')}. {message}"
        failure["error"] = Error(code="permission_denied", message=message)
        failure["retry"] = False
    failure["error"]["message"] += launcher().explain_failure(text)


def _shown_in(text: str, refused: list[str]) -> list[str]:
    """Those of a worker's refusals that a failure's own text points to. The others may be another call's."""
    named = [host_and_port for host_and_port in refused if _names(text, host_and_port)]
    if named:
        return named
    _, _, proxy_reason = NOT_GRANTED.partition(" ")  # Clients word the status code in their own ways.
    if UNNAMED_DENIAL in text or proxy_reason in text:
        return refused
    return []


def _names(text: str, host_and_port: str) -> bool:
    """Whether a text has an address, as a URL would spell it."""
    host, _, port = host_and_port.rpartition(":")
    scheme = {"80": "http", "443": "https"}.get(port)
    return host_and_port in text or bool(scheme and f"{scheme}://{host}" in text)
