// The live map: what is known of the targets and nodes, and how fresh it is.

import { FloorView } from "./floor-view.js";
import { showLists } from "./map-lists.js";
import { Backdrop, paintTargets } from "./map-paint.js";
import { $, ask, choice, counted, offer, poll, say } from "./page.js";

const TRAIL_S = 10;
const GLIDE_S = 0.25; // from one position to the next
const MOST_GLIDING = 200;
const LISTS_MS = 500;
const TONE_OF_QUALITY = { good: "live", degraded: "warning", unfamiliar: "odd" };

class LiveMap {
  site = null;
  floor = null;
  targets = new Map();
  nodes = new Map();
  chosen = null; // a target's name
  tab = "targets";
  #backdrop = null;
  #change = 0;
  #serverAheadS = 0;
  #alarm = "";
  #mayChooseFloor = true;

  constructor() {
    this.view = new FloorView(this);
    $("floors").onchange = () => {
      this.choose(null);
      this.#goTo(Number($("floors").value));
    };
    choice("tabs", (tab) => {
      this.tab = tab;
      this.#show();
    });
    $("search").oninput = () => this.#show();
    poll(
      () => this.#refresh(),
      (fault) => {
        say("banner", fault || this.#alarm);
        this.view.redraw();
      },
    );
    setInterval(() => this.#show(), LISTS_MS);
  }

  /** The server's clock. It runs on without the server, so that targets then go stale. */
  get nowS() {
    return Date.now() / 1000 + this.#serverAheadS;
  }

  async #refresh() {
    const live = await ask(`api/live?since=${this.#change}`);
    if (live.revision !== this.site?.revision) return this.#startAfresh(await ask("api/site"));
    const isFirst = !this.#change;
    [this.#change, this.#serverAheadS, this.#alarm] = [live.change, live.now_s - Date.now() / 1000, live.alarm];
    for (const [name, node] of live.nodes) node ? this.nodes.set(name, { ...node, name }) : this.nodes.delete(name);
    for (const [name, target] of live.targets) target ? this.#update(name, target) : this.targets.delete(name);
    say("skipped", live.skipped && `${counted(live.skipped, "message")} could not be read.`);
    this.#follow();
    if (isFirst) this.#show();
  }

  #startAfresh(site) {
    [this.site, this.#change] = [site, 0];
    this.targets.clear();
    this.nodes.clear();
    say("site", site.name);
    this.#goTo(site.floors.includes(this.floor) ? this.floor : site.floors[0]);
    this.#mayChooseFloor = true;
    return this.#refresh();
  }

  #update(name, target) {
    const before = this.targets.get(name);
    if (target.heard_s === before?.heard_s) return Object.assign(before, target);
    const isUnbroken = before?.floor === target.floor && target.heard_s - before.heard_s < before.stale_after_s;
    const trail = isUnbroken ? before.trail.filter((step) => step.timeS > target.heard_s - TRAIL_S) : [];
    if (target.place) trail.push({ place: target.place, timeS: target.heard_s });
    const glide = isUnbroken ? { from: this.#placeNow(before), startS: this.nowS } : null;
    this.targets.set(name, { ...target, name, trail, glide });
  }

  #placeNow({ place, glide }) {
    const share = glide && this.targets.size <= MOST_GLIDING ? (this.nowS - glide.startS) / GLIDE_S : 1;
    return share >= 1 ? place : place.map((metres, axis) => metres + (1 - share) * (glide.from[axis] - metres));
  }

  /** Goes to the chosen target's floor; and, at the start, to one that has a target. */
  #follow() {
    const placed = this.#mayChooseFloor ? [...this.targets.values()].filter((target) => this.isPlaced(target)) : [];
    const target = this.targets.get(this.chosen) ?? placed.find((each) => each.floor === this.floor) ?? placed[0];
    if (!target || !this.isPlaced(target)) return;
    this.#mayChooseFloor = false;
    if (target.floor !== this.floor) this.#goTo(target.floor);
    if (target.name === this.chosen && !this.view.shows(target.place)) this.view.centreOn(target.place);
  }

  #goTo(floor) {
    [this.floor, this.#backdrop, this.#mayChooseFloor] = [floor, new Backdrop(this.site, floor), false];
    this.view.fit();
    this.#show();
  }

  choose(name) {
    this.chosen = name === this.chosen ? null : name;
    this.#follow();
    this.#show();
  }

  /** The name of the site that a node's positions belong to, if that is not this one. */
  otherSite(node) {
    return node?.site && node.model !== this.site.model && node.site !== this.site.name ? node.site : null;
  }

  isPlaced(target) {
    return target.place && this.site.floors.includes(target.floor) && !this.otherSite(this.nodes.get(target.node));
  }

  /** The colour's name, and a word or two for anything but a good, fresh position. */
  condition(target) {
    const ageS = this.nowS - target.heard_s;
    if (this.nodes.get(target.node)?.status === "offline") return { tone: "stale", state: "offline" };
    if (!target.present) return { tone: "stale", state: "lost" };
    if (!target.place) return { tone: "stale", state: "waiting" };
    if (ageS > target.stale_after_s) return { tone: "stale", state: "stale" };
    return { tone: TONE_OF_QUALITY[target.quality], state: target.quality === "good" ? "" : target.quality };
  }

  matches(...texts) {
    const wanted = $("search").value.trim().toLowerCase();
    return !wanted || texts.some((text) => text?.toLowerCase().includes(wanted));
  }

  #shown() {
    const isFound = (target) => this.tab !== "targets" || this.matches(target.name, target.zone, this.condition(target).state);
    return [...this.targets.values()].filter((target) => target.floor === this.floor && this.isPlaced(target) && isFound(target));
  }

  #show() {
    if (!this.site || document.hidden) return;
    const counts = new Map(this.site.floors.map((floor) => [floor, 0]));
    for (const target of this.targets.values()) if (this.isPlaced(target)) counts.set(target.floor, counts.get(target.floor) + 1);
    const floors = [...counts].reverse().map(([floor, count]) => [floor, `Floor ${floor}${count ? ` (${count})` : ""}`]);
    if (document.activeElement !== $("floors") || $("floors").value !== String(this.floor)) offer("floors", floors, this.floor);
    $("floors").hidden = floors.length < 2;
    showLists(this);
    this.view.redraw();
  }

  extent() {
    const plan = this.site?.plans[this.floor];
    return plan?.extent ?? this.#backdrop?.extent ?? [0, 0, 1, 1];
  }

  paint(view) {
    if (!this.#backdrop) return;
    this.#backdrop.paint(view);
    const marks = this.#shown().map((target) => ({ target, place: this.#placeNow(target), ...this.condition(target) }));
    paintTargets(view, marks.filter((mark) => view.shows(mark.place)), this.chosen, this.nowS, TRAIL_S);
    if (marks.some((mark) => mark.place !== mark.target.place)) view.redraw();
  }

  onTap(place) {
    this.choose(this.view.touched(place, this.#shown(), (target) => this.#placeNow(target))?.name ?? null);
  }
}

new LiveMap();
