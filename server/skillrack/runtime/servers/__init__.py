"""The MCP client inside the worker of a `server:` skill.

It does not use the SDK. A server's own packages come first on the worker's path, and often hold another release of it.
The SDK would also add most of a second to each start, and its checks are made again on the call path.
"""

LIST_HAS_CHANGED = "The server's tools have changed since they were last listed, so this one was not called."
"""The message with which the worker refuses a call, until the new list has been compared with the pinned one."""
