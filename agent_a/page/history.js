// Turns the agent's running totals into rates. Times are seconds on the agent's own clock, so a
// late or throttled poll cannot bend a rate.

/**
 * @import { Status, Totals } from "./api.js"
 * @typedef {{time: number, totals: Map<string, Totals>}} Sample
 * @typedef {object} Figures What a mode did in a stretch of time. NaN is a figure it cannot show.
 * @property {number} from
 * @property {number} to
 * @property {number} calls How many started.
 * @property {number} first First attempts a second.
 * @property {number} requests Attempts a second.
 * @property {number} success The share of the calls that ended.
 * @property {number} amplification Attempts for each call that started.
 */

export const SPAN_SECONDS = 40;
export const RECENT_SECONDS = 3;
const MOST_SKEW_SECONDS = 0.5;

/**
 * @param {string} mode
 * @param {Sample | undefined} early
 * @param {Sample | undefined} late
 * @returns {Figures}
 */
function between(mode, early, late) {
  /** @param {keyof Totals} key */
  const grew = (key) =>
    (late?.totals.get(mode)?.[key] ?? 0) - (early?.totals.get(mode)?.[key] ?? 0);
  const [from, to] = [early?.time ?? 0, late?.time ?? 0];
  const [calls, attempts] = [grew("calls"), grew("first_attempts") + grew("retries")];
  return {
    from,
    to,
    calls,
    first: grew("first_attempts") / (to - from) || 0,
    requests: attempts / (to - from) || 0,
    success: grew("succeeded") / (grew("succeeded") + grew("failed")),
    amplification: calls > 0 ? attempts / calls : NaN,
  };
}

export class History {
  /** @type {Sample[]} */
  #samples = [];
  /** @type {Sample | undefined} */
  #mark;
  /** What takes the page's own clock to the agent's. */
  #skew = 0;

  get now() {
    return this.#samples.at(-1)?.time ?? 0;
  }

  /** The agent's time at this very moment, for answers that carry none. */
  get clock() {
    return performance.now() / 1000 + this.#skew;
  }

  /** @param {Status} status */
  add(status) {
    const time = status.uptime_ms / 1000;
    // Following every answer would add its delay to the rates.
    if (Math.abs(time - this.clock) > MOST_SKEW_SECONDS) this.#skew += time - this.clock;
    const totals = new Map(status.modes.map((mode) => [mode.name, mode.totals]));
    const last = [...(this.#samples.at(-1)?.totals ?? [])];
    const shrank = last.some(([mode, { calls }]) => (totals.get(mode)?.calls ?? 0) < calls);
    const restarted = shrank || time < this.now;
    if (restarted) this.#mark = undefined;
    const kept = this.#samples.filter((old) => !restarted && old.time >= time - SPAN_SECONDS);
    this.#samples = [...kept, { time, totals }];
    this.#mark ??= { time, totals };
  }

  /** Starts `overall` afresh. */
  mark() {
    this.#mark = this.#samples.at(-1);
  }

  /**
   * For each sample, the figures since the one that is `width` samples before it.
   * @param {string} mode
   * @param {number} width
   */
  series(mode, width) {
    const before = (/** @type {number} */ index) => this.#samples[Math.max(0, index + 1 - width)];
    return this.#samples.slice(1).map((sample, index) => between(mode, before(index), sample));
  }

  /** @param {string} mode */
  recent(mode) {
    const earlier = this.#samples.findLast((old) => old.time <= this.now - RECENT_SECONDS);
    return between(mode, earlier ?? this.#samples[0], this.#samples.at(-1));
  }

  /** @param {string} mode */
  overall(mode) {
    return between(mode, this.#mark, this.#samples.at(-1));
  }
}
