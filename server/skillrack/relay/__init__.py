"""Host-bound secrets: a worker gets placeholders, and the server swaps the values in on the way to their hosts.

Start at `relay.py`. Nothing here is imported until a worker with such a secret starts.
"""
