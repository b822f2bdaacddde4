// Zoomable lanes for trials, faces and AUs. A click seeks, and a drag below the ruler selects.

import { clearedContext, el, whenChanged } from "../dom.js";
import { clamp, clock, faceLabel } from "../format.js";
import { LANE, MUTED, TEXT } from "./colours.js";
import { drawCodes, drawFace, drawRuler, drawTrials, drawValues, extent } from "./lanes.js";

const GUTTER = 110;
const MOST_FACES = 6;
const FEWEST_FRAMES = 12;
const DRAG = 4; // pixels that a click may stray

export class Timeline {
  #lanes = [];
  #canvas = el("canvas", { role: "slider", ariaLabel: "Timeline", ariaValueMin: 0 });
  #playhead = el("div.playhead");
  #selection = el("div.selection");
  #drawLanes = whenChanged(() => this.#redraw());
  #follow = whenChanged((index) => this.#reveal(index));

  constructor(state, player) {
    Object.assign(this, { state, player, start: 0, span: state.recording.duration });
    this.element = el("div.timeline", {}, this.#canvas, this.#selection, this.#playhead);
    this.#canvas.onpointerdown = (event) => this.#press(event);
    this.#canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    state.watch(() => this.#draw());
  }

  /** Zooms in by `factor`, keeping the time `around` where it is. */
  zoom(factor, around = this.state.recording.times[this.state.target]) {
    const { duration, frames } = this.state.recording;
    const span = Math.min(Math.max(this.span / factor, (FEWEST_FRAMES * duration) / frames.length), duration);
    this.#moveTo(around - ((around - this.start) * span) / this.span, span);
    this.#draw();
  }

  #moveTo(start, span = this.span) {
    this.span = span;
    this.start = clamp(start, 0, this.state.recording.duration - span);
  }

