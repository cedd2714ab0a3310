// The server draws every letter. This only fetches them, puts them in place, and sends what the person does.
const page = document.querySelector(".chat").dataset;
const [scroller, log, composer, notice] = ["scroller", "log", "composer", "notice"].map((id) => document.getElementById(id));
const input = composer.elements.text;
let following = true;
let draft = null;
let sending = Promise.resolve();

class Refusal extends Error {}

async function ask(path, body) {
  const response = await fetch(`${page.url}/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "X-Reach-Csrf": page.csrf, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(40_000),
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

function place(letters) {
  for (const letter of [...letters.children]) {
    if ("redraw" in letter.dataset) redraw(letter.querySelector(".card"));
    else if (!document.getElementById(letter.id)) log.append(letter);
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
}

async function listen() {
  for (let cursor = page.cursor, failures = 0; ; ) {
    // A browser has few connections to a host, and tabs that nobody looks at must not hold them all.
    if (document.hidden) await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    try {
      const answer = await ask(`letters?after=${cursor}${failures ? "&wait=0" : ""}`);
      const letters = document.createElement("template");
      letters.innerHTML = answer.html;
      place(letters.content);
      [cursor, failures] = [answer.cursor, 0];
      if (notice.textContent === page.offline) notice.textContent = "";
    } catch {
      if (++failures > 1) notice.textContent = page.offline;
      await new Promise((wake) => setTimeout(wake, Math.min(500 * failures, 5000)));
    }
  }
}

function newId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = input.value.trim().toWellFormed();
  if (!text) return;
  // A message that is sent again after a failure keeps its id, and so is not acted on twice.
  const message = draft?.text === text ? draft : { id: newId(), text };
  [draft, input.value, notice.textContent, following] = [null, "", "", true];
  try {
    // One at a time, so that they arrive in the order in which they were typed.
    const send = () => ask("messages", message);
    await (sending = sending.then(send, send));
  } catch (error) {
    draft = message;
    input.value = `${text}\n${input.value}`.trim();
    complain(error);
  }
});

input.addEventListener("keydown", (event) => {
  // Enter also picks a candidate in a Chinese input method, which Safari reports only as key code 229.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  composer.requestSubmit();
});

scroller.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.example) {
    input.value = button.dataset.example;
    input.focus();
  } else if (button) {
    await press(button, button.closest(".card"));
  }
});

async function press(button, card) {
  const enable = (on) => card.querySelectorAll("button").forEach((each) => (each.disabled = !on));
  const reason = button.matches(".danger") ? card.querySelector("input").value : "";
  card.focus({ preventScroll: true });
  enable(false);
  try {
    const answer = await ask("clicks", { value: button.value, reason });
    card.querySelector("footer").textContent = answer.notice;
    notice.textContent = "";
    enable(answer.status === "wrong_person");
  } catch (error) {
    enable(true);
    complain(error);
  }
}

let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
  following = atEnd || (following && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
});
// A chart that has loaded, or a phone's keyboard, moves the end of the conversation.
const sizes = new ResizeObserver(() => log.firstChild && keepUp());
sizes.observe(log);
sizes.observe(scroller);

const history = document.getElementById("history").content;
if (history.children.length) place(history);
// Only what comes from now on is read aloud.
requestAnimationFrame(() => log.setAttribute("aria-live", "polite"));
listen();
