// Makes the posts of libraries.py with Node's fetch.

import { subscribe } from "node:diagnostics_channel";
import { createReadStream, readFileSync } from "node:fs";
import { json } from "node:stream/consumers";

let connections = 0;
subscribe("undici:client:connected", () => connections++);

for (const { url, headers, file, chunked } of await json(process.stdin)) {
  connections = 0;
  const body = chunked ? createReadStream(file) : readFileSync(file);
  try {
    const response = await fetch(url, { method: "POST", headers, body, duplex: "half", signal: AbortSignal.timeout(30_000) });
    console.log(JSON.stringify([response.status, connections, await response.text()]));
  } catch (error) {
    console.log(JSON.stringify([0, connections, String(error.cause ?? error)]));
  }
}
