description: A knowledge graph that lasts between chats.
dependencies: ["npm:@modelcontextprotocol/server-memory@2026.8.31"]
server:
  command: [mcp-server-memory]
  tools: ["read_*", "search_*", "create_*", add_observations]
env:
  MEMORY_FILE_PATH: "${data_dir}/memory.json"
