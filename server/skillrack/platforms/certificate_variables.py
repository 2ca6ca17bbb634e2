"""The environment variables that tell programs which certificate authorities to trust.

None that turns verification off is here, so no worker inherits one.
"""

import os

REPLACING = (
    "SSL_CERT_FILE",  # OpenSSL, and so Python, Ruby and PHP. Also httpx, Go and uv.
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NIX_SSL_CERT_FILE",
    "PERL_LWP_SSL_CA_FILE",
)
"""Each names a file that takes the place of a program's own authorities."""

ADDING = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")
"""Each names a file that is trusted beside a program's own authorities. Bun reads Node's."""

NPM = ("npm_config_cafile", "NPM_CONFIG_CAFILE")
"""Never set unless the operator has, since they would hide a `cafile` in .npmrc. npm reads Node's variable too."""

FOLDERS = "SSL_CERT_DIR"
"""A list of folders, written as PATH is."""

BUNDLE = "SKILLRACK_CA_BUNDLE"
"""Our own, for programs that read none of the others. Its file has the system's authorities and the operator's."""

FILES = (*REPLACING, *ADDING, *NPM, BUNDLE)
INHERITED = (*FILES, FOLDERS, "NODE_USE_SYSTEM_CA", "DENO_TLS_CA_STORE")
"""Those that a worker gets."""


def asks_for_system_store() -> bool:
    """Whether the environment tells a program with authorities of its own to use the system's."""
    for name in ("NODE_USE_SYSTEM_CA", "UV_SYSTEM_CERTS", "UV_NATIVE_TLS"):
        if os.environ.get(name, "").lower() in ("1", "true", "yes", "on"):
            return True
    node_options = os.environ.get("NODE_OPTIONS", "").split()
    if "--use-system-ca" in node_options or "--use-openssl-ca" in node_options:
        return True
    return "system" in os.environ.get("DENO_TLS_CA_STORE", "")


def current_values() -> tuple[str | None, ...]:
    return tuple(map(os.environ.get, INHERITED))


def paths_in(name: str) -> list[str]:
    """The absolute paths that a variable names. A client's config file sets variables with no shell to expand ~."""
    value = os.environ.get(name, "")
    paths = value.split(os.pathsep) if name == FOLDERS else [value]
    return [os.path.abspath(os.path.expanduser(path)) for path in paths if path]


def named_paths() -> set[str]:
    """The files and folders that a worker's variables name. Only the variable for folders can open one."""
    paths = set()
    for name in FILES:
        paths.update(paths_in(name))
    return set(filter(os.path.isfile, paths)) | set(paths_in(FOLDERS))
