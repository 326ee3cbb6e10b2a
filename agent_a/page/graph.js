// A scenario with several services: which one the fault controls act on, and a row for each.

import { find, say } from "./dom.js";
import { Service } from "./service.js";

/**
 * @import { ServiceStatus } from "./api.js"
 * @import { Disturbance } from "./chart.js"
 */

/** A larger graph is shown this many services at a time, with the chosen one among them. */
const MOST_ROWS = 10;

export class Graph {
  picker = find("#service", HTMLSelectElement);
  /** @type {Map<number, Service>} By their place in the scenario. */
  #rows = new Map();
  #services;

  /**
   * Making one turns the page from one backend to these services.
   * @param {ServiceStatus[]} services
   */
  constructor(services) {
    this.#services = services;
    this.picker.replaceChildren(...services.map(({ name }) => new Option(name, name)));
    // The one with the least room is where a fault shows most.
    const room = services.map(({ capacity }) => capacity ?? Infinity);
    this.picker.selectedIndex = room.lastIndexOf(Math.min(...room));
    this.picker.addEventListener("change", () => this.#showRows());
    for (const element of document.querySelectorAll("[data-for]")) {
      if (element instanceof HTMLElement) element.hidden = element.dataset.for !== "graph";
    }
    this.#showRows();
  }

  /**
   * @param {number} time
   * @param {ServiceStatus[]} services
   */
  add(time, services) {
    for (const [place, row] of this.#rows) {
      const status = services[place];
      if (status?.name === row.name) row.add(time, status);
    }
  }

  /**
   * @param {string[]} modes
   * @param {{now: number, disturbances: Disturbance[]}} time
   */
  draw(modes, { now, disturbances }) {
    for (const row of this.#rows.values()) {
      const own = disturbances.filter(({ service }) => service === row.name);
      row.draw(modes, { now, disturbances: own });
    }
  }

  #showRows() {
    const chosen = this.picker.selectedIndex;
    if (this.#rows.has(chosen)) return;
    const first = chosen - (chosen % MOST_ROWS);
    const shown = this.#services.slice(first, first + MOST_ROWS);
    this.#rows.clear();
    for (const [offset, service] of shown.entries()) {
      const callers = this.#services.filter(({ calls }) => calls.includes(service.name));
      const names = callers.map(({ name }) => name);
      this.#rows.set(first + offset, new Service(service, names));
    }
    const rows = [...this.#rows.values()].map(({ row }) => row);
    find("#services", HTMLElement).replaceChildren(...rows);
    const count = this.#services.length;
    const part = `Services ${first + 1} to ${first + shown.length} of ${count}.`;
    const advice = count > MOST_ROWS ? `${part} Choose a service above to see others.` : "";
    say(find("#services-text", HTMLElement), advice);
  }
}
