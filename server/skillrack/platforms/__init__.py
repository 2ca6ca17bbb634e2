"""What differs between Linux, macOS and Windows: how a process tree is started, confined, measured and ended."""
