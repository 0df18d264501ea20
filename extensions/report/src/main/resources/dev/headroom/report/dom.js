// Makes and finds elements. Text goes in as text nodes only, so no name can become markup.

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) {
    throw new Error(`The page has no element ${id}`);
  }
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * An element whose --colour is one of the style sheet's.
 * @param {string} className
 * @param {string} colour
 */
export function coloured(className, colour) {
  const made = element("span", className);
  made.style.setProperty("--colour", `var(--${colour})`);
  return made;
}

/**
 * One entry of a chart's key.
 * @param {string} colour
 * @param {string} label
 */
export function key(colour, label) {
  return element("span", "", coloured("swatch", colour), label);
}

/**
 * Shows lines beside the pointer, or with none, hides them.
 * @param {MouseEvent} pointer
 * @param {string[]} lines
 */
export function showTooltip(pointer, lines) {
  const tooltip = byId("tooltip");
  tooltip.hidden = lines.length === 0;
  tooltip.replaceChildren(...lines.map((line) => element("div", "", line)));
  tooltip.style.left = "0";
  /** @type {(at: number, size: number, room: number) => string} */
  const beside = (at, size, room) => `${at + size + 32 < room ? at + 14 : at - size - 14}px`;
  tooltip.style.top = beside(pointer.clientY, tooltip.offsetHeight, innerHeight);
  tooltip.style.left = beside(pointer.clientX, tooltip.offsetWidth, innerWidth);
}
