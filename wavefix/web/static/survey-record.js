// The Record tab: still points and walks, with what is being heard.

import { distance, toCentimetres } from "./floor-view.js";
import { $, ask, choice, counted, element, numberIn, say } from "./page.js";
import * as paint from "./paint.js";

const { COLOUR } = paint;
const SNAP_M = 0.4; // farther from a recorded place, a tap means a new one
const DOT_PX = 6;
const NO_SOURCE = "To record, start wavefix survey with --source. Tap a recording to see or remove it.";

/** The place on a line through `places` that is nearest to `place`. */
function nearestOn(places, place) {
  const feet = places.map((start, index) => {
    const along = (places[index + 1] ?? start).map((metres, axis) => metres - start[axis]);
    const share = ((place[0] - start[0]) * along[0] + (place[1] - start[1]) * along[1]) / (Math.hypot(...along) ** 2 || 1);
    return start.map((metres, axis) => metres + Math.min(Math.max(share, 0), 1) * along[axis]);
  });
  return feet.reduce((a, b) => (distance(a, place) <= distance(b, place) ? a : b));
}

export class RecordTool {
  hidesSurvey = false;
  isAiming = true;
  #kind = "point";
  #places = []; // what is to be recorded next
  #chosen = null; // the file of the recording that was tapped
  #notice = null; // {tone, text, route}
  #outcomeSeen = undefined;
  #wasBusy = false;

  constructor(survey) {
    this.survey = survey;
    this.choose = choice("record-kind", (kind) => {
      this.#kind = kind;
      this.reset();
      survey.show();
    });
    $("record-kind").firstElementChild.setAttribute("aria-pressed", true);
    $("record-x").oninput = $("record-y").oninput = () => this.#type();
    $("record-x").onkeydown = $("record-y").onkeydown = (event) => event.key === "Enter" && $("record-here").click();
    $("record-here").onclick = $("walk-start").onclick = () => this.#record({ floor: survey.floor, places: this.#places });
    $("record-cancel").onclick = () => survey.send("api/cancel", {});
    $("record-redo").onclick = () => this.#redo(this.#notice.route);
    $("record-remove").onclick = () => this.#amend(() => ask("api/remove", { file: this.#chosen }).then(() => "Removed."));
    $("record-undo").onclick = () => this.#amend(() => ask("api/undo", {}));
    $("walk-reach").onclick = (event) => event.detail > 1 || survey.send("api/reach", { leg: survey.status.leg });
    $("walk-back").onclick = () => (this.#places.pop(), survey.show());
    $("walk-clear").onclick = () => this.choose("walk");
  }

  reset() {
    this.#aim([]);
  }

  #aim(places, chosen = null) {
    [this.#places, this.#chosen] = [structuredClone(places), chosen];
    [$("record-x").value, $("record-y").value] = places[0] ?? ["", ""];
  }

  #type() {
    const place = [numberIn("record-x"), numberIn("record-y")];
    [this.#places, this.#chosen] = [place.some(Number.isNaN) ? [] : [place], null];
    this.survey.show();
  }

  async #record(route) {
    this.#notice = null;
    this.reset();
    this.show(); // at once, so that a second tap sends nothing
    if (!(await this.survey.send("api/record", route))) this.#aim(route.places);
    this.survey.show();
  }

