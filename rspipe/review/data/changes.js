// What is new or gone, and the table that counts it by region. The table follows every verdict.
const COUNTS = ["present", "new", "gone", "unreviewed"];
const percent = (share) => `${(100 * share).toFixed(1)}%`;

// That of a box in the inventory, if it is `new` or `gone`.
function changeOf(row) {
  const change = cell("change", row);
  return (change === "new" || change === "gone") && STATES[stateNumbers[row]].counted ? change : "";
}

function changeInWords(row) {
  const between = (verb, name) => {
    const after = cell(`${name}_after`, row), before = cell(`${name}_before`, row);
    return after && before ? `${verb} between ${after} and ${before}.` : "";
  };
  return changeOf(row) && [between("Built", "built"), between("Removed", "removed")].join(" ").trim();
}

// The two sightings between which it changed. One of them is of the empty place, unless an analyst set the change.
function beforeAndAfter(row) {
  const seen = sightingsOf(row);
  return changeOf(row) === "new" ? seen.slice(0, 2) : seen.slice(-2);
}

function countChanges(rows) {
  const counts = { new: 0, gone: 0, "": 0 };
  for (const row of rows) counts[changeOf(row)]++;
  return counts;
}

function countByRegion() {
  const counts = new Map(data.regions.map(({ name }) => [name, { present: 0, new: 0, gone: 0, unreviewed: 0 }]));
  for (const row of allRows) {
    const ofRegion = STATES[stateNumbers[row]].counted && counts.get(cell("region", row)), change = changeOf(row);
    if (!ofRegion) continue;
    const day = cell(change === "new" ? "built_before" : "removed_before", row);
    if (change !== "gone") ofRegion.present++;
    if (change && !(data.since && day && day <= data.since)) ofRegion[change]++;
    if (!isReviewed(row)) ofRegion.unreviewed++;
  }
  return counts;
}

function drawRegions() {
  $("by-region").hidden = !data.regions.length;
  if (!data.regions.length) return;
  $("since").textContent = data.since ? `New and gone since ${data.since}` : "Choose one to see only its boxes";
  const counts = countByRegion(), lines = element("tbody", {}), className = "number";
  fill(lines, data.regions.map(({ name, seen_share }, index) => {
    const onclick = () => {
      go({ region: name === filters.region ? "" : name });
      scrollTo(0, 0);
    };
    return element("tr", { onclick, className: name === filters.region ? "chosen" : "" },
      element("td", {}, element("button", { id: `region-${index}` }, name)),
      ...[...COUNTS.map((kind) => format(counts.get(name)[kind])), percent(seen_share)].map((text) => element("td", { className }, text)));
  }));
  const headings = [...COUNTS, "seen clear"].map((name) => element("th", { className }, name));
  fill($("regions"), [element("thead", {}, element("tr", {}, element("th", {}, "Region"), ...headings)), lines]);
}
