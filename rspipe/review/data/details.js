// The open box: its picture on each date, its reason and its columns.
const SHOWN_ELSEWHERE = ["id", "class", "lon", "lat", "reason", "review"];

function sightingFigure(index) {
  const scene = data.scenes[sighting.scene[index]], status = sighting.status[index] ?? "";
  const caption = element("figcaption", {},
    element("span", {}, element("b", {}, scene?.date ?? ""), `${status} ${sighting.confidence[index]?.toFixed(2) ?? ""}`),
    element("small", {}, scene?.name ?? ""),
    element("small", {}, sighting.reason[index] === cell("reason", sighting.row[index]) ? "" : sighting.reason[index] ?? ""));
  return element("figure", { className: status in COLOURS ? status : "" }, picture(index), caption);
}

function factsOf(row) {
  const facts = Object.keys(column)
    .filter((name) => !SHOWN_ELSEWHERE.includes(name) && !isBlank(column[name][row]))
    .map((name) => [Object.hasOwn(data.headings, name) ? data.headings[name] : name, format(column[name][row])]);
  if (cell("lat", row) !== null) facts.unshift(["Latitude, longitude", `${cell("lat", row)}, ${cell("lon", row)}`]);
  return facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
}

function signatureOf(row) {
  const [who, when] = data.signatures[column.id[row]] ?? [];
  const time = when && new Date(when).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return isReviewed(row) ? [who && `by ${who}`, time].filter(Boolean).join(", ") : "";
}

function drawDetails() {
  if (opened === undefined) return $("details").close();
  const position = shown.indexOf(opened), figures = sightingsOf(opened).map(sightingFigure);
  $("details-title").textContent = `${column.class[opened] ?? "Box"} ${column.id[opened]}`;
  $("details-state").textContent = $("details-state").className = stateOf(opened);
  Object.assign($("details-change"), { textContent: changeOf(opened), className: `change ${changeOf(opened)}`, hidden: !changeOf(opened) });
  $("signature").textContent = signatureOf(opened);
  $("position").textContent = position < 0 ? "Hidden by the filters" : `${format(position + 1)} of ${format(shown.length)}`;
  $("previous").disabled = position <= 0;
  $("next").disabled = position === shown.length - 1;
  $("progress").value = countReviewed(shown) / (shown.length || 1);
  $("reason").textContent = changeInWords(opened) || cell("reason", opened) || (figures.length ? "" : "Drawn by hand: no scene has a sighting of it.");
  fill($("conflicts"), (data.conflicts[column.id[opened]] ?? []).map((line) => element("p", { className: "warning" }, line)));
  $("sightings").style.setProperty("--across", figures.length > 6 ? 4 : Math.min(figures.length, 3));
  fill($("sightings"), figures);
  fill($("facts"), factsOf(opened));
  const wasOpen = $("details").open;
  if (!wasOpen) $("details").showModal();
  dispatchEvent(new Event("opened"));
  if (!wasOpen || document.activeElement.disabled) $("details").focus(); // A disabled button may swallow keys.
}

function step(by) {
  const neighbour = shown[shown.indexOf(opened) + by];
  if (neighbour !== undefined) go({ box: neighbour });
}

$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("close").onclick = () => go({});
$("details").oncancel = (cancel) => {
  cancel.preventDefault();
  go({});
};
addEventListener("keydown", (press) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[press.key];
  if (by && opened !== undefined && isCommand(press)) step(by);
});
