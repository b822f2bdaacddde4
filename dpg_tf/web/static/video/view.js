// A video: its picture, its AU bars and its timeline, with the means to correct and code it.

import { onChangeElsewhere } from "../api.js";
import { button, el, fill, tell, whenChanged } from "../dom.js";
import { bindKeys } from "../keys.js";
import { listed } from "../study.js";
import { controls, legend } from "./controls.js";
import { Editor } from "./edits.js";
import { videoKeys } from "./keys.js";
import { notices } from "./notices.js";
import { panel } from "./panel.js";
import { Player } from "./player.js";
import { Recording } from "./recording.js";
import { stage } from "./stage.js";
import { State } from "./state.js";
import { Timeline } from "./timeline.js";

export async function videoView({ root, heading, argument, query, signal }) {
  const recording = await Recording.load(Number(argument), signal);
  const state = new State(recording, query, signal);
  const picture = stage(state);
  const player = new Player(state, picture.size);
  const [timeline, editor] = [new Timeline(state, player), new Editor(state)];
  const side = panel(state, editor, player);
  const reviewed = button("Reviewed", () => editor.setReviewed(!state.recording.reviewed), "V");

  function openNeighbour(step) {
    const order = listed.includes(recording.id) ? listed : [...Array(recording.videos).keys()];
    const next = order[order.indexOf(recording.id) + step];
    if (next === undefined) tell(`This is the ${step > 0 ? "last" : "first"} video.`);
    else location.hash = `#/video/${next}`;
  }

  // The address follows, so that a reload or a copied link comes back to this place.
  let addressing;
  const remember = whenChanged((frame, face, au) => {
    const [path, place] = [`#/video/${recording.id}`, new URLSearchParams({ frame, face, au })];
    const isHere = () => !signal.aborted && location.hash.split("?")[0] === path;
    clearTimeout(addressing);
    addressing = setTimeout(() => isHere() && history.replaceState(null, "", `${path}?${place}`), 300);
  });
  state.watch(() => {
    reviewed.ariaPressed = state.recording.reviewed;
    reviewed.firstChild.data = state.recording.reviewed ? "✓ Reviewed" : "Mark as reviewed";
    remember(state.recording.frames[state.index], state.face?.id ?? "", state.au);
  });

  const neighbours = [button("Previous", () => openNeighbour(-1)), button("Next", () => openNeighbour(1))];
  fill(heading, el("h2", { title: recording.name }, recording.name), neighbours, reviewed);
  const screen = el("div.screen", {}, notices(state, player), picture.element);
  root.classList.toggle("photo", recording.last === 0);
  fill(root, screen, side.element, controls(state, player, timeline, editor), timeline.element, legend());
  bindKeys(videoKeys({ state, player, timeline, editor, panel: side, openNeighbour }), signal);
  onChangeElsewhere((path) => path.startsWith(`${recording.path}/`) && state.reload(), signal);

  const resizing = new ResizeObserver(() => state.update());
  resizing.observe(picture.element);
  signal.addEventListener("abort", () => resizing.disconnect());
  await player.seek(state.target);
  state.loadMarks();
}
