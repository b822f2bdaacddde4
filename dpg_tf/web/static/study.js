// The study: every video with its quality figures, and what has been reviewed.

import { get, onChangeElsewhere } from "./api.js";
import { button, el, fill } from "./dom.js";
import { clock, count, percent } from "./format.js";
import { bindKeys } from "./keys.js";

const PAGE = 500;
const VERDICTS = { good: "●", check: "▲", poor: "✕" };

const badness = (video) => Object.keys(VERDICTS).indexOf(video.verdict) + 1 - (video.measured ?? 0);
const plain = (key, show) => ({ value: (video) => video[key], cell: (video) => show(video[key]) });
const number = (value) => value?.toLocaleString("en") ?? "–";

const COLUMNS = {
  Video: { value: (video) => -video.id, cell: link },
  Length: plain("seconds", clock),
  Frames: plain("frames", number),
  Faces: plain("faces", number),
  "Face found": { value: (video) => -(video.found ?? NaN), cell: (video) => meter(video.found) },
  Hidden: plain("hidden", percent),
  Quality: { value: badness, cell: verdict },
  Corrections: plain("edits", (edits) => edits || ""),
  Reviewed: { value: (video) => -video.reviewed, cell: (video) => (video.reviewed ? "✓" : "") },
};

const choices = { order: "Video", reversed: false, text: "", unreviewed: false, shown: PAGE };

/** The ids in the order last shown, which the keys for the next video follow. */
export let listed = [];

export async function studyView({ root, signal }) {
  let study = await get("study", signal);
  const [summary, body] = [el("p.muted"), el("tbody")];
  const more = button("Show more", () => choose({ shown: choices.shown + PAGE }));
  const worst = button("Worst first", () => sortBy(isWorstFirst() ? "Video" : "Quality", false), "W");
  const search = el("input", { type: "search", placeholder: "Find a video", value: choices.text });
  const unreviewed = el("input", { type: "checkbox", checked: choices.unreviewed });
  const headers = Object.keys(COLUMNS).map((name) => el("th", {}, button(name, () => sortBy(name))));
  const isWorstFirst = () => choices.order === "Quality" && !choices.reversed;

  function choose(changes) {
    Object.assign(choices, changes);
    draw();
  }

  function sortBy(order, reversed = choices.order === order && !choices.reversed) {
    choose({ order, reversed });
  }

  function draw() {
    const videos = chosen(study.videos);
    const focused = body.querySelector("a:focus")?.hash;
    listed = videos.map((video) => video.id);
    fill(body, videos.slice(0, choices.shown).map(row));
    if (focused) body.querySelector(`a[href="${focused}"]`)?.focus();
    more.hidden = videos.length <= choices.shown;
    worst.ariaPressed = isWorstFirst();
    for (const header of headers) {
      const direction = choices.reversed ? "ascending" : "descending";
      header.ariaSort = header.textContent === choices.order ? direction : null;
    }
    const reviewed = study.videos.filter((video) => video.reviewed).length;
    const reading = study.unread ? ` · reading ${count(study.unread, "more video")}…` : "";
    fill(summary, `${count(study.videos.length, "video")} · ${reviewed} reviewed${reading}`);
  }

  function moveFocus(key) {
    const links = [...body.querySelectorAll("a")];
    links[links.indexOf(document.activeElement) + (key === "ArrowUp" ? -1 : 1)]?.focus();
  }

  async function refresh() {
    do {
      study = await get("study?read", signal);
      draw();
    } while (study.unread);
  }

  Object.assign(search, { ariaLabel: "Find a video", oninput: () => choose({ text: search.value }) });
  unreviewed.onchange = () => choose({ unreviewed: unreviewed.checked });
  const title = el("div.title", {}, el("h1", {}, study.name), summary);
  fill(
    root,
    el("div.bar", {}, title, search, el("label", {}, unreviewed, "Not yet reviewed"), worst),
    el("table", {}, el("thead", {}, el("tr", {}, headers)), body),
    more,
  );
  const keys = [
    [["ArrowUp", "ArrowDown"], "Choose a video; Enter opens it", moveFocus],
    [["W"], "Worst first", () => worst.click()],
    [["/"], "Find a video", () => search.focus()],
  ];
  bindKeys({ Study: keys }, signal);
  onChangeElsewhere(refresh, signal);
  draw();
  if (study.unread) await refresh();
}

function chosen(videos) {
  const { value } = COLUMNS[choices.order];
  const rank = (video) => (Number.isFinite(value(video)) ? value(video) : -Number.MAX_VALUE);
  return videos
    .filter((video) => video.name.toLowerCase().includes(choices.text.toLowerCase()))
    .filter((video) => !(choices.unreviewed && video.reviewed))
    .sort((a, b) => (rank(b) - rank(a)) * (choices.reversed ? -1 : 1));
}

function row(video) {
  const cells = Object.values(COLUMNS).map(({ cell }) => el("td", {}, cell(video)));
  return el("tr", { onclick: (event) => event.target.href || cells[0].firstChild.click() }, cells);
}

function link(video) {
  return el("a", { href: `#/video/${video.id}` }, video.name);
}

function meter(share) {
  const bar = el("span");
  bar.style.width = `${100 * share}%`;
  return [Number.isFinite(share) && el("span.meter", {}, bar), percent(share)];
}

function verdict({ verdict, notes }) {
  const mark = verdict && el(`span.verdict.${verdict}`, {}, `${VERDICTS[verdict]} ${verdict}`);
  return [mark, el("span.muted", {}, notes.join("; "))];
}
