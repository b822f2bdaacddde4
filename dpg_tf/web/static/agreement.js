// How well the model agrees with the coding so far.

import { el } from "./dom.js";
import { count, fixed } from "./format.js";

const FIGURES = {
  icc: ["ICC", "ICC(3,1) of the intensities"],
  mae: ["MAE", "Mean absolute error"],
};
const TITLES = { sample: "Agreement on the sample", all: "Agreement on all coded frames" };

export function agreementTables(agreement) {
  const parts = Object.entries(TITLES).filter(([part]) => agreement[part]);
  return parts.map(([part, title]) => table(title, agreement[part]));
}

function table(title, { frames, subjects, aus }) {
  const heads = Object.values(FIGURES).map(([name, meaning]) => el("th", { title: meaning }, name));
  const rows = aus.map((row) => {
    const figures = Object.keys(FIGURES).map((figure) => el("td", {}, fixed(row[figure])));
    return el("tr", {}, el("td", {}, row.au), el("td", {}, row.frames), figures);
  });
  return el(
    "section.agreement",
    {},
    el("h3", {}, title),
    el("table", {}, el("tr", {}, el("th", {}, "AU"), el("th", {}, "Frames"), heads), rows),
    el("p.muted", {}, `${count(frames, "frame")} of ${count(subjects, "subject")}`),
  );
}
