// Fetches frames one by one. The server decodes them, so any format plays and each frame is exact.

import { request } from "../api.js";
import { sleep } from "../dom.js";
import { clamp } from "../format.js";
import { Sound } from "./sound.js";

const SHARPEST = 4096; // pixels on the longer side
const now = () => performance.now() / 1000;

export class Player {
  #isSeeking = false;
  #run = null;

  /** `stageSize` gives the longer side of the picture on screen. */
  constructor(state, stageSize) {
    Object.assign(this, { state, stageSize, sound: new Sound(state) });
    state.signal.addEventListener("abort", () => this.#stop());
  }

  /** While one frame is on its way, only the last of further wishes is kept. */
  async seek(index) {
    const { state } = this;
    const resumes = state.playing;
    this.#stop();
    state.update({ target: clamp(index, 0, state.recording.last) });
    if (resumes) return this.play();
    if (this.#isSeeking) return;
    this.#isSeeking = true;
    for (let shown; shown !== state.target && !state.playing; ) {
      const frame = await this.#fetch((shown = state.target), devicePixelRatio);
      if (!state.playing) this.#show(frame);
    }
    this.#isSeeking = false;
  }

  step(frames) {
    this.#stop();
    return this.seek(this.state.target + frames);
  }

  skip(seconds) {
    const { recording, target } = this.state;
    const index = recording.indexAt(recording.times[target] + seconds);
    return this.seek(index === target ? target + Math.sign(seconds) : index);
  }

  /** Pausing fetches the frame again, sharper. */
  toggle() {
    return this.state.playing ? this.step(0) : this.play();
  }

  /** Takes up a new speed, sound or close-up setting. */
  change(settings) {
    this.state.update(settings);
    this.seek(this.state.target);
  }

  /** Plays to the end of the selection or video. Frames are skipped if they come too slowly. */
  async play() {
    const { state } = this;
    const { recording, selection, speed } = state;
    const inside = selection && selection[0] <= state.target && state.target <= selection[1];
    const [first, last] = inside ? selection : [0, recording.last];
    const run = (this.#run = Symbol());
    let index = state.target < last ? state.target : first;
    let origin = null; // when the video's time 0 would have been shown
    state.update({ playing: true });
    for (;;) {
      const frame = await this.#fetch(index, 1);
      if (origin !== null) await sleep(origin + recording.times[index] / speed - now());
      if (run !== this.#run) return;
      if (origin === null) {
        origin = now() - recording.times[index] / speed;
        if (speed === 1 && !state.muted) this.sound.play(() => now() - origin);
      }
      this.#show(frame, { target: index });
      if (index === last) return this.step(0);
      index = clamp(recording.indexAt((now() - origin) * speed), index + 1, last);
    }
  }

  #stop() {
    this.#run = null;
    this.sound.stop();
    this.state.playing = false;
  }

  async #fetch(index, pixelRatio) {
    const { recording, signal, closeUp } = this.state;
    const size = Math.round(Math.min(closeUp ? SHARPEST : pixelRatio * this.stageSize(), SHARPEST));
    if (recording.missing) return { index, picture: null };
    try {
      const path = `${recording.path}/frames/${recording.frames[index]}?size=${size}`;
      const response = await request(`${path}&version=${recording.version}`, { signal });
      const bitmap = await createImageBitmap(await response.blob());
      return { index, picture: { bitmap, ...JSON.parse(response.headers.get("X-Picture")) } };
    } catch (error) {
      return { index, picture: { error: error.message } };
    }
  }

  #show(frame, changes = {}) {
    const earlier = this.state.picture;
    this.state.update({ ...frame, ...changes });
    earlier?.bitmap?.close();
  }
}
