const { cards, errors } = JSON.parse(document.getElementById("data").textContent);
const [form, nav, dialog] = ["form", "nav", "dialog"].map((tag) => document.querySelector(tag));
const BATCH = 96;

// Strings become text nodes, so nothing from a file is read as HTML.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const number = (count) => count.toLocaleString("en");
const title = (card) => (card.doubtful ? `${card.name}?` : card.name);
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
// A word is found by its start, and oldFridge_02 has three. Scripts without spaces match anywhere.
const words = (text) => plain(text).match(/[a-z]+|\d+|\p{L}/gu) ?? [];
const findable = (text) => ` ${words(`${text} ${text.replace(/([a-z])([A-Z])/g, "$1 $2")}`).join(" ")}`;

function picture(card) {
  return make("img", { loading: "lazy", src: card.thumbnail, alt: card.caption || card.name });
}

function tile(card) {
  return make(
    "button",
    { className: "card", onclick: () => open(card) },
    picture(card),
    card.files.length > 1 && make("mark", {}, `${card.files.length} copies`),
    make("b", {}, title(card)),
    make("span", {}, card.tags.join(", ")),
    card.caption && make("span", { className: "caption" }, card.caption),
    make("small", {}, card.size),
    make("small", {}, `${number(card.count)} ${card.unit}`),
    make("small", { title: card.files[0] }, card.files[0].split("/").pop()),
  );
}

function open(card) {
  const facts = [
    ["Caption", card.caption],
    ["Tags", card.tags.join(", ")],
    ...card.facts,
    ["Geometry", `${number(card.count)} ${card.unit}`],
    [card.files.length > 1 ? "Copies" : "File", card.files.join("\n")],
  ].filter(([, text]) => text);
  const list = facts.flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]);
  const notes = card.notes.map((note) => make("small", {}, note));
  const about = make("div", {}, make("dl", {}, ...list), ...notes);
  dialog.replaceChildren(
    make(
      "div",
      {},
      make("button", { className: "close", onclick: () => dialog.close() }, "Close"),
      make("h2", {}, title(card)),
      make("div", { className: "about" }, picture(card), about),
      card.similar.length && make("h3", {}, "Similar objects"),
      make("div", { className: "grid" }, ...card.similar.map((place) => tile(cards[place]))),
    ),
  );
  dialog.showModal();
  dialog.querySelector(".close").focus();
}

function fill(id, items, draw) {
  const section = document.getElementById(id);
  const [list, more] = ["div", ".more"].map((selector) => section.querySelector(selector));
  more.onclick = () => {
    const shown = list.children.length;
    list.append(...items.slice(shown, shown + Math.max(BATCH, shown)).map(draw));
    more.hidden = list.children.length === items.length;
  };
  list.replaceChildren();
  more.onclick();
  section.hidden = !items.length;
  const name = section.querySelector("h2").textContent;
  return items.length ? [make("a", { href: `#${id}` }, `${name} ${number(items.length)}`)] : [];
}

function within(range, value) {
  const [least, most] = range.split(" ").map(Number);
  return !range || (value !== null && least <= value && value < most);
}

const { compare } = new Intl.Collator("en", { numeric: true });
const ORDERS = {
  name: (a, b) => compare(a.name, b.name),
  file: (a, b) => compare(a.files[0], b.files[0]),
  metres: (a, b) => b.metres - a.metres,
  count: (a, b) => b.count - a.count,
};
const sorted = {};

function update() {
  const { words: typed, order, ...chosen } = Object.fromEntries(new FormData(form));
  const wanted = words(typed).map((word) => ` ${word}`);
  const matches = (item) => wanted.every((word) => item.text.includes(word));
  const found = (sorted[order] ??= cards.toSorted(ORDERS[order])).filter(
    (card) =>
      matches(card) &&
      (!chosen.kind || card.name === chosen.kind) &&
      (!chosen.tag || card.tags.includes(chosen.tag)) &&
      (!chosen.format || card.formats.includes(chosen.format)) &&
      (!chosen.copies || card.files.length > 1) &&
      within(chosen.metres, card.metres) &&
      within(chosen.count, card.count),
  );
  const unreadable = Object.values(chosen).some(Boolean) ? [] : errors.filter(matches);
  nav.replaceChildren(
    ...fill("named", found.filter((card) => !card.doubtful), tile),
    ...fill("doubtful", found.filter((card) => card.doubtful), tile),
    ...fill("unreadable", unreadable, (each) => make("p", {}, make("b", {}, each.file), each.error)),
  );
  document.getElementById("nothing").hidden = nav.children.length > 0;
}

for (const card of cards) {
  const texts = [card.name, card.rivals, card.tags, card.parts, card.caption, card.files];
  card.text = findable(texts.flat().join(" "));
}
for (const error of errors) error.text = findable(error.file);
for (const [select, field] of [["kind", "name"], ["tag", "tags"], ["format", "formats"]]) {
  const groups = Map.groupBy(cards.flatMap((card) => card[field]), (value) => value);
  for (const value of [...groups.keys()].sort(compare)) {
    form.elements[select].add(new Option(`${value} (${number(groups.get(value).length)})`, value));
  }
}
form.oninput = () => (update(), scrollTo(0, 0));
form.onsubmit = (event) => event.preventDefault();
dialog.onclick = (event) => event.target === dialog && dialog.close();
onpageshow = update;
