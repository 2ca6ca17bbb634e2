"""The doctor's findings about the operator's certificate variables, such as SSL_CERT_FILE."""

import logging
import sys
import tempfile
from logging.handlers import BufferingHandler

from skillrack.authoring.doctor.finding import Finding
from skillrack.platforms.certificates import shared_variables


def check_certificates() -> list[Finding]:
    """Read the certificates as a server does at its start, and report each warning that it would log."""
    logger = logging.getLogger("skillrack.platforms")
    warnings = BufferingHandler(capacity=sys.maxsize)
    logger.addHandler(warnings)
    try:
        with tempfile.TemporaryDirectory() as folder:
            shared_variables(folder)
    finally:
        logger.removeHandler(warnings)
    return [Finding("certificates", "warn", record.getMessage()) for record in warnings.buffer]
