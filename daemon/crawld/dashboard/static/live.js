// Keeps a page up to date, sends its forms without leaving it, and says when it is no longer live.
// Every page also works without this.

const PAGE_OF_RESULTS = 50;
const PATIENCE = 6000;
const byId = (id) => document.getElementById(id);
const parsed = (text) => new DOMParser().parseFromString(text, "text/html");

class Refusal extends Error {}

export async function ask(address, options = { signal: AbortSignal.timeout(PATIENCE) }) {
  const response = await fetch(address, options);
  if (response.status === 401) throw new Refusal("The dashboard's token has changed. Open it again by its link.");
  if (response.ok) return response;
  const text = await response.text();
  const said = text.startsWith("{") ? JSON.parse(text).error : parsed(text).querySelector("[role=alert]")?.textContent;
  throw new Refusal(`crawld says: ${said ?? text}`);
}

const fetchPage = async (...request) => parsed(await (await ask(...request)).text());

// Only what differs is touched, so a selection, the focus and a click survive while the figures move on.
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeName !== fresh.nodeName || node.id !== fresh.id) return node.replaceWith(fresh);
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.data = fresh.data);
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (name !== "open" && node.getAttribute(name) !== value) node.setAttribute(name, value);
  const [children, wanted] = [[...node.childNodes], [...fresh.childNodes]];
  children.forEach((child, index) => (wanted[index] ? patch(child, wanted[index]) : child.remove()));
  node.append(...wanted.slice(children.length));
}

function patchAll(parts, page) {
  for (const part of parts) if (page.getElementById(part.id)) patch(part, page.getElementById(part.id));
}

let liveAt = new Date();
let isOver = false;
let formsSent = 0;

function tell(text, isStale) {
  Object.assign(byId("offline"), { textContent: text, hidden: !text, className: isStale && !isOver ? "remark bad" : "remark" });
  document.body.classList.toggle("stale-page", isStale);
}

function tellOf(error) {
  const since = `This page is as it was at ${liveAt.toLocaleTimeString()}.`;
  if (error instanceof Refusal) tell(`${error.message} ${since}`, true);
  else if (error.name === "TimeoutError") tell(`crawld is there, but does not answer. ${since}`, true);
  else if (isOver) tell("The crawl has ended, and its dashboard with it.", true);
  else tell(`crawld has stopped, or cannot be reached. ${since}`, true);
}

async function refresh() {
  const parts = [...document.querySelectorAll("[data-live], [data-until-done]:has([data-pending])")];
  const started = performance.now();
  if (!document.hidden) {
    try {
      const before = formsSent;
      isOver = (await (await ask("/ui/pulse")).json()).is_over;
      const page = parts.length && (await fetchPage(parts[0].dataset.live ?? parts[0].dataset.untilDone));
      if (page && before === formsSent) patchAll(parts, page);
      liveAt = new Date();
      tell(isOver ? "The crawl has ended. crawld stays for up to ten minutes while this page is open." : "", false);
    } catch (error) {
      tellOf(error);
    }
  }
  // A page of hundreds of jobs must not keep the daemon busy.
  setTimeout(refresh, Math.min(Math.max(1000, 10 * (performance.now() - started)), 5000));
}

async function searchOn() {
  const found = byId("found");
  for (let link; (link = document.querySelector("[data-search-on]")) && found.children.length < PAGE_OF_RESULTS; ) {
    link.textContent = "Searching…";
    const page = await fetchPage(link.href);
    found.append(...page.getElementById("found").children);
    byId("more").replaceWith(page.getElementById("more"));
  }
}

async function load(part, address = part.dataset.load) {
  part.replaceChildren(Object.assign(document.createElement("span"), { className: "muted busy", textContent: "Working it out…" }));
  part.replaceChildren(...(await fetchPage(address, {})).body.childNodes);
}

function loadParts() {
  for (const part of document.querySelectorAll("[data-load]")) load(part).catch(complain);
}

// It stays until it is dismissed, or the next form is sent.
export function complain(error) {
  const text = error instanceof Refusal ? error.message : "crawld could not be reached, so that may not have been done.";
  const remark = Object.assign(document.createElement("p"), { className: "remark bad", role: "alert", textContent: text });
  const dismiss = Object.assign(document.createElement("a"), { className: "dismiss", href: "", ariaLabel: "Dismiss", textContent: "×" });
  byId("said").replaceChildren(remark, dismiss);
}

function withoutResult(address) {
  const url = new URL(address);
  url.searchParams.delete("said");
  url.hash = "";
  return url.href;
}

// What is typed into the page's forms stays, a chosen file too, until it has been taken.
async function send(form, body) {
  const response = await ask(form.getAttribute("action"), { method: "POST", body });
  const page = parsed(await response.text());
  formsSent += 1;
  const [now, next] = [location.href, response.url].map((address) => new URL(address));
  if (now.pathname !== next.pathname || now.searchParams.get("job") !== next.searchParams.get("job")) return location.assign(next);
  patchAll([byId("said"), byId("screen")], page);
  if ("taken" in page.getElementById("said").dataset) form.reset();
  document.querySelector("[aria-invalid]")?.focus();
  loadParts();
}

let sending = null;

function setBusy(label) {
  sending = label;
  Object.assign(byId("busy"), { textContent: label ? `Working on "${label}"…` : "", hidden: !label });
}

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  event.preventDefault();
  if (sending) return void (byId("busy").textContent = `Still working on "${sending}". Try that again when it is done.`);
  setBusy(submitter?.textContent || "Preview");
  byId("said").replaceChildren();
  send(form, new FormData(form, submitter)).catch(complain).finally(() => setBusy(null));
});

// Enter saves the settings, but in the preview's address it previews.
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !event.target.matches("#settings input:not(#sample)")) return;
  event.preventDefault();
  byId("settings").requestSubmit(byId("save"));
});

addEventListener("click", (event) => {
  // The second click of two would hit the button that has taken the first one's place.
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
  if (!event.target.matches(".dismiss, [data-into]")) return;
  event.preventDefault();
  if (event.target.dataset.into) load(byId(event.target.dataset.into), event.target.href).catch(complain);
  else byId("said").replaceChildren();
});

let schedulesAsked = 0;

async function saySchedule(form) {
  const asked = ++schedulesAsked;
  const parts = [...new FormData(form)].filter(([name]) => name.startsWith("schedule_") || name === "timezone");
  const words = await (await ask(`/ui/schedule?${new URLSearchParams(parts)}`)).text();
  if (asked === schedulesAsked) byId("schedule-words").textContent = words;
}

addEventListener("input", ({ target }) => {
  if (target.matches(".schedule *, #timezone")) saySchedule(target.form).catch(complain);
});

addEventListener("change", ({ target }) => {
  if (target.matches(".schedule *, #timezone")) saySchedule(target.form).catch(complain);
  if (!target.dataset.most) return;
  const isTooLarge = target.files[0]?.size > Number(target.dataset.most);
  target.setCustomValidity(isTooLarge ? "This file is too large to upload. Split it, or compress it with gzip." : "");
  target.reportValidity();
});

history.replaceState(null, "", withoutResult(location.href) + location.hash);
refresh();
searchOn().catch(complain);
loadParts();
