// One service's row: whom it calls, and its load and queue under each mode.

import { Chart, roundUp } from "./chart.js";
import { find, say, whole } from "./dom.js";
import { RECENT_SECONDS, SPAN_SECONDS } from "./history.js";

/**
 * @import { ServiceStatus, ServiceTotals } from "./api.js"
 * @import { Disturbance } from "./chart.js"
 * @typedef {{time: number, lanes: Map<string, ServiceTotals>}} Sample
 * @typedef {{from: number, to: number, requests: number, first: number, queue: number}} Load
 */

/** Callers or callees beyond this many are only counted. */
const MOST_NAMES = 6;

/** @param {string[]} names */
function list(names) {
  const more = names.length - MOST_NAMES;
  return names.slice(0, MOST_NAMES).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/**
 * @param {string} mode
 * @param {Sample | undefined} early
 * @param {Sample | undefined} late
 * @returns {Load | undefined} Nothing if the service did not answer, or has started again.
 */
function between(mode, early, late) {
  const [before, after] = [early?.lanes.get(mode), late?.lanes.get(mode)];
  if (!(early && late && before && after) || after.requests < before.requests) return undefined;
  const rate = (/** @type {"requests" | "retries"} */ key) =>
    (after[key] - before[key]) / (late.time - early.time) || 0;
  const requests = rate("requests");
  const first = requests - rate("retries");
  return { from: early.time, to: late.time, requests, first, queue: after.queue_depth };
}

/** @param {string} id */
const copy = (id) => document.importNode(find(id, HTMLTemplateElement).content, true);

export class Service {
  /** @type {Sample[]} */
  #samples = [];
  /** @type {Map<string, HTMLElement>} */
  #cells = new Map();
  /** 0 if it has no limit. */
  #capacity = 0;

  /**
   * @param {ServiceStatus} service
   * @param {string[]} callers
   */
  constructor({ name, calls }, callers) {
    this.name = name;
    this.row = find(".service", HTMLElement, copy("#service-row"));
    this.row.ariaLabel = name;
    this.#say("h2", name);
    const from = callers.length > 0 ? `Called by ${list(callers)}.` : "Called by clients.";
    this.#say(".calls", calls.length > 0 ? `${from} Calls ${list(calls)}.` : from);
  }

  /**
   * @param {number} time
   * @param {ServiceStatus} status
   */
  add(time, { lanes, workers, capacity, error }) {
    const kept = this.#samples.filter((old) => old.time >= time - SPAN_SECONDS && old.time < time);
    this.#samples = [...kept, { time, lanes: new Map(Object.entries(lanes ?? {})) }];
    this.#capacity = capacity ?? 0;
    const room = capacity ? `Room for ${whole(capacity)} requests a second` : "No limit on load";
    const staff = workers === 1 ? ", with 1 worker" : `, with ${workers} workers`;
    this.#say(".room", `${room}${workers ? staff : ""}.`);
    this.#say(".problem", error ?? "");
  }

  /**
   * The modes share the row's axes, so that they can be compared by eye.
   * @param {string[]} modes
   * @param {{now: number, disturbances: Disturbance[]}} time
   */
  draw(modes, time) {
    const cells = find(".cells", HTMLElement, this.row);
    const wanted = modes.map((mode) => this.#cell(mode));
    const isShown = (/** @type {Element} */ cell, /** @type {number} */ at) =>
      cells.children[at] === cell;
    if (cells.children.length !== wanted.length || !wanted.every(isShown)) {
      cells.replaceChildren(...wanted);
    }

    const all = modes.flatMap((mode) => this.#series(mode));
    const topRequests = roundUp(Math.max(20, this.#capacity * 1.1, ...all.map((b) => b.requests)));
    const topQueue = roundUp(Math.max(10, ...all.map((bin) => bin.queue)));
    const last = this.#samples.at(-1);
    const earlier = this.#samples.findLast((old) => old.time <= (last?.time ?? 0) - RECENT_SECONDS);
    for (const mode of modes) {
      const [cell, series] = [this.#cell(mode), this.#series(mode)];
      const recent = between(mode, earlier ?? this.#samples[0], last);
      const figure = find("b.requests", HTMLElement, cell);
      const isOver = this.#capacity > 0 && (recent?.requests ?? 0) > this.#capacity;
      say(figure, recent ? whole(recent.requests) : "–");
      say(find(".state", HTMLElement, cell), isOver ? "Overloaded" : "");
      say(find("b.queue", HTMLElement, cell), recent ? whole(recent.queue) : "–");

      /** @type {(name: string, top: number) => Chart} */
      const chart = (name, top) =>
        new Chart(find(`svg.${name}`, SVGSVGElement, cell), time, top, String);
      const requests = chart("requests", topRequests);
      requests.bars("retries", series, (bin) => bin.requests);
      requests.bars("first", series, (bin) => bin.first);
      if (this.#capacity) requests.level("limit", this.#capacity);
      chart("queue", topQueue).bars("waiting", series, (bin) => bin.queue);
    }
  }

  /** @param {string} mode */
  #series(mode) {
    return this.#samples.flatMap((late, at) => between(mode, this.#samples[at - 1], late) ?? []);
  }

  /** @param {string} mode */
  #cell(mode) {
    const cell = this.#cells.get(mode) ?? find(".cell", HTMLElement, copy("#service-cell"));
    cell.ariaLabel = mode;
    say(find(".mode", HTMLElement, cell), mode);
    this.#cells.set(mode, cell);
    return cell;
  }

  /**
   * @param {string} selector
   * @param {string} text
   */
  #say(selector, text) {
    say(find(selector, HTMLElement, this.row), text);
  }
}
