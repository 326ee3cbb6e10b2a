// agent_a's routes. Paths are relative, so the page also works under a proxy's prefix.

/**
 * @typedef {Record<"calls" | "succeeded" | "failed" | "first_attempts" | "retries", number>} Totals
 * @typedef {{modes: string[], rate: number, remaining_ms: number}} Steady
 * @typedef {{uptime_ms: number, steady: Steady | null, modes: {name: string, totals: Totals}[]}} Status
 * @typedef {{failure_rate: number, capacity?: number | null}} Faults
 */

const PATIENCE_MS = 10_000;

/** An answer with an error status. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Kept in memory only, so it goes when the page does. */
let authorization = "";

/** @param {string} token */
export function useToken(token) {
  // A header holds bytes, one for each character.
  const bytes = new TextEncoder().encode(token);
  authorization = `Bearer ${String.fromCharCode(...bytes)}`;
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
async function send(method, path, body) {
  const response = await fetch(path, {
    method,
    headers: authorization ? { authorization } : {},
    body: body ? JSON.stringify(body) : null,
    cache: "no-store",
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("agent_a does not answer. Is it still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(response.status, answer.error);
  return answer;
}

/** @type {() => Promise<Status>} */
export const status = () => send("GET", "load");

/** @type {(order: {modes: string[], rate?: number, duration?: string, count?: number}) => Promise<Status>} */
export const startLoad = (order) => send("POST", "load", order);

/** @type {() => Promise<Status>} */
export const stopLoad = () => send("DELETE", "load");

/** @type {() => Promise<Faults>} */
export const faults = () => send("GET", "faults");

/** @type {(seconds: number) => Promise<unknown>} */
export const outage = (seconds) => send("POST", `outage?duration=${seconds}s`);

/** @type {(seconds: number, factor: number) => Promise<unknown>} */
export const slowDown = (seconds, factor) =>
  send("POST", `slowdown?duration=${seconds}s&factor=${factor}`);

/**
 * Changes one setting, if it differs. `PUT` replaces them all, so the rest are read first.
 * @template {keyof Faults} K
 * @param {K} key
 * @param {Faults[K]} value
 * @returns {Promise<Faults>}
 */
export async function setFault(key, value) {
  const current = await faults();
  if ((current[key] ?? null) === value) return current;
  return send("PUT", "faults", { ...current, [key]: value });
}
