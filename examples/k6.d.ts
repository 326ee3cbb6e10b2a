// The little of k6's API that the scripts use, so that their types can be checked without npm.

declare const __ENV: Record<string, string | undefined>;
declare const console: { log(...values: unknown[]): void };

declare module "k6/http" {
  export function get(url: string, params: { timeout: string }): { status: number };
  export function post(url: string): { status: number; body: string | null; error: string };
}

declare module "k6/metrics" {
  export class Counter {
    constructor(name: string);
    add(amount: number): void;
  }
  export class Rate {
    constructor(name: string);
    add(passed: boolean): void;
  }
  export class Trend {
    constructor(name: string, isTime?: boolean);
    add(value: number): void;
  }
}
