// Comments on a diff's lines, and forms whose words outlast an error, an update, a reload and a visit to another page.

// By a form's address and id, its fields' values. A comment's field is named `comment:SIDE:LINE:PATH`.
const drafts = new Map();
const sending = new WeakSet();
const keyOf = (form) => `${form.action}#${form.id}`;

function draftOf(form) {
  if (!drafts.has(keyOf(form))) {
    let stored;
    try {
      stored = JSON.parse(sessionStorage.getItem(keyOf(form)));
    } catch {} // where storage is off, a draft lasts as long as the page
    drafts.set(keyOf(form), new Map(stored));
  }
  return drafts.get(keyOf(form));
}

function save(form) {
  try {
    sessionStorage.setItem(keyOf(form), JSON.stringify([...draftOf(form)]));
  } catch {}
  listComments(form);
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function own(element) {
  element.dataset.own = "";
  return element;
}

function placeOf(name) {
  const [, side, line, path] = name.match(/^comment:(\w+):(\d+):(.*)$/s);
  return `${path}:${line}${side === "old" ? " (deleted)" : ""}`;
}

function fieldOf(row) {
  const [before, after] = [...row.querySelectorAll(":scope > i")].map((number) => number.textContent);
  return `comment:${after ? `new:${after}` : `old:${before}`}:${decodeURIComponent(row.closest(".code").dataset.path)}`;
}

const commentsOf = (form) => [...draftOf(form)].filter(([name]) => name.startsWith("comment:"));

function removal(form, name) {
  const onclick = () => {
    [...form.elements].find((field) => field.name === name)?.closest(".comment").remove();
    draftOf(form).delete(name);
    save(form);
  };
  return make("button", { type: "button", className: "link", onclick }, "Remove");
}

// The box under a line, made if it is not there yet.
function commentBox(row) {
  if (!row.nextElementSibling?.matches(".comment")) {
    const [form, name] = [document.getElementById(row.closest(".code").dataset.form), fieldOf(row)];
    const box = make("textarea", { name, rows: 2, value: draftOf(form).get(name) ?? "" });
    box.setAttribute("form", form.id);
    const review = make("a", { href: `#${form.id}`, className: "end" }, "Review and send");
    const label = make("label", {}, `Comment on ${placeOf(name)}`, box);
    row.after(own(make("aside", { className: "note comment" }, label, make("p", { className: "line" }, removal(form, name), review))));
  }
  return row.nextElementSibling.querySelector("textarea");
}

// The form shows all that it will send, since a comment's line may be on another page.
function listComments(form) {
  form.querySelector(".comments")?.remove();
  const items = commentsOf(form).map(([name, text]) =>
    make("li", {}, make("code", {}, placeOf(name)), make("p", { className: "prose" }, text), removal(form, name)),
  );
  if (items.length) form.querySelector(":scope > button").before(own(make("ul", { className: "comments small" }, ...items)));
}

function restoreDrafts() {
  for (const form of document.querySelectorAll("form[data-draft]")) {
    const draft = draftOf(form);
    if (!draft.size) continue;
    for (const field of form.elements) {
      if (field.type === "checkbox") field.checked = draft.has(field.name);
      else if (draft.has(field.name) && !field.value) field.value = draft.get(field.name);
    }
    for (const row of document.querySelectorAll(`[data-form="${form.id}"] .lines > div`)) {
      if (draft.has(fieldOf(row))) commentBox(row);
    }
    if (!form.querySelector(".comments")) listComments(form);
  }
}

document.addEventListener("input", ({ target: field }) => {
  if (!field.form?.matches("[data-draft]")) return;
  const value = field.type === "checkbox" && !field.checked ? "" : field.value;
  if (value) draftOf(field.form).set(field.name, value);
  else draftOf(field.form).delete(field.name);
  save(field.form);
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-form] .lines > div > :is(i, u)")) commentBox(target.parentElement).focus();
});

document.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
  if (step === undefined || !event.target.matches("[data-form], [data-form] .lines > div")) return;
  const rows = [...event.target.closest(".code").querySelectorAll(".lines > div")];
  const row = rows[Math.max(0, rows.indexOf(event.target) + step)];
  if (!row) return;
  event.preventDefault();
  row.tabIndex = -1;
  (row === event.target && !step ? commentBox(row) : row).focus();
});

const UNKNOWN = "The lead did not answer, so this may not have been recorded. Look again when it is back.";

// Why the lead refused the form. If it did not, this goes where it leads.
async function send(form) {
  // Asking first makes it certain that an approval was not recorded, where a lost answer would leave that open.
  if (form.id === "approve" && !(await fetch(location.pathname, { headers: SCRIPT }).then(({ status }) => status < 500, () => false))) {
    return ["Your approval was not recorded, since the lead cannot be reached. Try again when it is back."];
  }
  const body = new URLSearchParams(new FormData(form));
  for (const [name, text] of commentsOf(form)) body.set(name, text);
  const reply = await fetch(form.action, { method: "POST", body });
  if (!reply.ok) return (await refusalIn(reply)) ?? [UNKNOWN];
  draftOf(form).clear();
  save(form);
  form.reset();
  location.assign(reply.url);
}

// Words that were meant for the agents would be left behind by an approval.
function confirmed(form) {
  const unsent = form.id === "approve" && [...document.querySelectorAll("form[id^=revise-]")].some((each) => draftOf(each).size);
  return !unsent || confirm("You have comments that were not sent to the agents. Approve without them?");
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.elements.proof) return;
  event.preventDefault();
  if (sending.has(form) || !confirmed(form)) return;
  sending.add(form);
  form.querySelector(".status")?.remove();
  const status = form.appendChild(own(make("p", { className: "status small soft", role: "alert" }, "Sending…")));
  const refusal = await send(form).catch(() => [UNKNOWN]);
  if (!refusal) return;
  status.classList.replace("soft", "bad");
  status.replaceChildren(...refusal, draftOf(form).size ? " What you entered is kept." : "");
  sending.delete(form);
});

// A page that Back brings out of the browser's cache still shows the form that was sent.
addEventListener("pageshow", (event) => event.persisted && document.querySelector(".status.soft") && location.reload());

restoreDrafts();
