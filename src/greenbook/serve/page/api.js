// The server's HTTP API. Paths are relative, so that the page works wherever it is mounted.
import { make } from "./dom.js";
import { askForToken, storedToken } from "./token.js";

const UNREACHABLE = "The server cannot be reached. Check that it is running, and try again.";

export class HttpError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {{method?: string, body?: object, signal?: AbortSignal}} [options]
 * @returns {Promise<Response>}
 */
export async function request(path, options = {}) {
  const { body, signal, method = body ? "POST" : "GET" } = options;
  const token = storedToken();
  const headers = new Headers(body && { "Content-Type": "application/json" });
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const sent = { method, headers, signal, body: JSON.stringify(body) };
  const response = await fetch(path, sent).catch(() => Promise.reject(new Error(UNREACHABLE)));
  if (response.ok) return response;
  if (response.status === 401 && response.headers.get("WWW-Authenticate")?.startsWith("Bearer")) {
    if (token === storedToken()) await askForToken();
    return request(path, options);
  }
  const said = await response.json().catch(() => null);
  const fallback = `The server answered with the status ${response.status}. Try again later.`;
  throw new HttpError(response.status, said?.error?.message ?? fallback);
}

/** @param {string} path @param {Record<string, string | number>} [query] */
export async function read(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return (await request(search.size ? `${path}?${search}` : path)).json();
}

/** @param {string} id */
export function chatPath(id) {
  return `chats/${encodeURIComponent(id)}`;
}

/** @param {string} text @returns {Promise<string>} */
export async function rendered(text) {
  return (await (await request("markdown", { body: { text } })).json()).html;
}

/**
 * A plain link could not carry the token, except in its URL.
 * @param {string} path
 */
export async function download(path) {
  const response = await request(path);
  const name = response.headers.get("Content-Disposition")?.match(/filename="(.+?)"/)?.[1] ?? "";
  // With its own type, a model's HTML could be opened as a page of this origin.
  const file = new Blob([await response.blob()], { type: "application/octet-stream" });
  const href = URL.createObjectURL(file);
  Object.assign(make("a", ""), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** `crypto.randomUUID` is missing from a page that came over plain HTTP. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {string} text @param {File[]} files */
export async function userMessage(text, files) {
  const parts = await Promise.all(files.map(filePart));
  return { id: newId(), role: "user", content: [{ type: "text", text }, ...parts] };
}

/** @param {File} file */
async function filePart(file) {
  const reader = new FileReader();
  reader.readAsDataURL(file);
  await new Promise((resolve) => reader.onloadend = resolve);
  if (reader.error) throw new Error(`${file.name} cannot be read. Remove it, or attach it again.`);
  const value = String(reader.result).split(",")[1] ?? "";
  return {
    type: file.type.startsWith("image/") ? "image" : "document",
    source: { type: "data", value, mimeType: file.type || "application/octet-stream" },
    metadata: { filename: file.name },
  };
}

/**
 * Runs one turn over AG-UI.
 * @param {string} threadId
 * @param {{messages?: object[], resume?: object[]}} input
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<import("./types.d.ts").RunEvent>}
 */
export async function* run(threadId, input, signal) {
  const unused = { state: {}, tools: [], context: [], messages: [] };
  const body = { ...unused, threadId, runId: newId(), forwardedProps: { tables: false }, ...input };
  const response = await request("ag-ui", { body, signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const chunk = await reader?.read().catch(() => null);
    if (!chunk || chunk.done) throw new Error("The connection to the server was lost.");
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const event = JSON.parse(line.slice("data:".length));
      if (event.type === "RUN_ERROR") throw new Error(event.message);
      if (event.type === "RUN_FINISHED") return;
      yield event;
    }
  }
}
