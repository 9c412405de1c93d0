// Draws the lanes. Only what is in view is drawn, and at most once for each pixel.

const [INK, QUIET, RULE, ALARM, FAULT] = ["#1b1f24", "#57606a", "#d5d9de", "#a32a00", "#cc79a7"];
const AXIS_HEIGHT = 20;
const FAULT_HEIGHT = 16;
const MOST_FAULT_ROWS = 5;
// About what a fault's label takes of the whole run's width.
const LABEL_SHARE = 0.1;
// A lane below this height has room for one track and no text.
const THIN = 12;
const LANE_HEIGHTS = { server: 26, client: 48 };

// Where a track lies in its lane, as shares of the height.
const TRACKS = {
  role: [0.2, 0.7],
  believed: [0.11, 0.29],
  connection: [0.41, 0.09],
  held: [0.56, 0.29],
  session: [0.86, 0.09],
  upper: [0.11, 0.39],
};

// Okabe and Ito's colours. States that share a track also differ in lightness or hatching, and are named.
const STATES = {
  looking: { group: "Server", name: "looking", track: "role", fill: "#f0e442", hatch: "dots" },
  following: { group: "Server", name: "follows", track: "role", fill: "#bfe1f6" },
  leading: { group: "Server", name: "leads", verb: "leads in", track: "role", fill: "#0072b2", ink: "#fff" },
  connected: { group: "Client believes", name: "connected", track: "connection", fill: "#aeb6bf", whenThin: { fill: "#e9ecef" } },
  suspended: { group: "Client believes", name: "suspended", track: "connection", fill: "#e69f00", hatch: "bars" },
  lost: { group: "Client believes", name: "session lost", track: "connection", fill: INK },
  waiting: { group: "Client believes", name: "waits", verb: "waits for", track: "believed", fill: "#f9e3b0", whenThin: { fill: "#f5cf7a" } },
  offering: { group: "Client believes", name: "offers", track: "believed", fill: "#7a4b8f", ink: "#fff" },
  listing: { group: "Client believes", name: "sees", track: "believed", fill: "#e3d5ec" },
  lapsed: { group: "Client believes", name: "guard lapsed", verb: "guard lapsed:", track: "believed", fill: "#f3c1a0", hatch: "dots" },
  holding: { group: "Client believes", name: "holds", track: "believed", fill: "#c45200", ink: "#fff" },
  session_open: { group: "Servers hold", name: "session", track: "session", fill: "#8fa9c0" },
  node_exists: { group: "Servers hold", name: "node", track: "held", fill: "#cdeee4" },
  node_first: { group: "Servers hold", name: "first in line", verb: "first in line:", track: "held", fill: "#007a59", ink: "#fff" },
  cut_off: { group: "Process", name: "cut off", hatch: "falling" },
  paused: { group: "Process", name: "paused", hatch: "rising" },
  down: { group: "Process", name: "down", fill: "#4a5058", ink: "#fff" },
};

