"""Names the package that provides an imported module: `PIL` comes from `pillow`, and `docx/lib` from `npm:docx`."""

import re
import sys
from collections.abc import Iterable

from skillrack.package_specs import NPM_PREFIX, normalize_spec

# MODULE=DISTRIBUTION, for the well-known modules whose distribution has another name.
_RENAMED = """
    ants=antspyx apiclient=google-api-python-client attr=attrs barcode=python-barcode Bio=biopython bs4=beautifulsoup4
    bson=pymongo cairo=pycairo camelot=camelot-py community=python-louvain cpuinfo=py-cpuinfo Crypto=pycryptodome
    Cryptodome=pycryptodomex cv2=opencv-python-headless dateutil=python-dateutil decouple=python-decouple
    discord=discord-py dns=dnspython docx=python-docx dotenv=python-dotenv faiss=faiss-cpu
    ffmpeg=ffmpeg-python fitz=pymupdf fpdf=fpdf2 frontmatter=python-frontmatter git=gitpython
    github=pygithub gitlab=python-gitlab gnupg=python-gnupg googleapiclient=google-api-python-client grpc=grpcio
    hydra=hydra-core imblearn=imbalanced-learn jose=python-jose jwt=pyjwt kafka=kafka-python
    magic=python-magic markdown_it=markdown-it-py mpl_toolkits=matplotlib
    multipart=python-multipart MySQLdb=mysqlclient nacl=pynacl odf=odfpy OpenGL=pyopengl OpenSSL=pyopenssl
    openslide=openslide-python osgeo=gdal paho=paho-mqtt pdfminer=pdfminer-six PIL=pillow pkg_resources=setuptools
    pptx=python-pptx psycopg2=psycopg2-binary pylab=matplotlib pywt=pywavelets readability=readability-lxml
    ruamel=ruamel-yaml scvi=scvi-tools serial=pyserial serpapi=google-search-results skbio=scikit-bio
    skimage=scikit-image sklearn=scikit-learn skopt=scikit-optimize sksurv=scikit-survival slugify=python-slugify
    snowflake=snowflake-connector-python socketio=python-socketio socks=pysocks speech_recognition=speechrecognition
    tabula=tabula-py tdc=pytdc telegram=python-telegram-bot umap=umap-learn usb=pyusb websocket=websocket-client
    whisper=openai-whisper wx=wxpython yaml=pyyaml zmq=pyzmq pythoncom=pywin32 win32api=pywin32 win32com=pywin32
    google.auth=google-auth google.oauth2=google-auth google.protobuf=protobuf
"""
_DISTRIBUTIONS = dict(pair.split("=") for pair in _RENAMED.split())
# Many distributions share each of these, and are named by their whole path: google.cloud.storage, azure.identity.
_NAMESPACES = frozenset(
    {"google", "google.cloud", "azure", "azure.ai", "azure.keyvault", "azure.mgmt", "azure.storage"}
)
# What examples call the reader's own code. Anyone could publish a package under such a name.
_PLACEHOLDER = re.compile(
    r"(my|your)(_\w*|app|lib|module|package|project)"
    r"|app|common|config|core|helpers?|lib|main|models?|scripts?|src|tests?|utils?"
)
_NODE_BUILT_INS = """
    assert async_hooks buffer bun child_process cluster console constants crypto dgram diagnostics_channel dns domain
    events fs http http2 https inspector module net os path perf_hooks process punycode querystring readline repl
    stream string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads zlib
"""


def python_package_for(module: str) -> str | None:
    """The likeliest distribution of a dotted module name. None for Python's own modules, or with no guess."""
    first, *rest = module.split(".")
    if first in sys.stdlib_module_names or first == "skillrack" or _PLACEHOLDER.fullmatch(first):
        return None
    name = first
    while name in _NAMESPACES:
        if not rest:
            return None
        name += "." + rest.pop(0)
    return spec_or_none(_DISTRIBUTIONS.get(name, name))


def npm_package_for(specifier: str) -> str | None:
    """The package that `import` or `require` means. None for a file, a URL or one of Node's own modules."""
    parts = specifier.split("/")
    name = "/".join(parts[:2]) if specifier.startswith("@") else parts[0]
    if name in _NODE_BUILT_INS.split():
        return None
    return spec_or_none(NPM_PREFIX + name)


def may_provide(distributions: Iterable[str], guess: str) -> bool:
    """Whether one of these distributions looks like the real source of a module, as `parallel-web` for `parallel`."""
    variants = (
        guess,
        f"py{guess}",
        f"python-{guess}",
        f"{guess}-python",
        f"{guess}-sdk",
        f"{guess}-web",
        f"{guess}-py",
    )
    return any(name in variants or name == guess.removesuffix("-headless") for name in distributions)


def spec_or_none(text: str) -> str | None:
    """A normalized spec, or None if the text is no spec."""
    try:
        return normalize_spec(text)
    except ValueError:
        return None
