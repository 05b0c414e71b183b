// Loads the installed extensions with pi's own loader, and takes the steps on standard input.
import { readFileSync } from "node:fs";

const [pi, agentFolder] = process.argv.slice(2);
const { discoverAndLoadExtensions } = await import(`${pi}/dist/core/extensions/loader.js`);
const context = { cwd: process.cwd() };
const { extensions, errors } = await discoverAndLoadExtensions([], context.cwd, agentFolder);
if (errors.length) throw new Error(JSON.stringify(errors));
const [{ tools, handlers }] = extensions;

async function take(name, given) {
  if (name === "turn") return (await handlers.get("before_agent_start")[0](given, context))?.message.content;
  const result = await tools.get(name).definition.execute("call", given, undefined, undefined, context);
  return result.content[0].text;
}

const results = [];
for (const [name, given] of JSON.parse(readFileSync(0, "utf8"))) {
  results.push(await take(name, given).catch((error) => ({ error: error.message })));
}
console.log(JSON.stringify(results));
