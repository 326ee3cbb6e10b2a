// Wires the controls to the agent, and redraws the lanes after each poll.

import * as api from "./api.js";
import { roundUp } from "./chart.js";
import { find, say } from "./dom.js";
import { Graph } from "./graph.js";
import { History, SPAN_SECONDS } from "./history.js";
import { Lane, RATIO_SAMPLES } from "./lane.js";

/** @import { Disturbance } from "./chart.js" */

const FIRST_LOAD = {
  modes: ["none", "exponential", "full-jitter", "token-bucket", "adaptive"],
  rate: 100,
};
/** Retries multiply at each layer, and a machine that they swamp fails every mode alike. */
const FIRST_GRAPH_LOAD = { modes: ["none", "full-jitter", "adaptive"], rate: 40 };
/** The statuses with which agent_a says that it cannot pass a control on. */
const NO_CONTROLS = [409, 502];
const POLL_MS = 500;
const LOAD_SECONDS = 120;
const BURST_CALLS = 300;
const OUTAGE_SECONDS = 10;
const SLOW_SECONDS = 5;
const SLOW_FACTOR = 10;
/** As a load ends, its last retries are set against almost no new calls. The axis ignores that. */
const TOP_AMPLIFICATION = { least: 2, most: 6 };

const rate = find("#rate", HTMLInputElement);
const failureRate = find("#failure-rate", HTMLInputElement);
const capacity = find("#capacity", HTMLSelectElement);
const unlock = find("#unlock", HTMLFormElement);
const token = find("#token", HTMLInputElement);
const text = (/** @type {string} */ id) => find(`#${id}`, HTMLElement);

const history = new History();
/** @type {Map<HTMLInputElement, Lane>} */
const choices = new Map();
/** @type {Disturbance[]} */
let disturbances = [];
/** @type {api.Steady | null} */
let steady = null;
/** @type {api.Faults | null} Null while agent_b's settings cannot be read. */
let faults = null;
/** Actions run one after another, so that the last one taken is the one that holds. */
let actions = Promise.resolve();
let [actionsTaken, actionsDone] = [0, 0];
/** @type {(() => void) | undefined} */
let afterUnlock;
/** @type {Graph | null | undefined} Null if there is one backend, and undefined until agent_a says. */
let graph;

const target = () => graph?.picker.value;
const chosen = () => [...choices].filter(([box]) => box.checked).map(([, lane]) => lane);
const modes = () => chosen().map((lane) => lane.mode);
const explain = (/** @type {unknown} */ error) => (error instanceof Error ? error.message : "");

/**
 * Runs what the visitor asked for. If it needs the token, it is run again once that is given.
 * @param {() => Promise<unknown>} action
 */
function act(action) {
  actionsTaken += 1;
  const control = document.activeElement;
  actions = actions.then(async () => {
    try {
      await action();
      say(text("refusal"), "");
    } catch (error) {
      if (error instanceof api.Refusal && error.status === 401) askForToken(action, control);
      else say(text("refusal"), `That did not work: ${explain(error)}`);
    }
    actionsDone += 1;
  });
}

/**
 * @param {() => Promise<unknown>} action
 * @param {Element | null} control Where the keyboard goes back to.
 */
function askForToken(action, control) {
  const why = token.value ? "That token was refused." : "These controls need the ADMIN_TOKEN.";
  say(text("refusal"), why);
  unlock.hidden = false;
  token.focus();
  token.select();
  afterUnlock = () => {
    if (control instanceof HTMLElement) control.focus();
    act(action);
  };
}

/** Reads how each service is doing. The first answer tells whether there are several. */
async function survey() {
  const time = history.clock;
  const { services } = await api.services();
  if (graph === undefined && services.length > 0) {
    graph = new Graph(services);
    graph.picker.addEventListener("change", forgetFaults);
    forgetFaults();
  }
  graph ??= null;
  graph?.add(time, services);
}

/** The next poll fills the controls in with the chosen service's own settings. */
function forgetFaults() {
  faults = null;
  capacity.value = "";
}

/**
 * @template {keyof api.Faults} K
 * @param {api.Target} service
 * @param {K} key
 * @param {api.Faults[K]} value
 */
async function setFault(service, key, value) {
  const changed = await api.setFault(service, key, value);
  if (service === target()) faults = changed;
}

/**
 * @param {api.Target} service
 * @param {string} choice
 */
async function applyCapacity(service, choice) {
  try {
    await setFault(service, "capacity", Number(choice) || null);
  } catch (error) {
    // A target that is down, or is no agent_b, can still be called.
    if (!(error instanceof api.Refusal && NO_CONTROLS.includes(error.status))) throw error;
  }
}

/** @param {{rate: number, duration: string} | {count: number}} order */
async function load(order) {
  if (graph === undefined) await survey();
  // One backend's capacity is not set until there is load to feel it, so that looking changes
  // nothing. Services have their scenario's.
  if (!graph) await applyCapacity(undefined, capacity.value);
  if (!steady) history.mark();
  steady = (await api.startLoad({ modes: modes(), ...order })).steady;
}

async function stop() {
  steady = (await api.stopLoad()).steady;
}

/** Brings a running load into line with the controls, without putting off its end. */
function adjustLoad() {
  const calls = rate.valueAsNumber;
  act(async () => {
    if (!steady) return;
    if (modes().length === 0) await stop();
    else await load({ rate: calls, duration: `${Math.max(1, steady.remaining_ms)}ms` });
  });
}

/**
 * @param {api.Target} service
 * @param {Disturbance["kind"]} kind
 * @param {number} seconds
 */
