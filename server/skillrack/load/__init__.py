"""From folders to a catalog, and from edits to the next catalog."""
