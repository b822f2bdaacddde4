// One AU across the study: its strongest moments as a grid of faces.

import { get } from "./api.js";
import { button, el, fill, select } from "./dom.js";
import { clamp, clock, count, faceLabel, fixed } from "./format.js";
import { bindKeys } from "./keys.js";

const PAGE = 40;
const PER_FACE = [
  ["", "a fair share"],
  ["1", "the strongest"],
  ["3", "up to 3"],
  ["24", "up to 24"],
];

const choices = { au: "AU12", perFace: "" };

export async function momentsView({ root, argument, signal }) {
  const [units, title, grid, status] = [el("div.units"), el("div.title"), el("div.grid"), el("p.muted")];
  const more = button("Show more", () => show(choices.au, shown + PAGE));
  const perFace = select(PER_FACE, choices.perFace, (value) => {
    choices.perFace = value;
    show(choices.au);
  });
  let [aus, shown, asking, tiles] = [[], PAGE, new AbortController(), new Map()];

  async function show(au, limit = PAGE) {
    asking.abort();
    const current = AbortSignal.any([signal, (asking = new AbortController()).signal]);
    [choices.au, shown] = [au, limit];
    for (;;) {
      const query = new URLSearchParams({ au, limit, per_face: choices.perFace });
      const answer = await get(`moments?${query}`, current);
      draw(answer);
      if (!answer.unread) return;
    }
  }

  function draw({ au, moments, total, unread, ...answer }) {
    if (answer.aus.length !== aus.length) fill(units, answer.aus.map(unitButton));
    [aus, choices.au] = [answer.aus, au];
    const unit = aus.find((entry) => entry.au === au);
    aus.forEach((entry, place) => (units.children[place].ariaPressed = entry === unit));
    if (unit) {
      if (location.hash.startsWith("#/moments")) history.replaceState(null, "", `#/moments/${au}`);
      fill(title, el("h1", {}, `${au} ${unit.name}`), el("p.muted", {}, unit.look));
    }
    // Tiles that stay keep their pictures. The others stop loading theirs.
    const before = tiles;
    const keyed = moments.map((moment) => [JSON.stringify([au, moment]), moment]);
    tiles = new Map(keyed.map(([key, moment]) => [key, before.get(key) ?? tile(moment, au)]));
    dropPictures([...before].filter(([key]) => !tiles.has(key)));
    fill(grid, [...tiles.values()]);
    more.hidden = total <= shown;
    const empty = total ? "" : `${au} is nowhere above 0.5.`;
    fill(status, unread ? `Reading ${count(unread, "more video")}…` : empty);
  }

  function unitButton({ au, name }) {
    return button([el("b", {}, au), el("span", {}, name)], () => show(au));
  }

  function stepUnit(key) {
    const place = aus.findIndex(({ au }) => au === choices.au) + (key === "ArrowUp" ? -1 : 1);
    return show(aus[clamp(place, 0, aus.length - 1)].au);
  }

  function moveFocus(key) {
    const links = [...grid.children];
    links[links.indexOf(document.activeElement) + (key === "ArrowLeft" ? -1 : 1)]?.focus();
  }

  const bar = el("div.bar", {}, title, el("label", {}, "From each face", perFace));
  fill(root, units, el("section", {}, bar, grid, status, more));
  const keys = [
    [["ArrowUp", "ArrowDown"], "Choose an AU", stepUnit],
    [["ArrowLeft", "ArrowRight"], "Choose a moment; Enter shows it in its video", moveFocus],
  ];
  bindKeys({ "Strongest moments": keys }, signal);
  signal.addEventListener("abort", () => dropPictures(tiles));
  show(argument ?? choices.au);
}

function tile(moment, au) {
  const { video, name, frame, row, face_id: id, value } = moment;
  const where = `${name}, ${faceLabel(id, moment.face_name)}, frame ${frame}`;
  const source = `api/videos/${video}/faces/${row}?size=${Math.round(160 * devicePixelRatio)}`;
  const picture = el("img", { loading: "lazy", alt: "", src: source });
  picture.onerror = () => picture.replaceWith(el("span.absent", {}, "No picture"));
  return el(
    "a.tile",
    { href: `#/video/${video}?frame=${frame}&face=${id}&au=${au}`, title: where },
    picture,
    el("span", {}, el("b", {}, fixed(value)), el("span.muted", {}, clock(moment.timestamp, 1))),
    el("span.muted.name", {}, moment.face_name || name.split("/").at(-1)),
  );
}

function dropPictures(entries) {
  for (const [, element] of entries) element.querySelector("img")?.removeAttribute("src");
}
