// A data answer: its chart, its table, what was computed, and the ways to look further.
import { download, read, request } from "./api.js";
import { attempt, copy, find, make } from "./dom.js";
import { PAGE_ROWS, tableView } from "./table.js";

/** @import { Table } from "./types.d.ts" */

export const dark = matchMedia("(prefers-color-scheme: dark)");
/** @type {WeakMap<Element, () => void>} */
const redraws = new WeakMap();
dark.addEventListener("change", () => {
  for (const chart of document.querySelectorAll(".chart")) redraws.get(chart)?.();
});

export function theme() {
  return dark.matches ? "dark" : "light";
}

/**
 * A stored result. It is fetched when it nears the screen, since a chat may have hundreds.
 * @param {string} path
 * @param {string | null} used the answer's own line, which may say more than the table's
 */
export function resultView(path, used) {
  const view = copy("result");
  const state = find(view, ":scope > .state");
  const load = async () => {
    /** @type {Table} */
    const table = await read(`${path}/table`, { limit: PAGE_ROWS });
    const showRows = table.has_rows ? rowsDialog.bind(null, `${path}/rows`) : undefined;
    fill(view, table, tableView(table, { path: `${path}/table`, showRows }));
    if (used) find(view, ".used").textContent = used;
    if (table.chart) keepDrawn(find(view, ".chart"), path);
  };
  const nearing = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    nearing.disconnect();
    attempt(state, "Loading the result…", load);
  });
  nearing.observe(view);
  view.tabIndex = 0; // or Tab would pass over one that is not fetched yet
  offerDownloads(view, `${path}?layout=shown&format=`, state);
  return view;
}

/**
 * A result that came whole, as a report's do.
 * @param {Table} table
 * @param {string | null} svg
 */
export function panelView(table, svg) {
  const view = copy("result");
  fill(view, table, tableView(table));
  find(view, ".downloads").remove();
  if (svg) showChart(find(view, ".chart"), svg);
  return view;
}

/**
 * @param {Element} view
 * @param {string} url which each button's format completes
 * @param {Element} state
 */
export function offerDownloads(view, url, state) {
  for (const button of find(view, ".downloads").querySelectorAll("button")) {
    const save = () => download(url + button.value);
    button.onclick = () => attempt(state, "Writing the file…", save);
  }
}

/** @param {Element} view @param {Table} table @param {Element} cells */
function fill(view, table, cells) {
  const [sql, toggle] = [find(view, ".sql"), find(view, ".show-sql")];
  find(view, ".content").replaceChildren(cells);
  find(view, "header").hidden = false;
  find(view, ".used").textContent = table.used;
  sql.textContent = table.sql;
  toggle.hidden = !table.sql;
  toggle.onclick = () => {
    sql.hidden = !sql.hidden;
    toggle.ariaExpanded = String(!sql.hidden);
  };
}

/**
 * The server draws for one width and theme, so that the labels are never scaled.
 * @param {HTMLElement} chart
 * @param {string} path
 */
function keepDrawn(chart, path) {
  const state = make("div", "state");
  let [width, wanted] = [0, ""];
  const draw = () => {
    const url = `${path}/chart?width=${width}&theme=${theme()}`;
    if (!width || url === wanted) return;
    wanted = url;
    attempt(state, chart.querySelector("img") ? "" : "Drawing the chart…", async () => {
      const svg = await (await request(url)).text();
      if (url === wanted) showChart(chart, svg);
    });
  };
  chart.append(state);
  chart.hidden = false;
  redraws.set(chart, draw);
  new ResizeObserver(([{ contentRect }]) => {
    width = Math.floor(contentRect.width / 40) * 40; // in steps, while a window is dragged
    draw();
  }).observe(chart);
}

/**
 * As an image, an SVG can run nothing and load nothing.
 * @param {HTMLElement} chart
 * @param {string} svg
 */
function showChart(chart, svg) {
  const image = chart.querySelector("img") ?? make("img", "");
  image.alt = "A chart of the table below";
  image.src = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  image.onload = () => URL.revokeObjectURL(image.src);
  chart.prepend(image);
  chart.hidden = false;
}

/** @param {string} path @param {number} row @param {string} column @param {string} name */
function rowsDialog(path, row, column, name) {
  const dialog = find(document, "#rows", HTMLDialogElement);
  const state = make("div", "state");
  find(dialog, "bdi").textContent = name;
  find(dialog, ".content").replaceChildren(state);
  dialog.showModal();
  attempt(state, "Finding the rows…", async () => {
    /** @type {Table} */
    const table = await read(path, { row, column, limit: PAGE_ROWS });
    state.before(make("p", "used", table.used), tableView(table, { path, query: { row, column } }));
  });
}
