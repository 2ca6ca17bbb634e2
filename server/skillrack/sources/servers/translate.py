"""Turns a client's entry into the draft of a skill. Nothing is fetched, started or written."""

import glob
import ipaddress
import os
import platform
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath
from urllib.parse import urlsplit

from skillrack.catalog.catalog import Catalog
from skillrack.clients.entry import USES_SSE, CannotImport, ServerEntry
from skillrack.clients.variables import Value
from skillrack.config.source import Config
from skillrack.package_specs import NPM_PREFIX, is_npm, package_name
from skillrack.paths import absolute_path, is_within
from skillrack.platforms.programs import locate_program
from skillrack.policy.programs import is_path
from skillrack.skills.manifest import MAX_TIMEOUT_SECONDS
from skillrack.sources.servers import tokens
from skillrack.sources.servers.addresses import address_as_typed, address_of
from skillrack.sources.servers.bridge import is_bridge, without_bridge
from skillrack.sources.servers.draft import Draft, Token, literal
from skillrack.sources.servers.named_paths import NamedPaths
from skillrack.sources.servers.pins import INTERPRETERS
from skillrack.sources.servers.runners import Launch, read_launch
from skillrack.sources.servers.well_known import WELL_KNOWN, WellKnown
from skillrack.sources.servers.wrappers import unwrap

# Clients wait a minute or more for a call, and a skill's default is half of that.
_DEFAULT_TIMEOUT_SECONDS = 60
_INDEX_VARIABLE = re.compile(r"(UV|PIP)_.*INDEX(_URL)?|NPM_CONFIG_.*REGISTRY", re.IGNORECASE)
# What only the runner reads, and what a worker sets for itself.
_UNUSED_VARIABLE = re.compile(
    r"(UV|PIP|PIPX|NPM_CONFIG|NVM)_.*|(HTTPS?|ALL|NO)_PROXY|PATH|PATHEXT|HOME|USERPROFILE|(LOCAL)?APPDATA|TE?MP|TMPDIR"
    r"|SYSTEMROOT|COMSPEC|VIRTUAL_ENV",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"(bearer|basic|token) +", re.IGNORECASE)
_READ_ONLY = re.compile(r"read[-_]?only(=(true|1|yes))?$", re.IGNORECASE)


def translate(entry: ServerEntry, project: str, catalog: Catalog) -> Draft:
    """The draft for an entry whose client starts servers in the folder `project`. Raises `CannotImport`."""
    if entry.url is not None:
        return _remote(entry)
    words = unwrap(entry)
    launch = read_launch([word.text for word in words], entry.cwd or project)
    if is_bridge(launch):
        return _remote(without_bridge(entry, words[len(words) - len(launch.arguments) :]))
    for word in words:
        if word.missing:
            raise CannotImport(f"its command uses {word.missing[0]}, which has no value here")
        for variable in word.filled:
            if tokens.is_token(variable, word.text):
                raise _token_in_command(variable)
    return _local(entry, launch, launch.directory or entry.cwd or project, catalog)


def _start_draft(entry: ServerEntry, subject: str) -> Draft:
    description = entry.description.strip()
    if not description or tokens.holds_token(description):
        description = f"The tools of the MCP server {subject}."
    if entry.included_tools == []:
        raise CannotImport("its entry allows none of its tools")
    # Gemini lets a tool's name be followed by parameters in brackets.
    tools = entry.included_tools and [name.partition("(")[0] for name in entry.included_tools]
    timeout = max(1, round(min(entry.timeout or _DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS)))
    return Draft(subject, description, tools=tools, excluded_tools=entry.excluded_tools, timeout=timeout)


