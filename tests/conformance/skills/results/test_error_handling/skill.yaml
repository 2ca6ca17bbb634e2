description: Always fails.
