// A table, of which the server sorts and sends one page at a time.
import { read } from "./api.js";
import { attempt, button, copy, find, make } from "./dom.js";

/** @import { Table } from "./types.d.ts" */
/** @typedef {(row: number, column: string, name: string) => void} ShowRows */

export const PAGE_ROWS = 15;

/**
 * @param {Table} first its first page
 * @param {object} [options]
 * @param {string} [options.path] where other pages come from. Without it, the first is all.
 * @param {Record<string, number | string>} [options.query]
 * @param {ShowRows} [options.showRows] for a click on a figure
 */
export function tableView(first, { path, query, showRows } = {}) {
  const view = copy("table");
  const [previous, next] = [find(view, ".previous"), find(view, ".next")];
  let shown = { offset: 0, sort: "", descending: 0 };
  let latest = shown;

  const headings = first.columns.map(({ name, label, numeric }) => {
    const sort = () => {
      const descending = shown.sort === name ? 1 - shown.descending : Number(numeric);
      load({ offset: 0, sort: name, descending });
    };
    const content = path && first.total > 1 ? button(label, sort) : make("span", "", label);
    return Object.assign(make("th", numeric ? "numeric" : "", content), { scope: "col" });
  });

  /** @param {typeof shown} wanted */
  function load(wanted) {
    latest = wanted;
    attempt(find(view, ".state"), "", async () => {
      const page = await read(path ?? "", { ...query, ...wanted, limit: PAGE_ROWS });
      if (latest !== wanted) return;
      shown = wanted;
      draw(page);
    });
  }

  /** @param {Table} page */
  function draw(page) {
    const end = page.offset + page.rows.length;
    const [from, to, total] = [page.offset + 1, end, page.total].map((n) => n.toLocaleString("en"));
    find(view, "tbody").replaceChildren(...page.rows.map((_, n) => rowView(page, n, showRows)));
    headings.forEach((heading, n) => {
      const order = shown.descending ? "descending" : "ascending";
      heading.ariaSort = page.columns[n].name === shown.sort ? order : null;
    });
    find(view, ".pager").hidden = page.total > 0 && page.rows.length === page.total;
    find(view, ".pager span").textContent = page.total
      ? `Rows ${from}–${to} of ${total}${path ? "" : ". The Excel file has them all."}`
      : "There are no rows.";
    // A button that is disabled outright would drop the keyboard's focus.
    previous.ariaDisabled = String(page.offset === 0);
    next.ariaDisabled = String(end >= page.total);
  }

  [previous, next].forEach((arrow) => {
    const step = arrow === next ? PAGE_ROWS : -PAGE_ROWS;
    arrow.hidden = !path || !first.total;
    arrow.onclick = () => {
      if (arrow.ariaDisabled === "false") load({ ...shown, offset: shown.offset + step });
    };
  });
  find(view, "thead tr").append(...headings);
  draw(first);
  return view;
}

/** @param {Table} page @param {number} n @param {ShowRows} [showRows] */
function rowView({ columns, rows, figures, indexes, totals }, n, showRows) {
  const name = rows[n].filter((text, column) => text && !columns[column].numeric).join(", ");
  const cells = rows[n].map((text, column) => {
    const { name: key, label, numeric } = columns[column];
    if (!numeric) return make("td", "", text);
    if (!showRows || !text || !figures.includes(key)) return make("td", "numeric", text);
    const title = `${name && `${name}, `}${label}: ${text}`;
    const figure = button(text, () => showRows(indexes[n], key, title));
    figure.title = "Show the rows behind this figure";
    return make("td", "numeric", figure);
  });
  return make("tr", totals[n] ? "total" : "", ...cells);
}
