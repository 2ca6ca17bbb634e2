"""A skill as plain data, and the reading of the files that it is written in."""
