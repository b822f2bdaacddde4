// Okabe and Ito's palette for colour-blind readers. Labels and hatching repeat what hues say.

const FACES = ["#56b4e9", "#f0e442", "#cc79a7", "#2fc79b", "#ff8a50", "#e8ecf1"];

export const faceColour = (id) => FACES[id % FACES.length];
export const CODED = "#e69f00";
export const TEXT = "#e8ecf1";
export const MUTED = "#a3adba";
export const LINE = "#38414d";
export const LANE = "#1c2128";
export const BACK = "#14171c";

/** Diagonal lines. With `crossed`, in both directions. */
export function hatching(context, colour, crossed = false) {
  const tile = new OffscreenCanvas(6, 6).getContext("2d");
  tile.strokeStyle = colour;
  tile.stroke(new Path2D(crossed ? "M0 6L6 0M0 0L6 6" : "M0 6L6 0"));
  return context.createPattern(tile.canvas, "repeat");
}
