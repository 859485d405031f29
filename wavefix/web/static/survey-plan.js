// The Plan tab: load a picture, and give it a scale from two marks.

import { distance } from "./floor-view.js";
import { $, ask, choice, counted, numberIn, say } from "./page.js";
import * as paint from "./paint.js";
import * as picture from "./plan-picture.js";

const FIELDS = ["plan-distance", "plan-ax", "plan-ay", "plan-bx", "plan-by"];
const DRAFT_SIZE = 30; // a new picture's longer side, until it has a scale
const NO_PLAN =
  "A drawing, a screenshot, or a photograph taken square on, as PNG or JPEG. It is optional: without one, you record on a grid of metres.";

export class PlanTool {
  #draft = null; // {image, extent, isPhoto, isNew}
  #marks = [];
  #method = "distance";
  #isSaving = false;

  constructor(survey) {
    this.survey = survey;
    this.choose = choice("plan-method", (method) => {
      this.#method = method;
      $("plan-carry").checked = method === "distance";
      survey.show();
    });
    $("plan-load").onclick = () => $("plan-file").click();
    $("plan-file").onchange = () => survey.attempt(() => this.#load($("plan-file").files[0]));
    $("plan-rescale").onclick = () => survey.attempt(() => this.#reopen());
    $("plan-turn").onclick = () => this.#turn();
    $("plan-cancel").onclick = () => (this.reset(), survey.show());
    $("plan-save").onclick = () => this.#save();
    for (const id of FIELDS) $(id).oninput = () => this.show();
  }

  get hidesSurvey() {
    return Boolean(this.#draft?.isNew);
  }

  get isAiming() {
    return Boolean(this.#draft);
  }

  get extent() {
    return this.#draft.extent;
  }

  reset() {
    const wasHiding = this.hidesSurvey;
    [this.#draft, this.#marks] = [null, []];
    if (wasHiding) this.survey.view.fit();
  }

  async #load(file) {
    $("plan-file").value = "";
    const image = await picture.fromFile(file);
    const unit = DRAFT_SIZE / Math.max(image.width, image.height);
    const extent = [0, 0, image.width * unit, image.height * unit];
    // What is already on this floor has coordinates, which the picture must match.
    const isOccupied = this.survey.recordings.length || this.survey.zones.length;
    this.#edit({ image, extent, isPhoto: file.type === "image/jpeg", isNew: true }, isOccupied ? "places" : "distance");
  }

  async #reopen() {
    const { image, extent } = this.survey.plan;
    const decoded = await picture.decode(paint.planAddress(this.survey.floor, image));
    this.#edit({ image: decoded, extent, isPhoto: /\.jpe?g$/i.test(image), isNew: false }, "distance");
  }

  #edit(draft, method) {
    [this.#draft, this.#marks] = [draft, []];
    for (const id of FIELDS) $(id).value = "";
    $("plan-mirror").checked = false;
    this.choose(method);
    this.survey.view.fit();
  }

  #turn() {
    const quarter = new DOMMatrix().rotate(-90);
    Object.assign(this.#draft, picture.redrawn(this.#draft.image, this.#draft.extent, quarter));
    this.#marks = this.#marks.map((mark) => picture.moved(quarter, mark));
    this.survey.view.fit();
  }

  /** From the draft's frame to the survey's; null until the marks and the fields give one. */
  #matrix() {
    const [metres, ...known] = FIELDS.map(numberIn);
    const places = [known.slice(0, 2), known.slice(2)];
    if (this.#marks.length < 2 || !distance(...this.#marks)) return null;
    if (this.#method === "places") {
      return distance(...places) > 0 ? picture.byPlaces(this.#marks, places, $("plan-mirror").checked) : null;
    }
    return metres > 0 ? picture.byDistance(this.#marks, metres, this.#draft.isNew ? this.#marks[0] : [0, 0]) : null;
  }

  async #save() {
    const [survey, draft, matrix, floor] = [this.survey, this.#draft, this.#matrix(), this.survey.floor];
    this.#isSaving = true;
    this.show();
    const isSaved = await survey.attempt(async () => {
      const { image, extent } = picture.redrawn(draft.image, draft.extent, matrix);
      const query = new URLSearchParams({ floor, extent: JSON.stringify(extent) });
      if (!draft.isNew && $("plan-carry").checked) query.set("move", JSON.stringify([..."abcdef"].map((key) => matrix[key])));
      await ask(`api/plan?${query}`, await picture.encode(image, draft.isPhoto));
    });
    this.#isSaving = false;
    if (isSaved) survey.goTo(floor);
    else this.show();
  }

  show() {
    const { plan, recordings, zones } = this.survey;
    $("plan-rest").hidden = Boolean(this.#draft);
    $("plan-scaling").hidden = !this.#draft;
    say("plan-title", plan ? "The plan is in place" : "Add a floor plan");
    const [width, depth] = [0, 1].map((axis) => plan && (plan.extent[axis + 2] - plan.extent[axis]).toFixed(1));
    say("plan-about", plan ? `The picture covers ${width} by ${depth} m. Draw the zones next, then record.` : NO_PLAN);
    say("plan-load", plan ? "Replace it" : "Choose a picture");
    $("plan-load").classList.toggle("primary", !plan);
    $("plan-rescale").hidden = !plan;
    if (!this.#draft) return;
    say("plan-step", this.#step());
    $("plan-by-distance").hidden = this.#method !== "distance";
    $("plan-by-places").hidden = this.#method !== "places";
    $("plan-turn").hidden = !this.#draft.isNew;
    $("plan-carrying").hidden = this.#draft.isNew || !(recordings.length || zones.length);
    const carried = `${counted(recordings.length, "recording")} and ${counted(zones.length, "zone")}`;
    say("plan-carried", `Move the ${carried} along: they were placed on this plan, not measured`);
    $("plan-save").disabled = this.#isSaving || !this.#matrix();
  }

  #step() {
    const isByDistance = this.#method === "distance";
    if (this.#marks.length === 2) return `Drag A and B to adjust them, and type ${isByDistance ? "their distance" : "their x and y in metres"}.`;
    if (!isByDistance) return `Tap ${this.#marks.length ? "a second place, B, far from A," : "a place, A,"} whose x and y you know.`;
    if (this.#marks.length) return "Tap a second place, B, far from A and at a distance that you know.";
    return this.#draft.isNew
      ? "Tap a corner, A, that every floor has. It becomes x = 0, y = 0."
      : "Tap one end, A, of a distance that you know.";
  }

  handles = () => this.#marks;

  onTap(place) {
    if (this.#draft && this.#marks.length < 2) this.#marks.push(place);
  }

  paint(view) {
    if (this.hidesSurvey) paint.picture(view, this.#draft.image, this.#draft.extent);
    paint.line(view, this.#marks, { stroke: paint.COLOUR.accent, dash: [6, 5] });
    this.#marks.forEach((mark, index) => {
      paint.disc(view, mark, 12, { fill: paint.faded(paint.COLOUR.accent, 0.15), stroke: paint.COLOUR.accent });
      paint.disc(view, mark, 2, { fill: paint.COLOUR.accent });
      const [across, down] = view.toScreen(mark);
      paint.text(view, "AB"[index], [across, down - 24], { colour: paint.COLOUR.accent, size: 16 });
    });
  }
}
