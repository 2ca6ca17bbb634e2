"""One reader for each form that a skill can be written in. No skill code runs here."""
