"""Finds the skill for a request in words.

`find_skills` is the tool that clients call. It asks the `index`, which scores skills by `keywords` and, if semantic
search is on, by `vectors`. The answer is a `ranking`. `scoring` measures all this on `labels`, `summary` adds
its cases up, and `feedback` draws new labels from the log.
"""
