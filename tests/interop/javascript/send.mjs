// Sends every case to the service in each mode that the JavaScript SDK can send.
import { readFileSync } from "node:fs";
import { CloudEvent, HTTP } from "cloudevents";

const { CASES, EVENT_TIME, WOLFRAM_TOKEN, WOLFRAM_URL } = process.env;

for (const mode of ["binary", "structured"]) {
  for (const { name, json, text, base64, extensions, ...attributes } of JSON.parse(readFileSync(CASES, "utf8"))) {
    const data = json ?? text ?? (base64 && Buffer.from(base64, "base64"));
    const required = { id: `javascript-${mode}-${name}`, source: "/interop", type: "com.example.interop" };
    const { headers, body } = HTTP[mode](new CloudEvent({ ...required, time: EVENT_TIME, ...attributes, ...extensions, data }));
    const request = { method: "POST", headers: { ...headers, authorization: `Bearer ${WOLFRAM_TOKEN}` }, body };
    const response = await fetch(`${WOLFRAM_URL}/v1/events`, request);
    if (response.status !== 200) throw new Error(`${required.id}: ${await response.text()}`);
  }
}
