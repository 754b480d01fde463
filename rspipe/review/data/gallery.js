// Pages of pictures. Only one page is in the document, however many boxes there are.
const PAGE_SIZE = 120;
let firstOnPage = 0;

// The picture of a sighting, or why there is none.
function picture(index) {
  const missing = (why) => element("div", { className: "picture" }, why);
  const src = index === undefined ? "" : pictureAddress(index);
  if (!src) return missing(src === null ? "Its picture is in rspipe review" : "No picture");
  const alt = `Box ${column.id[sighting.row[index]]}`;
  return element("img", { className: "picture", alt, src, onerror: ({ target }) => target.replaceWith(missing("No picture")) });
}

function card(row) {
  const seen = sightingsOf(row);
  const change = changeOf(row), pair = change && filters.change ? beforeAndAfter(row) : [];
  const index = seen.find((each) => sighting.scene[each] === chosenScene && pictureAddress(each))
    ?? seen.find((each) => sighting.best[each]) ?? seen[0];
  const properties = {
    id: `card-${column.id[row]}`,
    className: `card ${stateOf(row)}${pair.length > 1 ? " pair" : ""}`,
    onclick: () => go({ box: row }),
    onmouseenter: () => markOnMap(row),
    onfocus: () => markOnMap(row),
    onmouseleave: () => markOnMap(),
  };
  const confidence = cell("confidence", row)?.toFixed(2) ?? "";
  const words = cell("note", row) || changeInWords(row) || cell("reason", row) || `${column.class[row] ?? "Box"} ${column.id[row]}`;
  return element("button", properties,
    pair.length > 1 ? element("div", {}, ...pair.map(picture)) : picture(index),
    element("span", {}, element("b", {}, stateOf(row)), change && element("b", { className: `change ${change}` }, change), confidence),
    element("small", {}, words));
}

function drawGallery() {
  if (firstOnPage >= shown.length) firstOnPage = 0;
  const rows = shown.slice(firstOnPage, firstOnPage + PAGE_SIZE), last = firstOnPage + rows.length;
  const nothing = element("p", {}, allRows.length ? "No box passes these filters." : "Nothing was found.");
  fill($("gallery"), rows.length ? rows.map(card) : [nothing]);
  $("page").textContent = rows.length ? `${format(firstOnPage + 1)}–${format(last)} of ${format(shown.length)}` : "";
  $("previous-page").disabled = firstOnPage === 0;
  $("next-page").disabled = last === shown.length;
  $("previous-page").hidden = $("next-page").hidden = shown.length <= PAGE_SIZE;
}

function rewindGallery(first = 0) {
  firstOnPage = first;
  $("gallery").scrollTop = 0;
}

function turnTo(first) {
  rewindGallery(first);
  drawGallery();
}

// Give the keyboard to a box's card, on whichever page it is. The window stays put: the box may have come from a plot.
function focusCard(row) {
  const position = shown.indexOf(row), first = position - (position % PAGE_SIZE);
  if (position < 0) return;
  if (first !== firstOnPage) turnTo(first);
  const found = $(`card-${column.id[row]}`), { scrollX, scrollY } = window;
  found.focus();
  scrollTo(scrollX, scrollY);
}

$("previous-page").onclick = () => turnTo(firstOnPage - PAGE_SIZE);
$("next-page").onclick = () => turnTo(firstOnPage + PAGE_SIZE);
