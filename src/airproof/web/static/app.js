// Keyboard shortcuts, and forms that replace <main> without a page load. Every page also works without this file.
import { startPlayer } from "./player.js";

let player = startPlayer();
let isSubmitting = false;

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea")) return;
  if (event.key === " " && event.target.closest("button, summary")) return;
  const key = event.key.toLowerCase();
  if (key === "j" || key === "k") return focusAdjacentRow(key === "j" ? 1 : -1);
  // On a non-Latin keyboard layout, use the physical key code.
  const name = /^[ -~]+$/.test(key) ? key : event.code.replace("Key", "").toLowerCase();
  const control = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === name);
  if (!control) return;
  event.preventDefault();
  // Ignore auto-repeat and keys pressed during a request: they would review a hit that has not been displayed.
  if (event.repeat || isSubmitting) return;
  if (control.matches("input")) control.focus();
  else control.click();
});

function focusAdjacentRow(step) {
  const links = [...document.querySelectorAll("a[data-row]")];
  links[Math.max(0, links.indexOf(document.activeElement) + step)]?.focus();
}

document.addEventListener("change", (event) => {
  if (event.target.form?.matches("[data-on-change]")) event.target.form.submit();
});

// Staying in one document preserves the browser's autoplay permission.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return event.preventDefault();
  if (!("swap" in form.dataset)) return;
  event.preventDefault();
  if (isSubmitting) return;
  isSubmitting = true;
  document.body.ariaBusy = "true";
  try {
    const url = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const response = await fetch(url, { method: "POST", body });
    if (new URL(response.url).pathname === "/sign-in") return location.reload();
    (await replaceMainElement(response)).focus({ preventScroll: true });
    if (response.redirected) history.replaceState(null, "", response.url);
  } catch {
    document.querySelector("#unsaved").hidden = false;
  } finally {
    isSubmitting = false;
    document.body.ariaBusy = "false";
  }
});

async function replaceMainElement(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const main = page.querySelector("main");
  if (!main || response.status >= 500) throw new Error(`status ${response.status}`);
  player?.stop();
  document.querySelector("main").replaceWith(main);
  document.title = page.title;
  player = startPlayer();
  return main;
}

// Refresh the Stations page periodically. Mark it stale if that fails, so that an outdated "live" state is not trusted.
setInterval(async () => {
  const main = document.querySelector("main.refreshing");
  if (!main || document.hidden || main.querySelector("input:focus, :focus-visible")) return;
  try {
    await replaceMainElement(await fetch(location.href));
  } catch {
    main.classList.add("stale");
  }
}, 20_000);
