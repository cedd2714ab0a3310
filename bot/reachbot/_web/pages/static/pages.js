const link = document.getElementById("link");
function takeToken() {
  const token = location.hash.slice(1);
  link.elements.token.value = token;
  link.hidden = !token;
  document.getElementById("incomplete").hidden = Boolean(token);
  document.getElementById("language").hash = token;
  link.querySelector("button").focus();
}
if (link) {
  takeToken();
  addEventListener("hashchange", takeToken);
}

document.getElementById("copy")?.addEventListener("click", async ({ target }) => {
  const examples = document.getElementById("examples");
  getSelection().selectAllChildren(examples);
  // A page served over plain HTTP has no clipboard, and leaves the text selected.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(examples.textContent);
  target.textContent = target.dataset.done;
});

// A table that is wider than the screen fades at its edge, and says that there is more.
function cue(table) {
  const hidden = table.scrollWidth - table.clientWidth;
  table.classList.toggle("cut", hidden - table.scrollLeft > 2);
  let hint = table.nextElementSibling;
  if (!hint?.matches(".more-columns")) {
    hint = Object.assign(document.createElement("small"), { className: "more-columns", ariaHidden: true });
    hint.textContent = document.body.dataset.moreColumns;
    table.after(hint);
  }
  hint.hidden = hidden <= 2;
}
const widths = new ResizeObserver((changes) => requestAnimationFrame(() => changes.forEach(({ target }) => cue(target))));
const watchTables = () => document.querySelectorAll(".scroll").forEach((table) => widths.observe(table));
new MutationObserver(watchTables).observe(document.body, { childList: true, subtree: true });
addEventListener("scroll", ({ target }) => target.matches?.(".scroll") && cue(target), true);
watchTables();

// The preview is of the lesson as it was checked, so an edit takes it away, and its Save button with it.
document.getElementById("lesson")?.addEventListener("input", () => document.getElementById("preview")?.remove());

// Parts marked as live follow the server, except one that the person is working in.
const drawn = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
async function refresh() {
  const response = await fetch(location.href, { redirect: "manual" });
  if (response.type === "opaqueredirect" || response.status === 403) return location.reload();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    const typed = [...old.querySelectorAll("input")].some((input) => input.value !== input.defaultValue);
    // A row that moves under the pointer would have the wrong request withdrawn.
    const busy = typed || old.matches(":focus-within") || document.querySelector("[data-live] form:hover");
    if (busy || drawn.get(fresh.id) === fresh.innerHTML) continue;
    drawn.set(fresh.id, fresh.innerHTML);
    old.replaceWith(fresh);
  }
}
async function keepLive() {
  if (!document.hidden) await refresh().catch(() => {});
  setTimeout(keepLive, 4000);
}
if (drawn.size) setTimeout(keepLive, 4000);
