"""Linux: workers are confined by Landlock and seccomp, with the server as a broker for a few system calls."""
