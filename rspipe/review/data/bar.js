// The headline, the failed scenes, and the bar of filters.
const switches = [...$("states").querySelectorAll("input")];
const PRESETS = [
  ["All", NAMES, "Every box"],
  ["Counted", COUNTED, "The inventory: confirmed, or kept by the rules and not marked false"],
  ["Left out", statesThat((state) => !state.counted), "Marked false, or rejected by the rules and not confirmed"],
  ["Unreviewed", statesThat((state) => !state.verdict), "Without a verdict"],
];
const CHOICES = ["scene", "change", "region", "class"];
let classes = [];

function drawHeadline(counts) {
  const kinds = classes.length < 2 ? classes
    : classes.filter((kind) => allRows.some((row) => STATES[stateNumbers[row]].counted && column.class[row] === kind));
  const kept = total(counts, COUNTED), leftOut = allRows.length - kept;
  const changes = countChanges(allRows), changed = ["new", "gone"].filter((name) => changes[name]).map((name) => `${format(changes[name])} ${name}`);
  $("headline").textContent = counted(kept, `${kinds.length === 1 ? kinds[0] + " " : ""}detection`)
    + (counts.confirmed ? `, ${format(counts.confirmed)} of them confirmed` : "")
    + (leftOut ? `, and ${format(leftOut)} left out` : "")
    + (changed.length ? `. ${changed.join(" and ")}` : "");
}

function drawBar() {
  const everywhere = countStates(allRows), counts = countStates(candidates);
  drawHeadline(everywhere);
  for (const input of switches) {
    input.checked = filters.states.includes(input.value);
    input.parentNode.hidden = !everywhere[input.value];
    $(`count-${input.value}`).textContent = format(counts[input.value]);
  }
  PRESETS.forEach(([, states], index) => $("presets").children[index].setAttribute("aria-pressed", `${states}` === `${filters.states}`));
  for (const name of CHOICES) $(name).value = filters[name];
  dispatchEvent(new Event("counted"));
}

// What changes only with the data.
function drawChoices() {
  classes = [...new Set(column.class)].filter(Boolean).sort();
  const choices = [
    ["scene", "All scenes", data.scenes.map((scene) => scene.name)],
    ["change", "Any change", column.change?.some((change) => change !== "unknown") ? CHANGES : []],
    ["region", "All regions", data.regions.map((region) => region.name)],
    ["class", "All classes", classes],
  ];
  for (const [name, everything, values] of choices) {
    fill($(name), [new Option(everything, ""), ...values.map((value) => new Option(value, value))]);
    $(name).hidden = values.length < 2 && !filters[name];
  }
  const dates = data.scenes.map((scene) => scene.date).filter(Boolean).sort();
  const period = [...new Set([dates[0], dates.at(-1)])].join(" to ");
  $("subtitle").textContent = counted(data.scenes.length, "scene") + (period && `, ${period}`);
  $("failures").hidden = !data.failures.length;
  $("failures").firstChild.textContent = `This inventory is incomplete: ${counted(data.failures.length, "scene")} failed`;
  fill($("failures").lastChild, data.failures.map((failure) => element("li", {}, failure)));
}

fill($("presets"), PRESETS.map(([name, states, title]) => element("button", { title, onclick: () => go({ states }) }, name)));
for (const input of switches) input.onchange = () => go({ states: switches.filter((each) => each.checked).map((each) => each.value) });
for (const name of CHOICES) $(name).onchange = () => go({ [name]: $(name).value });
