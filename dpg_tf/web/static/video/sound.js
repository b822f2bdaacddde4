// A video's sound, fetched in short pieces and kept in step with the player's clock.

import { request } from "../api.js";
import { sleep } from "../dom.js";

const RATE = 24000;
const PIECE = 4; // seconds

let context;

export class Sound {
  #output = null;

  constructor(state) {
    this.state = state;
  }

  /** `position` gives the video's time. */
  async play(position) {
    const { recording, signal } = this.state;
    if (recording.missing) return;
    context ??= new AudioContext({ sampleRate: RATE });
    const output = (this.#output = new GainNode(context));
    output.connect(context.destination);
    await context.resume();
    const origin = context.currentTime - position();
    for (let start = position(); output === this.#output; start += PIECE) {
      const query = new URLSearchParams({ start, seconds: PIECE, rate: RATE });
      const response = await request(`${recording.path}/sound?${query}`, { signal });
      const samples = new Float32Array(await response.arrayBuffer());
      if (!samples.length) return;
      const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
      buffer.copyToChannel(samples, 0);
      const piece = new AudioBufferSourceNode(context, { buffer });
      const late = Math.max(context.currentTime - origin - start, 0);
      piece.connect(output);
      piece.start(Math.max(origin + start + late, 0), late);
      await sleep(start + PIECE / 2 - position());
    }
  }

  stop() {
    this.#output?.disconnect();
    this.#output = null;
  }
}
