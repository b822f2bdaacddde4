// The chosen face's AUs in the frame on show: the model's value as a bar, and the coder's level.

import { el, fill, whenChanged } from "../dom.js";
import { faceLabel, fixed } from "../format.js";
import { faceColour } from "./colours.js";
import { EXCLUDED } from "./recording.js";

export function faceChooser(state) {
  const element = el("div.faces", { role: "group", ariaLabel: "Faces" });
  const rebuild = whenChanged(({ faces }) => {
    fill(element, faces.length ? faces.map(chip) : el("span.muted", {}, "No face was found."));
  });
  const reveal = whenChanged((chosen) => chosen?.scrollIntoView({ block: "nearest" }));

  function chip({ id, name, still }) {
    const swatch = el("i");
    swatch.style.background = faceColour(id);
    const label = faceLabel(id, name) + (still ? " (still)" : "");
    return el("button", { onclick: () => state.update({ faceId: id }) }, swatch, label);
  }

  state.watch(() => {
    const { recording, index, face: chosen } = state;
    rebuild(recording);
    recording.faces.forEach((face, place) => {
      element.children[place].ariaPressed = face === chosen;
      element.children[place].classList.toggle("absent", recording.rowOf(face, index) === undefined);
    });
    reveal(element.querySelector("[aria-pressed=true]"));
  });
  return element;
}

export function bars(state) {
  const [list, look, status] = [el("div.bars"), el("p.look"), el("span")];
  const head = el("div.bars-head", {}, status, el("span", {}, "Model"), el("span", {}, "You"));
  let rows = [];
  const rebuild = whenChanged(({ aus }) => fill(list, (rows = aus.map(barRow)).map((row) => row.element)));
  const describe = whenChanged((au) => {
    const row = rows.find(({ unit }) => unit.au === au);
    fill(look, el("b", {}, `${au} `), row?.unit.look);
    row?.element.scrollIntoView({ block: "nearest" });
  });

  function barRow(unit) {
    const { au, name } = unit;
    const pin = el("input", { type: "checkbox", tabIndex: -1, onchange: () => togglePin(state, au) });
    pin.title = `Keep ${au} on the timeline`;
    const [bar, value, code] = [el("span"), el("span.value"), el("span.code")];
    const parts = [pin, el("b", {}, au), el("span.name", {}, name), el("span.track", {}, bar), value, code];
    const element = el("div.au", { onclick: () => state.update({ au }) }, parts);
    element.dataset.au = au;
    return { unit, element, pin, bar, value, code };
  }

  state.watch(() => {
    const { recording, face, index, blind } = state;
    const row = recording.rowOf(face, index);
    const isExcluded = recording.rowFlags[row] & EXCLUDED;
    rebuild(recording);
    describe(state.au);
    const trust = blind ? "Values are hidden" : `Confidence ${fixed(recording.confidence[row])}`;
    status.textContent = row === undefined ? "Not in this frame" : isExcluded ? "Excluded" : trust;
    list.classList.toggle("excluded", Boolean(isExcluded));
    list.style.setProperty("--face", faceColour(face?.id ?? 0));
    for (const { unit, element, pin, bar, value, code } of rows) {
      const level = blind ? undefined : recording[unit.au][row];
      element.ariaCurrent = unit.au === state.au;
      element.classList.toggle("unseen", Number.isNaN(level));
      pin.checked = state.pinned.includes(unit.au);
      bar.style.width = `${20 * (level || 0)}%`;
      value.textContent = Number.isNaN(level) ? "hidden" : fixed(level);
      const run = state.codesOf(unit.au).find(([first, last]) => first <= index && index <= last);
      code.textContent = run?.[2] ?? "";
    }
  });
  return el("div.values", {}, head, list, look);
}

export function togglePin(state, au) {
  const others = state.pinned.filter((other) => other !== au);
  state.update({ pinned: state.pinned.includes(au) ? others : [...others, au] });
}
