"""The kinds that skillrack comes with."""

from skillrack.kinds.decorated import Descriptions


def built_in_kinds() -> Descriptions:
    return Descriptions()
