// One of the catalog's reports, run for whoever is looking.
import { read } from "./api.js";
import { attempt, copy, find, make, problem, setRendered } from "./dom.js";
import { offerDownloads, panelView, theme } from "./result.js";

/** @import { Panel, Report } from "./types.d.ts" */

/** @param {string} name @param {string} title @param {Element} place */
export function showReport(name, title, place) {
  const view = copy("report");
  const [state, panels] = [find(view, ".state"), find(view, ".panels")];
  const path = `reports/${encodeURIComponent(name)}`;
  place.replaceChildren(view);
  find(view, "h1").textContent = title;
  find(view, "h1").focus();
  offerDownloads(view, `${path}?format=`, state);
  attempt(state, "Running the report…", async () => {
    const width = state.clientWidth - 34; // less a chart's padding and border
    /** @type {Report} */
    const report = await read(path, { width, theme: theme() });
    find(view, ".lead").textContent = report.subtitle;
    panels.replaceChildren(make("p", "warning", report.warning), ...report.panels.map(section));
  });
}

/** @param {Panel} panel */
function section({ title, dates, warning, error, html, table, svg }) {
  const sentence = make("div", "reply");
  setRendered(sentence, html);
  return make(
    "section",
    "",
    make("h2", "", title),
    make("p", "used", dates),
    make("p", "warning", warning),
    sentence,
    error ? problem(error) : "",
    table ? panelView(table, svg) : "",
  );
}
