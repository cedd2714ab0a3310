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
