// An agent in Node 18 or later, which uses a gateway's memory over HTTP. It needs no packages.
//
//   memhost serve &
//   export MEMHOST_URL=http://127.0.0.1:8420 MEMHOST_TOKEN=$(memhost token create --runtime node)
//   node examples/node_client.mjs "Which port?"
//
// It also needs MODEL_URL and MODEL, as tool_loop.py does.

import { randomUUID } from "node:crypto";

const { MEMHOST_URL, MEMHOST_TOKEN, MODEL_URL, MODEL, MODEL_KEY = "none" } = process.env;

async function post(url, token, body, headers = {}) {
  const response = await fetch(url, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(120_000),
  });
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
  return response.json();
}

// Every operation is one POST. The gateway's /openapi.json describes them all.
function memory(operation, request) {
  const url = `${MEMHOST_URL}/v1/workspaces/default/${operation}`;
  return post(url, MEMHOST_TOKEN, request, { "Memhost-Worker": "assistant" });
}

async function main(task) {
  const known = await memory("recall.context", { query: task, token_budget: 2000 });
  const messages = [
    { role: "system", content: `You share a memory with your team.\n${known.text}` },
    { role: "user", content: task },
  ];
  const request = { model: MODEL, max_tokens: 1000, messages };
  const reply = await post(`${MODEL_URL}/chat/completions`, MODEL_KEY, request);
  const answer = reply.choices[0].message.content;
  // If you retry this, keep the key, so that the turn is stored once.
  const turn = { idempotency_key: randomUUID(), user: task, assistant: answer };
  await memory("interaction.record", turn);
  console.log(answer);
}

main(process.argv[2]).catch((error) => {
  console.error(error.message, error.cause?.message ?? "");
  process.exitCode = 1;
});
