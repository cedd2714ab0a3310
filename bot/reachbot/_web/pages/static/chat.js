// The server draws every message. This only fetches them, puts them in place, and sends what the person does.
const chat = document.querySelector(".chat");
const page = chat.dataset;
const [scroller, log, composer, notice, news, attachedList, picker] = ["scroller", "log", "composer", "notice", "news", "attached", "picker"].map(
  (id) => document.getElementById(id),
);
const input = composer.elements.text;
const title = document.title;
const MOST_FILES = 20;
let following = true;
let unseen = [];
let attached = [];
let unsent = null;
let sending = Promise.resolve();

class Refusal extends Error {}

async function ask(path, body) {
  const file = body instanceof File;
  const response = await fetch(`${page.url}/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "X-Reach-Csrf": page.csrf, ...(file ? {} : { "Content-Type": "application/json" }) },
    body: file ? body : body && JSON.stringify(body),
    signal: AbortSignal.timeout(file ? 600_000 : 40_000),
  });
  // They were signed out, or have become someone else in another tab.
  if (response.status === 401 || response.status === 403) location.reload();
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.error.message);
  return answer;
}

function complain(error) {
  notice.textContent = error instanceof Refusal ? error.message : page.notSent;
}

function parse(html) {
  return Object.assign(document.createElement("template"), { innerHTML: html }).content;
}

// Enter also picks a candidate in a Chinese input method, which Safari reports only as key code 229.
function isEnter(event) {
  return event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229;
}

// Messages that come in

function place(messages) {
  for (const message of [...messages.children]) {
    if ("redraw" in message.dataset) redraw(message.querySelector(".card"));
    else if (!document.getElementById(message.id)) {
      log.append(message);
      if (message.matches(".reply")) unseen.push(message);
    }
  }
  keepUp();
}

function redraw(card) {
  for (const old of log.querySelectorAll(`[data-card="${CSS.escape(card.dataset.card)}"]`)) {
    const focused = old.contains(document.activeElement);
    const fresh = card.cloneNode(true);
    old.replaceWith(fresh);
    if (focused) fresh.focus({ preventScroll: true });
  }
}

function keepUp() {
  if (following) scroller.scrollTop = scroller.scrollHeight;
  signal();
}

function unseenApproval() {
  return unseen.find((message) => message.querySelector("[data-approval]"));
}

function signal() {
  if (following && !document.hidden) unseen = [];
  const words = unseenApproval() ? page.newApproval : page.newMessage;
  document.title = unseen.length ? `(${unseen.length}) ${words} · ${title}` : title;
  news.firstChild.textContent = words;
  news.hidden = following || !unseen.length;
}

function pause(milliseconds) {
  return new Promise((wake) => {
    setTimeout(wake, milliseconds);
    document.addEventListener("visibilitychange", wake, { signal: AbortSignal.timeout(milliseconds) });
  });
}

async function listen() {
  for (let cursor = page.cursor, failures = 0; ; ) {
    // A browser has few connections to a host, so a tab that nobody looks at asks now and then, and holds none.
    if (document.hidden) await pause(5000);
    try {
      const answer = await ask(`letters?after=${cursor}${failures || document.hidden ? "&wait=0" : ""}`);
      place(parse(answer.html));
      [cursor, failures] = [answer.cursor, 0];
      if (notice.textContent === page.offline) notice.textContent = "";
    } catch {
      if (++failures > 1) notice.textContent ||= page.offline;
      await pause(Math.min(500 * failures, 5000));
    }
  }
}

news.addEventListener("click", () => {
  const first = unseenApproval() ?? unseen[0];
  unseen = [];
  first.scrollIntoView();
  (first.querySelector(".card") ?? input).focus({ preventScroll: true });
  signal();
});
document.addEventListener("visibilitychange", signal);

let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
  following = atEnd || (following && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  signal();
});
// A chart that has loaded, or a phone's keyboard, moves the end of the conversation.
const sizes = new ResizeObserver(() => log.firstChild && keepUp());
sizes.observe(log);
sizes.observe(scroller);

// Messages that go out

function newId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  // If a file fails to upload, the message stays, so that it does not go without it.
  if (attached.some((file) => !file.id) && (await Promise.all(attached.map((file) => file.uploaded))).includes(false)) return;
  const [text, files] = [input.value.trim().toWellFormed(), attached];
  if (!text && !files.length) return;
  // A message that is sent again after a failure keeps its id, and so is not acted on twice.
  const ids = files.map((file) => file.id);
  const message = unsent?.text === text && `${unsent.files}` === `${ids}` ? unsent : { id: newId(), text, files: ids };
  [unsent, input.value, notice.textContent, following] = [null, "", "", true];
  setAttached([]);
  try {
    // One at a time, so that they arrive in the order in which they were typed.
    const send = () => ask("messages", message);
    await (sending = sending.then(send, send));
  } catch (error) {
    unsent = message;
    input.value = `${text}\n${input.value}`.trim();
    setAttached([...files, ...attached]);
    complain(error);
  }
});

input.addEventListener("keydown", (event) => {
  if (!isEnter(event)) return;
  event.preventDefault();
  composer.requestSubmit();
});

// Files

function attach(files) {
  notice.textContent = "";
  for (const file of files) {
    if (file.size > page.largestFile) notice.textContent = `${file.name}: ${page.tooLarge}`;
    else if (attached.length >= MOST_FILES) notice.textContent = page.tooMany;
    else {
      const entry = { name: file.name };
      entry.uploaded = upload(file, entry);
      setAttached([...attached, entry]);
    }
  }
  input.focus();
}

async function upload(file, entry) {
  try {
    entry.id = (await ask(`files?${new URLSearchParams({ name: file.name })}`, file)).id;
  } catch (error) {
    notice.textContent = `${file.name}: ${error instanceof Refusal ? error.message : page.notUploaded}`;
  }
  setAttached(attached.filter((each) => each !== entry || entry.id));
  return Boolean(entry.id);
}

function setAttached(files) {
  attached = files;
  attachedList.replaceChildren(
    ...files.map((file) => {
      const item = Object.assign(document.createElement("li"), { textContent: file.name, ariaBusy: !file.id });
      const remove = item.appendChild(document.createElement("button"));
      Object.assign(remove, { type: "button", className: "quiet", textContent: "×", ariaLabel: `${page.remove} ${file.name}` });
      remove.addEventListener("click", () => {
        setAttached(attached.filter((each) => each !== file));
        input.focus();
      });
      return item;
    }),
  );
}

document.getElementById("attach").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  attach([...picker.files]);
  picker.value = "";
});
input.addEventListener("paste", (event) => {
  // Cells copied from a spreadsheet come as text and as a picture of themselves.
  const { files, types } = event.clipboardData;
  if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  attach([...files]);
});
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    chat.classList.toggle("dropping", name === "dragover");
    if (name === "drop") attach([...event.dataTransfer.files]);
  });
}

// Cards and forms

scroller.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.example) {
    input.value = button.dataset.example;
    input.focus();
  } else if (button?.dataset.wrong) {
    ask("wrong-answers", { trace_id: button.dataset.wrong }).then(() => (button.textContent = button.dataset.done), complain);
  } else if (button && !button.form) {
    press(button, { reason: button.matches(".danger") ? button.parentNode.querySelector("input").value : "" });
  }
});

scroller.addEventListener("keydown", (event) => {
  if (event.target.name === "reason" && isEnter(event) && event.target.value.trim()) {
    event.target.parentNode.querySelector(".danger").click();
  }
});

scroller.addEventListener("submit", (event) => {
  event.preventDefault();
  // Fields are named with a prefix, since one called "querySelector" would hide the form's own.
  const typed = [...new FormData(event.target)].map(([name, value]) => [name.replace("field.", ""), value.toWellFormed()]);
  press(event.target.querySelector("button"), { fields: Object.fromEntries(typed) });
});

async function press(button, more) {
  const card = button.closest(".card");
  const enable = (on) => card.querySelectorAll("button").forEach((each) => (each.disabled = !on));
  card.focus({ preventScroll: true });
  enable(false);
  try {
    const answer = await ask("clicks", { value: button.value, ...more });
    card.querySelector("footer").textContent = answer.notice;
    notice.textContent = "";
    enable(answer.form || answer.status === "wrong_person");
    if (answer.form) showForm(card, parse(answer.form));
  } catch (error) {
    enable(true);
    complain(error);
  }
}

function showForm(card, form) {
  card.querySelector("form")?.remove();
  card.querySelector(".actions, footer").before(form);
  (card.querySelector("[aria-invalid]") ?? card.querySelector("form [name]"))?.focus();
}

// What was typed outlives a reload, such as a change of language. It stays in this tab, and with this sign-in.

function cardInputs() {
  return [...log.querySelectorAll(".card [name]")].map((each) => [`${each.closest(".card").dataset.card} ${each.name}`, each]);
}

addEventListener("pagehide", () => {
  const typed = Object.fromEntries(cardInputs().map(([key, each]) => [key, each.value]));
  const files = attached.filter((file) => file.id).map(({ id, name }) => ({ id, name }));
  sessionStorage.setItem(page.url, JSON.stringify({ owner: page.csrf, text: input.value, unsent, files, typed }));
});

function restoreDraft() {
  const draft = JSON.parse(sessionStorage.getItem(page.url));
  sessionStorage.removeItem(page.url);
  if (draft?.owner !== page.csrf) return;
  input.value ||= draft.text;
  unsent = draft.unsent;
  setAttached(draft.files);
  for (const [key, each] of cardInputs()) each.value = draft.typed[key] ?? each.value;
}

const history = document.getElementById("history").content;
if (history.children.length) place(history);
unseen = [];
signal();
restoreDraft();
// Only what comes from now on is read aloud.
requestAnimationFrame(() => log.setAttribute("aria-live", "polite"));
listen();
