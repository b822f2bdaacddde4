// What the parts of the video view share. Each redraws itself on `update`.

import { get } from "../api.js";
import { Recording } from "./recording.js";

// These carry over from one video to the next.
const kept = { au: "AU12", pinned: ["AU04", "AU12", "AU45"], blind: false, closeUp: false, muted: false };

export class State extends EventTarget {
  /** The frame on show. It changes only together with `picture`, so numbers never run ahead. */
  index = 0;
  picture = null;
  /** The frame that was asked for last, which keys act on. */
  target = 0;
  playing = false;
  speed = 1;
  /** The first and last frame of the selected stretch. */
  selection = null;
  episodes = {};
  codes = {};
  undos = [];

  constructor(recording, query, signal) {
    super();
    Object.assign(this, kept, { recording, signal });
    const [aus, wanted] = [recording.aus.map(({ au }) => au), query.get("au") ?? kept.au];
    this.au = aus.includes(wanted) ? wanted : aus[0];
    this.faceId = Number(query.get("face") ?? NaN);
    this.index = this.target = recording.indexOf(Number(query.get("frame")));
  }

  /** The chosen face, or else the one that is seen longest. */
  get face() {
    const score = (face) => (face.still ? 0 : face.rows.length);
    const longer = (a, b) => (a && score(a) >= score(b) ? a : b);
    return this.recording.face(this.faceId) ?? this.recording.faces.reduce(longer, undefined);
  }

  /** The chosen face's episodes of an AU, as frame indices [onset, apex, offset]. */
  episodesOf(au) {
    return this.episodes[this.face?.id]?.[au] ?? [];
  }

  /** The chosen face's codes of an AU, as [first index, last index, level]. */
  codesOf(au) {
    return this.codes[this.face?.id]?.[au] ?? [];
  }

  update(changes = {}) {
    Object.assign(this, changes);
    for (const name in kept) kept[name] = this[name];
    this.dispatchEvent(new Event("update"));
  }

  watch(draw) {
    this.addEventListener("update", () => draw(), { signal: this.signal });
  }

  async reload() {
    const turn = (this.reloads = Symbol());
    const recording = await Recording.load(this.recording.id, this.signal);
    if (turn !== this.reloads) return;
    const isNewTable = recording.version !== this.recording.version;
    this.update({ recording, ...(isNewTable && { picture: null, index: 0, target: 0, selection: null }) });
    await this.loadMarks();
  }

  /** Episodes and codes come after the table, so that the video opens sooner. */
  async loadMarks() {
    const load = async (part) => this.update({ [part]: await get(`${this.recording.path}/${part}`, this.signal) });
    await Promise.all(["episodes", "codes"].map(load));
  }
}
