// Things to draw on a FloorView. Places are in metres; sizes in pixels.

import { extentOf } from "./floor-view.js";

const STYLE = getComputedStyle(document.documentElement);
const NAMES = ["ink", "muted", "line", "page", "accent", "good", "warning", "bad", "odd", "stale"];
export const COLOUR = Object.fromEntries(NAMES.map((name) => [name, STYLE.getPropertyValue(`--${name}`).trim()]));
const FONT = STYLE.fontFamily;
const ZONE_COLOURS = ["#0d9488", "#6366f1", "#ca8a04", "#db2777", "#0284c7", "#65a30d", "#ea580c"];

export const zoneColour = (index) => ZONE_COLOURS[index % ZONE_COLOURS.length];
export const faded = (colour, opacity) => colour + Math.round(opacity * 255).toString(16).padStart(2, "0");
export const zonesOn = (zones, floor) => zones.filter((zone) => (zone.floor ?? floor) === floor);

const pictures = new Map();

/** plan: {image, extent}. Its picture is fetched once, and drawn when it has come. */
export function plan(view, floor, { image, extent }) {
  if (pictures.get(floor)?.name !== image) {
    const loading = Object.assign(new Image(), { name: image, onload: () => view.redraw() });
    loading.onerror = () => setTimeout(() => (pictures.delete(floor), view.redraw()), 3000);
    loading.src = planAddress(floor, image);
    pictures.set(floor, loading);
  }
  if (pictures.get(floor).naturalWidth) picture(view, pictures.get(floor), extent);
}

export const planAddress = (floor, image) => `plan?${new URLSearchParams({ floor, image })}`;

export function picture(view, image, [left, bottom, right, top]) {
  const { pen, pixelsPerMetre } = view;
  const box = [...view.toScreen([left, top]), (right - left) * pixelsPerMetre, (top - bottom) * pixelsPerMetre];
  pen.fillStyle = COLOUR.line;
  pen.fillRect(box[0] - 1, box[1] - 1, box[2] + 2, box[3] + 2);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(image, ...box);
}

/** A round length that is at least this many pixels long. */
function roundMetres(view, pixels) {
  const least = pixels / view.pixelsPerMetre;
  return [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least);
}

export function grid(view) {
  const step = roundMetres(view, 44);
  const [low, high] = [view.toFloor([0, view.height]), view.toFloor([view.width, 0])];
  for (const axis of [0, 1]) {
    for (let index = Math.ceil(low[axis] / step); index * step < high[axis]; index++) {
      const ends = [low, high].map((corner) => corner.with(axis, index * step));
      line(view, ends, { stroke: index ? "#e3e8ee" : "#c6cfda", width: 1 });
      const [across, down] = view.toScreen(ends[0]);
      const at = axis ? [5, down - 7] : [across + 4, down - 9];
      const look = { colour: COLOUR.stale, size: 11, weight: 400, align: "left", halo: COLOUR.page };
      if (!axis || down < view.height - 44) text(view, String(+(index * step).toPrecision(10)), at, look);
    }
  }
}

export function scaleBar(view) {
  const metres = roundMetres(view, 50);
  const [left, down, length] = [16, view.height - 24, metres * view.pixelsPerMetre];
  const bar = new Path2D(`M${left} ${down - 5}v5h${length}v-5`);
  finish(view, bar, { stroke: "#ffffffcc", width: 4 });
  finish(view, bar, { stroke: COLOUR.muted, width: 1.5 });
  text(view, `${+metres.toPrecision(3)} m`, [left + length / 2, down - 9], { colour: COLOUR.muted });
}

export function finish({ pen }, path, { fill, stroke, width = 2, dash = [], cap = "round" }) {
  Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: width, lineJoin: "round", lineCap: cap });
  pen.setLineDash(dash);
  if (fill) pen.fill(path, "evenodd");
  if (stroke) pen.stroke(path);
}

function trace(view, places, path = new Path2D()) {
  places.forEach((place, index) => path[index ? "lineTo" : "moveTo"](...view.toScreen(place)));
  return path;
}

export const line = (view, places, look) => finish(view, trace(view, places), look);

export function outline(view, rings) {
  const path = new Path2D();
  for (const ring of rings) trace(view, ring, path).closePath();
  return path;
}

export function disc(view, place, radius, look) {
  const path = new Path2D();
  path.arc(...view.toScreen(place), radius, 0, 2 * Math.PI);
  finish(view, path, look);
}

/** A place that can be dragged, perhaps with a letter or a number. */
export function handle(view, place, label = "") {
  disc(view, place, label ? 11 : 7, { fill: COLOUR.accent, stroke: "#fff", width: 2.5 });
  text(view, label, view.toScreen(place), { colour: "#fff", halo: null });
}

function setFont(pen, size, weight) {
  pen.font = `${weight} ${size}px ${FONT}`;
}

/** at: in pixels. */
export function text({ pen }, words, at, { colour, size = 12, weight = 600, align = "center", halo = "#ffffffd9" }) {
  setFont(pen, size, weight);
  Object.assign(pen, { fillStyle: colour, strokeStyle: halo, lineWidth: 3, textAlign: align, textBaseline: "middle" });
  pen.setLineDash([]);
  if (halo) pen.strokeText(words, ...at);
  pen.fillText(words, ...at);
}

export function textWidth({ pen }, words) {
  setFont(pen, 12, 600);
  return pen.measureText(words).width;
}

export function zone(view, { name, polygons }, colour) {
  for (const rings of polygons) {
    const path = outline(view, rings);
    finish(view, path, { fill: faded(colour, 0.09), stroke: faded(colour, 0.55), width: 1.25 });
    zoneName(view, name, extentOf(rings[0]), colour, path);
  }
}

/** In a corner, out of the targets' way, or else wherever it lies inside; and only where it fits. */
export function zoneName(view, name, [left, bottom, right, top], colour, path) {
  const [[west, north], [east, south]] = [view.toScreen([left, top]), view.toScreen([right, bottom])];
  const half = textWidth(view, name) / 2;
  if (south - north < 24 || 2 * half > east - west - 6) return;
  const inset = Math.min(half + 10, (east - west) / 2);
  const rows = [north + 15, south - 15, (north + south) / 2];
  const spots = rows.flatMap((down) => [west + inset, east - inset, (west + east) / 2].map((across) => [across, down]));
  const fits = ([across, down]) => [-half, half].every((side) => holds(view, path, [across + side, down]));
  text(view, name, spots.find(fits) ?? spots.at(-1), { colour });
}

/** at: in pixels. */
export const holds = ({ pen }, path, at) => pen.isPointInPath(path, ...at.map((pixels) => pixels * devicePixelRatio), "evenodd");