def _remote(entry: ServerEntry) -> Draft:
    assert entry.url
    url = entry.url.text.strip()
    if entry.url.missing:
        raise CannotImport(f"its URL uses {entry.url.missing[0]}, which has no value here")
    if tokens.holds_token(url) or any(tokens.is_token(variable, url) for variable in entry.url.filled):
        raise CannotImport(
            "its URL seems to hold a token, which would end up in the manifest. If the server takes the token in a "
            "header, move it there"
        )
    address = address_of(url)
    if address is None or not url.lower().startswith(("http://", "https://")):
        raise CannotImport("its URL is not one of HTTP or HTTPS")
    parts = urlsplit(url)
    if parts.path.rstrip("/").endswith("/sse"):
        raise CannotImport(USES_SSE)

    draft = _start_draft(entry, str(parts.hostname))
    draft.url = url
    draft.hosts = [address]
    draft.are_hosts_settled = True
    can_bind = parts.scheme == "https" or _is_loopback(str(parts.hostname))
    for name, value in entry.headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or tokens.holds_token(name):
            raise CannotImport("one of its headers has no proper name")
        if not (value.missing or value.filled or tokens.is_token_header(name, value.text)):
            draft.headers[name] = literal(value.text)
            continue
        token = _token(name, value, draft, keeps_scheme=True)
        draft.headers[name] = replace(token, hosts=(address,), headers=(name,)) if can_bind else token
    if draft.tokens and not can_bind:
        draft.notes.append("Its URL is plain HTTP, so its tokens travel unencrypted and cannot be bound to its host.")
    return draft


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _local(entry: ServerEntry, launch: Launch, cwd: str, catalog: Catalog) -> Draft:
    holder = tokens.token_in_arguments(launch.arguments)
    if holder:
        raise _token_in_command(holder)
    _check_index(entry, launch, catalog.config)
    package = package_name(launch.packages[0]) if launch.packages else ""
    draft = _start_draft(entry, package.removeprefix(NPM_PREFIX) or _subject_of_program(launch))
    draft.packages = launch.packages
    draft.program = launch.program if launch.packages else _installed_program(launch, entry, cwd)

    settings = [*launch.arguments, *(f"{name}={value.text}" for name, value in entry.env.items())]
    paths = NamedPaths(draft, catalog, cwd, is_read_only=any(map(_READ_ONLY.search, settings)))
    _add_arguments(launch, paths)
    _add_env(entry, paths)
    for path in entry.writable:
        paths.take("", path)
    _add_own_folder(entry, launch, paths)
    _add_hosts(entry, launch, draft)
    if package in WELL_KNOWN and launch.program not in INTERPRETERS:
        _add_well_known(WELL_KNOWN[package], package, draft)
    our_python = platform.python_version()
    if launch.python and not f"{our_python}.".startswith(f"{launch.python}."):
        draft.notes.append(f"It asks for another Python, and runs on skillrack's, which is {our_python}.")
    return draft


def _token_in_command(holder: str) -> CannotImport:
    return CannotImport(
        f"{holder} seems to be a token, which would end up in the manifest. If the server takes it from a variable, "
        "move it to the entry's env"
    )


def _check_index(entry: ServerEntry, launch: Launch, config: Config) -> None:
    """Refuse a package from another index than the config's, where the same name may be someone else's package."""
    if not launch.packages:
        return
    sources = config.settings.dependencies
    if is_npm(launch.packages[0]):
        key, ours = "npm_registry", sources.npm_registry
    else:
        key, ours = "index", sources.index
    named = [value.text for name, value in entry.env.items() if _INDEX_VARIABLE.fullmatch(name)]
    for index in (*launch.indexes, *named):
        if index.rstrip("/") != (ours or "").rstrip("/"):
            raise CannotImport(
                f"it names an index of its own for its package. Set {key} under [dependencies] in {config.file} to that"
            )


def _subject_of_program(launch: Launch) -> str:
    """An interpreter says little, so a script or a module that follows it is preferred."""
    assert launch.program
    for before, argument in pairwise(["", *launch.arguments[:2]]):
        if before == "-m" or argument.endswith((".py", ".js", ".mjs", ".cjs", ".ts", ".jar")):
            return PurePath(argument).name
    return PurePath(launch.program).name


def _installed_program(launch: Launch, entry: ServerEntry, cwd: str) -> str:
    """The full path of a program that is no package's. By its name alone, `python` would mean skillrack's own."""
    assert launch.program
    candidates = [launch.program]
    if is_path(launch.program):
        candidates = [absolute_path(launch.program, cwd)]
    elif "PATH" in entry.env:
        folders = entry.env["PATH"].text.split(os.pathsep)
        candidates = [*(os.path.join(folder, launch.program) for folder in folders), launch.program]
    for candidate in candidates:
        path = locate_program(candidate)
        if path and "${" not in path and path.isprintable():  # No grant could name it otherwise.
            return path
    may_hold_secret = tokens.holds_token(launch.program) or " -" in launch.program
    shown = "" if may_hold_secret else f' "{launch.program}"'
    raise CannotImport(f"its program{shown} is not installed here")


