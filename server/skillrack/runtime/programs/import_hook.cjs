// Node loads this before a skill's script. It makes `import` search NODE_PATH, as `require` does by itself.
"use strict";
const { register, registerHooks } = require("node:module");
const { delimiter, join } = require("node:path");
const { pathToFileURL } = require("node:url");

// An import is resolved as if it stood in one of these files, each of which lies beside a node_modules folder.
const importers = (process.env.NODE_PATH || "")
  .split(delimiter)
  .filter(Boolean)
  .map((folder) => pathToFileURL(join(folder, "..", "package.json")).href);

function resolveNow(specifier, context, next) {
  const original = context.parentURL;
  let firstError;
  for (const parentURL of [original, ...importers]) {
    try {
      return next(specifier, { ...context, parentURL });
    } catch (error) {
      firstError ??= error;
      if (error.code !== "ERR_MODULE_NOT_FOUND") break;
    }
  }
  throw firstError;
}

// The same for Node before 22.15, which takes only the source of an async hook, and runs it in a thread.
const resolveLater = `
export async function resolve(specifier, context, next) {
  const original = context.parentURL;
  let firstError;
  for (const parentURL of [original, ...${JSON.stringify(importers)}]) {
    try {
      return await next(specifier, { ...context, parentURL });
    } catch (error) {
      firstError ??= error;
      if (error.code !== "ERR_MODULE_NOT_FOUND") break;
    }
  }
  throw firstError;
}`;

// The hook's own thread loads this file too.
if (importers.length && require("node:worker_threads").isMainThread) {
  if (registerHooks) registerHooks({ resolve: resolveNow });
  else register?.(`data:text/javascript,${encodeURIComponent(resolveLater)}`);
}
