// What both pages need of the document and the server. Text goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Sets an element's text, and hides the element while there is none. */
export function say(id, text) {
  if ($(id).textContent !== (text || "")) $(id).textContent = text || "";
  $(id).hidden = !text;
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function ago(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]].find(([, size]) => seconds >= size) ?? ["s", 1];
  return `${Math.max(Math.floor(seconds / size), 0)} ${unit} ago`;
}

/** A field's number, with either decimal mark; NaN if it has none. */
export function numberIn(id) {
  const text = $(id).value.trim().replace(",", ".").replace("−", "-");
  return text && Number.isFinite(Number(text)) ? Number(text) : NaN;
}

/** Makes a row of buttons a choice of one. Returns the function that chooses by value. */
export function choice(id, onChoose) {
  const choose = (value) => {
    for (const button of $(id).children) button.setAttribute("aria-pressed", button.value === value);
    onChoose(value);
  };
  for (const button of $(id).children) button.onclick = () => choose(button.value);
  return choose;
}

/** options: [value, label] pairs. An open menu is left alone unless they have changed. */
export function offer(id, options, chosen) {
  const menu = $(id);
  if (menu.dataset.options !== JSON.stringify(options)) {
    menu.dataset.options = JSON.stringify(options);
    menu.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  }
  if (menu.value !== String(chosen)) menu.value = chosen;
}

const PATIENCE_MS = 10_000;

/** GET, or POST if there is a body. Throws an Error whose message is for the user. */
export async function ask(path, body) {
  const isUpload = body instanceof Blob;
  const sent = body && { method: "POST", body: isUpload ? body : JSON.stringify(body) };
  const signal = isUpload ? undefined : AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(path, { ...sent, signal }).catch(() => {
    throw new Error("No connection to wavefix.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Runs `step` for ever. Asking again and again survives a phone's sleep and its walks out of range. */
export async function poll(step, onFault, pauseMs = 200) {
  for (;;) {
    let fault = null;
    if (!document.hidden) await step().catch((error) => (fault = error.message));
    onFault(fault);
    await new Promise((resume) => setTimeout(resume, fault ? 1000 : pauseMs));
  }
}
