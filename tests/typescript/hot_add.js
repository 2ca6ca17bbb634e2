// Usage: node hot_add.js FROM TO COMMAND...  Moves a skill folder in, and prints what the client saw.
import { renameSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const [from, to, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
const changed = new Promise((resolve) => client.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
const names = async () => (await client.listTools()).tools.map((tool) => tool.name);

await client.connect(new StdioClientTransport({ command, args }));
const before = await names();
renameSync(from, to);
await changed;
const after = await names();
const ok = await client.callTool({ name: "double", arguments: { n: 21 } });
const refused = await client.callTool({ name: "double", arguments: { n: "many" } });
await client.close();
console.log(JSON.stringify({ before, after, ok, refused }));
