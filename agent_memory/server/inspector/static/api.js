// Calls the server, in the namespace and as the agent that the URL names.

import { place, queryOf } from "./place.js";

const SESSION = "agent-memory-session";

let heldToken = null; // Only for a store that cannot record a session. It goes with the page.
let reads = new AbortController();

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Drops the answers that the last view still waits for. */
export function abandonReads() {
  reads.abort();
  reads = new AbortController();
}

const scoped = (params) => ({ entity_id: place().params.ns, agent_id: place().params.agent, ...params });

export const get = (path, params) => getUnscoped(path, scoped(params));
export const getUnscoped = (path, params) => request("GET", path, { params, signal: reads.signal });
export const post = (path, body, params) => request("POST", path, { params: scoped(params), body });

export const isSignedIn = () => Boolean(heldToken ?? localStorage.getItem(SESSION));

/** Trades a ticket or a token for a session, so that the browser stores neither. */
export async function signIn(bearer) {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  const secret = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  try {
    await request("PUT", "session", { body: { secret }, bearer });
    localStorage.setItem(SESSION, secret);
  } catch (error) {
    if (error.status !== 503) throw error;
    heldToken = bearer;
  }
}

export async function signOut() {
  try {
    await request("DELETE", "session", {});
  } finally {
    forgetSession();
  }
}

export function forgetSession() {
  heldToken = null;
  localStorage.removeItem(SESSION);
}

async function request(method, path, { params = {}, body, signal, bearer }) {
  const headers = {
    Authorization: `Bearer ${bearer ?? heldToken ?? localStorage.getItem(SESSION)}`,
    "Content-Type": "application/json",
  };
  const options = { method, headers, signal, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(`../api/v1/${path}?${queryOf(params)}`, options).catch((error) => {
    throw signal?.aborted ? error : new ApiError(0, "The server does not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw new ApiError(response.status, error);
}
