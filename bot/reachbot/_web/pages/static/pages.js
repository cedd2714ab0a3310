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
