// The keys of the video view.

import { tell } from "../dom.js";
import { clamp } from "../format.js";
import { togglePin } from "./bars.js";
import { changeSpeed } from "./controls.js";

export function videoKeys({ state, player, timeline, editor, panel, openNeighbour }) {
  /** A row for two keys that go back and forth. The action gets -1 or 1. */
  const pair = (keys, description, action) => [keys, description, (key) => action(key === keys[0] ? -1 : 1)];
  const episodes = () => (state.blind ? [] : state.episodesOf(state.au));

  function jump(step, marks, kind) {
    const next = step > 0 ? marks.find((at) => at > state.target) : marks.findLast((at) => at < state.target);
    if (next === undefined) tell(`No ${step > 0 ? "later" : "earlier"} ${kind}.`);
    else player.seek(next);
  }

  function selectEpisode() {
    const episode = episodes().find(([onset, , offset]) => onset <= state.target && state.target <= offset);
    if (episode) state.update({ selection: [episode[0], episode[2]] });
    else tell(`This frame is in no episode of ${state.au}.`);
  }

  function mark(side) {
    const { target } = state;
    const [first, last] = state.selection ?? [target, target];
    state.update({ selection: side < 0 ? [target, Math.max(last, target)] : [Math.min(first, target), target] });
  }

  function stepUnit(step) {
    const { aus } = state.recording;
    state.update({ au: aus[clamp(aus.findIndex(({ au }) => au === state.au) + step, 0, aus.length - 1)].au });
  }

  function nextFace() {
    const { faces } = state.recording;
    state.update({ faceId: faces[(faces.indexOf(state.face) + 1) % faces.length]?.id });
  }

  const trialStarts = () => state.recording.trials.map(({ index }) => index);
  return {
    Move: [
      [[" "], "Play or pause", () => player.toggle()],
      pair(["ArrowLeft", "ArrowRight"], "One frame, or one photo", (step) =>
        state.recording.last ? player.step(step) : openNeighbour(step),
      ),
      pair(["Shift+ArrowLeft", "Shift+ArrowRight"], "One second", (step) => player.skip(step)),
      pair(["Home", "End"], "First or last frame", (step) => player.seek(step * Infinity)),
      pair(["P", "N"], "Apex of the previous or next episode", (step) =>
        jump(step, episodes().map(([, apex]) => apex), `episode of ${state.au}`),
      ),
      pair([",", "."], "Start of the previous or next trial", (step) => jump(step, trialStarts(), "trial")),
      pair(["<", ">"], "Slower or faster", (step) => changeSpeed(state, player, step)),
      pair(["PageUp", "PageDown"], "Previous or next video", openNeighbour),
    ],
    Look: [
      pair(["ArrowUp", "ArrowDown"], "Choose an AU", stepUnit),
      [["T"], "Keep it on the timeline, or not", () => togglePin(state, state.au)],
      [["F"], "Choose the next face", nextFace],
      [["Z"], "Close-up of the face", () => player.change({ closeUp: !state.closeUp })],
      pair(["-", "+", "="], "Zoom the timeline", (step) => timeline.zoom(2 ** step)),
      [["C"], "Show the corrections or the AUs", panel.toggle],
    ],
    Select: [
      pair(["I", "O"], "Start or end the stretch here", mark),
      [["E"], "Select this episode", selectEpisode],
      [["Escape"], "Select nothing", () => state.update({ selection: null })],
    ],
    Correct: [
      [["R"], "Name the face", () => editor.name()],
      [["M"], "Merge it into another", () => editor.merge()],
      [["S"], "Split off the stretch, or all from here", () => editor.split()],
      [["D"], "Drop the face", () => editor.drop()],
      [["X", "A"], "Exclude the stretch for it, or for all", (key) => editor.exclude(key === "A")],
      [["B"], "Mark the stretch as its baseline", () => editor.markBaseline()],
      [["V"], "Mark the video as reviewed, or not", () => editor.setReviewed(!state.recording.reviewed)],
      [["Ctrl+Z"], "Undo", () => editor.undo()],
    ],
    Code: [
      [[..."012345"], "Code the AU in the stretch or frame", (key) => editor.code(Number(key))],
      [["Backspace", "Delete"], "Clear its code there", () => editor.code(null)],
      [["H"], "Hide the model's values", () => state.update({ blind: !state.blind })],
    ],
  };
}
