// Keeps parts of a page up to date by asking for it again. Every page also works without this.
"use strict";

const PAGE_OF_RESULTS = 50;

async function fetchPage(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

let isPressing = false;
addEventListener("pointerdown", () => (isPressing = true));
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (isPressing = false));

// A part is left alone while it is being clicked, read by keyboard or selected.
function swap(part, page) {
  const fresh = page.getElementById(part.id);
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const isSelected = !getSelection().isCollapsed && part.contains(getSelection().anchorNode);
  if (!fresh || isPressing || isSelected || (focused && !focused.id) || fresh.isEqualNode(part)) return;
  part.replaceWith(fresh);
  if (focused) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

async function refresh() {
  const parts = [...document.querySelectorAll("[data-live], [data-until-done]:has([data-pending])")];
  if (!parts.length) return;
  if (!document.hidden) {
    const offline = document.getElementById("offline");
    try {
      const page = await fetchPage(parts[0].dataset.live ?? parts[0].dataset.untilDone);
      for (const part of parts) swap(part, page);
      offline.hidden = true;
    } catch {
      offline.hidden = false;
    }
  }
  setTimeout(refresh, 1000);
}

async function searchOn() {
  const found = document.getElementById("found");
  for (let link; (link = document.querySelector("[data-search-on]")) && found.children.length < PAGE_OF_RESULTS; ) {
    link.textContent = "Searching…";
    const page = await fetchPage(link.href);
    found.append(...page.getElementById("found").children);
    document.getElementById("more").replaceWith(page.getElementById("more"));
  }
}

addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

addEventListener("change", ({ target }) => {
  if (!target.dataset.most) return;
  const isTooLarge = target.files[0]?.size > Number(target.dataset.most);
  target.setCustomValidity(isTooLarge ? "This file is too large to upload. Use: crawld add --seeds FILE" : "");
  target.reportValidity();
});

setTimeout(refresh, 500);
searchOn();
