// The lists beside the map.

import { $, ago, element, say } from "./page.js";

const MOST_ROWS_TOGETHER = 12; // with more, each list gets a tab, and a search
const MOST_ROWS = 100;
const SEVERITY = ["bad", "warning", "stale", "good"];
const { compare } = new Intl.Collator(undefined, { numeric: true });
const joined = (...parts) => parts.filter(Boolean).join(" · ");

export function showLists(map) {
  const targets = [...map.targets.values()].map((target) => ({ item: target, ...map.condition(target) }));
  const nodes = [...map.nodes.values()].map((node) => ({ item: node, ...health(map, node) }));
  const isShort = !$("search").value && targets.length + nodes.length <= MOST_ROWS_TOGETHER;
  $("search").hidden = $("tabs").hidden = isShort;
  for (const kind of ["target", "node"]) $(`${kind}-part`).hidden = !isShort && map.tab !== `${kind}s`;
  const count = (rows, tone) => rows.filter((row) => row.tone === tone).length;
  const tally = (number, word) => number && `${number} ${word}`;
  const stale = count(targets, "stale");
  say("target-count", joined(tally(targets.length - stale, "live"), tally(stale, "stale")));
  say("node-count", joined(tally(count(nodes, "good"), "healthy"), tally(count(nodes, "warning"), "to check"), tally(count(nodes, "bad"), "offline")));
  const worst = ["bad", "warning"].find((tone) => count(nodes, tone));
  Object.assign($("node-alert"), { hidden: !worst, className: `dot ${worst}` });

  const isChosen = (row) => row.item.name === map.chosen;
  const foundTargets = targets.filter(({ item, state }) => map.matches(item.name, item.zone, state)).sort((a, b) => compare(a.item.name, b.item.name));
  if (foundTargets.findIndex(isChosen) >= MOST_ROWS) foundTargets.sort((a, b) => isChosen(b) - isChosen(a));
  fill("target", foundTargets, (row) => targetDetail(map, row), map);
  const severity = (row) => SEVERITY.indexOf(row.tone);
  const foundNodes = nodes.filter(({ item, state }) => map.matches(item.name, state)).sort((a, b) => severity(a) - severity(b) || compare(a.item.name, b.item.name));
  fill("node", foundNodes, ({ item, faults }) => [...faults, item.figures || joined(item.role, item.version && `version ${item.version}`)].join("\n"));
}

function targetDetail(map, { item: target, tone }) {
  const elsewhere = map.otherSite(map.nodes.get(target.node));
  if (elsewhere) return `At another site, ${elsewhere}`;
  if (!target.place) return target.zone ?? "No position yet";
  const floor = (map.site.floors.length > 1 || !map.isPlaced(target)) && `floor ${target.floor}`;
  const place = `${target.place.map((metres) => metres.toFixed(1)).join(", ")} ± ${target.radius_m.toFixed(1)} m`;
  return joined(target.zone, floor, tone === "stale" ? `seen ${ago(map.nowS - target.heard_s)}` : place);
}

function health(map, node) {
  if (node.status === "offline") return { tone: "bad", state: "offline", faults: [] };
  const faults = [...node.faults];
  if (node.stale_after_s && map.nowS - node.heard_s > node.stale_after_s) faults.push(`Last reported ${ago(map.nowS - node.heard_s)}.`);
  if (node.model && node.model !== map.site.model && !map.otherSite(node)) faults.push(`Runs another model, ${node.model}.`);
  return { tone: faults.length ? "warning" : node.status ? "good" : "stale", state: node.status ?? "unknown", faults };
}

/** Rows are rewritten and not replaced, since a tap on a row that is replaced meanwhile is lost. */
function fill(kind, rows, detailOf, map) {
  const [list, shown] = [$(`${kind}s`), rows.slice(0, MOST_ROWS)];
  while (list.children.length > shown.length) list.lastChild.remove();
  shown.forEach((row, index) => {
    const line = list.children[index] ?? list.appendChild(blankRow(map ? "button" : "div"));
    const [item, texts] = [line.firstChild, [row.item.name, row.state, detailOf(row)]];
    line.className = row.tone;
    texts.forEach((text, part) => item.children[part + 1].textContent === text || (item.children[part + 1].textContent = text));
    if (map) item.onclick = () => map.choose(row.item.name);
    if (map) item.setAttribute("aria-pressed", row.item.name === map.chosen);
  });
  const none = $("search").value ? "None found." : "None yet. They appear once wavefix run is publishing to this broker.";
  say(`${kind}-note`, rows.length ? rows.length > shown.length && `And ${rows.length - shown.length} more.` : none);
}

function blankRow(tag) {
  const parts = [["i", "dot"], ["b", ""], ["span", "hint state"], ["span", "hint detail"]];
  return element("li", {}, element(tag, { className: "item" }, ...parts.map(([name, className]) => element(name, { className }))));
}
