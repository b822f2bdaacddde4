// The keyboard. A view lists its keys once, for both the handler and the help.

import { ask, el } from "./dom.js";

const KEYCAPS = {
  " ": "Space",
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
};

let groups = {};

/** `byGroup` maps a heading to rows of [keys, description, action]. The action gets the key. */
export function bindKeys(byGroup, signal) {
  groups = byGroup;
  signal.addEventListener("abort", () => (groups = {}));
}

export function showKeys() {
  const general = [
    [["Tab", "Enter"], "Move between controls, and press one"],
    [["?"], "Show the keys of this view"],
  ];
  const sections = Object.entries({ ...groups, Everywhere: general }).map(([title, rows]) =>
    el("section", {}, el("h3", {}, title), rows.map(describe)),
  );
  return ask("Keys", el("div.keys", {}, sections), "Close", null);
}

function describe([keys, description]) {
  const caps = keys.map((key) => key.replace(/[^+]+$/, (name) => KEYCAPS[name] ?? name));
  const shown = caps.length > 4 ? [`${caps[0]}–${caps.at(-1)}`] : caps;
  return el("p", {}, el("span", {}, shown.map((cap) => el("kbd", {}, cap))), description);
}

function nameOf(event) {
  const isCharacter = event.key.length === 1;
  const control = event.ctrlKey || event.metaKey ? "Ctrl+" : "";
  const shift = event.shiftKey && (control || !isCharacter) ? "Shift+" : "";
  return control + shift + (isCharacter ? event.key.toUpperCase() : event.key);
}

function belongsToControl({ target, key }) {
  const types = target.matches("select, textarea, input:not([type=checkbox])");
  const presses = target.matches("button, a, input") && (key === " " || key === "Enter");
  return types || presses || document.querySelector("dialog");
}

addEventListener("keydown", (event) => {
  if (event.altKey || belongsToControl(event)) return;
  const name = nameOf(event);
  const row = Object.values(groups)
    .flat()
    .find(([keys]) => keys.includes(name));
  const action = name === "?" ? showKeys : row?.[2];
  if (!action) return;
  event.preventDefault();
  // A key that is held moves on, but does not code or correct again.
  if (!event.repeat || /Arrow|^[-+=]$/.test(name)) action(name);
});

// A control that was clicked gives the keys back, or Space would press it again.
addEventListener("click", (event) => {
  if (event.detail) event.target.closest("button, a, [type=checkbox]")?.blur();
});
