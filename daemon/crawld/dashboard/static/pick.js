// Turns a click in the stored copy into a selector. The copy itself can run nothing.
import { ask, complain } from "./live.js";

const byId = (id) => document.getElementById(id);
const frame = byId("copy");
let picked = null;

async function pick(element) {
  if (!element) return;
  picked?.removeAttribute("data-picked");
  (picked = element).setAttribute("data-picked", "");
  const found = await (await ask(`${frame.dataset.selector}&element=${element.dataset.crawld}`, {})).json();
  if (picked !== element) return;
  byId("selector").value = found.selector;
  byId("picked").textContent = found.text ? `It says: ${found.text}` : "It has no text.";
  byId("wider").hidden = false;
}

function onClick(event) {
  event.preventDefault();
  pick(event.target.closest("[data-crawld]")).catch(complain);
}

const listen = () => frame.contentDocument?.addEventListener("click", onClick);
frame.addEventListener("load", listen);
listen();
byId("wider").addEventListener("click", () => pick(picked.parentElement?.closest("[data-crawld]")).catch(complain));
