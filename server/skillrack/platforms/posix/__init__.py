"""What Linux and macOS share. Any other POSIX system gets this alone: separate processes, with no sandbox."""
