"use strict";
const page = JSON.parse(document.getElementById("data").textContent);
const { cards } = page;
const get = (id) => document.getElementById(id);
const storageKey = `clsp-review-${page.identity}`;
const MOST_FOUND = 8;

// By row number: a label, or null for a skipped row. `history` holds what each answer replaced.
let state = { answers: {}, history: [] };
let place = 0;
const rowOf = (card) => card.cells[0];
const answerTo = (card) => state.answers[rowOf(card)];

function withStorage(work) {
  try {
    work();
  } catch {
    get("trouble").hidden = false;
  }
}
const load = () => withStorage(() => (state = JSON.parse(localStorage.getItem(storageKey)) || state));
const keep = () => withStorage(() => localStorage.setItem(storageKey, JSON.stringify(state)));

function element(tag, text, ...children) {
  const made = document.createElement(tag);
  made.append(text ?? "", ...children);
  return made;
}

function labelButton(label, key, remarks = []) {
  const button = element("button", element("kbd", key), element("bdi", label));
  button.append(element("small", remarks.filter(Boolean).join(", ")));
  button.setAttribute("aria-pressed", answerTo(cards[place]) === label);
  button.onclick = () => answer(label);
  return button;
}

function neighborFigure(row) {
  const { image, text, name, label } = page.neighbors[row];
  const look = image ? Object.assign(new Image(), { src: image, alt: name }) : element("small", text || name);
  return element("figure", look, element("figcaption", element("bdi", label)));
}

function showCard(card) {
  get("image").hidden = !card.image;
  if (card.image) get("image").src = card.image;
  get("text").hidden = !card.text;
  get("text").textContent = card.text;
  get("name").textContent = `${place + 1}: ${card.name === card.text ? "" : card.name}`;
  get("guess").textContent = card.guess
    ? `Our guess is “${card.guess.label}”, and we are ${Math.round(100 * card.guess.chance)}% sure.`
    : "Choose what is true, whether or not it is listed.";
  const choices = [...card.choices];
  const given = answerTo(card);
  if (given && given !== page.none && !choices.some(({ label }) => label === given)) choices.push({ label: given });
  get("choices").replaceChildren(...choices.map(({ label, votes, removed, outside }, i) =>
    labelButton(label, i < 9 ? i + 1 : "", [
      votes && `${votes} vote${votes === 1 ? "" : "s"}`,
      removed && "we removed this",
      outside && "nobody gave this",
    ])));
  get("none").setAttribute("aria-pressed", given === page.none);
  get("similar").hidden = !card.neighbors?.length;
  get("neighbors").replaceChildren(...(card.neighbors || []).map(neighborFigure));
}

function show() {
  const answered = cards.filter(answerTo).length;
  const skipped = cards.filter((card) => answerTo(card) === null).length;
  get("count").textContent = `${answered} of ${cards.length} answered` + (skipped ? `, ${skipped} skipped` : "");
  Object.assign(get("progress"), { max: cards.length, value: answered });
  get("undo").disabled = !state.history.length;
  get("back").disabled = !place;
  get("search").value = "";
  get("search").blur();
  get("found").replaceChildren();
  get("card").hidden = !cards[place];
  get("end").hidden = !!cards[place];
  get("end").replaceChildren("That was the last one. Choose “Save answers”, and send back the file. ");
  if (answered < cards.length) {
    const again = element("button", "Look at the open ones again");
    again.onclick = () => go(cards.findIndex((card) => !answerTo(card)));
    get("end").append(page.is_sample ? "The guarantee needs an answer for every one. " : "", again);
  }
  if (cards[place]) showCard(cards[place]);
}

function go(to) {
  place = Math.max(0, Math.min(to, cards.length));
  show();
  scrollTo(0, 0);
}

function nextOpen(from) {
  const next = cards.findIndex((card, i) => i >= from && (from ? !answerTo(card) : answerTo(card) === undefined));
  return next < 0 ? cards.length : next;
}

function answer(label) {
  if (!cards[place]) return;
  const row = rowOf(cards[place]);
  if (label !== null || !state.answers[row]) {
    state.history.push({ row, before: state.answers[row] });
    state.answers[row] = label;
    keep();
  }
  go(nextOpen(place + 1));
}

function undo() {
  const last = state.history.pop();
  if (!last) return;
  state.answers[last.row] = last.before;
  keep();
  go(cards.findIndex((card) => rowOf(card) === last.row));
}

function search() {
  const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[_-]/g, " ").toLowerCase();
  const typed = plain(get("search").value).trim();
  const rank = (name) => (plain(name) === typed ? 0 : plain(name).startsWith(typed) ? 1 : 2);
  const found = typed ? page.classes.filter((name) => plain(name).includes(typed)) : [];
  found.sort((one, other) => rank(one) - rank(other));
  get("found").replaceChildren(...found.slice(0, MOST_FOUND).map((name, i) => labelButton(name, i ? "" : "Enter")));
}

function save() {
  const spelt = (label) => (Object.hasOwn(page.spellings, label) ? page.spellings[label] : label ?? "");
  const wanted = cards.filter((card) => page.is_sample || answerTo(card));
  const lines = [page.header, ...page.done, ...wanted.map((card) => [...card.cells, spelt(answerTo(card))])];
  const text = lines.map((cells) => cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",") + "\r\n");
  const file = new Blob(["\ufeff", ...text], { type: "text/csv" });
  Object.assign(element("a"), { href: URL.createObjectURL(file), download: page.file_name }).click();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.repeat) return;
  const searching = { Enter: () => get("found").firstChild?.click(), Escape: show };
  const choosing = {
    n: () => answer(page.none), s: () => answer(null), u: undo, "/": () => get("search").focus(),
    arrowleft: () => go(place - 1), arrowright: () => go(place + 1),
  };
  for (let digit = 1; digit <= 9; digit++) choosing[digit] = () => get("choices").children[digit - 1]?.click();
  const action = event.target === get("search") ? searching[event.key] : choosing[event.key.toLowerCase()];
  if (action) event.preventDefault();
  action?.();
}

Object.entries({
  undo, save, back: () => go(place - 1), none: () => answer(page.none), skip: () => answer(null),
}).forEach(([id, action]) => (get(id).onclick = action));
get("search").oninput = search;
addEventListener("keydown", onKey);
addEventListener("storage", () => { load(); show(); }); // the same page in another tab
load();
go(nextOpen(0));
