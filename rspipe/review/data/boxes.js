// The data. A box is its row in `column`, and rows are in order of doubt. Its sightings are rows of `sighting`;
// so are the scenes that show its place "empty" before it was built, or after it was removed.
const COLOURS = Object.fromEntries(STATES.map(({ name, colour }) => [name, colour]));
const statesThat = (test) => STATES.filter(test).map(({ name }) => name);
const NAMES = statesThat(() => true), COUNTED = statesThat((state) => state.counted), VERDICTS = statesThat((state) => state.verdict);

let data, column, sighting, allRows, rowOfId, firstSighting;
let stateNumbers; // of each row, in `STATES`: they are counted after every verdict

function setData(loaded) {
  data = loaded;
  ({ boxes: column, sightings: sighting } = data);
  allRows = column.id.map((_, row) => row);
  rowOfId = new Map(column.id.map((id, row) => [id, row]));
  stateNumbers = Uint8Array.from(allRows, stateNumber);
  firstSighting = new Uint32Array(allRows.length + 1);
  for (const row of sighting.row) firstSighting[row + 1]++;
  for (const row of allRows) firstSighting[row + 1] += firstSighting[row];
}

// Take in what has become of a few boxes.
function patch({ boxes, places, signatures, conflicts }) {
  for (const name in boxes) column[name] ??= allRows.map(() => null);
  boxes.id.forEach((id, at) => {
    const row = rowOfId.get(id), ours = data.places;
    if (row === undefined) return;
    for (const name in column) column[name][row] = boxes[name]?.[at] ?? null;
    stateNumbers[row] = stateNumber(row);
    data.signatures[id] = signatures[id];
    data.conflicts[id] = conflicts[id];
    // Around the antimeridian, the map's longitudes run past 180.
    const turn = data.geographic && places.x[at] < ours.x[row] - 180 ? 360 : 0;
    [ours.x[row], ours.y[row], ours.reach[row]] = [places.x[at] && places.x[at] + turn, places.y[at], places.reach[at]];
    ours.offsets.splice(8 * row, 8, ...places.offsets.slice(8 * at, 8 * at + 8));
  });
}

// Columns without a value are not sent.
const cell = (name, row) => column[name]?.[row] ?? null;

// An analyst's verdict, or else that of the rules.
function stateNumber(row) {
  const review = column.review[row], status = column.status[row];
  return NAMES.indexOf(VERDICTS.includes(review) ? review : NAMES.includes(status) ? status : "unchecked");
}

const stateOf = (row) => NAMES[stateNumbers[row]];
const isReviewed = (row) => STATES[stateNumbers[row]].verdict;

// From the earliest.
function sightingsOf(row) {
  const indices = [];
  for (let index = firstSighting[row]; index < firstSighting[row + 1]; index++) indices.push(index);
  return indices;
}

function countStates(rows) {
  const counts = new Uint32Array(STATES.length);
  for (let at = 0; at < rows.length; at++) counts[stateNumbers[rows[at]]]++;
  return Object.fromEntries(NAMES.map((name, number) => [name, counts[number]]));
}

const total = (counts, states) => states.reduce((sum, state) => sum + counts[state], 0);

const countReviewed = (rows) => total(countStates(rows), VERDICTS);

// For each scene, the boxes that it saw.
function rowsByScene() {
  const rows = data.scenes.map(() => []);
  sighting.row.forEach((row, index) => {
    const seen = rows[sighting.scene[index]];
    if (seen && seen.at(-1) !== row && sighting.status[index] !== "empty") seen.push(row);
  });
  return rows;
}

const hasPlace = (row) => data.places.x[row] !== null;
const placeOf = (row) => [data.places.x[row], data.places.y[row]];

function cornersOf(row) {
  const [x, y] = placeOf(row), { offsets, unit } = data.places;
  return [0, 2, 4, 6].map((at) => [x + offsets[8 * row + at] * unit, y + offsets[8 * row + at + 1] * unit]);
}
