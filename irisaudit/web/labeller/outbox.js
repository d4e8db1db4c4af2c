// Talks to the server. A label waits in localStorage until the server says that it is on disk.

const PULSE_MS = 3000;
const SEND_DELAY_MS = 25; // the next item is drawn first

async function post(config, route, body = {}) {
  let response;
  try {
    response = await fetch(`/api/${route}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ study: config.study, rater: config.rater, ...body }),
      signal: AbortSignal.timeout(90000),
    });
  } catch {
    throw new Error("The server cannot be reached.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw Object.assign(new Error(answer?.error ?? `The server answered ${response.status}.`), { isShutOut: response.status === 401 });
}

// Calls `beat` for as long as the page is in view, each time after the last call has ended.
async function keepPulse(isWanted, beat) {
  while (isWanted()) {
    await new Promise((done) => setTimeout(done, PULSE_MS));
    if (!document.hidden) await beat();
  }
}

// crypto.randomUUID exists only on https and localhost.
function newUid() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// localStorage for one person in one study. It throws when it is full or forbidden, and then memory must do.
class Storage {
  constructor(config) {
    this.prefix = `irisaudit/${config.study}/${encodeURIComponent(config.rater)}/`;
    this.memory = new Map();
  }

  get(name) {
    try {
      return this.memory.get(name) ?? JSON.parse(localStorage.getItem(this.prefix + name));
    } catch {
      return null;
    }
  }

  set(name, value) {
    try {
      localStorage.setItem(this.prefix + name, JSON.stringify(value));
    } catch {
      this.memory.set(name, value);
    }
  }

  remove(name) {
    if (!this.memory.delete(name)) localStorage.removeItem(this.prefix + name);
  }

  values(folder) {
    const names = [...this.memory.keys()];
    try {
      const own = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
      names.push(...own.map((key) => key.slice(this.prefix.length)));
    } catch {}
    return names.filter((name) => name.startsWith(folder)).map((name) => this.get(name)).filter(Boolean);
  }
}

// One entry per event, so that two tabs never overwrite each other's. The server ignores a repeated uid.
class Outbox {
  constructor(config, storage, onChange) {
    Object.assign(this, { config, storage, onChange, problem: null, sending: null });
    this.order = Math.max(0, ...this.waiting().map((event) => event.order));
  }

  waiting() {
    return this.storage.values("outbox/").sort((a, b) => a.order - b.order);
  }

  refused() {
    return this.storage.values("refused/");
  }

  get isAtRisk() {
    return [...this.storage.memory.keys()].some((name) => name.startsWith("outbox/"));
  }

  add(event) {
    this.order = Math.max(this.order + 1, Date.now());
    const uid = newUid();
    this.storage.set(`outbox/${uid}`, { ...event, uid, order: this.order });
    setTimeout(() => this.flush(), SEND_DELAY_MS);
  }

  // One request at a time keeps an undo behind the label that it takes back.
  flush() {
    this.sending ??= this.send().finally(() => {
      this.sending = null;
      if (this.problem) this.retry = setTimeout(() => this.flush(), 1000);
      else if (this.waiting().length) this.flush();
    });
    return this.sending;
  }

  async send() {
    clearTimeout(this.retry);
    try {
      for (let events; (events = this.waiting().slice(0, 50)).length; this.onChange()) {
        const { refused } = await post(this.config, "labels", { events });
        events.forEach((event, index) => {
          if (refused[index] !== null) this.storage.set(`refused/${event.uid}`, { ...event, reason: refused[index] });
          this.storage.remove(`outbox/${event.uid}`);
        });
        this.problem = null;
      }
      this.problem = null;
    } catch (error) {
      this.problem = error.message;
      this.onChange();
    }
  }
}
