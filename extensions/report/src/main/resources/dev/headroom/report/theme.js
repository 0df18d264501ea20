// Light or dark: the system's choice until the button is pressed. Gives canvases their colours.

import { byId } from "#dom";

/** @type {Map<string, string>} */
const colours = new Map();

/**
 * One of the style sheet's colours as it is now, in a form that a canvas takes.
 * @param {string} name
 */
export function colour(name) {
  let value = colours.get(name);
  if (!value) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(--${name})`;
    value = getComputedStyle(probe).color;
    probe.remove();
    colours.set(name, value);
  }
  return value;
}

/** @param {number} scale the canvas's pixels in one of the page's */
export function font(scale) {
  return `${11 * scale}px system-ui, sans-serif`;
}

/** @param {() => void} redraw */
export function followTheme(redraw) {
  const button = byId("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} isDark */
  function choose(isDark) {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    button.textContent = isDark ? "Light theme" : "Dark theme";
    colours.clear();
    redraw();
  }
  button.addEventListener("click", () => choose(document.documentElement.dataset.theme !== "dark"));
  system.addEventListener("change", () => choose(system.matches));
  choose(system.matches);
}
