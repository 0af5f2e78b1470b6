// The public HTTP API. The token goes in a header and never in a cookie, so no other site can act with it.

const TOKEN = "tsbaseline token";
const PATIENCE_MS = 45_000;

/** `caller` is what `whoami` says, and `lostSince` when the service stopped answering. It sends "change" and "refused". */
export const session = Object.assign(new EventTarget(), { caller: null, lostSince: null, clockAhead: 0 });
export const mayChange = () => session.caller?.scope === "admin";
export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function keepToken(text, remember) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN);
  if (text) (remember ? localStorage : sessionStorage).setItem(TOKEN, text);
}

/** `status` is 0 when there was no answer. `details` is the answer's body. */
export class ApiError extends Error {
  constructor(status, message, details = {}) {
    super(message);
    Object.assign(this, { status, details });
  }
}

function noteReached(reached) {
  if (reached === !session.lostSince) return;
  session.lostSince = reached ? null : Date.now();
  session.dispatchEvent(new Event("change"));
}

export function queryText(query = {}) {
  const pairs = Object.entries(query).flatMap(([key, values]) => [values].flat().map((value) => [key, value]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "" && value !== false));
  return text.size ? `?${text}` : "";
}

/** Parsed JSON, or with `accept` a Blob of that type. */
export async function request(method, path, { query, body, signal, accept } = {}) {
  const headers = { Authorization: `Bearer ${token()}`, Accept: accept ?? "application/json" };
  if (body !== undefined) headers["Content-Type"] = "application/json";
  const limit = AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]);
  let response, content;
  try {
    response = await fetch(`api/v1/${path}${queryText(query)}`, { method, headers, body: JSON.stringify(body), signal: limit });
    content = await (accept && response.ok ? response.blob() : response.text());
  } catch (error) {
    if (signal?.aborted) throw error;
    noteReached(false);
    throw new ApiError(0, "The service does not answer.");
  }
  // A proxy in front answers for a service that is gone.
  const isOurs = response.ok || response.headers.get("Content-Type")?.includes("json");
  noteReached(Boolean(isOurs));
  if (!isOurs) throw new ApiError(0, `The service does not answer (HTTP ${response.status}).`);
  if (response.status === 401) session.dispatchEvent(new Event("refused"));
  if (content instanceof Blob) return content;
  const parsed = content ? JSON.parse(content) : null;
  if (!response.ok) throw new ApiError(response.status, parsed?.error ?? response.statusText, parsed ?? {});
  return parsed;
}

export const get = (path, query, signal) => request("GET", path, { query, signal });
export const post = (path, body, signal) => request("POST", path, { body, signal });
