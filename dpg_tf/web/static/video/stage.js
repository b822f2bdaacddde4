// The picture, with a box and an id on each face.

import { clearedContext, el } from "../dom.js";
import { faceLabel } from "../format.js";
import { BACK, MUTED, faceColour } from "./colours.js";
import { DROPPED, EXCLUDED } from "./recording.js";

const CLOSE_UP = 1.6; // face heights

export function stage(state) {
  const canvas = el("canvas", { role: "img", ariaLabel: "The video" });
  const note = el("p");
  const element = el("div.stage", {}, canvas, note);
  let targets = [];

  function draw() {
    const { picture, recording, index } = state;
    const context = clearedContext(canvas);
    canvas.dataset.frame = picture?.bitmap ? recording.frames[index] : "";
    note.textContent = picture?.error ?? "";
    targets = [];
    if (!picture?.bitmap) return;
    const [scale, left, top] = view(picture);
    context.imageSmoothingQuality = state.playing ? "low" : "high";
    context.drawImage(picture.bitmap, left, top, scale * picture.width, scale * picture.height);
    for (const { row, box } of picture.boxes) {
      const place = [left + scale * box[0], top + scale * box[1], scale * box[2], scale * box[3]];
      const face = row === null ? undefined : recording.face(recording.rowFace[row]);
      const isExcluded = recording.rowFlags[row] & EXCLUDED;
      const unknown = recording.rowFace[row] === DROPPED ? "dropped" : "?";
      const label = face ? faceLabel(face.id, face.name) + (isExcluded ? ", excluded" : "") : unknown;
      drawBox(context, place, label, isExcluded ? undefined : face, face && face === state.face);
      if (face) targets.push([face.id, place]);
    }
  }

  /** The scale and offset that fit the picture, or the chosen face, onto the canvas. */
  function view({ width, height, boxes }) {
    const row = state.recording.rowOf(state.face, state.index);
    const box = state.closeUp && boxes.find((entry) => entry.row === row)?.box;
    const [x, y, w, h] = box || [0, 0, width, height];
    const scale = Math.min(canvas.clientWidth / w, canvas.clientHeight / h) / (box ? CLOSE_UP : 1);
    const left = canvas.clientWidth / 2 - scale * (x + w / 2);
    return [scale, left, canvas.clientHeight / 2 - scale * (y + h / 2)];
  }

  canvas.onclick = ({ offsetX, offsetY }) => {
    const holds = ([x, y, w, h]) => x <= offsetX && offsetX <= x + w && y <= offsetY && offsetY <= y + h;
    const target = targets.find(([, place]) => holds(place));
    if (target) state.update({ faceId: target[0] });
  };
  state.watch(draw);
  const size = () => Math.round(Math.max(canvas.clientWidth, canvas.clientHeight, 320));
  return { element, size };
}

/** The box is drawn a little wide, so that it covers nothing of the face. */
function drawBox(context, [x, y, width, height], label, face, isChosen) {
  const margin = 0.06 * width;
  const [left, top] = [x - margin, y - margin];
  context.strokeStyle = context.fillStyle = face ? faceColour(face.id) : MUTED;
  context.lineWidth = isChosen ? 3 : 1.25;
  context.setLineDash(face ? [] : [5, 4]);
  context.strokeRect(left, top, width + 2 * margin, height + 2 * margin);
  const [labelLeft, labelTop] = [Math.max(left - context.lineWidth / 2, 0), Math.max(top - 18, 0)];
  context.fillRect(labelLeft, labelTop, context.measureText(label).width + 10, 18);
  context.fillStyle = BACK;
  context.fillText(label, labelLeft + 5, labelTop + 10);
}