  #reveal(index) {
    const time = this.state.recording.times[index];
    if (time >= this.start && time < this.start + this.span) return;
    this.#moveTo(time - this.span * (this.state.playing ? 0.05 : 0.5));
  }

  get #axis() {
    const { start, span } = this;
    const width = Math.max(this.#canvas.clientWidth - GUTTER - 12, 1);
    const scale = width / span;
    const [x, time] = [(seconds) => GUTTER + (seconds - start) * scale, (at) => start + (at - GUTTER) / scale];
    return { start, end: start + span, left: GUTTER, width, scale, x, time };
  }

  #draw() {
    const { recording, face, au, pinned, blind, episodes, codes, target, selection } = this.state;
    const { clientWidth, clientHeight } = this.#canvas;
    if (!clientHeight) return; // a photo has no timeline
    this.#follow(target);
    const content = [recording, face, au, pinned, blind, episodes, codes];
    this.#drawLanes(...content, this.start, this.span, clientWidth, clientHeight);
    this.#place(this.#playhead, [target, target]);
    this.#place(this.#selection, selection);
    const time = recording.times[target];
    Object.assign(this.#canvas, { ariaValueMax: recording.duration, ariaValueNow: time });
    this.#canvas.ariaValueText = clock(time, 2);
  }

  #place(marker, frames) {
    const axis = this.#axis;
    const [x, width] = frames ? extent(axis, this.state.recording, ...frames) : [0, 0];
    const [left, right] = [x, x + width].map((side) => clamp(side, GUTTER, GUTTER + axis.width));
    marker.hidden = left === right;
    Object.assign(marker.style, { left: `${left}px`, width: `${right - left}px` });
  }

  #redraw() {
    const [context, axis] = [clearedContext(this.#canvas), this.#axis];
    this.#lanes = this.#layOut(context, axis);
    for (const lane of this.#lanes) {
      context.fillStyle = lane.isChosen ? TEXT : MUTED;
      context.font = `${lane.isChosen ? "600 " : ""}12px system-ui, sans-serif`;
      context.fillText(shortened(context, lane.label), 16, lane.top + lane.height / 2 + 1);
      context.font = "12px system-ui, sans-serif";
      context.save();
      context.beginPath();
      context.rect(GUTTER, lane.top, axis.width, lane.height);
      context.clip();
      context.fillStyle = lane.isChosen ? "#242b35" : LANE;
      if (lane.label) context.fill();
      lane.draw(lane);
      context.restore();
    }
  }

  #layOut(context, axis) {
    const { state } = this;
    const { recording, face } = state;
    const lanes = [];
    const bottom = () => (lanes.length ? lanes.at(-1).top + lanes.at(-1).height + 3 : 0);
    const add = (label, height, draw, choice = {}, isChosen = false) =>
      lanes.push({ label, top: bottom(), height, draw, choice, isChosen });

    add("", 20, (lane) => drawRuler(context, axis, lane));
    if (recording.trials.length) add("Trials", 16, (lane) => drawTrials(context, axis, lane, recording.trials));
    const faces = this.#facesInView(axis);
    for (const other of faces) {
      const draw = (lane) => drawFace(context, axis, lane, recording, other);
      add(faceLabel(other.id, other.name), faces.length > 3 ? 11 : 14, draw, { faceId: other.id }, other === face);
    }
    const aus = recording.aus.map(({ au }) => au).filter((au) => au === state.au || state.pinned.includes(au));
    const share = Math.floor((this.#canvas.clientHeight - bottom() - 4) / (aus.length + 1)); // the chosen gets two
    for (const au of face ? aus : []) {
      const draw = (lane) => {
        if (!state.blind) drawValues(context, axis, lane, recording, face, au, state.episodesOf(au));
        drawCodes(context, axis, lane, recording, state.codesOf(au));
      };
      add(au, Math.max(share * (au === state.au ? 2 : 1) - 3, 10), draw, { au }, au === state.au);
    }
    return lanes;
  }

  /** All faces, or of many the chosen one and those seen longest in the visible stretch. */
  #facesInView(axis) {
    const { recording, face: chosen } = this.state;
    const [first, stop] = [recording.indexAt(axis.start), recording.indexAt(axis.end) + 1];
    const seen = (face) =>
      face === chosen ? recording.frames.length + 1 : recording.placeOf(face, stop) - recording.placeOf(face, first);
    const longest = recording.faces.toSorted((a, b) => seen(b) - seen(a)).slice(0, MOST_FACES);
    return longest.sort((a, b) => a.id - b.id);
  }

  #press(press) {
    const { state, player } = this;
    const lane = this.#lanes.findLast(({ top }) => top <= press.offsetY);
    const indexAt = (event) => state.recording.indexAt(this.#axis.time(event.offsetX));
    if (press.button) return;
    state.update(lane.choice);
    if (press.offsetX < GUTTER) return;
    const anchor = indexAt(press);
    player.seek(anchor);
    this.#canvas.setPointerCapture(press.pointerId);
    this.#canvas.onlostpointercapture = () => (this.#canvas.onpointermove = null);
    this.#canvas.onpointermove = (move) => {
      if (Math.abs(move.offsetX - press.offsetX) < DRAG) return;
      const inside = clamp(move.offsetX, GUTTER + 1, GUTTER + this.#axis.width - 1);
      const index = indexAt({ offsetX: inside });
      if (lane.label) state.update({ selection: [Math.min(anchor, index), Math.max(anchor, index)] });
      player.seek(index);
    };
  }

  #wheel(event) {
    event.preventDefault();
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (Math.abs(sideways) < Math.abs(event.deltaY)) {
      return this.zoom(Math.exp(-event.deltaY / 300), this.#axis.time(Math.max(event.offsetX, GUTTER)));
    }
    this.#moveTo(this.start + sideways / this.#axis.scale);
    this.#draw();
  }
}

function shortened(context, label) {
  let text = label;
  while (context.measureText(text).width > GUTTER - 22) text = `${text.slice(0, -2)}…`;
  return text;
}