  /** A point starts at once; a walk waits for the surveyor to go back to its start. */
  #redo(route) {
    if (route.floor !== this.survey.floor) this.survey.goTo(route.floor);
    if (route.places.length === 1) return this.#record(route);
    this.choose("walk");
    this.#aim(route.places);
    this.survey.show();
  }

  #amend(step) {
    this.survey.attempt(async () => {
      this.#notice = { tone: "live", text: await step() };
      this.reset();
    });
  }

  offerInterrupted() {
    const { interrupted: route, can_record } = this.survey.site;
    if (!route || !can_record || this.survey.status.outcome) return;
    const place = route.places[0].join(", ");
    this.#notice = { tone: "warning", text: `The recording at (${place}) was cut short. All before it is saved.`, route };
    this.show();
  }

  /** Called with each new status. */
  follow() {
    const { survey } = this;
    const { outcome, route } = survey.status ?? {};
    if (JSON.stringify(outcome) !== this.#outcomeSeen && outcome) {
      const isPoor = outcome.warnings.length > 0;
      const tone = !outcome.saved ? "bad" : isPoor ? "warning" : "good";
      this.#notice = { tone, text: [outcome.summary, ...outcome.warnings].join("\n"), route: isPoor && outcome.route };
      if (this.#outcomeSeen) navigator.vibrate?.(isPoor ? [200, 100, 200] : 60);
    }
    this.#outcomeSeen = JSON.stringify(outcome);
    if (route && route.floor !== survey.floor) survey.goTo(route.floor);
    if (route || this.#wasBusy) survey.view.redraw();
    this.#wasBusy = Boolean(route);
    this.show();
  }

  show() {
    const { status } = this.survey;
    $("record-rest").hidden = Boolean(status?.route);
    $("record-busy").hidden = !status?.route;
    if (status?.route) this.#showProgress(status);
    else this.#showControls();
    $("outcome").hidden = !this.#notice;
    $("outcome").className = `row note ${this.#notice?.tone}`;
    say("outcome-text", this.#notice?.text);
    $("record-redo").hidden = !this.#notice?.route || Boolean(status?.route);
    say("advice", status?.advice);
    $("senders").hidden = !status?.senders.length;
    $("sender-rows").replaceChildren(...(status?.senders ?? []).map(senderRow));
  }

  #showControls() {
    const { can_record, can_undo, recordings } = this.survey.site;
    const chosen = this.#chosen && recordings.find((recording) => recording.file === this.#chosen);
    $("record-kind").hidden = !can_record;
    $("record-point").hidden = !can_record || this.#kind !== "point";
    $("record-walk").hidden = !can_record || this.#kind !== "walk";
    say("record-here", chosen?.is_current && this.#places.length ? "Record again" : "Record here");
    $("record-here").disabled = $("walk-back").disabled = $("walk-clear").disabled = !this.#places.length;
    $("walk-start").disabled = this.#places.length < 2;
    $("record-remove").hidden = !chosen;
    $("record-undo").hidden = !can_undo || Boolean(chosen);
    say("record-step", chosen ? describe(chosen) : can_record ? this.#step() : NO_SOURCE);
  }

  #step() {
    const places = this.#places;
    if (this.#kind === "point") return places.length ? "Hold still there until it is done." : "Tap where you are standing.";
    if (places.length < 2) return "Tap the start of your walk, then each turn.";
    const metres = places.slice(1).reduce((sum, place, index) => sum + distance(place, places[index]), 0);
    return `${counted(places.length, "waypoint")}, ${metres.toFixed(0)} m. Stand at 1, then start.`;
  }

  #showProgress({ route, leg, progress }) {
    const isWalk = route.places.length > 1;
    say("record-title", isWalk ? `Walk steadily to waypoint ${leg + 2}` : "Recording: hold still");
    say("record-cancel", isWalk ? "Stop" : "Cancel");
    say("walk-reach", isWalk && `I am at ${leg + 2}`);
    Object.assign($("record-progress"), { hidden: isWalk, value: progress });
  }

  handles = () => (this.survey.status?.route ? [] : this.#places);

  /** A recorded place is taken exactly, so that recording there is a redo or a revisit. */
  onTap(place) {
    const { view, recordings, status, site } = this.survey;
    if (status?.route) return;
    const isPoint = (recording) => recording.places.length === 1;
    const touched = (items, placeOf) => view.touched(place, items, placeOf, Math.max(SNAP_M, DOT_PX / view.pixelsPerMetre));
    if (this.#kind === "walk") {
      const waypoints = recordings.filter((each) => !isPoint(each)).flatMap((walk) => [walk.places[0], walk.places.at(-1)]);
      const next = touched([...waypoints, ...this.#places]) ?? toCentimetres(place);
      if (!this.#places.length || distance(next, this.#places.at(-1))) this.#places.push([...next]);
      return;
    }
    const point = touched(recordings.filter(isPoint), (recording) => recording.places[0]);
    const chosen = point ?? touched(recordings, (recording) => nearestOn(recording.places, place));
    this.#aim(site.can_record ? (point?.places ?? [toCentimetres(place)]) : [], chosen?.file);
  }

  onDrag(handle) {
    Object.assign(handle, toCentimetres(handle));
    [$("record-x").value, $("record-y").value] = handle;
    this.#chosen = null;
  }

  paint(view) {
    const { route, leg, progress } = this.survey.status ?? {};
    const places = route?.places ?? this.#places;
    const chosen = this.#chosen && this.survey.recordings.find((recording) => recording.file === this.#chosen);
    if (chosen) paint.line(view, [chosen.places[0], ...chosen.places], { stroke: paint.faded(COLOUR.accent, 0.3), width: 16 });
    if (route ? places.length > 1 : this.#kind === "walk") {
      paint.line(view, places.slice(route ? leg : 0), { stroke: COLOUR.accent, dash: [2, 6] });
      if (route) paint.line(view, places.slice(leg, leg + 2), { stroke: COLOUR.accent, width: 5 });
      places.forEach((place, index) => (!route || index >= leg) && paint.handle(view, place, String(index + 1)));
    } else if (places.length) {
      paint.disc(view, places[0], 18, { fill: paint.faded(COLOUR.accent, 0.18) });
      paint.handle(view, places[0]);
      const ring = new Path2D();
      ring.arc(...view.toScreen(places[0]), 18, -Math.PI / 2, (2 * (progress ?? 0) - 0.5) * Math.PI);
      if (route) paint.finish(view, ring, { stroke: COLOUR.accent, width: 3 });
    }
  }
}

function describe({ places, session, warning }) {
  return `${places.length > 1 ? "A walk" : "A point"} recorded ${session ? `on ${session}` : "earlier"}. ${warning}`;
}

function senderRow({ name, packets, rate_hz, rssi_dbm, expected }) {
  const dot = element("i", { className: `dot ${rate_hz ? "good" : expected ? "bad" : "stale"}` });
  const figures = [packets || "", rate_hz.toFixed(rate_hz && rate_hz < 1 ? 1 : 0), rssi_dbm ?? ""];
  return element("tr", {}, element("td", { title: name }, dot, name), ...figures.map((figure) => element("td", {}, figure)));
}
