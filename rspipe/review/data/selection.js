// What the page shows: the filters and the open box. Both live in the address, so Back, reloading and links agree.
let filters = {}; // `states`, `scene`, and the cells that a row must have: `class`, `change` and `region`
let chosenScene; // its index, or -1
let candidates = []; // the rows of that scene and with those cells
let shown = []; // those of them in the chosen states. A verdict leaves this list alone, so that nobody loses their place.
let opened; // a row
let isStale = false; // whether what lies behind the open box has to be drawn again

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1)), scene = given.get("scene"), kind = given.get("class");
  chosenScene = data.scenes.findIndex(({ name }) => name === scene);
  filters = {
    states: statesThat(({ name }) => given.get("show")?.split(",").includes(name) ?? true),
    scene: chosenScene < 0 ? "" : scene,
    class: kind && column.class.includes(kind) ? kind : "",
    change: CHANGES.find((name) => name === given.get("change")) ?? "",
    region: data.regions.find(({ name }) => name === given.get("region"))?.name ?? "",
  };
  opened = given.get("box") ? rowOfId.get(+given.get("box")) : undefined;
}

// Change some of the filters, or the `box`. Going from one open box to another adds no step to the history.
function go(changes) {
  const { states, box, ...named } = { ...filters, ...changes };
  const given = new URLSearchParams(Object.entries(named).filter(([, value]) => value));
  if (states.length < STATES.length) given.set("show", states);
  if (box !== undefined) given.set("box", column.id[box]);
  history[opened !== undefined && box !== undefined ? "replaceState" : "pushState"](null, "", `#${given}`);
  followAddress();
  // Choosing the same states again sweeps out the boxes that have been reviewed since.
  if (changes.states && isSweepable()) refilter();
}

const isSweepable = () => shown.some((row) => !filters.states.includes(stateOf(row)));

function filtered() {
  const rows = chosenScene < 0 ? allRows : rowsByScene()[chosenScene];
  const names = ["class", "change", "region"].filter((name) => filters[name]);
  candidates = names.length ? rows.filter((row) => names.every((name) => cell(name, row) === filters[name])) : rows;
  const passing = candidates.filter((row) => filters.states.includes(stateOf(row)));
  return passing.filter((row) => !isReviewed(row)).concat(passing.filter(isReviewed));
}

function refilter() {
  shown = filtered();
  rewindGallery();
  draw();
}

function followAddress() {
  const before = filters, left = opened;
  readAddress();
  if (filters.scene !== before.scene || filters.region !== before.region) releaseMap();
  if (JSON.stringify(filters) !== JSON.stringify(before)) refilter();
  else if (isStale && opened === undefined) draw();
  else drawDetails();
  if (left !== undefined && opened === undefined) focusCard(left);
}

function show(loaded) {
  const ids = shown.map((row) => column.id[row]);
  setData(loaded);
  reconsider(ids);
}

// After the data have changed. The boxes that were shown, given by `ids`, keep their order, and new ones follow them.
function reconsider(ids) {
  readAddress();
  const passing = filtered(), eligible = new Set(candidates);
  shown = [...new Set(ids.map((id) => rowOfId.get(id)).filter((row) => eligible.has(row)).concat(passing))];
  drawChoices();
  draw();
}

function draw() {
  drawBar();
  drawDetails();
  isStale = opened !== undefined;
  if (isStale) return; // so that a verdict is as quick among 100,000 boxes as among ten
  drawGallery();
  drawMap();
  drawRegions();
  drawPlots();
  drawScenes();
}

addEventListener("popstate", () => data && followAddress());
