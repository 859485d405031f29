// Drawing the map's floor and its targets.

import { extentOf } from "./floor-view.js";
import { ago } from "./page.js";
import * as paint from "./paint.js";

const { COLOUR, faded } = paint;
const COLOUR_OF_TONE = { live: COLOUR.accent, warning: COLOUR.warning, odd: COLOUR.odd, stale: COLOUR.stale };
const MOST_IN_DETAIL = 25; // with more in view, circles and trails would hide the floor
const MOST_LABELLED = 120;
const LABEL_HEIGHT_PX = 20;

/** The plan, or else the surveyed floor; and the zones, by their outlines or else by their cells. */
export class Backdrop {
  constructor(site, floor) {
    const cells = site.cells.filter((cell) => cell.floor === floor);
    const zones = paint.zonesOn(site.zones, floor);
    const half = site.cell_m / 2;
    [this.floor, this.plan, this.cellM] = [floor, site.plans[floor], site.cell_m];
    this.origin = cells[0].place; // paths hold single precision, too little for a national grid
    this.surveyed = this.#patch(cells);
    this.outlined = zones.filter((zone) => zone.polygons.length);
    this.patches = (this.outlined.length ? [] : zones)
      .map(({ name }) => ({ name, cells: cells.filter((cell) => cell.zone === name) }))
      .filter((zone) => zone.cells.length)
      .map((zone) => ({ name: zone.name, ...this.#patch(zone.cells) }));
    const corners = this.outlined.flatMap((zone) => zone.polygons.flat(2));
    const around = extentOf([...cells.map((cell) => cell.place), ...corners]);
    const margin = half + 0.04 * Math.max(around[2] - around[0], around[3] - around[1]);
    this.extent = around.map((metres, side) => metres + (side < 2 ? -margin : margin));
  }

  /** Some cells as one shape, in units of a cell: its area, and the edges that no two of them share. */
  #patch(cells) {
    const squares = cells.map(({ place }) => place.map((metres, axis) => (metres - this.origin[axis]) / this.cellM));
    const key = (x, y) => `${Math.round(x * 4)} ${Math.round(y * 4)}`;
    const taken = new Set(squares.map(([x, y]) => key(x, y)));
    const [area, edge] = [new Path2D(), new Path2D()];
    for (const [x, y] of squares) {
      area.rect(x - 0.5, y - 0.5, 1, 1);
      for (const [dx, dy] of [[1, 0], [0, 1], [-1, 0], [0, -1]].filter(([dx, dy]) => !taken.has(key(x + dx, y + dy)))) {
        edge.moveTo(x + (dx - dy) / 2, y + (dy - dx) / 2);
        edge.lineTo(x + (dx + dy) / 2, y + (dy + dx) / 2);
      }
    }
    const extent = extentOf(cells.map((cell) => cell.place)).map((metres, side) => metres + ((side < 2 ? -1 : 1) * this.cellM) / 2);
    return { area, edge, extent };
  }

  #onScreen(view, path) {
    const [shown, cellPx] = [new Path2D(), this.cellM * view.pixelsPerMetre];
    shown.addPath(path, new DOMMatrix().translate(...view.toScreen(this.origin)).scale(cellPx, -cellPx));
    return shown;
  }

  paint(view) {
    if (this.plan) {
      paint.plan(view, this.floor, this.plan);
    } else {
      paint.finish(view, this.#onScreen(view, this.surveyed.area), { fill: "#ffffff" });
      paint.grid(view);
      paint.finish(view, this.#onScreen(view, this.surveyed.edge), { stroke: "#c6cfda", width: 1.5 });
    }
    this.outlined.forEach((zone, index) => paint.zone(view, zone, paint.zoneColour(index)));
    this.patches.forEach(({ name, area, edge, extent }, index) => {
      const [colour, shown] = [paint.zoneColour(index), this.#onScreen(view, area)];
      paint.finish(view, shown, { fill: faded(colour, 0.09) });
      paint.finish(view, this.#onScreen(view, edge), { stroke: faded(colour, 0.55), width: 1.25 });
      paint.zoneName(view, name, extent, colour, shown);
    });
    paint.scaleBar(view);
  }
}

/** marks: [{target, place, tone, state}], all in view. */
export function paintTargets(view, marks, chosen, nowS, trailS) {
  const rank = (mark) => (mark.target.name === chosen ? 2 : Number(mark.tone !== "stale"));
  marks.sort((a, b) => rank(a) - rank(b));
  const isCrowded = marks.length > MOST_IN_DETAIL;
  for (const { target, place, tone } of marks) {
    if (tone === "stale" || (isCrowded && target.name !== chosen)) continue;
    const colour = COLOUR_OF_TONE[tone];
    const circle = { fill: faded(colour, 0.11), stroke: faded(colour, 0.4), width: 1, dash: tone === "odd" ? [4, 4] : [] };
    paint.disc(view, place, target.radius_m * view.pixelsPerMetre, circle);
    const steps = [...target.trail.slice(0, -1), { place, timeS: nowS }];
    steps.slice(1).forEach((step, index) => {
      const freshness = Math.min(Math.max(1 - (nowS - step.timeS) / trailS, 0), 1);
      const look = { stroke: faded(colour, 0.65 * freshness), width: 1 + 2.5 * freshness, cap: "butt" };
      paint.line(view, [steps[index].place, step.place], look);
    });
  }
  for (const { target, place, tone } of marks) {
    const radius = target.name === chosen ? 9 : isCrowded ? 4.5 : 7.5;
    const look = tone === "stale" ? { fill: "#fff", stroke: COLOUR.stale } : { fill: COLOUR_OF_TONE[tone], stroke: "#fff" };
    paint.disc(view, place, radius, { ...look, width: radius / 3.5 });
  }
  const labelled = marks.length > MOST_LABELLED ? marks.filter((mark) => mark.target.name === chosen) : marks;
  paintLabels(view, labelled.toReversed(), chosen, nowS);
}

/** Earlier marks come first. A label that would cover another, on both sides of its dot, is left out. */
function paintLabels(view, marks, chosen, nowS) {
  const taken = [];
  const dots = marks.map((mark) => view.toScreen(mark.place));
  const coversNoDot = ([x, y, width]) => !dots.some(([across, down]) => across > x - 6 && across < x + width + 6 && down > y - 6 && down < y + LABEL_HEIGHT_PX + 6);
  const isFree = ([x, y, width]) =>
    x >= 0 && x + width <= view.width && taken.every((box) => x > box[0] + box[2] || box[0] > x + width || Math.abs(y - box[1]) > LABEL_HEIGHT_PX);
  for (const { target, place, tone } of marks) {
    const words = tone === "stale" ? `${target.name} · ${ago(nowS - target.heard_s)}` : target.name;
    const [[across, down], width] = [view.toScreen(place), paint.textWidth(view, words) + 14];
    const free = [across + 13, across - 13 - width].map((left) => [left, down - LABEL_HEIGHT_PX / 2, width]).filter(isFree);
    const box = free.find(coversNoDot) ?? (target.name === chosen || marks.length <= MOST_IN_DETAIL ? free[0] : null);
    if (!box) continue;
    taken.push(box);
    const pill = new Path2D();
    pill.roundRect(...box, LABEL_HEIGHT_PX, 6);
    const isChosen = target.name === chosen;
    paint.finish(view, pill, { fill: isChosen ? COLOUR.ink : "#ffffffee", stroke: isChosen ? COLOUR.ink : "#c6cfda", width: 1 });
    const colour = isChosen ? "#fff" : tone === "stale" ? COLOUR.muted : COLOUR.ink;
    paint.text(view, words, [box[0] + width / 2, down + 0.5], { colour, halo: null });
  }
}
