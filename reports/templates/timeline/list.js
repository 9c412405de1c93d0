// The table of events. It holds one page of them, around the cursor.

const PAGE = 200;
const page = { first: 0, end: 0 };

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function row(time, who, text, className) {
  const line = Object.assign(element("tr"), { className, time });
  line.append(element("td", formatTime(time)), element("td", who), element("td", text));
  return line;
}

function eventRow(event) {
  const [lane, subject] = [events.lanes[event], events.subjects[event]];
  const text = events.texts[event] + (subject === lane ? "" : ` (${lanes[subject].name})`);
  const className = lane === 0 ? "world" : isInvolved(lane) || isInvolved(subject) ? "involved" : "";
  return Object.assign(row(times[event], lane === 0 && data.in_steps ? "" : lanes[lane].name, text, className), { subject });
}

// Shows the page around a place in the filtered events, and returns its rows.
function showPage(around) {
  const total = view.events.length;
  page.first = clamp(around - PAGE / 2, 0, Math.max(0, total - PAGE));
  page.end = Math.min(total, page.first + PAGE);
  const rows = view.events.slice(page.first, page.end).map(eventRow);
  const from = page.first === 0 ? 0 : rows[0].time;
  const to = page.end === total ? Infinity : rows.at(-1).time;
  const broken = violations
    .map(({ time }, place) => row(time, "", byId("violations").children[place].textContent, "violation"))
    .filter(({ time }) => from <= time && time <= to);
  byId("rows").replaceChildren(...rows.concat(broken).sort((a, b) => a.time - b.time));
  byId("list-earlier").hidden = page.first === 0;
  byId("list-later").hidden = page.end === total;
  byId("count").value = `${total.toLocaleString("en")} of ${times.length.toLocaleString("en")} events`;
  return rows;
}

function markRow(line) {
  byId("rows").querySelector("[aria-current]")?.removeAttribute("aria-current");
  line?.setAttribute("aria-current", "true");
}

// Puts a row this far down the list, as a share of its height.
function scrollToRow(line, share) {
  const list = byId("list");
  list.scrollTop = line ? line.offsetTop + line.offsetParent.offsetTop - share * (list.clientHeight - line.offsetHeight) : 0;
}

// Most of the list goes to what came before the cursor.
function showCursorInList() {
  const time = view.cursor ?? -1;
  showPage(firstAfter(view.events, time));
  const line = [...byId("rows").children].findLast((line) => line.time <= time);
  markRow(line);
  scrollToRow(line, 0.85);
}

function turnPage(edge, share) {
  const rows = showPage(edge);
  scrollToRow(rows[edge - page.first], share);
}
