// agent_a's routes. Paths are relative, so the page also works under a proxy's prefix.

/**
 * @typedef {Record<"calls" | "succeeded" | "failed" | "first_attempts" | "retries", number>} Totals
 * @typedef {{modes: string[], rate: number, remaining_ms: number}} Steady
 * @typedef {{uptime_ms: number, steady: Steady | null, modes: {name: string, totals: Totals}[]}} Status
 * @typedef {{failure_rate: number, capacity?: number | null}} Faults
 * @typedef {Record<"requests" | "retries" | "queue_depth", number>} ServiceTotals
 * @typedef {object} ServiceStatus
 * @property {string} name
 * @property {number | null} workers
 * @property {number | null} capacity
 * @property {string[]} calls
 * @property {Record<string, ServiceTotals>} [lanes]
 * @property {string} [error] Why it has no lanes.
 * @typedef {string | undefined} Target A service's name, where there are several.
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

/** @type {() => Promise<{services: ServiceStatus[]}>} The list is empty if there is one backend. */
export const services = () => send("GET", "services");

/**
 * @param {string} route
 * @param {Target} service
 * @param {Record<string, string>} [params]
 */
function control(route, service, params = {}) {
  const query = `${new URLSearchParams(service === undefined ? params : { ...params, service })}`;
  return query ? `${route}?${query}` : route;
}

/** @type {(service: Target) => Promise<Faults>} */
export const faults = (service) => send("GET", control("faults", service));

/** @type {(service: Target, seconds: number) => Promise<unknown>} */
export const outage = (service, seconds) =>
  send("POST", control("outage", service, { duration: `${seconds}s` }));

/** @type {(service: Target, seconds: number, factor: number) => Promise<unknown>} */
export const slowDown = (service, seconds, factor) =>
  send("POST", control("slowdown", service, { duration: `${seconds}s`, factor: `${factor}` }));

/**
 * Changes one setting, if it differs. `PUT` replaces them all, so the rest are read first.
 * @template {keyof Faults} K
 * @param {Target} service
 * @param {K} key
 * @param {Faults[K]} value
 * @returns {Promise<Faults>}
 */
export async function setFault(service, key, value) {
  const current = await faults(service);
  if ((current[key] ?? null) === value) return current;
  return send("PUT", control("faults", service), { ...current, [key]: value });
}
