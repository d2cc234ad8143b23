// Elements and small controls. Strings only ever become text nodes or attribute values.

/** @typedef {Node | string | null | undefined | false} Child */

/** @param {Child[]} children */
const realChildren = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes  or just the class
 * @param {Child[]} children
 */
export function h(tag, attributes = "", ...children) {
  const element = document.createElement(tag);
  if (typeof attributes !== "string")
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  else if (attributes) element.className = attributes;
  element.append(...realChildren(children));
  return element;
}

/**
 * Replaces the children unless they are the same, so that a live update which changes nothing
 * disturbs nothing. Focus stays on the control in the same place.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const nodes = realChildren(children).map((child) =>
    typeof child === "string" ? new Text(child) : child,
  );
  const old = element.childNodes;
  if (nodes.length === old.length && nodes.every((node, i) => node.isEqualNode(old[i]))) return;
  const stops = () => [
    .../** @type {NodeListOf<HTMLElement>} */ (element.querySelectorAll("a, button, input")),
  ];
  const focused = stops().findIndex((stop) => stop === document.activeElement);
  element.replaceChildren(...nodes);
  if (focused >= 0) stops()[focused]?.focus({ preventScroll: true });
}

/** @param {string} label @param {() => void} action @param {string} [title] */
export function button(label, action, title) {
  const element = h("button", { type: "button" }, label);
  if (title) element.title = title;
  element.addEventListener("click", action);
  return element;
}

/** Of a side panel. @param {() => void} action */
export const closeButton = (action) =>
  Object.assign(button("×", action, "Close"), { className: "close", ariaLabel: "Close" });

/** @param {string} href @param {Child[]} children */
export const link = (href, ...children) => h("a", { href }, ...children);

/** @param {string} label @param {(value: string) => void} choose */
export function menu(label, choose) {
  const select = h("select", { "aria-label": label });
  select.addEventListener("change", () => choose(select.value));
  const element = h("label", "field", label, select);
  element.hidden = true;
  return {
    element,
    /** @param {[string, string][]} choices  values and their labels @param {string} chosen */
    set(choices, chosen) {
      fill(select, ...choices.map(([value, text]) => h("option", { value }, text)));
      select.value = chosen;
      element.hidden = choices.length < 2;
    },
  };
}

/** @param {string} label @param {(on: boolean) => void} change @param {string} title */
export function checkbox(label, change, title) {
  const input = h("input", { type: "checkbox" });
  input.addEventListener("change", () => change(input.checked));
  return { element: h("label", { class: "field", title }, input, label), input };
}

/** @param {string} label @param {(text: string) => void} change */
export function searchBox(label, change) {
  const element = h("input", {
    type: "search",
    placeholder: `${label}  ( / )`,
    "aria-label": label,
    spellcheck: "false",
  });
  element.addEventListener("input", () => change(element.value));
  return {
    element,
    /** @param {string} text */
    set(text) {
      if (element.value.trim() !== text) element.value = text;
    },
  };
}

/** Gives text that does not fit a tooltip, once the pointer is on it. @param {Event} event */
export function explainClipped({ target }) {
  if (!(target instanceof HTMLElement) || target.closest("[title]:not([data-clipped])")) return;
  const clipped = [target, target.parentElement].find(
    (part) => part && part.scrollWidth > part.clientWidth && getComputedStyle(part).textOverflow === "ellipsis",
  );
  if (!clipped) return;
  clipped.title = clipped.textContent ?? "";
  clipped.dataset.clipped = "";
}

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) => h("section", "card", h("h2", "", title), ...children);

/** @param {string} title @param {Child[]} children */
export const emptyState = (title, ...children) =>
  h("div", "empty", h("h2", "", title), h("p", "", ...children));

/** @param {([string, Child] | false | null | undefined)[]} pairs */
export function figures(pairs) {
  const items = pairs.map(
    (pair) => pair && pair[1] && h("div", "", h("dt", "", pair[0]), h("dd", "", pair[1])),
  );
  return h("dl", "figures", ...items);
}

/** @param {string} colour @param {string} label */
export function swatch(colour, label) {
  const patch = h("i");
  patch.style.background = colour;
  return h("span", "swatch", patch, label);
}

/** A number over a bar that shows its share. @param {string} text @param {number} share */
export function meter(text, share) {
  const element = h("span", "meter", text);
  element.style.setProperty("--share", `${Math.min(Math.max(share || 0, 0), 1) * 100}%`);
  return element;
}

/** @param {{name: string, place: string, file?: string}} frame */
export function frameLabel(frame) {
  const title = frame.file ? `${frame.name}\n${frame.file}` : frame.name;
  return h(
    "span",
    { class: "frame", title },
    h("span", "name", frame.name),
    " ",
    h("span", "place", frame.place),
  );
}
