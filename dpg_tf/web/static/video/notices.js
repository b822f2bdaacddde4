// What needs the reviewer's answer: a video that has moved, and corrections of an earlier table.

import { post } from "../api.js";
import { button, el, fill, whenChanged } from "../dom.js";
import { count } from "../format.js";

export function notices(state, player) {
  const element = el("div.notices");

  async function answer(part, fields) {
    await post(`${state.recording.path}/${part}`, { version: state.recording.version, ...fields });
    await state.reload();
    await player.step(0);
  }

  function whereIsIt(missing) {
    const path = el("input", { required: true, ariaLabel: "Path", placeholder: "Its path, or a folder that holds it" });
    const onsubmit = (event) => {
      event.preventDefault();
      return answer("location", { path: path.value });
    };
    const text = el("p", {}, el("b", {}, "Where is this video? "), missing);
    return el("form.notice", { onsubmit }, text, el("div.buttons", {}, path, el("button.primary", {}, "Find it")));
  }

  function keepOrDiscard(edits) {
    const text =
      `${count(edits, "correction")} made for the earlier table ${edits === 1 ? "is" : "are"} not applied, ` +
      "since ids may have changed. Compare them with the video before you keep them.";
    const choices = [button("Keep them", () => answer("stale", { keep: true }))];
    choices.push(button("Discard them", () => answer("stale", { keep: false })));
    const lead = el("b", {}, "This table has changed. ");
    return el("div.notice", {}, el("p", {}, lead, text), el("div.buttons", {}, choices));
  }

  const rebuild = whenChanged((missing, stale) => {
    fill(element, missing && whereIsIt(missing), stale && keepOrDiscard(state.recording.tableEdits));
  });
  state.watch(() => rebuild(state.recording.missing, state.recording.stale));
  return element;
}
