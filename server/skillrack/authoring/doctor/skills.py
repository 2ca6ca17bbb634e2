"""The doctor's findings about the user's skills. Whether one can be called is for `ReadinessCheck` to say."""

from collections.abc import Iterator

from skillrack.authoring.doctor.finding import Finding
from skillrack.catalog.snapshot import Snapshot
from skillrack.policy.idle_grants import idle_grants
from skillrack.policy.principal import principal_named
from skillrack.reports.commands import command_for
from skillrack.reports.obstacles import Obstacle, Severity, secret_command
from skillrack.reports.readiness import ReadinessCheck, served_catalog
from skillrack.reports.secret_checks import SecretChecks

KEYRING_SECONDS = 30
"""How long to wait for the OS keyring, which may ask the user to unlock it."""

# The first word of a finding's check, by the status of its obstacle.
_SUBJECTS = {
    "needs grant": "grant",
    "needs secret": "secrets",
    "needs package": "packages",
    "needs program": "programs",
}


def check_skills(snapshot: Snapshot) -> list[Finding]:
    """Report what failed to load, what keeps each skill from being ready, and which secrets have values. It blocks."""
    catalog = served_catalog(snapshot)
    check = ReadinessCheck(catalog, SecretChecks(KEYRING_SECONDS))
    findings = [Finding("skills", "fail", str(problem)) for problem in check.problems()]
    findings += [Finding("skills", "warn", str(warning)) for warning in catalog.warnings]
    findings.append(Finding("skills", "ok", f"{len(catalog.skills)} found"))
    findings += _check_readiness(check)
    findings += [Finding(f"grant of {warning.skill}", "warn", warning.reason) for warning in idle_grants(catalog)]
    findings += _check_secrets(check)
    return findings


def _check_readiness(check: ReadinessCheck) -> Iterator[Finding]:
    """Report the obstacles of each served skill and canary, except those that are among the problems and warnings."""
    for location, skill in check.served.items():
        readiness = check.of(location)
        if not readiness.needs_attention:
            continue
        name = f"{skill.name} {skill.version} (canary)" if check.is_canary(location) else skill.name
        for obstacle in readiness.obstacles:
            if not obstacle.is_listed:
                yield _finding(name, obstacle)


def _finding(name: str, obstacle: Obstacle) -> Finding:
    if obstacle.status in _SUBJECTS:
        check = f"{_SUBJECTS[obstacle.status]} of {name}"
    else:
        check = f"{name} is {obstacle.status}"
    # A rollback is a guard that has worked: the stable version answers every call.
    if obstacle.severity is Severity.WARNING or obstacle.status == "rolled back":
        return Finding(check, "warn", str(obstacle))
    return Finding(check, "fail", str(obstacle))


def _check_secrets(check: ReadinessCheck) -> Iterator[Finding]:
    """Check that there is a value for each secret that a skill asks for, whether or not it is granted yet."""
    config = check.catalog.config
    names: set[str] = set()
    for skill in check.catalog.skills.values():
        names.update(skill.manifest.permissions.secrets)
    for name in sorted(names):
        if config.settings.is_personal(name) and config.settings.auth.is_on:
            yield _check_personal_secret(name, check)
            continue
        fault = check.secrets.fault(config, name)
        if fault is None:
            binding = config.settings.bindings.get(name)
            yield Finding(f"secret {name}", "ok", f"has a value, which is sent {binding}" if binding else "has a value")
            continue
        command = secret_command(name, config)
        advice = f" Run: {command}" if command else ""
        yield Finding(f"secret {name}", "fail", f"{fault}.{advice}")


def _check_personal_secret(name: str, check: ReadinessCheck) -> Finding:
    """Name the principals who may use a skill with this secret, and have no value of their own for it."""
    config = check.catalog.config
    auth = config.settings.auth
    names = list(auth.tokens)
    if auth.oauth:
        names += [f"oauth:{subject}" for subject in auth.oauth.subjects if subject != "*"]
    users = [skill for skill in check.catalog.skills.values() if name in skill.manifest.permissions.secrets]
    lacking = []
    for principal_name in names:
        principal = principal_named(principal_name, auth)
        if principal and any(map(principal.may_use, users)) and check.secrets.fault(config, name, principal_name):
            lacking.append(principal_name)
    if not lacking:
        return Finding(f"secret {name}", "ok", "has a value for each principal that the config names")
    command = command_for(config, "secret", "set", name, "--principal", lacking[0])
    return Finding(f"secret {name}", "warn", f"has no value for {', '.join(lacking)}. Run: {command}")
