// Footprints and boxes in longitude and latitude (or a plain image's pixels), with no base map: the page is offline.
const METRES_PER_DEGREE = 111195, MOST_ZOOM = 1e7;
const map = $("map");
const view = { x: 0, y: 0, zoom: 1, squeeze: 1 }; // its centre, pixels to a unit of y, and the cosine of the latitude
let isHeld = false; // once the analyst has moved the map, it no longer fits itself to what is shown
let mapDots = [], outlined = [];

const toScreen = ([x, y]) => [view.width / 2 + (x - view.x) * view.zoom * view.squeeze, view.height / 2 - (y - view.y) * view.zoom];
const toMap = (left, top) => [view.x + (left - view.width / 2) / view.zoom / view.squeeze, view.y - (top - view.height / 2) / view.zoom];
const footprints = () => (chosenScene < 0 ? data.scenes : [data.scenes[chosenScene]]).flatMap((scene) => scene.rings);

function releaseMap() {
  isHeld = false;
}

function fitView() {
  const areas = filters.region ? chosenRegions()[0].rings : footprints();
  const points = areas.flat().concat(candidates.filter(hasPlace).map(placeOf));
  if (!points.length) points.push([0, 0]);
  const [west, east] = extent(points.map(([x]) => x)), [south, north] = extent(points.map(([, y]) => y));
  Object.assign(view, { x: (west + east) / 2, y: (south + north) / 2 });
  view.squeeze = data.geographic ? Math.cos((view.y * Math.PI) / 180) : 1;
  view.zoom = Math.min(0.85 * view.width / (east - west) / view.squeeze, 0.85 * view.height / (north - south), MOST_ZOOM / 10);
}

function outline(ring) {
  const path = new Path2D();
  for (const point of ring) path.lineTo(...toScreen(point));
  path.closePath();
  return path;
}

function drawGraticule(pen) {
  const [west, north] = toMap(0, 0), [east, south] = toMap(view.width, view.height);
  const degrees = (value, sides) => `${+Math.abs(value).toFixed(6)}°${sides[+(value < 0)]}`;
  const line = (box, text, ...at) => {
    pen.fillStyle = LINE;
    pen.fillRect(...box);
    pen.fillStyle = FAINT;
    pen.fillText(text, ...at);
  };
  for (const x of ticks(west, east, 2)) {
    const [left] = toScreen([x, 0]);
    line([left, 0, 1, view.height], data.geographic ? degrees(((x + 540) % 360) - 180, "EW") : x, left + 4, 13);
  }
  for (const y of ticks(south, north, 2)) {
    const [, top] = toScreen([0, y]);
    line([0, top, view.width, 1], top < 32 ? "" : data.geographic ? degrees(y, "NS") : -y, 4, top - 4);
  }
}

function drawScaleBar(pen) {
  const metresPerPixel = METRES_PER_DEGREE / view.zoom, metres = roundStep(140 * metresPerPixel);
  pen.fillStyle = INK;
  pen.textAlign = "right";
  pen.fillRect(view.width - 12, view.height - 14, -metres / metresPerPixel, 2);
  pen.fillText(metres < 1000 ? `${metres} m` : `${metres / 1000} km`, view.width - 12, view.height - 20);
}

function drawBoxes(pen) {
  mapDots = [];
  outlined = [];
  for (const row of shown.filter(hasPlace)) {
    const [x, y] = toScreen(placeOf(row)), reach = data.places.reach[row] * data.places.unit * view.zoom;
    if (Math.min(x, y, view.width - x, view.height - y) < -reach - REACH) continue;
    mapDots.push({ row, x, y });
    if (reach > 5) outlined.push({ row, path: outline(cornersOf(row)) }); // or its dot would hide it
  }
  for (const { row, path } of outlined) {
    pen.strokeStyle = COLOURS[stateOf(row)];
    pen.stroke(path);
  }
  drawDots(pen, mapDots);
}

function drawMap() {
  // Pictures without georeferencing each have their own pixels, so only one at a time has a map.
  $("overview").hidden = !data.geographic && data.scenes.length > 1 && chosenScene < 0;
  if (!map.clientWidth) return;
  Object.assign(view, { width: map.clientWidth, height: map.clientHeight });
  if (!isHeld) fitView();
  const pen = context(map);
  drawUnseen(pen);
  drawGraticule(pen);
  Object.assign(pen, { fillStyle: "#7d94ad1c", strokeStyle: "#7d94ad" });
  for (const path of footprints().map(outline)) {
    pen.fill(path);
    pen.stroke(path);
  }
  pen.lineWidth = 1.5;
  drawBoxes(pen);
  if (data.geographic) drawScaleBar(pen);
  markOnMap();
}

function markOnMap(row) {
  $("marker").hidden = row === undefined || !hasPlace(row);
  if ($("marker").hidden) return;
  const [left, top] = toScreen(placeOf(row));
  Object.assign($("marker").style, { left: `${left}px`, top: `${top}px` });
}

// Zoom by `factor`, and move the view so that a point of the map comes to lie at a pixel.
function hold([x, y], left, top, factor = 1) {
  view.zoom = Math.min(Math.max(view.zoom * factor, 1e-3), MOST_ZOOM);
  const [underX, underY] = toMap(left, top);
  Object.assign(view, { x: view.x + x - underX, y: view.y + y - underY });
  isHeld = true;
  drawMap();
}

function openAt(click) {
  const pen = map.getContext("2d"), at = [click.offsetX * devicePixelRatio, click.offsetY * devicePixelRatio];
  const box = dotAt(mapDots, click) ?? outlined.find(({ path }) => pen.isPointInPath(path, ...at))?.row;
  if (box !== undefined) go({ box });
}

map.onwheel = (wheel) => {
  wheel.preventDefault();
  hold(toMap(wheel.offsetX, wheel.offsetY), wheel.offsetX, wheel.offsetY, 1.3 ** -Math.sign(wheel.deltaY));
};
map.onpointerdown = (press) => {
  const point = toMap(press.offsetX, press.offsetY);
  map.setPointerCapture(press.pointerId);
  map.onclick = openAt;
  map.onpointermove = (move) => {
    if (map.onclick && Math.hypot(move.offsetX - press.offsetX, move.offsetY - press.offsetY) < 4) return;
    map.onclick = null; // the end of a drag is not a click
    hold(point, move.offsetX, move.offsetY);
  };
};
map.onlostpointercapture = () => (map.onpointermove = null);
for (const [id, factor] of [["zoom-in", 2], ["zoom-out", 0.5]]) {
  $(id).onclick = () => hold([view.x, view.y], view.width / 2, view.height / 2, factor);
}
$("fit").onclick = () => {
  releaseMap();
  drawMap();
};
new ResizeObserver(() => data && (map.clientWidth !== view.width || map.clientHeight !== view.height) && drawMap()).observe(map);
