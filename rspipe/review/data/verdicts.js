// Verdicts, notes, overruling a change, and undoing. Nothing changes on the page until the server says that it is on disk.
const undoable = []; // this tab's verdicts: { id, review, previous }
const drafts = new Map(); // by id, notes that are typed and not yet saved
let saving = Promise.resolve(), isJudging = false;

function say(text, failed = false) {
  Object.assign($("message"), { textContent: text, className: failed ? "failed" : "" });
}

// Saves go one after another, each with the box's note if that has been typed in. Gives nothing if this one failed.
function save(id, values) {
  const attempt = async () => {
    const draft = drafts.get(id), note = draft === undefined ? {} : { note: draft.trim() || null };
    if (draft === undefined && !values) return;
    say("Saving…");
    const answer = await saveAct(id, { ...note, ...values });
    if (drafts.get(id) === draft) drafts.delete(id);
    return answer;
  };
  return (saving = saving.then(attempt).catch((error) => say(`Box ${id} was not saved: ${error.message}`, true)));
}

// A key that is pressed before the next box has come would judge a box unseen, so it does nothing.
async function exclusively(act) {
  if (isJudging) return;
  isJudging = true;
  await act().finally(() => (isJudging = false));
}

// The first unreviewed box after `row`, going round to the start.
function nextDoubtful(row) {
  const start = shown.indexOf(row) + 1;
  for (let passed = 0; passed < shown.length; passed++) {
    const next = shown[(start + passed) % shown.length];
    if (!isReviewed(next)) return next;
  }
}

const judge = (review) => exclusively(async () => {
  const id = column.id[opened], answer = await save(id, { review });
  if (!answer) return;
  undoable.push({ id, review, previous: answer.previous });
  const next = nextDoubtful(rowOfId.get(id));
  if (VERDICTS.includes(review) && next !== undefined && column.id[opened] === id) {
    isStale = true;
    drawBar();
    go({ box: next });
  } else {
    draw();
  }
  say(`Saved: box ${id} is ${review}.${next === undefined ? " Every box in this list is now reviewed." : ""}`);
});

const undo = () => exclusively(async () => {
  if (!undoable.length) return;
  const { id, review, previous } = undoable.at(-1), isStillMine = column.review[rowOfId.get(id)] === review;
  if (rowOfId.has(id)) go({ box: rowOfId.get(id) });
  if (isStillMine && !(await save(id, { review: previous }))) return;
  undoable.pop();
  say(isStillMine ? `Undone: box ${id} is ${previous} again.` : `Not undone: box ${id} has since been changed elsewhere.`, !isStillMine);
  draw();
});

async function saveNotes() {
  for (const id of [...drafts.keys()]) {
    if (!(await save(id))) continue;
    say(`Saved: the note on box ${id}.`);
    draw();
  }
}

async function overrule() {
  const id = column.id[opened], change = $("overrule").value || null;
  $("details").focus();
  if (await save(id, { change })) say(`Saved: box ${id} is ${cell("change", rowOfId.get(id))}.`);
  draw();
}

function start() {
  if (nextDoubtful() !== undefined) go({ box: nextDoubtful() });
}

addEventListener("counted", () => {
  const remaining = shown.length - countReviewed(shown);
  $("start").hidden = !remaining;
  $("remaining").textContent = format(remaining);
});

addEventListener("opened", () => {
  const id = column.id[opened], next = nextDoubtful(opened), note = drafts.get(id) ?? cell("note", opened) ?? "";
  if ($("note").value.trim() !== note.trim()) $("note").value = note;
  $("note").oninput = () => drafts.set(id, $("note").value);
  Object.assign($("overrule"), { hidden: !column.change, value: cell("change", opened) });
  $("undo").disabled = !undoable.length;
  $("clear").disabled = !isReviewed(opened);
  if (next !== undefined) for (const index of sightingsOf(next)) new Image().src = pictureAddress(index);
});

$("start").onclick = start;
$("confirm").onclick = () => judge("confirmed");
$("refute").onclick = () => judge("false");
$("clear").onclick = () => judge("unreviewed");
$("undo").onclick = undo;
$("overrule").onchange = overrule;
$("note").onblur = saveNotes;
$("note").onkeydown = (press) => {
  if (press.isComposing || press.shiftKey || !["Enter", "Escape"].includes(press.key)) return;
  press.preventDefault();
  $("details").focus();
};
addEventListener("beforeunload", (leaving) => drafts.size && leaving.preventDefault());
addEventListener("keydown", (press) => {
  const onBox = { c: $("confirm").onclick, f: $("refute").onclick, n: () => $("note").focus() };
  const command = { u: undo, ...(opened === undefined ? { r: start } : onBox) }[press.key?.toLowerCase()];
  if (!command || !isCommand(press) || press.repeat) return;
  press.preventDefault();
  command();
});
