"""The kind of skill whose manifest lists steps that call other skills."""
