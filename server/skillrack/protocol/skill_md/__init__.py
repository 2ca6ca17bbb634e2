"""Offers SKILL.md skills in the ways that MCP has besides tools: the Skills extension, resources and prompts."""
