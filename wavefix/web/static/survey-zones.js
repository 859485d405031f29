// The Zones tab: draw, name, reshape and delete.

import { distance, toCentimetres } from "./floor-view.js";
import { $, element, say } from "./page.js";
import * as paint from "./paint.js";

function area(ring) {
  const twice = ring.reduce((sum, [x, y], index) => sum + x * ring.at(index - 1)[1] - y * ring.at(index - 1)[0], 0);
  return Math.abs(twice) / 2;
}

const areaOf = ({ polygons }) =>
  polygons.flatMap((rings) => rings.map((ring, index) => (index ? -1 : 1) * area(ring))).reduce((a, b) => a + b);
const opened = (ring) => (distance(ring[0], ring.at(-1)) || ring.length < 4 ? ring : ring.slice(0, -1));

export class ZoneTool {
  hidesSurvey = false;
  #old = null; // the name and floor under which the draft is stored
  #draft = null;

  constructor(survey) {
    this.survey = survey;
    $("zone-new").onclick = () => this.#edit(null);
    $("zone-cancel").onclick = () => (this.reset(), survey.show());
    $("zone-back").onclick = () => (this.#draft.polygons[0][0].pop(), survey.show());
    $("zone-save").onclick = () => this.#change({ ...this.#draft, name: $("zone-name").value });
    $("zone-delete").onclick = () => confirm(`Delete the zone ${this.#old[0]}?`) && this.#change(null);
    $("zone-name").oninput = () => this.show();
    $("zone-name").onkeydown = (event) => event.key === "Enter" && $("zone-save").click();
  }

  get isAiming() {
    return Boolean(this.#draft && !this.#old);
  }

  isEditing = (zone) => zone.name === this.#old?.[0] && zone.floor === this.#old[1];

  reset() {
    this.#old = this.#draft = null;
  }

  #edit(zone) {
    this.#old = zone && [zone.name, zone.floor];
    const polygons = zone ? structuredClone(zone.polygons).map((rings) => rings.map(opened)) : [[[]]];
    this.#draft = { floor: zone ? zone.floor : this.survey.floor, polygons };
    $("zone-name").value = zone?.name ?? "";
    this.survey.show();
  }

  async #change(zone) {
    $("zone-save").disabled = true;
    if (await this.survey.send("api/zone", { old: this.#old, new: zone })) this.reset();
    this.survey.show();
  }

  show() {
    $("zones-rest").hidden = Boolean(this.#draft);
    $("zones-editing").hidden = !this.#draft;
    if (!this.#draft) return $("zone-list").replaceChildren(...this.survey.zones.map((zone, index) => this.#item(zone, index)));
    const hasArea = areaOf(this.#draft) > 0;
    say("zone-step", this.#old ? "Drag a corner to move it." : "Tap each corner in turn, then name the zone. Drag a corner to move it.");
    $("zone-back").hidden = Boolean(this.#old);
    $("zone-back").disabled = !this.handles().length;
    $("zone-delete").hidden = !this.#old;
    $("zone-save").disabled = !hasArea || !$("zone-name").value.trim();
  }

  #item(zone, index) {
    const dot = element("i", { className: "dot" });
    dot.style.background = paint.zoneColour(index);
    const size = element("span", { className: "hint" }, `${areaOf(zone).toFixed(0)} m²`);
    const open = { className: "item", onclick: () => this.#edit(zone) };
    return element("li", {}, element("button", open, dot, element("b", {}, zone.name), size));
  }

  handles = () => this.#draft?.polygons.flat(2) ?? [];

  onTap(place) {
    const { view, zones } = this.survey;
    if (!this.#draft) {
      const holds = (rings) => paint.holds(view, paint.outline(view, rings), view.toScreen(place));
      const [smallest] = zones.filter((zone) => zone.polygons.some(holds)).sort((a, b) => areaOf(a) - areaOf(b));
      if (smallest) this.#edit(smallest);
    } else if (!this.#old && !view.touched(place, this.handles())) {
      this.#draft.polygons[0][0].push(this.#snapped(place));
    }
  }

  onDrag(corner) {
    Object.assign(corner, this.#snapped(corner));
  }

  /** Neighbouring zones share their corners, and so leave no gap. */
  #snapped(place) {
    const others = this.survey.zones.filter((zone) => !this.isEditing(zone));
    return [...(this.survey.view.touched(place, others.flatMap((zone) => zone.polygons.flat(2))) ?? toCentimetres(place))];
  }

  paint(view) {
    const look = { fill: paint.faded(paint.COLOUR.accent, 0.14), stroke: paint.COLOUR.accent };
    for (const rings of this.#draft?.polygons ?? []) paint.finish(view, paint.outline(view, rings), look);
    for (const corner of this.handles()) paint.handle(view, corner);
  }
}
