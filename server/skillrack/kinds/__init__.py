"""The kinds of skill. Each one reads its files, probes an edit and runs a call."""
