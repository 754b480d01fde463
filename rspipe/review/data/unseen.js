// The ground that no scene has seen clear: that of the regions, or without any, that within the scenes' footprints.
const chosenRegions = () => data.regions.filter(({ name }) => ["", name].includes(filters.region));

function hatching(pen) {
  const tile = element("canvas", { width: 6, height: 6 }), ink = tile.getContext("2d");
  ink.fillStyle = "#d9822b";
  for (let step = 0; step < 6; step++) ink.fillRect(step, 5 - step, 1, 1);
  return pen.createPattern(tile, "repeat");
}

// On an empty canvas: hatch all of it, and wipe what each scene saw.
function drawUnseen(pen) {
  const scenes = chosenScene < 0 ? data.scenes : [data.scenes[chosenScene]], regions = chosenRegions();
  const share = chosenScene >= 0 ? undefined : filters.region ? regions[0].seen_share : data.seen_share;
  $("unseen").hidden = data.seen_share === null;
  if (data.seen_share === null) return;
  $("unseen").textContent = `Not seen clear${share === undefined ? "" : `: ${percent(1 - share)} of ${filters.region || (regions.length ? "the regions" : "the scenes' area")}`}`;
  const fillAll = (areas) => areas.forEach((rings) => {
    const path = new Path2D();
    for (const ring of rings) path.addPath(outline(ring));
    pen.fill(path, "evenodd");
  });
  pen.fillStyle = hatching(pen);
  fillAll((regions.length && chosenScene < 0 ? regions : scenes).map(({ rings }) => rings));
  Object.assign(pen, { fillStyle: INK, globalCompositeOperation: "destination-out" });
  fillAll(scenes.map(({ clear }) => clear));
  Object.assign(pen, { strokeStyle: "#6d4c41", globalCompositeOperation: "source-over" });
  for (const { rings } of regions) for (const ring of rings) pen.stroke(outline(ring));
}
