// The survey page: the floor, and one tool for each tab.

import { cornersOf, extentOf, FloorView } from "./floor-view.js";
import { $, ask, choice, offer, poll, say } from "./page.js";
import * as paint from "./paint.js";
import { PlanTool } from "./survey-plan.js";
import { RecordTool } from "./survey-record.js";
import { ZoneTool } from "./survey-zones.js";

const { COLOUR } = paint;
const BLANK_FLOOR = [-1, -1, 16, 11];
const REFUSAL_MS = 7000;

class Survey {
  site = { plans: {}, zones: [], recordings: [] };
  status = null; // the recorder's
  floor = 0;
  #refusal = null;
  #disconnection = null;
  #asked = 0;
  #answered = 0;

  constructor() {
    this.view = new FloorView(this);
    this.tools = { plan: new PlanTool(this), zones: new ZoneTool(this), record: new RecordTool(this) };
    this.open = choice("tabs", (name) => {
      this.tool?.reset();
      this.tool = this.tools[name];
      for (const id in this.tools) $(id).hidden = id !== name;
      this.show();
    });
    $("floors").onchange = () => this.goTo(Number($("floors").value));
    poll(
      () => this.#refresh(),
      (fault) => {
        this.#disconnection = fault;
        this.#showBanner();
      },
    );
  }

  get plan() {
    return this.site.plans[this.floor];
  }

  get zones() {
    return paint.zonesOn(this.site.zones, this.floor);
  }

  get recordings() {
    return this.site.recordings.filter((recording) => recording.floor === this.floor);
  }

  goTo(floor) {
    this.floor = floor;
    this.tool.reset();
    this.view.fit();
    this.show();
  }

  /** Runs a step that may be refused, and shows why if it is. Resolves to whether it worked. */
  async attempt(step) {
    const refusal = await step().then(
      () => null,
      (error) => error.message,
    );
    this.#refusal = refusal && { text: refusal, until: performance.now() + REFUSAL_MS };
    await this.#refresh().catch(() => {}); // the poll reports a lost connection
    this.show();
    return !refusal;
  }

  send(path, body) {
    return this.attempt(() => ask(path, body));
  }

  async #refresh() {
    const turn = ++this.#asked;
    const live = await ask("api/live");
    const site = live.revision === this.site.revision ? this.site : await ask("api/site");
    if (turn < this.#answered) return; // overtaken by a later answer
    const hasChanged = site !== this.site;
    [this.#answered, this.site, this.status] = [turn, site, live.status];
    if (!this.tool) this.#begin();
    if (hasChanged) this.show();
    this.tools.record.follow();
  }

  #begin() {
    const { site } = this;
    const isNew = !Object.keys(site.plans).length && !site.recordings.length;
    this.open(site.can_record && !isNew ? "record" : "plan");
    this.goTo(site.interrupted?.floor ?? site.floor);
    this.tools.record.offerInterrupted();
    say("site", site.name);
  }

  show() {
    const { site } = this;
    const used = [...site.recordings, ...site.zones].map((each) => each.floor ?? this.floor);
    const floors = [...new Set([this.floor, ...Object.keys(site.plans).map(Number), ...used])].sort((a, b) => b - a);
    const added = (floor) => [floor, `Add floor ${floor}`];
    const known = floors.map((floor) => [floor, `Floor ${floor}`]);
    offer("floors", [added(floors[0] + 1), ...known, added(floors.at(-1) - 1)], this.floor);
    const counts = { good: 0, poor: 0, earlier: 0 };
    for (const recording of this.recordings) counts[kindOf(recording)]++;
    for (const [kind, count] of Object.entries(counts)) {
      say(`count-${kind}`, `${count} ${kind}`);
      $(`count-${kind}`).parentElement.hidden = !count;
    }
    $("legend").hidden = !this.recordings.length || this.tool.hidesSurvey;
    this.tool.show();
    this.view.canvas.classList.toggle("aiming", this.tool.isAiming);
    this.view.redraw();
    this.#showBanner();
  }

  #showBanner() {
    const refusal = this.#refusal?.until > performance.now() && this.#refusal.text;
    say("banner", refusal || this.#disconnection || (this.tool === this.tools.record && this.status?.alarm));
  }

  extent() {
    if (this.tool?.hidesSurvey) return this.tool.extent;
    const places = this.recordings.flatMap((recording) => recording.places);
    const corners = this.zones.flatMap((zone) => zone.polygons.flat(2));
    if (this.plan) return extentOf([...cornersOf(this.plan.extent), ...places]);
    if (!places.length && !corners.length) return BLANK_FLOOR;
    return extentOf([...places, ...corners]).map((metres, side) => metres + (side < 2 ? -1.5 : 1.5));
  }

  paint(view) {
    if (!this.tool) return;
    if (!this.tool.hidesSurvey) {
      if (this.plan) paint.plan(view, this.floor, this.plan);
      else paint.grid(view);
      this.zones.forEach((zone, index) => this.tool.isEditing?.(zone) || paint.zone(view, zone, paint.zoneColour(index)));
      const [current, radius] = [(each) => Number(each.is_current), Math.min(Math.max(view.pixelsPerMetre / 5, 2.5), 6)];
      for (const recording of this.recordings.sort((a, b) => current(a) - current(b))) paintRecording(view, recording, radius);
      paint.scaleBar(view);
    }
    this.tool.paint(view);
  }

  handles = () => this.tool?.handles() ?? [];

  onTap(place) {
    this.tool?.onTap(place);
    if (this.tool) this.show();
  }

  onDrag(handle) {
    this.tool.onDrag?.(handle);
    this.tool.show();
  }
}

const kindOf = (recording) => (recording.warning ? "poor" : recording.is_current ? "good" : "earlier");

function paintRecording(view, recording, radius) {
  const colour = { good: COLOUR.good, poor: COLOUR.warning, earlier: COLOUR.stale }[kindOf(recording)];
  const look = colour === COLOUR.stale ? { fill: "#fff", stroke: colour } : { fill: colour, stroke: "#fff" };
  if (recording.places.length > 1) paint.line(view, recording.places, { stroke: paint.faded(colour, 0.6), width: radius * 0.8 });
  else paint.disc(view, recording.places[0], radius, { ...look, width: radius / 3 });
}

new Survey();
