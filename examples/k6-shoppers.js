// Shoppers for the PostgreSQL example, which docs/postgres.md describes. Each asks once, and prints
// when it ended, its status (0 if it gave up) and how long it waited, with times in milliseconds.

import { get } from "k6/http";

const rate = Number(__ENV.RATE);
const PATIENCE_SECONDS = 3;

export const options = {
  scenarios: {
    // Open loop: shoppers keep coming however slow the shop is.
    shoppers: {
      executor: "constant-arrival-rate",
      rate,
      duration: __ENV.DURATION,
      preAllocatedVUs: rate * (PATIENCE_SECONDS + 1),
      gracefulStop: "0s",
    },
  },
};

export default function () {
  const began = Date.now();
  const { status } = get(`${__ENV.URL}/product`, { timeout: `${PATIENCE_SECONDS}s` });
  const ended = Date.now();
  console.log(ended, status, ended - began);
}
