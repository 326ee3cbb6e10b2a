// One small chart of the recent past.

import { SPAN_SECONDS } from "./history.js";

/**
 * @import { Figures } from "./history.js"
 * @typedef {{kind: "slow" | "outage", from: number, to: number, service: string | undefined}} Disturbance
 * @typedef {(figures: Figures) => number} Measure
 */

const MARGIN = { left: 38, top: 6, bottom: 6 };

/**
 * The top of an axis that holds `value`, and whose half is a round number too.
 * @param {number} value
 */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** Making one clears `svg` and draws the axes. Later marks lie over earlier ones. */
export class Chart {
  /**
   * @param {SVGSVGElement} svg
   * @param {{now: number, disturbances: Disturbance[]}} time
   * @param {number} top
   * @param {(value: number) => string} label
   */
  constructor(svg, { now, disturbances }, top, label) {
    const { width, height } = svg.getBoundingClientRect();
    const [across, up] = [width - MARGIN.left, height - MARGIN.top - MARGIN.bottom];
    const within = (/** @type {number} */ share) => Math.min(1, Math.max(0, share));
    this.svg = svg;
    this.x = (/** @type {number} */ time) => width - across * within((now - time) / SPAN_SECONDS);
    this.y = (/** @type {number} */ value) => MARGIN.top + up * (1 - within(value / top));

    svg.replaceChildren();
    for (const { kind, from, to } of disturbances) {
      this.#path(kind, this.#box(from, to, top));
    }
    for (const value of [0, top / 2, top]) {
      this.level("grid", value);
      const place = { x: MARGIN.left - 4, y: this.y(value) + 4, "text-anchor": "end" };
      this.#add("text", place).textContent = label(value);
    }
  }

  /**
   * @param {string} style
   * @param {number} value
   */
  level(style, value) {
    this.#path(style, `M${MARGIN.left},${this.y(value)}H${this.x(Infinity)}`);
  }

  /**
   * @template {{from: number, to: number}} Bin
   * @param {string} style
   * @param {Bin[]} series
   * @param {(bin: Bin) => number} measure
   */
  bars(style, series, measure) {
    this.#path(style, series.map((bin) => this.#box(bin.from, bin.to, measure(bin))).join(""));
  }

  /**
   * A line, broken wherever the measure is unknown.
   * @param {Figures[]} series
   * @param {Measure} measure
   */
  line(series, measure) {
    let [path, joined] = ["", false];
    for (const bin of series) {
      const value = measure(bin);
      const known = !Number.isNaN(value);
      if (known) path += `${joined ? "L" : "M"}${this.x(bin.to)},${this.y(value)}h0`;
      joined = known;
    }
    this.#path("line", path);
  }

  /** @type {(from: number, to: number, value: number) => string} */
  #box = (from, to, value) =>
    `M${this.x(from)},${this.y(0)}V${this.y(value)}H${this.x(to)}V${this.y(0)}Z`;

  /** @type {(style: string, d: string) => Element} */
  #path = (style, d) => this.#add("path", { class: style, d });

  /**
   * @param {string} tag
   * @param {Record<string, string | number>} attributes
   */
  #add(tag, attributes) {
    const element = document.createElementNS(this.svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
    return this.svg.appendChild(element);
  }
}
