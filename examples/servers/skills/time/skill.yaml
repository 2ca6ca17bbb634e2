description: The time now, and in other time zones.
dependencies: ["mcp-server-time==2026.10.19"]
server:
  # Its descriptions name the local zone. With this they stay as they were pinned when you travel.
  command: [mcp-server-time, --local-timezone, UTC]
  trust_annotations: true
