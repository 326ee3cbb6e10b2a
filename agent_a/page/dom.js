// Typed access to the document, and text for it.

/** @type {(count: number) => string} */
export const whole = (count) => Math.round(count).toLocaleString("en");

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 * @returns {T}
 */
export function find(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${selector}`);
}

/**
 * Shows `text`, or hides the element if there is none. Unchanged text is left alone, so that a
 * screen reader does not repeat it.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = text === "";
}
