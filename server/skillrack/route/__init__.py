"""From a request in words to a skill and its arguments, and what is learned from use."""
