// The page works without this. It keeps a live page current, and opens whatever hides a link's target.
"use strict";

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let box = target?.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
  return target;
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link) reveal(link.hash);
});
reveal(location.hash)?.scrollIntoView();

// This node or the next that came from the server.
function served(node) {
  while (node?.hasAttribute?.("data-own")) node = node.nextSibling;
  return node;
}

// Change `node` to match `model`, in place. An element with an id stays the same element even if it moves,
// and what is open or typed is the reader's, so an update leaves it alone, as it does all that is `data-own`.
function morph(node, model, known) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  if (node.nodeName === "TEXTAREA" || node.isEqualNode(model)) return;
  for (const name of new Set([...node.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const wanted = new Set([...model.children].map((child) => child.id));
  for (const child of [...node.childNodes]) {
    if (!child.id || wanted.has(child.id)) continue;
    if ([...child.querySelectorAll("textarea")].some((box) => box.value)) child.dataset.own = "";
    else child.remove();
  }
  let next = served(node.firstChild);
  for (const part of [...model.childNodes]) {
    // Moving an element would drop its focus and scroll position, so what stands in its way goes instead.
    const old = part.id ? known.get(part.id) : next && !next.id ? next : null;
    const fits = old?.nodeName === part.nodeName;
    const child = fits ? old : document.importNode(part, false);
    if (fits && old.parentNode === node) {
      while (next && next !== old && !next.id) {
        const passed = next;
        next = served(next.nextSibling);
        passed.remove();
      }
    }
    if (child === next) next = served(next.nextSibling);
    else node.insertBefore(child, next);
    morph(child, part, known);
  }
  while (next) {
    const surplus = next;
    next = served(next.nextSibling);
    surplus.remove();
  }
}

// What the reader is looking at, innermost first, and how far down the window each is.
function landmarks() {
  if (scrollY === 0) return [];
  const line = innerHeight / 3;
  return [...document.querySelectorAll("main [id]")]
    .filter((element) => element.checkVisibility?.() ?? true)
    .map((element) => ({ element, box: element.getBoundingClientRect() }))
    .filter(({ box }) => box.height && box.bottom > line && box.top < innerHeight)
    .sort((a, b) => Math.max(a.box.top, line) - Math.max(b.box.top, line) || a.box.height - b.box.height);
}

function update(page) {
  const main = document.querySelector("main");
  const known = new Map([...main.querySelectorAll("[id]")].map((element) => [element.id, element]));
  const [marks, focused] = [landmarks(), document.activeElement];
  morph(main, page.querySelector("main"), known);
  document.title = page.title;
  restoreDrafts();
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  const mark = marks.find(({ element }) => element.isConnected);
  if (mark) scrollBy(0, mark.element.getBoundingClientRect().top - mark.box.top);
}

// With this header, the lead says why a session is over instead of leading to the sign-in page.
const SCRIPT = { "Fusion-Script": "1" };
const parse = async (reply) => new DOMParser().parseFromString(await reply.text(), "text/html");

// The lead's words from an error's page, with its link to sign in. A proxy's page has none.
async function refusalIn(reply) {
  const page = await parse(reply);
  const [words, link] = [page.querySelector("main [role=alert]"), page.getElementById("sign-in")];
  link?.removeAttribute("id");
  return words && [...words.childNodes, " ", link ?? ""];
}

function warn(words) {
  const offline = document.getElementById("offline");
  const next = document.createElement("span");
  next.append(...words);
  if (!next.isEqualNode(offline.lastChild)) offline.lastChild.replaceWith(next);
  offline.hidden = !words.length;
}

// Bring the page up to date, or say why that cannot be done.
async function refresh() {
  try {
    const reply = await fetch(location.pathname + location.search, {
      headers: { ...SCRIPT, "If-None-Match": `"${document.querySelector("main").dataset.version}"` },
      redirect: "error",
      signal: AbortSignal.timeout(30000),
    });
    if (reply.ok) update(await parse(reply));
    if (reply.headers.has("Fusion-Elapsed")) document.getElementById("elapsed").firstChild.data = reply.headers.get("Fusion-Elapsed");
    const words = reply.status < 400 ? [] : await refusalIn(reply);
    if (words) return warn(words);
  } catch {}
  warn([document.getElementById("offline").dataset.away]);
}

async function follow() {
  const main = document.querySelector("main");
  while (main.dataset.version) {
    await new Promise((resolve) => setTimeout(resolve, Number(main.dataset.pause)));
    if (!document.hidden) await refresh();
  }
}

follow();