def _add_arguments(launch: Launch, paths: NamedPaths) -> None:
    for before, argument in pairwise(["", *launch.arguments]):
        option, equals, value = argument.partition("=")
        if option.startswith("-") and equals:
            argument = f"{option}={paths.take(option, value)}"
        elif before != "-m":
            argument = paths.take(before if before.startswith("-") else "", argument)
        paths.draft.arguments.append(literal(argument))


def _add_env(entry: ServerEntry, paths: NamedPaths) -> None:
    draft = paths.draft
    unused = [name for name in entry.env if _UNUSED_VARIABLE.fullmatch(name)]
    if unused:
        draft.notes.append(f"Its env goes without {', '.join(unused)}, which skillrack sets itself or has no use for.")
    for name, value in entry.env.items():
        if name in unused:
            continue
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise CannotImport("one of its variables has no proper name")
        if value.missing or any(tokens.is_token(each, value.text) for each in (name, *value.filled)):
            draft.env[name] = _token(name, value, draft, keeps_scheme=False)
        else:
            draft.env[name] = literal(paths.take(name, value.text))


def _token(key: str, value: Value, draft: Draft, *, keeps_scheme: bool) -> Token:
    """The token in a value. With `keeps_scheme`, a word such as "Bearer" before it stays in the manifest."""
    text = value.text.strip()
    scheme = _SCHEME.match(text) if keeps_scheme or value.missing else None
    prefix = scheme[0] if scheme else ""
    text = text.removeprefix(prefix)
    if value.missing and text != value.missing[0]:
        raise CannotImport(f"a part of its {key} is {value.missing[0]}, which has no value here")
    if value.missing:
        return Token(key, None, prefix)
    if value.filled:
        draft.notes.append(f"Its {key} gets the value that {', '.join(value.filled)} has now.")
    return Token(key, text, prefix)


def _add_own_folder(entry: ServerEntry, launch: Launch, paths: NamedPaths) -> None:
    """Open the server's own code, and make up for not starting in the folder that the entry names."""
    draft = paths.draft
    if launch.project:
        paths.take_code(launch.project)
    environment = os.path.dirname(os.path.dirname(draft.program or ""))
    if environment and os.path.exists(os.path.join(environment, "pyvenv.cfg")):
        paths.take_environment(environment)
    folder = launch.directory or entry.cwd
    if folder is None:
        return
    if "-m" in launch.arguments[:2] and "PYTHONPATH" not in draft.env:  # Python would have looked for it there.
        draft.env["PYTHONPATH"] = literal(folder)
        paths.take_code(folder)
    if not any(is_within(folder, path) for path in (*draft.read, *draft.write)):
        draft.gaps.append(f"The client starts it in {folder}. Here it starts in its own folder, and cannot open that.")


def _add_hosts(entry: ServerEntry, launch: Launch, draft: Draft) -> None:
    if entry.allowed_domains is not None:
        addresses = [address_as_typed(domain) for domain in entry.allowed_domains]
        draft.are_hosts_settled = None not in addresses
    else:
        texts = [re.sub(r"^-[\w-]+=", "", argument) for argument in launch.arguments]
        texts += [value.text for name, value in entry.env.items() if name in draft.env]
        addresses = [address_of(text) for text in texts if _has_plain_host(text)]
    draft.hosts = list(dict.fromkeys(address for address in addresses if address))


def _has_plain_host(url: str) -> bool:
    """Whether a URL's host can be told from its password, which is not so if that has a slash that is not escaped."""
    return not re.search(r"://[^/?#]*[/?#].*@", url)


def _add_well_known(known: WellKnown, package: str, draft: Draft) -> None:
    if known.hosts is not None:
        draft.hosts = list(dict.fromkeys((*draft.hosts, *known.hosts)))
        draft.are_hosts_settled = True
    if known.note:
        draft.notes.append(known.note)
    if known.needs_folder and not (draft.read or draft.write or draft.gaps):
        draft.gaps.append("Its entry names no folder, so it can open none. List some under `permissions`.")
    if known.env.keys() <= draft.env.keys():
        return
    draft.env = {**known.env, **draft.env}
    for cache in ("~/.npm", "~/AppData/Local/npm-cache"):
        pattern = f"_npx/*/node_modules/{package.removeprefix(NPM_PREFIX)}/{known.data_in_package}"
        for file in glob.glob(os.path.join(glob.escape(os.path.expanduser(cache)), pattern)):
            draft.gaps.append(
                f"It starts empty. To keep what it has in {file}, copy that elsewhere and set {', '.join(known.env)}."
            )
