// One mode's card: its state in a word, its figures and its charts.

import { Chart } from "./chart.js";
import { find, say, whole } from "./dom.js";

/**
 * @import { Disturbance } from "./chart.js"
 * @import { Figures, History } from "./history.js"
 * @typedef {object} Frame What all lanes share, so that they can be compared by eye.
 * @property {number} now
 * @property {Disturbance[]} disturbances
 * @property {number} capacity 0 if it is not known.
 * @property {number} topRequests
 * @property {number} topAmplification
 */

/** A ratio needs more calls than one poll brings, or it jumps about. */
export const RATIO_SAMPLES = 4;

const ABOUT = new Map([
  ["none", "Never retries."],
  ["immediate", "Retries at once."],
  ["exponential", "Waits longer before each retry, with no jitter."],
  ["full-jitter", "Waits a random time, up to the exponential wait."],
  ["equal-jitter", "Waits at least half of the exponential wait."],
  ["decorrelated-jitter", "Draws each wait from the one before."],
  ["token-bucket", "Pays for retries from a quota that successes refill."],
  ["grpc-throttle", "Stops retrying while failures are common."],
  ["ratio-budget", "Holds retries to a share of recent calls."],
  ["istio-budget", "Holds retries to a share of the requests in flight."],
  ["adaptive", "Holds calls back while the backend struggles."],
  ["circuit-breaker", "Fails calls at once for a while after too many have failed."],
  ["bulkhead", "Makes calls wait once a fixed number are in flight."],
  ["hedged", "Sends a second attempt beside a slow one, while its quota lasts."],
  ["cooperative", "Is adaptive, with a shield that sheds load at each service."],
  ["dirb", "Has its budget retuned by a learned model."],
]);

/** @type {(value: number, format: (value: number) => string) => string} */
const orDash = (value, format) => (Number.isNaN(value) ? "–" : format(value));
/** @type {(share: number) => string} */
const percent = (share) => orDash(share, (known) => `${Math.round(known * 100)}%`);
/** @type {(factor: number) => string} */
const times = (factor) => orDash(factor, (known) => `${known.toFixed(1)}×`);

/**
 * @param {Figures} recent
 * @returns {[word: string, tone: "" | "good" | "bad"]}
 */
function state({ calls, requests, success, amplification }) {
  if (success >= 0.5) return ["Serving", "good"];
  if (amplification >= 2) return ["Retry storm", "bad"];
  if (success < 0.5) return ["Failing", "bad"];
  return [requests > 0 || calls > 0 ? "Waiting" : "Idle", ""];
}

export class Lane {
  /** @param {string} mode */
  constructor(mode) {
    const template = document.importNode(find("#lane", HTMLTemplateElement).content, true);
    this.mode = mode;
    this.card = find(".lane", HTMLElement, template);
    this.card.ariaLabel = mode;
    this.#say("h2", mode);
    this.#say(".about", ABOUT.get(mode) ?? "Retries by its own settings.");
  }

  /**
   * @param {History} history
   * @param {Frame} frame
   */
  draw(history, frame) {
    const [recent, all] = [history.recent(this.mode), history.overall(this.mode)];
    const [word, tone] = state(recent);
    this.#say(".state", word);
    find(".state", HTMLElement, this.card).dataset.tone = tone;
    this.#say("b.requests", whole(recent.requests));
    this.#say("b.success", percent(recent.success));
    this.#say("b.amplification", times(recent.amplification));
    const outcome = `${percent(all.success)} succeeded, ${times(all.amplification)}`;
    this.#say(".totals", all.calls ? `${whole(all.calls)} calls: ${outcome}` : "No calls yet.");

    /** @type {(name: string, top: number, label: (value: number) => string) => Chart} */
    const chart = (name, top, label) =>
      new Chart(find(`svg.${name}`, SVGSVGElement, this.card), frame, top, label);
    const [fine, smooth] = [history.series(this.mode, 1), history.series(this.mode, RATIO_SAMPLES)];
    const requests = chart("requests", frame.topRequests, String);
    requests.bars("retries", fine, (bin) => bin.requests);
    requests.bars("first", fine, (bin) => bin.first);
    if (frame.capacity) requests.level("limit", frame.capacity);
    chart("success", 1, percent).line(smooth, (bin) => bin.success);
    const amplification = chart("amplification", frame.topAmplification, (value) => `${value}×`);
    amplification.line(smooth, (bin) => bin.amplification);
  }

  /**
   * @param {string} selector
   * @param {string} text
   */
  #say(selector, text) {
    say(find(selector, HTMLElement, this.card), text);
  }
}
