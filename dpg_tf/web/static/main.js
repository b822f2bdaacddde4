// Shows the view that the address names: #/study, #/video/3?frame=120, #/moments/AU12, #/validate.

import { el, fill, tell } from "./dom.js";
import { showKeys } from "./keys.js";
import { momentsView } from "./moments.js";
import { studyView } from "./study.js";
import { validateView } from "./validate.js";
import { videoView } from "./video/view.js";

const VIEWS = { study: studyView, video: videoView, moments: momentsView, validate: validateView };

let leaving = new AbortController();

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  const [wanted, argument] = path.split("/");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "study";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  // Each view gets new elements, so that a slow one cannot draw over its successor.
  const [root, heading] = [el(`div.${name}`, {}, el("p.waiting", {}, "Loading…")), el("div")];
  fill(document.querySelector("main"), root);
  fill(document.getElementById("heading"), heading);
  try {
    await VIEWS[name]({ root, heading, argument, query: new URLSearchParams(query), signal });
  } catch (error) {
    fill(root, el("p.notice", { role: "alert" }, error.message));
  }
}

addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => {
  if (event.reason.name === "AbortError") event.preventDefault(); // its view was left
  else tell(event.reason.message, true);
});
addEventListener("error", ({ error }) => error && tell(error.message, true));
document.getElementById("help").onclick = showKeys;
route();
