// Runs in each document before its own scripts. It tells when the page is quiet, scrolls it, and copies it.
({ storage, maySubmit }, keeperOfRows) => {
  const QUIET = 60; // milliseconds without a change
  const LONGEST_LOOK = 400;
  const LONGEST_REDRAW = 160;
  const LOADING = /^\W*(loading|please wait|(正在)?加载中?|请稍[候等后])[^\p{L}]*$/iu;
  const { setTimeout: later, setInterval: repeat, clearTimeout: cancel } = window;
  const { requestAnimationFrame: nextFrame, requestIdleCallback: whenIdle } = window;
  const pause = (milliseconds) => new Promise((resume) => later(resume, milliseconds));

  // Each page starts with what the login has left, and with nothing of the page before it.
  // A reload keeps what it has stored.
  if (window === top && !maySubmit && origin !== "null" && !window.navigation?.activation?.from) {
    window.name = "";
    const [local, session] = storage[origin] ?? [{}, {}];
    for (const [store, entries] of [[localStorage, local], [sessionStorage, session]]) {
      store.clear();
      for (const [key, value] of Object.entries(entries)) store.setItem(key, value);
    }
  }
  if (!maySubmit) {
    HTMLFormElement.prototype.submit = HTMLFormElement.prototype.requestSubmit = () => {};
    addEventListener("submit", (event) => event.preventDefault(), true);
  }
  window.open = () => null;
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;

  const timers = new Map(); // when each is due
  window.setTimeout = (action, delay, ...rest) => {
    const id = later(action, delay, ...rest);
    timers.set(id, performance.now() + (Number(delay) || 0));
    return id;
  };
  window.setInterval = (action, delay, ...rest) => {
    const isCode = typeof action !== "function";
    const tick = (...given) => (plan(), action.apply(window, given));
    const id = repeat(isCode ? action : tick, delay, ...rest);
    const plan = () => timers.set(id, performance.now() + (Number(delay) || 0));
    plan();
    return id;
  };
  window.clearTimeout = window.clearInterval = (id) => {
    timers.delete(id);
    cancel(id);
  };

  // Animations change attributes for ever, so only nodes and text count.
  let changedAt = performance.now();
  const changes = new MutationObserver(() => (changedAt = performance.now()));
  const watch = (root) => changes.observe(root, { subtree: true, childList: true, characterData: true });
  watch(document);
  const shadows = new WeakMap();
  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    const shadow = attachShadow.call(this, options);
    shadows.set(this, shadow);
    watch(shadow);
    return shadow;
  };
  const shadowOf = (node) => shadows.get(node) ?? node.shadowRoot;

  function nextTimer() {
    const now = performance.now();
    let first = Infinity;
    for (const [id, due] of timers) due < now - QUIET ? timers.delete(id) : (first = Math.min(first, due));
    return Math.min(first - now, 1e9) / 1000;
  }

  const lines = () => document.body?.innerText.split("\n") ?? [];
  const saysLoading = () => lines().some((line) => line.length < 40 && LOADING.test(line));

  function isBlank() {
    const said = document.body?.innerText.trim() ?? "";
    if (said) return said.length < 40 && LOADING.test(said);
    const shown = "img, video, audio, canvas, embed, object, iframe, frame, input";
    return !document.querySelector(shown) && ![...document.querySelectorAll("*")].some(shadowOf);
  }

  // The clock alone proves no quiet, since a busy machine may have kept the page from running. Timers fire in
  // order, so a pause ends only after the page's own have had their turn.
  async function look() {
    const until = performance.now() + LONGEST_LOOK;
    let lastSeen = changedAt;
    await pause(QUIET);
    while (lastSeen !== changedAt && performance.now() < until) {
      lastSeen = changedAt;
      await pause(Math.max(lastSeen + QUIET - performance.now(), QUIET / 4));
    }
    await new Promise((resume) => whenIdle(resume, { timeout: LONGEST_LOOK }));
    const isQuiet = lastSeen === changedAt && document.readyState === "complete";
    return { isQuiet, saysLoading: saysLoading(), nextTimer: nextTimer(), isBlank: isBlank() };
  }

  const inert = document.implementation.createHTMLDocument();
  const rows = keeperOfRows((node) => copy(node, inert));
  let notedAt;
  // Returns whether a list has dropped rows since the last time.
  const noteRows = () => notedAt !== changedAt && ((notedAt = changedAt), rows.note());

  // The page itself, and the largest pane that scrolls within it, if that is a good part of the screen.
  function scrollers() {
    const overflows = (pane) => pane.scrollHeight > pane.clientHeight + 1;
    const area = (pane) => pane.clientWidth * pane.clientHeight;
    const page = [document.scrollingElement ?? document.documentElement].filter(overflows);
    const panes = [...document.querySelectorAll("div, main, section, ul, tbody")].filter(
      (pane) => overflows(pane) && /auto|scroll/.test(getComputedStyle(pane).overflowY),
    );
    const largest = panes.sort((one, other) => area(other) - area(one)).slice(0, 1);
    return [...page, ...largest.filter((pane) => !page.length || area(pane) > (innerWidth * innerHeight) / 10)];
  }

  // Lists often redraw in a short timer that the scrolling has set.
  async function redraw(before) {
    await Promise.race([new Promise((resume) => nextFrame(() => later(resume))), pause(100)]);
    const waits = [...timers].filter(([id]) => !before.has(id)).map(([, due]) => due - performance.now());
    const longest = Math.max(0, ...waits.filter((wait) => wait < LONGEST_REDRAW));
    if (longest) await pause(longest + 1);
  }

  // Screen by screen, since lazy parts load when they come into view. Returns how many it took.
  // It stops when rows were dropped, since those in their place may have to load.
  async function scroll(most) {
    let screens = 0;
    for (const pane of scrollers()) {
      noteRows();
      while (screens < most) {
        const [top, before] = [pane.scrollTop, new Set(timers.keys())];
        pane.scrollBy({ top: pane.clientHeight, behavior: "instant" });
        if (pane.scrollTop <= top) break;
        screens += 1;
        await redraw(before);
        if (noteRows()) return screens;
      }
    }
    return screens;
  }

  async function scrollToEnd() {
    for (const pane of scrollers()) pane.scrollTo({ top: pane.scrollHeight, behavior: "instant" });
    await redraw(new Set(timers.keys()));
  }

  const height = () => scrollers().reduce((sum, pane) => sum + pane.scrollHeight, 0);

  // The first that can be seen and used. One that has changed nothing is left alone until the page does change.
  const clicked = new WeakMap();
  function click(selectors) {
    noteRows();
    const shown = document.body?.innerText;
    const isDue = (each) => each.checkVisibility() && !each.disabled && clicked.get(each) !== shown;
    const target = selectors.flatMap((selector) => [...document.querySelectorAll(selector)]).find(isDue);
    if (!target) return false;
    clicked.set(target, shown);
    target.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, composed: true, view: window }));
    return true;
  }

  // Scripts would run again on what they have made, and what says "needs JavaScript" no longer holds.
  const isLeftOut = (node) =>
    node.matches?.(`noscript, script:not([type*=json]), link[rel~=modulepreload], link[as=script], meta[charset],
      meta[http-equiv=content-type i], meta[http-equiv=content-security-policy i]`);
  const rulesOf = (sheet) => [...(sheet?.cssRules ?? [])].map((rule) => rule.cssText).join("\n");

  function childrenOf(node) {
    const slotted = node.assignedNodes?.() ?? [];
    return slotted.length ? slotted : (shadowOf(node) ?? node).childNodes;
  }

  // Into a document that loads nothing, with shadow trees in their hosts' place, and with the styles that scripts made.
  function copy(node, inert) {
    const twin = inert.importNode(node, node.localName === "template");
    if (node.localName === "style" && !node.textContent.trim()) twin.textContent = rulesOf(node.sheet);
    else for (const child of childrenOf(node)) if (!isLeftOut(child)) twin.append(copy(child, inert));
    rows.restore(node, twin);
    return twin;
  }

  function snapshot() {
    if (notedAt) noteRows();
    const root = copy(document.documentElement, inert);
    const head = root.querySelector("head") ?? root;
    head.prepend(inert.createElement("meta"));
    head.firstChild.setAttribute("charset", "utf-8");
    for (const sheet of document.adoptedStyleSheets) {
      head.appendChild(inert.createElement("style")).textContent = rulesOf(sheet);
    }
    return ((document.compatMode === "CSS1Compat" ? "<!doctype html>" : "") + root.outerHTML).toWellFormed();
  }

  const offered = { look, scroll, scrollToEnd, height, click, snapshot, isBlank, saysLoading, dropsRows: rows.wereDropped };
  Object.defineProperty(window, "__crawld", { value: Object.freeze(offered) });
}
