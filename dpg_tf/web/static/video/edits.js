// Corrections and codes. Each is saved at once, and leaves the step that undoes it.

import { post } from "../api.js";
import { ask, el, fill, select, tell } from "../dom.js";
import { clock, count, faceLabel } from "../format.js";

export function describeEdit({ action, face_id: id, into, name, start, end }) {
  const who = id === undefined ? "all faces" : `face ${id}`;
  const when = end === undefined ? `from ${clock(start, 2)}` : `${clock(start, 2)}–${clock(end, 2)}`;
  return {
    merge: `Merged ${who} into face ${into}`,
    split: `Split ${who} into face ${into}, ${when}`,
    name: name ? `Named ${who} “${name}”` : `Removed the name of ${who}`,
    drop: `Dropped ${who}`,
    exclude: `Excluded ${who}, ${when}`,
    baseline: `Baseline of ${who}, ${when}`,
  }[action];
}

export class Editor {
  #undoing = Promise.resolve();

  constructor(state) {
    this.state = state;
  }

  exclude(allFaces = false) {
    return this.#add({ action: "exclude", ...(allFaces || this.#who()), ...this.#stretch() });
  }

  markBaseline() {
    return this.#add({ action: "baseline", ...this.#who(), ...this.#stretch() });
  }

  /** The selection becomes a new face, or else all from this frame on. */
  split() {
    const { selection, recording, target } = this.state;
    const when = selection ? this.#stretch() : { start: recording.times[target] };
    return this.#add({ action: "split", ...this.#who(), ...when });
  }

  async merge() {
    const [who, { recording, face }] = [this.#who(), this.state];
    const others = recording.faces.filter((other) => other !== face);
    if (!others.length) throw new Error("There is no other face to merge it with.");
    const time = (row) => clock(recording.times[recording.rowIndex[row]], 1);
    const label = ({ id, name, rows }) => `${faceLabel(id, name)}, ${time(rows[0])}–${time(rows.at(-1))}`;
    const apart = (other) => face.rows.every((row) => recording.rowOf(other, recording.rowIndex[row]) === undefined);
    const options = others.map((other) => [other.id, label(other)]);
    const portrait = ({ rows }) => el("img", { alt: "", src: `api/${recording.path}/faces/${rows[rows.length >> 1]}?size=340` });
    const portraits = el("div.portraits");
    const compare = (id) => recording.missing || fill(portraits, [face, recording.face(Number(id))].map(portrait));
    const choice = select(options, (others.find(apart) ?? others[0]).id, compare);
    const question = [portraits, el("label", {}, "It is the same person as", choice)];
    compare(choice.value);
    if (!(await ask(`Merge face ${face.id}`, question, "Merge"))) return;
    await this.#add({ action: "merge", ...who, into: Number(choice.value) });
  }

  async name() {
    const who = this.#who();
    const input = el("input", { value: this.state.face.name, maxLength: 200, onfocus: () => input.select() });
    if (!(await ask(`Name face ${who.face_id}`, el("label", {}, "Participant", input), "Save"))) return;
    await this.#add({ action: "name", ...who, name: input.value.trim() });
  }

  drop() {
    return this.#add({ action: "drop", ...this.#who() });
  }

  remove(edit) {
    return this.#remember(this.#remove(edit), () => this.#save(edit));
  }

  /** Gives the chosen AU a level, or with null none, in the selection or else in this frame. */
  code(level) {
    const { au, selection, target } = this.state;
    const [who, [first, last]] = [this.#who(), selection ?? [target, target]];
    const send = async (fields) => {
      const answer = await this.#post("codes", { ...who, au, ...fields });
      this.state.update({ codes: answer.codes });
      return answer;
    };
    const saving = send({ runs: [[first, last, level]] }).then(({ before, frames }) => {
      tell(`${au} ${level === null ? "cleared" : `coded ${level}`} in ${count(frames, "frame")}`);
      return before;
    });
    // What another tab has coded there since is left as it is.
    return this.#remember(saving, (runs) => send({ runs, only_over: level }).then(() => tell(`Undid a code of ${au}`)));
  }

  undo() {
    const step = this.state.undos.pop();
    if (!step) return tell("Nothing to undo here. Earlier corrections can be removed from their list.");
    const done = this.#undoing.then(step);
    this.#undoing = done.catch(() => {});
    return done;
  }

  async setReviewed(reviewed) {
    await this.#post("reviewed", { reviewed });
    await this.state.reload();
  }

  #who() {
    if (!this.state.face) throw new Error("This video has no face.");
    return { face_id: this.state.face.id };
  }

  #stretch() {
    const { selection, recording } = this.state;
    if (!recording.last) return { start: recording.times[0] }; // a photo
    if (!selection) throw new Error("Select a stretch first: drag on the timeline, or press I and O.");
    return { start: recording.times[selection[0]], end: recording.endOf(selection[1]) };
  }

  #add(edit) {
    return this.#remember(this.#save(edit), (saved) => this.#remove(saved));
  }

  /** The step is listed before the server answers, so that a quick Ctrl+Z undoes the right one. */
  async #remember(saving, undo) {
    const step = () => saving.then(undo);
    this.state.undos.push(step);
    try {
      await saving;
    } catch (error) {
      this.state.undos = this.state.undos.filter((other) => other !== step);
      throw error;
    }
  }

  async #save(edit) {
    const saved = await this.#post("edits", { edit });
    Object.assign(this.state, { selection: null, faceId: saved.into ?? this.state.faceId });
    await this.state.reload();
    tell(describeEdit(saved));
    return saved;
  }

  async #remove(edit) {
    await this.#post("undo", { edit });
    this.state.faceId = edit.face_id ?? this.state.faceId;
    await this.state.reload();
    tell(`Undone: ${describeEdit(edit)}`);
  }

  #post(part, fields) {
    const { path, version } = this.state.recording;
    return post(`${path}/${part}`, { version, ...fields });
  }
}
