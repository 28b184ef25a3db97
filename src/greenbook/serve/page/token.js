// The server's token: kept in this browser, and sent only in a header.
import { ask, find } from "./dom.js";

const KEY = `greenbook token ${location.pathname}`; // two apps may be mounted on one host
const dialog = find(document, "#token", HTMLDialogElement);
const forget = find(document, ".forget");
/** @type {Promise<void> | null} */
let asking = null;

export function storedToken() {
  return localStorage.getItem(KEY);
}

/** @param {string} token */
export function storeToken(token) {
  localStorage.setItem(KEY, token);
  forget.hidden = false;
}

/** Requests that are refused together share one question. */
export function askForToken() {
  return asking ??= (async () => {
    const input = find(dialog, "input", HTMLInputElement);
    find(dialog, ".problem").hidden = !storedToken();
    input.value = "";
    await ask(dialog);
    storeToken(input.value.trim());
    asking = null;
  })();
}

forget.hidden = !storedToken();
forget.onclick = () => {
  localStorage.removeItem(KEY);
  location.reload();
};
