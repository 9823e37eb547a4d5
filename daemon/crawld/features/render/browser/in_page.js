// Runs in each document before its own scripts. It tells when the page is quiet, and copies it.
({ storage, maySubmit }) => {
  const QUIET = 60; // milliseconds without a change
  const LONGEST_LOOK = 400;
  const LOADING = /^\W*(loading|please wait|(正在)?加载中?|请稍[候等后])[^\p{L}]*$/iu;
  const { setTimeout: later, clearTimeout: cancel, requestAnimationFrame: nextFrame, requestIdleCallback: whenIdle } = window;
  const pause = (milliseconds) => new Promise((resume) => later(resume, milliseconds));

  // Each page starts with what the login has left, and with nothing of the page before it.
  if (window === top && !maySubmit && origin !== "null") {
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
  window.clearTimeout = (id) => {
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
    const lines = document.body?.innerText.split("\n") ?? [];
    const saysLoading = lines.some((line) => line.length < 40 && LOADING.test(line));
    const isQuiet = lastSeen === changedAt && document.readyState === "complete";
    return { isQuiet, saysLoading, nextTimer: nextTimer(), isBlank: isBlank() };
  }

  // The page itself, or else the largest pane that scrolls within it.
  function scroller() {
    const page = document.scrollingElement ?? document.documentElement;
    if (page.scrollHeight > page.clientHeight + 1) return page;
    const panes = [...document.querySelectorAll("div, main, section")].filter(
      (pane) => pane.scrollHeight > pane.clientHeight + 1 && /auto|scroll/.test(getComputedStyle(pane).overflowY),
    );
    const area = (pane) => pane.clientWidth * pane.clientHeight;
    return panes.sort((one, other) => area(other) - area(one))[0];
  }

  // Screen by screen, since lazy parts load when they come into view. Returns how many it took.
  async function scroll(most) {
    const pane = scroller();
    let screens = 0;
    while (pane && screens < most) {
      const before = pane.scrollTop;
      pane.scrollBy({ top: pane.clientHeight, behavior: "instant" });
      if (pane.scrollTop <= before) break;
      screens += 1;
      await Promise.race([new Promise((resume) => nextFrame(() => later(resume))), pause(100)]);
    }
    return screens;
  }

  function scrollToEnd() {
    scroller()?.scrollTo({ top: height(), behavior: "instant" });
    return Promise.race([new Promise((resume) => nextFrame(() => later(resume))), pause(100)]);
  }

  const height = () => scroller()?.scrollHeight ?? 0;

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
    return twin;
  }

  function snapshot() {
    const inert = document.implementation.createHTMLDocument();
    const root = copy(document.documentElement, inert);
    const head = root.querySelector("head") ?? root;
    head.prepend(inert.createElement("meta"));
    head.firstChild.setAttribute("charset", "utf-8");
    for (const sheet of document.adoptedStyleSheets) {
      head.appendChild(inert.createElement("style")).textContent = rulesOf(sheet);
    }
    return ((document.compatMode === "CSS1Compat" ? "<!doctype html>" : "") + root.outerHTML).toWellFormed();
  }

  Object.defineProperty(window, "__crawld", { value: Object.freeze({ look, scroll, scrollToEnd, height, snapshot, isBlank }) });
}
