// Asks which AUs to validate and on how many frames, and has the sample drawn.

import { get, post } from "./api.js";
import { el, fill } from "./dom.js";
import { count } from "./format.js";

/** Resolves once the sample is drawn. `earlier` is the sample that it adds to or replaces. */
export async function drawSample(root, earlier, signal) {
  const status = el("p.muted");
  fill(root, status);
  let study;
  while ((study = await get("units", signal)).unread) {
    fill(status, `The sample is drawn over the whole study. Reading ${count(study.unread, "more video")}…`);
  }
  const chosen = earlier.items.length ? earlier.aus.map(({ au }) => au) : ["AU06", "AU12"];
  const boxes = study.aus.map(({ au }) =>
    el("input", { type: "checkbox", value: au, checked: chosen.includes(au) }),
  );
  const labels = study.aus.map(({ au, name }, place) =>
    el("label", {}, boxes[place], el("b", {}, au), name),
  );
  const size = el("input", { type: "number", min: 1, max: 5000, value: 100, required: true });
  const submit = el("button.primary", {}, "Draw the sample");
  const form = el(
    "form.sample",
    {},
    el("h1", {}, "Validate the model on your own footage"),
    el(
      "p.muted",
      {},
      "Frames are drawn evenly over people and over the model's levels, and shown in random order " +
        "without its values. What you have coded already is kept, and not drawn again.",
    ),
    el("fieldset", {}, el("legend", {}, "AUs to code"), labels),
    el("div.buttons", {}, el("label", {}, "Frames", size), submit),
  );
  fill(root, form);
  submit.focus();
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      const aus = boxes.filter((box) => box.checked).map((box) => box.value);
      await post("sample", { aus, frames: size.valueAsNumber });
      resolve();
    };
  });
}
