// Ties the buttons, pointer and keys to the view.

const canvas = byId("lanes");
let drag = null;
let isDrawDue = false;

function draw() {
  isDrawDue = false;
  drawLanes(byId("compact").checked, drag?.selects ? [drag.x, drag.lastX] : null);
  drawOverview();
}

function redraw() {
  const precision = (view.to - view.from) / 100;
  byId("window").value = `${formatTime(view.from, precision)} to ${formatTime(view.to, precision)}`;
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
}

function show(from, to) {
  setWindow(from, to);
  redraw();
}

function pan(nanos) {
  show(view.from + nanos, view.to + nanos);
}

function zoom(factor, around) {
  const isCursorInView = view.cursor !== null && view.from <= view.cursor && view.cursor <= view.to;
  around ??= isCursorInView ? view.cursor : (view.from + view.to) / 2;
  show(around + (view.from - around) * factor, around + (view.to - around) * factor);
}

const centreOn = (time) => pan(time - (view.from + view.to) / 2);

const kindBoxes = KINDS.map((name) => {
  const [label, box] = [element("label", ` ${name}`), Object.assign(element("input"), { type: "checkbox" })];
  label.prepend(box);
  byId("kinds").append(label);
  return box;
});

function refilter() {
  applyFilters({
    clients: byId("clients").value,
    kinds: kindBoxes.map((box) => box.checked),
    text: byId("search").value,
    onlyInvolved: byId("involved").checked,
    byGrant: byId("by-grant").checked,
  });
  draw();
  showCursorInList();
  redraw();
}

// Chooses what to show of a violation, or of a run without one.
function open(violation) {
  const isShort = times.length <= PAGE;
  const details = {
    Requests: ["linearizable-writes", "watches"],
    Replication: ["durability", "agreement", "session-safety"],
  };
  KINDS.forEach((name, kind) => (kindBoxes[kind].checked = isShort || (details[name]?.includes(violation?.property) ?? true)));
  const hasParties = violation?.lanes.length > 0;
  byId("involved-label").hidden = !hasParties;
  byId("involved").checked = hasParties && lanes.length > 16;
  [...byId("violations").children].forEach((button, place) => (button.ariaPressed = violations[place] === violation));
  Object.assign(view, { violation, cursor: violation?.time ?? null });
  scroller.scrollTop = 0;
  setWindow(...(violation ? leadUp(violation) : [0, runEnd]));
  refilter();
}

const ACTIONS = [
  ["zoom-in", ["+", "="], () => zoom(0.5)],
  ["zoom-out", ["-"], () => zoom(2)],
  ["earlier", ["ArrowLeft"], () => pan((view.from - view.to) / 4)],
  ["later", ["ArrowRight"], () => pan((view.to - view.from) / 4)],
  ["whole", ["0"], () => show(0, runEnd)],
  ["list-earlier", [], () => turnPage(page.first, 0.9)],
  ["list-later", [], () => turnPage(page.end, 0.1)],
];
for (const [id, , action] of ACTIONS) byId(id).onclick = action;
onkeydown = (key) => {
  if (key.target.type === "search" || key.ctrlKey || key.metaKey || key.altKey) return;
  ACTIONS.find(([, keys]) => keys.includes(key.key))?.[2]();
};
for (const input of [...kindBoxes, byId("clients"), byId("search"), byId("involved"), byId("by-grant")]) input.oninput = refilter;
byId("compact").oninput = scroller.onscroll = onresize = redraw;
[...byId("violations").children].forEach((button, place) => (button.onclick = () => open(violations[place])));

canvas.onpointerdown = (pointer) => {
  drag = { x: pointer.offsetX, lastX: pointer.offsetX, selects: pointer.shiftKey };
  canvas.setPointerCapture(pointer.pointerId);
};
canvas.onpointermove = ({ offsetX: x, offsetY: y, clientX, clientY }) => {
  const tooltip = byId("tooltip");
  tooltip.textContent = drag || x < GUTTER ? "" : describePoint(x, y).join("\n");
  tooltip.hidden = !tooltip.textContent;
  Object.assign(tooltip.style, { left: 0, top: `${clientY + 16}px` });
  tooltip.style.left = `${Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 8)}px`;
  if (!drag) return;
  pan(drag.selects ? 0 : timeOf(drag.lastX) - timeOf(x));
  drag.lastX = x;
};
canvas.onpointerup = ({ offsetX: x }) => {
  if (!drag) return;
  if (Math.abs(x - drag.x) < 4 && x >= GUTTER) {
    view.cursor = timeOf(x);
    showCursorInList();
  } else if (drag.selects) {
    setWindow(timeOf(Math.min(x, drag.x)), timeOf(Math.max(x, drag.x)));
  }
  drag = null;
  redraw();
};
canvas.onpointerleave = canvas.onpointercancel = () => {
  drag = null;
  byId("tooltip").hidden = true;
};
canvas.addEventListener("wheel", (wheel) => {
  if (wheel.ctrlKey || wheel.metaKey) zoom(Math.exp(clamp(wheel.deltaY, -50, 50) / 100), timeOf(wheel.offsetX));
  else if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) pan(timeOf(wheel.deltaX) - timeOf(0));
  else return;
  wheel.preventDefault();
}, { passive: false });

byId("overview").onpointerdown = byId("overview").onpointermove = ({ buttons, offsetX }) => {
  if (buttons) centreOn(((offsetX - GUTTER) / plotWidth()) * runEnd);
};

byId("rows").onclick = ({ target }) => {
  const line = target.closest("tr");
  markRow(line);
  view.cursor = line.time;
  const lane = view.lanes.find((lane) => lane.index === line.subject);
  if (lane) {
    scroller.scrollTop = clamp(scroller.scrollTop, lane.top + lane.height - scroller.clientHeight, lane.top - HEAD_HEIGHT);
  }
  if (line.time < view.from || line.time > view.to) centreOn(line.time);
  redraw();
};

drawLegend();
byId("compact").checked = byId("by-grant").checked = violations.length === 0 && lanes.length > 60;
open(violations[0] ?? null);
