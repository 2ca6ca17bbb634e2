"""skillrack serves skill folders as MCP tools. Handlers import the names below."""

from skillrack.api.context import Context
from skillrack.api.decorator import skill
from skillrack.api.errors import SkillError
from skillrack.api.media import Audio, File, Image

__all__ = ["Audio", "Context", "File", "Image", "SkillError", "skill"]
