// Blind coding of a sample of frames. The model's values for them never reach this view.

import { agreementTables } from "./agreement.js";
import { get, onChangeElsewhere, post, request } from "./api.js";
import { button, el, fill, sleep, tell } from "./dom.js";
import { clamp } from "./format.js";
import { bindKeys } from "./keys.js";
import { drawSample } from "./sample-form.js";

const LEVELS = { 0: "absent", 1: "trace", 2: "slight", 3: "marked", 4: "severe", 5: "maximum" };
const UNSURE = 9;
const PICTURE_SIZE = 640;
const LEAD_IN = 15; // frames

export async function validateView({ root, query, signal }) {
  const sample = await get("sample", signal);
  if (sample.items.length && !query.has("new")) return codeSample(root, sample, signal);
  await drawSample(root, sample, signal);
  if (query.has("new")) location.hash = "#/validate";
  else await codeSample(root, await get("sample", signal), signal);
}

function codeSample(root, { items, aus, labels }, signal) {
  const chosen = aus.map(({ au }) => au);
  const canvas = el("canvas", { width: PICTURE_SIZE, height: PICTURE_SIZE, role: "img" });
  const [progress, caption, agreement] = [el("progress"), el("h1"), el("div")];
  const rows = aus.map((unit) => unitRow(unit, code));
  const [undos, isDone] = [[], (item) => chosen.every((au) => au in item.codes)];
  let [place, unit, shown, showing, ahead] = [0, 0, -1, 0, null];

  function go(next, au = null) {
    place = clamp(next, 0, items.length - 1);
    const open = chosen.findIndex((name) => !(name in items[place].codes));
    unit = au ? chosen.indexOf(au) : Math.max(open, 0);
    draw();
    if (shown !== place) showFace([0]);
  }

  function draw() {
    const done = items.filter(isDone).length;
    Object.assign(progress, { max: items.length, value: done, ariaLabel: "Frames coded" });
    fill(caption, `Frame ${place + 1} of ${items.length}`, el("span.muted", {}, ` · ${done} coded`));
    rows.forEach((row, index) => row.show(items[place].codes[chosen[index]], index === unit));
  }

  /** Shows the frames at these offsets from the sampled one, in turn. */
  async function showFace(offsets) {
    const [turn, at] = [++showing, place];
    if (shown !== at) canvas.getContext("2d").reset();
    shown = -1;
    for (const offset of offsets) {
      const fetching = !offset && ahead?.at === at ? ahead.picture : fetchFace(at, offset);
      const [picture] = await Promise.all([fetching, offset && sleep(0.05)]);
      if (turn !== showing) return;
      canvas.getContext("2d").drawImage(picture, 0, 0, PICTURE_SIZE, PICTURE_SIZE);
    }
    shown = at;
    canvas.ariaLabel = `The face of frame ${at + 1}`;
    if (at + 1 === items.length || ahead?.at === at + 1) return;
    ahead = { at: at + 1, picture: fetchFace(at + 1, 0) };
    ahead.picture.catch(() => {}); // it is reported when its turn comes
  }

  async function fetchFace(at, offset) {
    const path = `sample/${items[at].key}/face?size=${PICTURE_SIZE}&offset=${offset}`;
    return createImageBitmap(await (await request(path, { signal })).blob());
  }

  async function save(at, au, level) {
    const { codes, key } = items[at];
    const set = (value) => (value === null ? delete codes[au] : (codes[au] = value));
    const before = codes[au] ?? null;
    set(level);
    try {
      await post(`sample/${key}`, { au, level });
    } catch (error) {
      set(before);
      go(at, au);
      throw error;
    }
    // Midway through a frame, the figures would hint at its other AUs.
    if (level === null || isDone(items[at])) await showAgreement();
  }

  function code(au, level) {
    if (shown !== place && level !== UNSURE) return tell("Wait for the frame itself.");
    undos.push([place, au, items[place].codes[au] ?? null]);
    const saving = save(place, au, level);
    const following = chosen[chosen.indexOf(au) + 1];
    const open = [...items.keys()].filter((index) => !isDone(items[index]));
    if (level === null || following) go(place, level === null ? au : following);
    else go(open.find((index) => index >= place) ?? open[0] ?? place);
    if (!open.length) tell("The whole sample is coded.");
    return saving;
  }

  function undo() {
    if (!undos.length) return tell("There is nothing to undo.");
    const [at, au, level] = undos.pop();
    const saving = save(at, au, level);
    go(at, au);
    return saving;
  }

  async function showAgreement() {
    fill(agreement, agreementTables(await get("agreement", signal)));
  }

  const replay = () => showFace(Array.from({ length: LEAD_IN + 1 }, (_, step) => step - LEAD_IN));
  const stepUnit = (step) => go(place, chosen[clamp(unit + step, 0, chosen.length - 1)]);
  const controls = [
    button("Back", () => go(place - 1), "←"),
    button("Play up to it", replay, "Space"),
    button("Next", () => go(place + 1), "→"),
    button("Undo", undo, "Ctrl+Z"),
  ];
  const footer = el("p.muted", {}, "Saved in ", el("code", { title: labels }, labels.split(/[\\/]/).at(-1)), ". ");
  footer.append(el("a", { href: "#/validate?new" }, "Draw another sample"));
  fill(
    root,
    el("section.face", {}, canvas, el("div.buttons", {}, controls)),
    el("section.codes", {}, caption, progress, rows.map((row) => row.element), agreement, footer),
  );
  const keys = [
    [Object.keys(LEVELS), "Code the AU, and go on", (key) => code(chosen[unit], Number(key))],
    [[`${UNSURE}`], "Cannot tell", () => code(chosen[unit], UNSURE)],
    [["Backspace", "Delete"], "Clear the code", () => code(chosen[unit], null)],
    [["ArrowUp", "ArrowDown"], "Choose an AU", (key) => stepUnit(key === "ArrowUp" ? -1 : 1)],
    [["ArrowLeft", "ArrowRight"], "Choose a frame", (key) => go(place + (key === "ArrowLeft" ? -1 : 1))],
    [[" "], "Play the moments up to the frame", replay],
    [["Ctrl+Z"], "Undo", undo],
  ];
  bindKeys({ Validate: keys }, signal);
  onChangeElsewhere(async () => {
    const latest = new Map((await get("sample", signal)).items.map((item) => [item.key, item]));
    for (const item of items) item.codes = latest.get(item.key)?.codes ?? item.codes;
    draw();
    await showAgreement();
  }, signal);
  go(items.findIndex((item) => !isDone(item)));
  showAgreement();
}

function unitRow({ au, name, look }, code) {
  const options = Object.entries({ ...LEVELS, [UNSURE]: "unsure" });
  const buttons = options.map(([level, word]) =>
    button([el("b", {}, level), word], () => code(au, Number(level))),
  );
  const text = [el("h2", {}, `${au} ${name}`), el("p.muted", {}, look)];
  const element = el("div.unit", { role: "group", ariaLabel: au }, text, el("div.levels", {}, buttons));

  function show(coded, isCurrent) {
    element.ariaCurrent = isCurrent;
    options.forEach(([level], index) => (buttons[index].ariaPressed = Number(level) === coded));
    if (isCurrent) element.scrollIntoView({ block: "nearest" });
  }

  return { element, show };
}