async function shade(service, kind, seconds) {
  const from = (await api.status()).uptime_ms / 1000;
  const open = disturbances.find(
    (other) => other.service === service && other.kind === kind && other.to > from,
  );
  if (open) open.to = from + seconds;
  else disturbances.push({ service, kind, from, to: from + seconds });
}

/** @param {api.Status} status */
async function offerModes(status) {
  const isGraph = (await api.services()).services.length > 0;
  const first = status.steady ?? (isGraph ? FIRST_GRAPH_LOAD : FIRST_LOAD);
  for (const { name } of status.modes) {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", value: name });
    box.checked = first.modes.includes(name);
    const label = document.createElement("label");
    label.append(box, name);
    text("modes").append(label);
    choices.set(box, new Lane(name));
  }
  rate.valueAsNumber = first.rate;
  showLanes();
}

function showLanes() {
  text("lanes").replaceChildren(...chosen().map((lane) => lane.card));
  draw();
}

function drawSliders() {
  say(text("rate-text"), rate.value);
  say(text("failure-rate-text"), `${failureRate.value}%`);
  failureRate.ariaValueText = `${failureRate.value}%`;
}

function draw() {
  drawSliders();
  const left = Math.ceil((steady?.remaining_ms ?? LOAD_SECONDS * 1000) / 1000);
  const subject = steady ? "Running. It stops by itself in" : "A load stops by itself after";
  say(text("load-text"), `${subject} ${left} s.`);

  const { now } = history;
  disturbances = disturbances.filter(
    ({ from, to }) => Math.abs(now - to) < SPAN_SECONDS + to - from,
  );
  /** @type {(key: "requests" | "amplification", width: number) => number[]} */
  const all = (key, width) =>
    modes().flatMap((mode) => history.series(mode, width).map((bin) => bin[key] || 0));
  const limit = graph ? 0 : (faults?.capacity ?? 0);
  const highest = Math.max(TOP_AMPLIFICATION.least, ...all("amplification", RATIO_SAMPLES));
  const frame = {
    now,
    disturbances,
    capacity: limit,
    topRequests: roundUp(Math.max(20, limit * 1.1, ...all("requests", 1))),
    topAmplification: roundUp(Math.min(highest, TOP_AMPLIFICATION.most)),
  };
  for (const lane of chosen()) lane.draw(history, frame);
  graph?.draw(modes(), frame);
}

/**
 * Follows what was changed from elsewhere, such as by curl.
 * @param {api.Faults} current
 */
function showFaults(current) {
  if (current.failure_rate !== faults?.failure_rate) {
    failureRate.valueAsNumber = current.failure_rate * 100;
  }
  if (current.capacity && current.capacity !== faults?.capacity) {
    const value = `${current.capacity}`;
    const offered = [...capacity.options].some((option) => option.value === value);
    if (!offered) capacity.add(new Option(`${value} requests a second`, value));
    capacity.value = value;
  }
  if (graph && !current.capacity && faults?.capacity) capacity.value = "";
  faults = current;
}

/**
 * Repeats `read`. It may keep what it reads only if `isFresh()`: an answer that crossed an action
 * on its way may be from before it.
 * @param {(isFresh: () => boolean) => Promise<void>} read
 */
async function poll(read) {
  const done = actionsDone;
  try {
    await read(() => actionsTaken === done);
  } finally {
    setTimeout(poll, POLL_MS, read);
  }
}

/** What is wrong with each agent, if anything. */
const trouble = { caller: "", backend: "" };

poll(async (isFresh) => {
  try {
    const status = await api.status();
    history.add(status);
    if (isFresh()) steady = status.steady;
    if (choices.size === 0) await offerModes(status);
    trouble.caller = "";
  } catch (error) {
    trouble.caller = explain(error);
  }
  say(text("offline"), trouble.caller || trouble.backend);
  draw();
});

poll(async (isFresh) => {
  try {
    const service = target();
    const current = await api.faults(service);
    if (isFresh() && service === target()) showFaults(current);
    trouble.backend = "";
  } catch (error) {
    faults = null;
    trouble.backend = explain(error);
  }
});

poll(async () => {
  // The first poll above tells of an agent_a that does not answer.
  if (graph !== null) await survey().catch(() => {});
});

/** @type {Record<string, (service: api.Target) => Promise<unknown>>} */
const BUTTONS = {
  start: () => load({ rate: rate.valueAsNumber, duration: `${LOAD_SECONDS}s` }),
  stop,
  burst: () => load({ count: BURST_CALLS }),
  slow: (service) =>
    api
      .slowDown(service, SLOW_SECONDS, SLOW_FACTOR)
      .then(() => shade(service, "slow", SLOW_SECONDS)),
  outage: (service) =>
    api.outage(service, OUTAGE_SECONDS).then(() => shade(service, "outage", OUTAGE_SECONDS)),
};
for (const [id, action] of Object.entries(BUTTONS)) {
  text(id).addEventListener("click", () => act(action.bind(null, target())));
}
text("modes").addEventListener("change", () => {
  showLanes();
  adjustLoad();
});
rate.addEventListener("input", drawSliders);
rate.addEventListener("change", adjustLoad);
capacity.addEventListener("change", () => act(applyCapacity.bind(null, target(), capacity.value)));
failureRate.addEventListener("input", () => {
  drawSliders();
  const [service, share] = [target(), failureRate.valueAsNumber / 100];
  act(async () => {
    // Forgetting the old value makes the next poll put the slider right if this is refused.
    if (faults) faults.failure_rate = NaN;
    await setFault(service, "failure_rate", share);
  });
});
unlock.addEventListener("submit", (event) => {
  event.preventDefault();
  api.useToken(token.value);
  unlock.hidden = true;
  afterUnlock?.();
});
window.addEventListener("resize", draw);
