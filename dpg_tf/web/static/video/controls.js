// The bar between the picture and the timeline.

import { button, el } from "../dom.js";
import { clock, count } from "../format.js";

const SPEEDS = [0.25, 0.5, 1, 2, 4];
const LEGEND = { unseen: "hidden", left: "excluded", baseline: "baseline", episode: "episode", coded: "your code" };

export function changeSpeed(state, player, step) {
  player.change({ speed: SPEEDS.at((SPEEDS.indexOf(state.speed) + step) % SPEEDS.length) });
}

export function controls(state, player, timeline, editor) {
  const named = (symbol, title, action) => Object.assign(button(symbol, action), { title, ariaLabel: title });
  const play = Object.assign(button("", () => player.toggle()), { className: "primary play", title: "Space" });
  const speed = named("", "Speed", () => changeSpeed(state, player, 1));
  const sound = button("Sound", () => player.change({ muted: !state.muted }));
  const closeUp = button("Close-up", () => player.change({ closeUp: !state.closeUp }), "Z");
  const blind = button("Hide values", () => state.update({ blind: !state.blind }), "H");
  const [time, frame] = [el("b.time"), el("span.frame.muted")];
  const stretch = named("", "Clear the selection (Esc)", () => state.update({ selection: null }));

  state.watch(() => {
    const { recording, index, selection } = state;
    play.textContent = state.playing ? "Pause" : "Play";
    speed.textContent = `${state.speed}×`;
    sound.ariaPressed = !state.muted;
    closeUp.ariaPressed = state.closeUp;
    blind.ariaPressed = state.blind;
    time.textContent = clock(recording.times[index], 3);
    frame.textContent = `frame ${recording.frames[index]} of ${recording.frames[recording.last]}`;
    stretch.hidden = !selection;
    if (selection) stretch.textContent = `${count(selection[1] - selection[0] + 1, "frame")} selected ✕`;
  });
  const steps = [named("‹", "Previous frame", () => player.step(-1)), named("›", "Next frame", () => player.step(1))];
  const zoom = [named("−", "Zoom out", () => timeline.zoom(0.5)), named("+", "Zoom in", () => timeline.zoom(2))];
  const undo = button("Undo", () => editor.undo(), "Ctrl+Z");
  for (const control of [play, ...steps, speed, sound, time, frame, ...zoom]) control.classList.add("timed");
  return el("div.controls", {}, play, steps, speed, sound, time, frame, stretch, el("span.gap"), closeUp, blind, undo, zoom);
}

export function legend() {
  const entries = Object.entries(LEGEND).map(([kind, word]) => el("span", {}, el(`i.${kind}`), word));
  const hint = "Click to seek · drag to select · scroll to zoom · 0–5 codes the chosen AU · N and P jump between its episodes";
  return el("div.legend", {}, entries, el("span.gap"), el("span.hint", {}, hint));
}
