// Numbers as text. What is unknown is a dash, never 0.

const isKnown = (value) => Number.isFinite(value);

export const fixed = (value, digits = 2) => (isKnown(value) ? value.toFixed(digits) : "–");
export const percent = (share) => (isKnown(share) ? `${Math.round(100 * share)}%` : "–");
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const faceLabel = (id, name) => (name ? `${id} ${name}` : `Face ${id}`);
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** m:ss or h:mm:ss, as a trial log takes it. */
export function clock(seconds, digits = 0) {
  if (!isKnown(seconds)) return "–";
  const rounded = Number(seconds.toFixed(digits));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}
