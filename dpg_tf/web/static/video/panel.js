// The side panel: the faces, and tabs for the AUs and for the corrections.

import { button, el, fill, whenChanged } from "../dom.js";
import { bars, faceChooser } from "./bars.js";
import { describeEdit } from "./edits.js";

export function panel(state, editor, player) {
  const pages = [bars(state), corrections(state, editor, player)];
  const tabs = pages.map((_, place) => el("button", { onclick: () => show(place) }));

  function show(chosen) {
    pages.forEach((page, place) => (page.hidden = place !== chosen));
    tabs.forEach((tab, place) => (tab.ariaPressed = place === chosen));
  }

  const label = whenChanged((edits) => fill(tabs[1], edits ? `Corrections (${edits})` : "Corrections"));
  fill(tabs[0], "Action units");
  state.watch(() => label(state.recording.edits.length));
  show(0);
  const element = el("aside", {}, el("div.tabs", {}, tabs), faceChooser(state), pages);
  return { element, toggle: () => show(pages[0].hidden ? 0 : 1) };
}

function corrections(state, editor, player) {
  const list = el("ol");
  const rebuild = whenChanged(({ edits }) => {
    fill(list, edits.length ? edits.map(entry) : el("p.muted", {}, "None yet. The table itself is never altered."));
  });

  function entry(edit) {
    const seek = () => "start" in edit && player.seek(state.recording.indexAt(edit.start));
    const remove = button("Remove", () => editor.remove(edit));
    remove.disabled = state.recording.stale;
    return el("li", {}, el("span", { onclick: seek }, describeEdit(edit)), remove);
  }

  state.watch(() => rebuild(state.recording));
  return el(
    "div.corrections",
    {},
    el("h3", {}, "This face"),
    el("div.buttons", {}, [
      button("Name", () => editor.name(), "R"),
      button("Merge", () => editor.merge(), "M"),
      button("Split here", () => editor.split(), "S"),
      button("Drop", () => editor.drop(), "D"),
    ]),
    el("h3", {}, "The selected stretch"),
    el("div.buttons", {}, [
      button("Exclude", () => editor.exclude(), "X"),
      button("For all faces", () => editor.exclude(true), "A"),
      button("Baseline", () => editor.markBaseline(), "B"),
    ]),
    el("h3", {}, "Made so far"),
    list,
  );
}
