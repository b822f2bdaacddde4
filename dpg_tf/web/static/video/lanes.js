// Draws the lanes of the timeline. `axis` maps seconds to pixels; a lane has `top` and `height`.

import { clock } from "../format.js";
import { BACK, CODED, LINE, MUTED, TEXT, faceColour, hatching } from "./colours.js";
import { BASELINE, EXCLUDED, HIDDEN } from "./recording.js";

const TICKS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200];
const MAX_LEVEL = 5;
const EPISODE_STRIP = 7;

export function drawRuler(context, axis, { top, height }) {
  const step = TICKS.find((seconds) => seconds * axis.scale >= 72) ?? TICKS.at(-1);
  const digits = step < 0.1 ? 2 : step < 1 ? 1 : 0;
  for (let tick = Math.ceil(axis.start / step); tick * step < axis.end; tick++) {
    const x = Math.round(axis.x(tick * step));
    context.fillStyle = LINE;
    context.fillRect(x, top + 4, 1, height - 4);
    context.fillStyle = MUTED;
    context.fillText(clock(tick * step, digits), x + 4, top + height / 2 + 1);
  }
}

export function drawTrials(context, axis, { top, height }, trials) {
  for (const { start, end, label } of trials) {
    const [left, right] = [Math.max(axis.x(start), axis.left), axis.x(end)];
    if (right < axis.left || start > axis.end) continue;
    context.fillStyle = "#46556a";
    context.fillRect(left, top, Math.max(right - left - 1, 1), height);
    context.fillStyle = TEXT;
    if (context.measureText(label).width + 8 < right - left) {
      context.fillText(label, left + 4, top + height / 2 + 1);
    }
  }
}

/** Where a face is seen, partly hidden, excluded, or marked as its baseline. */
export function drawFace(context, axis, { top, height }, recording, face) {
  const { rowFlags } = recording;
  const paint = (style, holds, band = [top, height]) => {
    context.fillStyle = style;
    for (const [left, width] of spans(axis, recording, face, holds)) {
      context.fillRect(left, band[0], width, band[1]);
    }
  };
  const has = (flag) => (row) => rowFlags[row] & flag;
  paint(faceColour(face.id), () => true);
  paint(BACK, has(HIDDEN | EXCLUDED));
  paint(hatching(context, faceColour(face.id)), (row) => (rowFlags[row] & (HIDDEN | EXCLUDED)) === HIDDEN);
  paint(hatching(context, MUTED, true), has(EXCLUDED));
  paint(BACK, has(BASELINE), [top + height - 6, 6]);
  paint(TEXT, has(BASELINE), [top + height - 4, 4]);
}

/** The model's values, with the stretches in which the AU is hidden, and its episodes. */
export function drawValues(context, axis, { top, height }, recording, face, au, episodes) {
  const [values, plot] = [recording[au], height - EPISODE_STRIP];
  const isExcluded = (row) => recording.rowFlags[row] & EXCLUDED;
  context.fillStyle = LINE;
  context.fillRect(axis.left, Math.round(top + plot * (1 - 1 / MAX_LEVEL)), axis.width, 1);
  for (const [style, holds] of [
    [hatching(context, "#66717f"), (row) => Number.isNaN(values[row]) && !isExcluded(row)],
    [hatching(context, "#66717f", true), isExcluded],
  ]) {
    context.fillStyle = style;
    for (const [left, width] of spans(axis, recording, face, holds)) {
      context.fillRect(left, top, width, plot);
    }
  }
  // Each column of pixels shows its frames' highest value, and more strongly their lowest.
  const highs = new Float32Array(Math.ceil(axis.width)).fill(-1);
  const lows = new Float32Array(highs.length).fill(MAX_LEVEL);
  const isMeasured = (row) => !Number.isNaN(values[row]) && !isExcluded(row);
  eachRow(axis, recording, face, isMeasured, (row, left, right) => {
    const first = Math.max(Math.round(left - axis.left), 0);
    const stop = Math.min(Math.max(Math.round(right - axis.left), first + 1), highs.length);
    for (let column = first; column < stop; column++) {
      highs[column] = Math.max(highs[column], values[row]);
      lows[column] = Math.min(lows[column], values[row]);
    }
  });
  context.fillStyle = faceColour(face.id);
  context.globalAlpha = 0.55;
  highs.forEach((high, column) => {
    for (const value of high < 0 ? [] : [high, lows[column]]) {
      const size = Math.max((plot * value) / MAX_LEVEL, 1);
      context.fillRect(axis.left + column, top + plot - size, 1, size);
    }
  });
  context.globalAlpha = 1;
  context.fillStyle = TEXT;
  for (const [onset, , offset] of episodes) {
    const [left, width] = extent(axis, recording, onset, offset);
    context.fillRect(left, top + plot + 2, width, 3);
  }
}

/** The coder's levels, as a line at each level's height. */
export function drawCodes(context, axis, { top, height }, recording, codes) {
  const plot = height - EPISODE_STRIP;
  for (const [first, last, level] of codes) {
    const [left, width] = extent(axis, recording, first, last);
    const y = top + 1 + (plot - 4) * (1 - level / MAX_LEVEL);
    context.fillStyle = BACK;
    context.fillRect(left - 1, y - 1, Math.max(width, 3) + 2, 5);
    context.fillStyle = CODED;
    context.fillRect(left, y, Math.max(width, 3), 3);
  }
}

/** The left and width of the frames from `first` to `last`; at least a pixel. */
export function extent(axis, recording, first, last) {
  const left = axis.x(recording.times[first]);
  return [left, Math.max(axis.x(recording.endOf(last)) - left, 1)];
}

/** Visits the rows in view that `holds` accepts, with their frames' left and right. */
function eachRow(axis, recording, face, holds, visit) {
  const [{ rowIndex, times }, { rows }] = [recording, face];
  const [origin, scale, duration] = [axis.x(0), axis.scale, recording.duration];
  const stop = recording.placeOf(face, recording.indexAt(axis.end) + 1);
  for (let place = recording.placeOf(face, recording.indexAt(axis.start)); place < stop; place++) {
    const row = rows[place];
    if (!holds(row)) continue;
    const index = rowIndex[row];
    visit(row, origin + scale * times[index], origin + scale * (times[index + 1] ?? duration));
  }
}

/** The left and width of each run of pixels in which a face has rows that `holds` accepts. */
function spans(axis, recording, face, holds) {
  const runs = [];
  let run;
  eachRow(axis, recording, face, holds, (row, left, right) => {
    if (run && left <= run[1] + 0.5) run[1] = right;
    else runs.push((run = [left, right]));
  });
  return runs.map(([left, right]) => [left, Math.max(right - left, 1)]);
}
