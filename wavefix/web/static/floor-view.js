// A floor on a canvas, in metres with y up: dragged, pinched, zoomed and tapped.

import { $ } from "./page.js";

const TAP_SLOP_PX = 7;
const MARGIN_PX = { side: 14, top: 48, bottom: 40 };
const REACH_PX = matchMedia("(pointer: coarse)").matches ? 18 : 11;

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const toCentimetres = (place) => place.map((metres) => Math.round(metres * 100) / 100);

/** [left, bottom, right, top] around some places. */
export function extentOf(places) {
  const extent = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of places) {
    [extent[0], extent[1]] = [Math.min(extent[0], x), Math.min(extent[1], y)];
    [extent[2], extent[3]] = [Math.max(extent[2], x), Math.max(extent[3], y)];
  }
  return extent;
}

export const cornersOf = ([left, bottom, right, top]) => [[left, bottom], [right, bottom], [right, top], [left, top]];

export class FloorView {
  centre = [0, 0];
  pixelsPerMetre = 20;
  width = 1;
  height = 1;
  #fingers = new Map();
  #gesture = null;
  #wasMoved = false;
  #frame = 0;

  /** scene: paint(view), extent(), onTap(place), and optionally handles(), the places that can be dragged, and onDrag(). */
  constructor(scene) {
    this.scene = scene;
    const canvas = (this.canvas = $("floor"));
    this.pen = canvas.getContext("2d");
    new ResizeObserver(() => this.#resize()).observe(canvas);
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#release(event);
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 500)), [event.offsetX, event.offsetY]);
    };
    $("zoom-in").onclick = () => this.#zoom(1.5, [this.width / 2, this.height / 2]);
    $("zoom-out").onclick = () => this.#zoom(1 / 1.5, [this.width / 2, this.height / 2]);
    $("zoom-fit").onclick = () => this.fit();
  }

  toScreen([x, y]) {
    const scale = this.pixelsPerMetre;
    return [this.width / 2 + (x - this.centre[0]) * scale, this.height / 2 - (y - this.centre[1]) * scale];
  }

  toFloor([across, down]) {
    const scale = this.pixelsPerMetre;
    return [this.centre[0] + (across - this.width / 2) / scale, this.centre[1] - (down - this.height / 2) / scale];
  }

  shows(place) {
    const [across, down] = this.toScreen(place);
    return across >= 0 && across <= this.width && down >= 0 && down <= this.height;
  }

  /** The item nearest to a place, if a finger there would touch it. Of equals, the last. */
  touched(place, items, placeOf = (item) => item, farthestM = Infinity) {
    let [nearest, reach] = [undefined, Math.min(REACH_PX / this.pixelsPerMetre, farthestM)];
    for (const item of items) {
      const apart = distance(place, placeOf(item));
      if (apart <= reach) [nearest, reach] = [item, apart];
    }
    return nearest;
  }

  fit() {
    const [left, bottom, right, top] = this.scene.extent();
    const across = Math.max(this.width - 2 * MARGIN_PX.side, 1);
    const down = Math.max(this.height - MARGIN_PX.top - MARGIN_PX.bottom, 1);
    this.pixelsPerMetre = Math.min(across / Math.max(right - left, 1), down / Math.max(top - bottom, 1));
    this.centre = [(left + right) / 2, (bottom + top) / 2];
    this.#wasMoved = false;
    this.redraw();
  }

  centreOn(place) {
    this.#bring(place, [this.width / 2, this.height / 2]);
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
      this.pen.clearRect(0, 0, this.width + 1, this.height + 1);
      this.scene.paint(this);
    });
  }

  #resize() {
    ({ width: this.width, height: this.height } = this.canvas.getBoundingClientRect());
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    if (this.#wasMoved) this.redraw();
    else this.fit();
  }

  #zoom(factor, around) {
    const place = this.toFloor(around);
    this.pixelsPerMetre = Math.min(Math.max(this.pixelsPerMetre * factor, 0.01), 3000);
    this.#bring(place, around);
  }

  #bring(place, to) {
    const there = this.toFloor(to);
    this.centre = this.centre.map((metres, axis) => metres + place[axis] - there[axis]);
    this.#wasMoved = true;
    this.redraw();
  }

  #press(event) {
    if (event.button) return;
    const start = [event.offsetX, event.offsetY];
    this.canvas.setPointerCapture(event.pointerId);
    this.#fingers.set(event.pointerId, start);
    const handle = this.touched(this.toFloor(start), this.scene.handles?.() ?? []);
    this.#gesture = this.#fingers.size === 1 ? { start, handle, isTap: true } : { start, isTap: false };
  }

  #move(event) {
    const [before, now] = [this.#fingers.get(event.pointerId), [event.offsetX, event.offsetY]];
    if (!before || (this.#gesture.isTap && distance(now, this.#gesture.start) < TAP_SLOP_PX)) return;
    this.#gesture.isTap = false;
    const other = [...this.#fingers.values()].find((finger) => finger !== before);
    this.#fingers.set(event.pointerId, now);
    if (other) {
      const between = (finger) => [(finger[0] + other[0]) / 2, (finger[1] + other[1]) / 2];
      this.#bring(this.toFloor(between(before)), between(now));
      this.#zoom((distance(now, other) || 1) / (distance(before, other) || 1), between(now));
    } else if (this.#gesture.handle) {
      Object.assign(this.#gesture.handle, this.toFloor(now));
      this.scene.onDrag?.(this.#gesture.handle);
      this.redraw();
    } else {
      this.#bring(this.toFloor(before), now);
    }
  }

  #release(event) {
    if (this.#fingers.delete(event.pointerId) && this.#gesture.isTap && event.type === "pointerup") {
      this.scene.onTap(this.toFloor(this.#gesture.start));
      this.redraw();
    }
  }
}
