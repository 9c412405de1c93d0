// The history, and what the reader has chosen to see of it. Times are nanoseconds.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const KINDS = ["Faults", "Roles", "Sessions", "Recipes", "Nodes", "Requests", "Replication"];
const [WORLD, ROLE] = [0, 1];
const STEP = 1e6;

async function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length).map((_, place) => binary.charCodeAt(place));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const data = await unpack(byId("data").textContent);
const { events, faults, violations, lanes } = data;
const runEnd = Math.max(data.end, 1000);
const times = Float64Array.from(events.delays);
for (let event = 1; event < times.length; event++) times[event] += times[event - 1];

lanes.forEach((lane, index) => {
  lane.index = index;
  lane.isServer = lane.name.startsWith("server-");
  lane.spans = lane.spans.map(([state, start, end, text]) => ({ state, start, end, text }));
  lane.firstGrant = lane.spans.reduce((first, { state, start }) => (state === "holding" ? Math.min(first, start) : first), runEnd);
});

const view = {
  from: 0,
  to: runEnd,
  cursor: null,
  violation: null,
  // The lanes and events that pass the filters.
  lanes: [],
  events: [],
};

// The first place in 0..length that is not before what is sought.
function search(length, isBefore) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

const firstFrom = (list, time) => search(list.length, (place) => times[list[place]] < time);
const firstAfter = (list, time) => search(list.length, (place) => times[list[place]] <= time);
const isInvolved = (lane) => view.violation?.lanes.includes(lane) ?? false;

function formatTime(time, precision = 1000) {
  if (data.in_steps) return `step ${Math.floor(time / STEP)}`;
  const decimals = clamp(Math.ceil(9 - Math.log10(precision) - 1e-9), 0, 9);
  // Cut short and not rounded, as in the messages of violations.
  return `${((time - (time % 10 ** (9 - decimals))) / 1e9).toFixed(decimals)} s`;
}

function formatDuration(nanos) {
  if (data.in_steps) return `${Math.round(nanos / STEP)} step(s)`;
  const [unit, size] = nanos >= 1e9 ? ["s", 1e9] : nanos >= 1e6 ? ["ms", 1e6] : ["µs", 1e3];
  return `${Number((nanos / size).toPrecision(3))} ${unit}`;
}

// "3, 10-20" picks clients by number, and any other word by a part of the name.
function laneFilter(text) {
  const tests = text.split(/[\s,]+/).filter(Boolean).map((word) => {
    const range = /^(?:client-)?(\d+)(?:-(\d+))?$/.exec(word);
    if (!range) return (name) => name.includes(word);
    return (name) => {
      const number = Number(name.replace("client-", "").replace(/^0x.*/, "none"));
      return number >= Number(range[1]) && number <= Number(range[2] ?? range[1]);
    };
  });
  return (lane) => lane.isServer || tests.length === 0 || tests.some((test) => test(lane.name));
}

function applyFilters({ clients, kinds, text, onlyInvolved, byGrant }) {
  const rank = (lane) => (lane.isServer ? 0 : isInvolved(lane.index) ? 1 : 2);
  view.lanes = lanes.slice(1).filter(laneFilter(clients)).sort((a, b) => rank(a) - rank(b) || (byGrant ? a.firstGrant - b.firstGrant : 0));
  const passes = new Uint8Array(lanes.length);
  for (const lane of view.lanes) passes[lane.index] = !onlyInvolved || isInvolved(lane.index);
  const pattern = text && new RegExp(text.replace(/[^\w\s]/g, "\\$&"), "i");

  view.events = [];
  for (const lane of lanes) lane.events = [];
  for (let event = 0; event < times.length; event++) {
    const [kind, lane, subject] = [events.kinds[event], events.lanes[event], events.subjects[event]];
    // Faults and changes of leader concern everybody.
    const isGeneral = lane === 0 || (lanes[lane].isServer && (kind === WORLD || kind === ROLE));
    if (!kinds[kind] || !(isGeneral || passes[subject] || (onlyInvolved && passes[lane]))) continue;
    if (pattern && !pattern.test(events.texts[event])) continue;
    view.events.push(event);
    lanes[lane].events.push(event);
  }
}

function setWindow(from, to) {
  const margin = runEnd * 0.02;
  const width = clamp(to - from, Math.min(data.in_steps ? 2 * STEP : 1000, runEnd), runEnd + margin);
  view.from = clamp((from + to - width) / 2, 0, runEnd + margin - width);
  view.to = view.from + width;
}

// From the last fault, or from when those involved came to believe what they did, to just after the violation.
function leadUp({ time, lanes: involved }) {
  if (data.in_steps) return [0, runEnd];
  const beliefs = involved.flatMap((lane) => lanes[lane].spans).filter((span) => span.start <= time && (
    ["holding", "lapsed", "listing"].includes(span.state) ? span.end >= time : span.state === "waiting" && span.end > time));
  const starts = beliefs.concat(faults.findLast((fault) => fault.start <= time) ?? []).map((span) => span.start);
  const start = starts.reduce((a, b) => Math.min(a, b), starts[0] ?? 0);
  const width = Math.max(time - start, 2e7);
  return [time - width * 1.2, time + width * 0.3];
}
