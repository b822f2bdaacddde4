// One video's table, as the server packs it: a JSON header and typed arrays.

import { request } from "../api.js";

export const [EXCLUDED, BASELINE, HIDDEN] = [1, 2, 4];
export const DROPPED = -1;

const TYPES = { int32: Int32Array, float32: Float32Array, float64: Float64Array };

/** The first place in 0..length at which `isPast` holds; it must hold from there on. */
export function bisect(length, isPast) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * A frame's `index` is its place in `frames` (the table's numbers) and `times`. A `row` is one face
 * in one frame, and its place in `rowIndex`, `rowFace`, `rowFlags`, `confidence` and each AU's array.
 */
export class Recording {
  static async load(id, signal) {
    const buffer = await (await request(`videos/${id}`, { signal })).arrayBuffer();
    const size = new DataView(buffer).getUint32(0, true);
    const { arrays, ...header } = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 8, size)));
    const recording = Object.assign(new Recording(), header, { id, path: `videos/${id}` });
    for (const [name, { type, start, length }] of Object.entries(arrays)) {
      recording[name] = new TYPES[type](buffer, 8 + size + start, length);
    }
    const faces = new Map(recording.faces.map((face) => [face.id, Object.assign(face, { rows: [] })]));
    recording.rowFace.forEach((face, row) => faces.get(face)?.rows.push(row));
    return recording;
  }

  get last() {
    return this.frames.length - 1;
  }

  get duration() {
    return this.endOf(this.last);
  }

  /** When a frame gives way to the next. */
  endOf(index) {
    const { times, last } = this;
    return times[index + 1] ?? times[last] + ((times[last] - times[0]) / last || 1);
  }

  /** The frame that is shown at a time. */
  indexAt(seconds) {
    return Math.max(bisect(this.times.length, (index) => this.times[index] > seconds) - 1, 0);
  }

  indexOf(frame) {
    return bisect(this.last, (index) => this.frames[index] >= frame);
  }

  face(id) {
    return this.faces.find((face) => face.id === id);
  }

  /** Where among a face's rows the first one from this frame on lies. */
  placeOf(face, index) {
    return bisect(face.rows.length, (place) => this.rowIndex[face.rows[place]] >= index);
  }

  /** A face's row in a frame, or undefined. Of two that were merged, the one that counts. */
  rowOf(face, index) {
    const rows = face?.rows.slice(this.placeOf(face, index), this.placeOf(face, index + 1)) ?? [];
    return rows.find((row) => !(this.rowFlags[row] & EXCLUDED)) ?? rows[0];
  }
}
