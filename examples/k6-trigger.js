// Drives agent_a's /trigger at a fixed rate. docs/demo.md lists the settings.
//   k6 run --env MODE=token-bucket examples/k6-trigger.js

import { post } from "k6/http";
import { Counter, Rate, Trend } from "k6/metrics";

const agents = (__ENV.URL ?? "http://127.0.0.1:8000").split(",");
const rate = Number(__ENV.RATE ?? 10);
const mode = __ENV.MODE ? `&mode=${encodeURIComponent(__ENV.MODE)}` : "";
const query = `count=${__ENV.COUNT ?? 10}${mode}`;
/** A trigger lasts until its slowest call has ended, which agent_a's default deadline bounds. */
const LONGEST_TRIGGER_SECONDS = 30;

export const options = {
  scenarios: {
    // Open loop: a slow backend must not slow the load, or no storm could build up.
    triggers: {
      executor: "constant-arrival-rate",
      rate,
      duration: __ENV.DURATION ?? "30s",
      preAllocatedVUs: rate * LONGEST_TRIGGER_SECONDS,
      gracefulStop: `${LONGEST_TRIGGER_SECONDS + 5}s`,
    },
  },
  // /trigger answers 200 however its calls fared, so HTTP errors alone would miss a storm.
  thresholds: {
    http_req_failed: ["rate==0"],
    dropped_iterations: ["count==0"],
    call_success: ["rate>0.95"],
    amplification: ["avg<2"],
  },
};

const calls = new Counter("calls");
const attempts = new Counter("attempts");
const success = new Rate("call_success");
const amplification = new Trend("amplification");
const duration = new Trend("call_duration", true);

export default function () {
  const agent = agents[Math.floor(Math.random() * agents.length)];
  const response = post(`${agent}/trigger?${query}`);
  if (response.status !== 200 || response.body === null) {
    throw new Error(`${agent}: ${response.body ?? response.error}`);
  }
  /** @type {{calls: {outcome: string, attempts: number, elapsed_ms: number}[]}} */
  const report = JSON.parse(response.body);
  for (const call of report.calls) {
    calls.add(1);
    attempts.add(call.attempts);
    success.add(call.outcome === "success");
    amplification.add(call.attempts);
    duration.add(call.elapsed_ms);
  }
}