const HATCHES = Object.fromEntries(Object.entries({
  dots: "M1 2h1.5M5 6h1.5",
  bars: "M2 0v8M6 0v8",
  rising: "M-2 2l4-4M0 8l8-8M6 10l4-4",
  falling: "M-2 6l4 4M0 0l8 8M6-2l4 4",
}).map(([name, path]) => {
  const pen = new OffscreenCanvas(8, 8).getContext("2d");
  // A light edge keeps it visible over dark fills.
  for (const [strokeStyle, lineWidth] of [["#ffffff70", 2.5], ["#1b1f2490", 1]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke(new Path2D(path));
  }
  return [name, pen.createPattern(pen.canvas, "repeat")];
}));

// Later states are painted over earlier ones.
for (const lane of lanes) {
  const byState = Object.groupBy(lane.spans.sort((a, b) => a.start - b.start), (span) => span.state);
  lane.layers = Object.keys(STATES).filter((state) => byState[state]).map((state) => [STATES[state], byState[state]]);
}

const faultRowEnds = [];
for (const fault of faults) {
  const free = faultRowEnds.findIndex((end) => end < fault.start);
  const soonestFree = faultRowEnds.indexOf(Math.min(...faultRowEnds));
  fault.row = free >= 0 ? free : faultRowEnds.length < MOST_FAULT_ROWS ? faultRowEnds.length : soonestFree;
  faultRowEnds[fault.row] = Math.max(fault.end, fault.start + runEnd * LABEL_SHARE, faultRowEnds[fault.row] ?? 0);
}
const HEAD_HEIGHT = AXIS_HEIGHT + faultRowEnds.length * FAULT_HEIGHT + 2;
const GUTTER = lanes.some((lane) => lane.name.startsWith("0x")) ? 190 : 150;

const scroller = byId("scroller");
const plotWidth = () => scroller.clientWidth - GUTTER;
const xOf = (time) => GUTTER + ((time - view.from) / (view.to - view.from)) * plotWidth();
const timeOf = (x) => view.from + ((x - GUTTER) / plotWidth()) * (view.to - view.from);
const spanText = (span) => `${STATES[span.state].verb ?? STATES[span.state].name} ${span.text}`.trim();

function penFor(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}

function fill(pen, style, ...box) {
  pen.fillStyle = style;
  pen.fillRect(...box);
}

function paint(pen, look, ...box) {
  for (const style of [look.fill, HATCHES[look.hatch]]) if (style) fill(pen, style, ...box);
}

function write(pen, text, x, y, colour, align = "left") {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

// As much of the text as fits.
function writeWithin(pen, text, left, right, y, colour, ground) {
  const fits = search(Math.min(text.length, 300), (last) => pen.measureText(text.slice(0, last + 1)).width < right - left - 16);
  if (fits < 4) return;
  const shown = fits < text.length ? `${text.slice(0, fits)}…` : text;
  if (ground) fill(pen, ground, left + 2, y - 6.5, pen.measureText(shown).width + 4, 12);
  write(pen, shown, left + 4, y, colour);
}

// The pixels that a span covers, at least one, or nothing if it is out of view.
function extent({ start, end }) {
  if (end < view.from || start > view.to) return null;
  const left = Math.floor(xOf(Math.max(start, view.from)));
  return [left, Math.max(left + 1, Math.floor(xOf(Math.min(end, view.to))))];
}

// Gives each lane its place, and returns the height of the canvas.
function layOut(compact) {
  const room = Math.max(120, Math.floor(innerHeight * 0.52) - 2);
  const servers = view.lanes.filter((lane) => lane.isServer).length;
  const share = (room - HEAD_HEIGHT - servers * LANE_HEIGHTS.server) / (view.lanes.length - servers);
  let top = HEAD_HEIGHT;
  for (const lane of view.lanes) {
    const client = compact ? clamp(share, 0.01, LANE_HEIGHTS.client) : LANE_HEIGHTS.client;
    Object.assign(lane, { top, height: lane.isServer ? LANE_HEIGHTS.server : client });
    top += lane.height;
  }
  byId("lanes").style.height = `${Math.min(top, room)}px`;
  byId("spacer").style.height = `${Math.max(0, Math.floor(top - room))}px`;
  return Math.min(top, room);
}

// Adds the labels of its spans to those of the lane.
function drawLayer(pen, lane, top, look, spans, labels = []) {
  const isThin = lane.height < THIN;
  const track = TRACKS[look.track ?? (lane.isServer ? "role" : "upper")];
  const [y, height] = isThin ? [top, Math.max(lane.height, look.ink ? 1.5 : 0)] : track.map((share, place) => share * lane.height + (place ? 0 : top));
  let drawn = -1;
  for (const span of spans) {
    if (span.start > view.to) break;
    const [left, right] = extent(span) ?? [0, -1];
    if (right <= drawn) continue;
    drawn = right;
    const gap = right - left > 3 ? 1 : 0;
    paint(pen, (isThin && look.whenThin) || look, left, y, Math.max(right - left - gap, look.ink ? 2 : 1), height);
    if (height < THIN || !look.fill) continue;
    // A client may have two nodes at once. A label keeps to what still shows of its span.
    for (const below of labels.filter((it) => it.track === track && it.left < right && left < it.right)) {
      Object.assign(below, left - below.left > below.right - right ? { right: left } : { left: right });
    }
    if (right - left > 36) labels.push({ span, look, track, left, right, y: y + height / 2 + 0.5 });
  }
}

// Thin lanes share pixels, so each state goes over all of them in turn, and no lane's wait hides another's grant.
function drawThinLanes(pen, placed) {
  for (const look of Object.values(STATES).filter(({ group }) => group !== "Servers hold")) {
    for (const [lane, top] of placed) {
      const spans = lane.layers.find(([own]) => own === look)?.[1];
      if (spans) drawLayer(pen, lane, top, look, spans);
    }
  }
}

function drawLane(pen, lane, top) {
  // Labels go last, so that no hatching crosses them.
  const labels = [];
  for (const [look, spans] of lane.layers) drawLayer(pen, lane, top, look, spans, labels);
  for (const { span, look, left, right, y } of labels) writeWithin(pen, spanText(span), left, right, y, look.ink ?? INK, look.fill);
  for (let place = firstFrom(lane.events, view.from); times[lane.events[place]] <= view.to; ) {
    const x = Math.floor(xOf(times[lane.events[place]]));
    fill(pen, INK, x, top + 1, 1, Math.min(4, lane.height * 0.15));
    place = Math.max(place + 1, firstFrom(lane.events, timeOf(x + 2)));
  }
  fill(pen, RULE, 0, Math.round(top + lane.height) - 1, scroller.clientWidth, 1);
}

function drawName(pen, lane, top) {
  const involved = isInvolved(lane.index);
  write(pen, (involved ? "✕ " : "") + lane.name, 6, top + Math.max(lane.height / 2, 7), involved ? ALARM : INK);
  if (lane.height < LANE_HEIGHTS.client) return;
  write(pen, "believes", GUTTER - 6, top + lane.height * 0.28, QUIET, "right");
  write(pen, "servers", GUTTER - 6, top + lane.height * 0.73, QUIET, "right");
}

function ticks() {
  const least = Math.max(((view.to - view.from) * 110) / plotWidth(), data.in_steps ? STEP : 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= least);
  const first = Math.ceil(view.from / step);
  return Array.from({ length: Math.floor(view.to / step) - first + 1 }, (_, place) => {
    const time = (first + place) * step;
    return [Math.floor(xOf(time)), formatTime(time, step)];
  });
}

function drawHead(pen, width) {
  fill(pen, "#f4f6f8", 0, 0, width, HEAD_HEIGHT);
  fill(pen, QUIET, 0, HEAD_HEIGHT - 1, width, 1);
  for (const [x, label] of ticks()) {
    fill(pen, QUIET, x, 4, 1, AXIS_HEIGHT - 6);
    if (x + pen.measureText(label).width + 4 < width) write(pen, label, x + 4, 10, INK);
  }
  write(pen, document.querySelector(".tag").textContent.split(",")[0], 6, 10, QUIET);
  if (faults.length) write(pen, "faults", 6, AXIS_HEIGHT + FAULT_HEIGHT / 2, INK);
  for (const fault of faults.filter(extent)) {
    const [[left, right], y] = [extent(fault), AXIS_HEIGHT + fault.row * FAULT_HEIGHT];
    fill(pen, "#ebc9dc", left, y, right - left, FAULT_HEIGHT - 2);
    fill(pen, "#8f3f6c", left, y, 2, FAULT_HEIGHT - 2);
    const next = faults.find((other) => other.row === fault.row && other.start > fault.start);
    writeWithin(pen, fault.description, left + 2, Math.min(next ? xOf(next.start) : width, width), y + 7.5, INK);
  }
}

function drawLanes(compact, selection) {
  const height = layOut(compact);
  const width = scroller.clientWidth;
  const pen = penFor(byId("lanes"), width, height);
  for (const [x] of ticks()) fill(pen, "#eceff2", x, 0, 1, height);
  for (const [left, right] of faults.map(extent).filter(Boolean)) fill(pen, `${FAULT}1a`, left, 0, right - left, height);
  const placed = view.lanes.map((lane) => [lane, lane.top - scroller.scrollTop])
    .filter(([lane, top]) => top + lane.height >= HEAD_HEIGHT && top <= height);
  drawThinLanes(pen, placed.filter(([lane]) => lane.height < THIN));
  let named = -Infinity;
  for (const [lane, top] of placed) {
    const isThin = lane.height < THIN;
    if (!isThin) drawLane(pen, lane, top);
    if (top < named + (isThin ? 24 : 12) || (isThin && top > height - 14)) continue;
    drawName(pen, lane, top);
    named = top;
  }
  drawHead(pen, width);
  const line = (time, colour, thickness) => {
    if (time >= view.from && time <= view.to) fill(pen, colour, Math.floor(xOf(time)), HEAD_HEIGHT, thickness, height);
  };
  if (view.cursor !== null) line(view.cursor, "#0072b2", 1);
  for (const violation of violations) line(violation.time, ALARM, violation === view.violation ? 2 : 1);
  if (selection) fill(pen, "#0072b233", selection[0], 0, selection[1] - selection[0], height);
}

// How busy the run is over its whole length, with the faults below and the view as a frame.
function drawOverview() {
  const canvas = byId("overview");
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const pen = penFor(canvas, width, height);
  const x = (time) => GUTTER + (time / runEnd) * plotWidth();
  fill(pen, "#f4f6f8", 0, 0, width, height);
  write(pen, "events, whole run", 7, height / 2, QUIET);
  for (let left = 0; left < plotWidth(); left += 3) {
    const [from, to] = [left, left + 3].map((edge) => firstFrom(view.events, (edge / plotWidth()) * runEnd));
    const bar = (Math.log1p(to - from) / Math.log1p(view.events.length + 1)) * (height - 6);
    fill(pen, "#8a939e", GUTTER + left, height - 5 - bar, 2, bar);
  }
  for (const { start, end } of faults) fill(pen, FAULT, x(start), height - 4, Math.max(x(end) - x(start), 2), 4);
  for (const { time } of violations) fill(pen, ALARM, x(time), 0, 2, height);
  pen.strokeStyle = "#0072b2";
  pen.lineWidth = 2;
  pen.strokeRect(x(view.from) + 1, 1, Math.max(x(Math.min(view.to, runEnd)) - x(view.from), 2), height - 2);
}

function drawLegend() {
  const used = new Set(lanes.flatMap((lane) => lane.layers.map(([look]) => look)));
  for (const [group, looks] of Map.groupBy(Object.values(STATES).filter((look) => used.has(look)), (look) => look.group)) {
    byId("legend").append(element("b", group));
    for (const look of looks) {
      const [item, swatch] = [element("span", look.name), element("canvas")];
      const isStrip = TRACKS[look.track]?.[1] < 0.1;
      paint(penFor(swatch, 20, 12), look, 0, isStrip ? 4 : 0, 20, isStrip ? 4 : 12);
      item.prepend(swatch);
      byId("legend").append(item);
    }
  }
}

// What is true at a point of the canvas, in words.
function describePoint(x, y) {
  const [time, slack] = [timeOf(x), timeOf(x + 2) - timeOf(x)];
  const covers = ({ start, end }) => start - slack <= time && time <= end + slack;
  const when = ({ start, end }) => `from ${formatTime(start)} for ${formatDuration(end - start)}`;
  if (y < HEAD_HEIGHT) return faults.filter(covers).map((fault) => `${fault.description} (${when(fault)})`);
  const lane = view.lanes.find(({ top, height }) => y + scroller.scrollTop < top + height);
  if (!lane) return [];
  const states = lane.layers.flatMap(([look, spans]) =>
    spans.filter(covers).slice(0, 2).map((span) => `${look.group}: ${spanText(span)} (${when(span)})`));
  return [`${lane.name} at ${formatTime(time)}`, ...states];
}
