// The empty chat, which shows what can be asked.
import { button, copy, find, make } from "./dom.js";

const FIRST_METRICS = 8;
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "long", timeZone: "UTC" });

/** @param {import("./types.d.ts").About} about @param {(question: string) => void} ask */
export function welcomeView({ data }, ask) {
  const view = copy("welcome");
  if (!data) return view;
  const days = data.dates && [data.dates.first, data.dates.last].map((day) => new Date(day));
  const covered = days ? `The data covers ${DAY.format(days[0])} to ${DAY.format(days[1])}.` : "";
  find(view, ".lead").textContent = `Ask about your data in plain words. ${covered}`;
  find(view, ".data").hidden = false;
  find(view, ".questions").append(...data.questions.map((text) => button(text, () => ask(text))));

  const metrics = data.metrics.map(({ name, description }) =>
    make("div", "", make("dt", "", name.replaceAll("_", " ")), make("dd", "", description))
  );
  const [list, more] = [find(view, ".metrics"), find(view, ".more")];
  list.append(...metrics.slice(0, FIRST_METRICS));
  more.hidden = metrics.length <= FIRST_METRICS;
  more.textContent = `Show all ${metrics.length} metrics`;
  more.onclick = () => {
    list.append(...metrics);
    more.hidden = true;
  };
  return view;
}
