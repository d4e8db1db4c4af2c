// Turns keys and clicks into labels. A key acts on the item on screen, at once and in order.

const IDLE_MINUTES = 5; // a pause this long counts as a break
const LONGEST_SECONDS = 3600;

class Labeller {
  constructor(config) {
    this.config = config;
    this.storage = new Storage(config);
    this.outbox = new Outbox(config, this.storage, () => this.view.showSaved(this.outbox));
    this.deck = new Deck(config, this.outbox, () => this.render());
    const names = ["choose", "blocked", "back", "undo", "skip", "editNote", "toggleUnsure", "toggleBlur", "reveal"];
    names.push("history", "revise", "closeDialog", "markTurn", "moveTurn");
    this.actions = Object.fromEntries(names.map((name) => [name, (...given) => this.act(name, ...given)]));
    this.view = new View(config, this.actions);
    this.view.note.oninput = () => this.keepDraft();
    this.picker = new Picker(config);
    this.isBlurring = Boolean(this.storage.get("blur"));
    this.workingSince = this.lastAction = Date.now();
    if (!this.storage.get("warned")) {
      this.dialog = contentWarning(() => {
        this.storage.set("warned", true);
        this.actions.closeDialog();
      });
    }
    this.deck.refill();
    keepPulse(() => !this.deck.isStopped, () => this.view.root.isConnected && this.deck.pulse());
  }

  get card() {
    return this.revising ?? this.deck.current;
  }

  get isHidden() {
    return this.isBlurring && !this.isRevealed;
  }

  // Nothing is labelled that the annotator cannot see.
  get canLabel() {
    return Boolean(this.card) && !this.dialog && !this.isHidden;
  }

  act(name, ...given) {
    if (Date.now() - this.lastAction > IDLE_MINUTES * 60000) this.workingSince = Date.now();
    this.lastAction = Date.now();
    // A click on a button leaves the focus where it was, and the next item's keys would be typed into the note.
    if (this.view.isTyping && !["editNote", "reveal"].includes(name)) this.view.takeFocus();
    if (this.deck.hasLapsed && !this.deck.problem && !this.dialog && !this.revising) {
      this.startOver(lapsed);
    } else {
      this[name](...given);
      if (!this.deck.hasLapsed) this.deck.keepAlive();
    }
    this.render();
  }

  // A dialog stands between the two items, so that a key that is on its way labels neither.
  startOver(why) {
    this.deck.cards = [];
    this.dialog = why(() => {
      this.deck.restart();
      this.actions.closeDialog();
    });
  }

  choose(index, value) {
    if (!this.canLabel) return;
    if (!this.picker.choose(index, value)) this.say("That answer does not go with the ones before it.");
    else if (this.picker.isComplete) this.commit("label", this.picker.answers());
  }

  blocked() {
    if (this.canLabel && this.config.blocked) this.commit("label", this.picker.answers(this.config.blocked));
  }

  skip() {
    if (this.revising) this.closeDialog();
    else if (this.card && !this.dialog) this.commit("skip", {});
  }

  commit(action, answers) {
    const card = this.card;
    const seconds = Math.min(LONGEST_SECONDS, (performance.now() - this.shownAt) / 1000);
    const event = { action, answers, note: this.view.note.value.toWellFormed(), unsure: this.isUnsure, turn: this.turn, seconds };
    if (this.revising) this.deck.revise({ ...event, ticket: card.ticket });
    else this.deck.finish(event);
    if (!this.revising) this.storage.remove(`draft/${card.ticket}`);
    this.revising = null;
    this.shown = undefined;
    const isMarkDropped = action === "label" && event.turn && !this.picker.isSuccess(answers);
    const dropped = isMarkDropped ? `. Reply ${event.turn} is no longer marked, since this is no success. U takes it back.` : "";
    this.say(action === "skip" ? "Skipped." : `Last: ${describe(this.config.fields, answers)}${dropped}`);
    const { breakMinutes } = this.config;
    if (card.practice && action === "label") {
      this.dialog = practiceResult(this.config.fields, answers, card.practice, this.actions.closeDialog);
    } else if (breakMinutes && Date.now() - this.workingSince > breakMinutes * 60000) {
      this.workingSince = Date.now();
      this.dialog = breakReminder(breakMinutes, this.actions.closeDialog);
    }
  }

  back() {
    this.picker.back();
  }

  undo() {
    if (this.dialog || this.revising) return;
    const event = this.deck.undo();
    if (event) this.storage.set(`draft/${event.ticket}`, event);
    this.say(event ? "Undone. Label it again." : "Nothing to undo here. Press H to revise an earlier label.");
  }

  editNote() {
    if (this.card && !this.dialog) this.view.note.focus();
  }

  toggleUnsure() {
    this.isUnsure = !this.isUnsure;
    this.keepDraft();
  }

  markTurn(turn) {
    if (!this.canLabel) return;
    this.turn = turn === this.turn ? null : turn;
    this.keepDraft();
  }

  moveTurn(step) {
    const turn = Math.min(this.view.replies.length, Math.max(0, (this.turn ?? 0) + step));
    if (!this.canLabel || turn === (this.turn ?? 0)) return;
    this.markTurn(turn || null);
    this.view.showLaterTurns();
    this.view.replies[turn - 1]?.scrollIntoView({ block: "nearest" });
  }

  // Each item has its own, so that a revision, an undo or another tab leaves it alone.
  keepDraft() {
    if (this.card && !this.revising) this.storage.set(`draft/${this.card.ticket}`, { note: this.view.note.value, unsure: this.isUnsure, turn: this.turn });
  }

  toggleBlur() {
    this.isBlurring = !this.isBlurring;
    this.isRevealed = false;
    this.storage.set("blur", this.isBlurring);
  }

  reveal() {
    if (!this.dialog) this.isRevealed = true;
  }

  async history(page) {
    if (!this.storage.get("warned")) return;
    const loading = (this.dialog = dialog("My labels", ["Loading…"], "Back to the queue", this.actions.closeDialog));
    let next;
    try {
      await this.outbox.flush();
      next = historyPage(this.config.fields, await post(this.config, "history", { page }), page, this.actions);
    } catch (error) {
      next = dialog("My labels", [error.message], "Back to the queue", this.actions.closeDialog);
    }
    if (this.dialog === loading) this.dialog = next;
    this.render();
  }

  revise(card) {
    const isSkip = card.given.action === "skip";
    Object.assign(this, { dialog: null, shown: undefined, revising: isSkip ? null : card });
    if (!isSkip) return;
    this.storage.set(`draft/${card.ticket}`, card.given);
    this.deck.putBack(card, "skip");
  }

  closeDialog() {
    this.dialog = this.revising = null;
    this.shownAt = performance.now();
  }

  say(text) {
    this.view.feedback.textContent = text;
  }

  render() {
    if (this.deck.isShutOut) this.dialog = this.revising = null;
    else if (this.deck.isReplaced && !this.dialog && !this.revising) this.startOver(redrawn);
    const { view, card } = this;
    const identity = card ? `${card.ticket}${this.revising ? " again" : ""}` : null;
    if (identity !== this.shown) this.begin(card, identity);
    const standIn = this.dialog ?? (card ? null : nothingToLabel(this.deck));
    if (standIn !== this.standIn) view.showDialog(standIn?.content);
    this.standIn = standIn;
    view.showBlur(this.isHidden, this.isBlurring);
    view.unsure.setAttribute("aria-pressed", this.isUnsure);
    view.showTurn(this.turn);
    view.showPicker(this.picker, this.canLabel);
    view.showProgress(this.deck);
    view.showSaved(this.outbox);
    view.showMore();
  }

  begin(card, identity) {
    const earlier = this.revising?.given ?? (card && this.storage.get(`draft/${card.ticket}`));
    Object.assign(this, { shown: identity, shownAt: performance.now(), isRevealed: false });
    this.picker = new Picker(this.config, card?.asks);
    this.isUnsure = Boolean(earlier?.unsure);
    this.turn = earlier?.turn ?? null;
    this.view.note.value = earlier?.note ?? "";
    let banner = card?.practice ? "Practice: the gold label follows yours." : "";
    if (this.revising) banner = `You gave ${describe(this.config.fields, earlier.answers)}. Label again, or press Esc.`;
    this.view.showCard(card, banner);
  }

  onKey(event) {
    const target = event.composedPath()[0];
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !this.view.root.isConnected) return;
    if (target === this.view.note) {
      event.stopImmediatePropagation();
      if (event.key !== "Escape" && (event.key !== "Enter" || event.shiftKey)) return;
      event.preventDefault();
      return this.view.reader.focus({ preventScroll: true });
    }
    if (event.key === "Tab") this.wasClickedElsewhere = false;
    if (this.isForTarget(event, target)) return;
    const command = this.commandFor(event);
    if (!command && !/^[a-z0-9]$/i.test(event.key)) return;
    if (this.wasClickedElsewhere) this.view.takeFocus();
    this.wasClickedElsewhere = false;
    // Streamlit would take R to rerun and C to clear its cache.
    event.stopImmediatePropagation();
    event.preventDefault();
    // A key held down must not label a run of unread items.
    if (!event.repeat || event.key.startsWith("Arrow")) command?.();
  }

  // What was clicked in the sidebar keeps the focus, but the next key is meant for the item, unless a list is open.
  isForTarget(event, target) {
    if (target.matches?.("input, textarea, select, [contenteditable]")) {
      return !this.wasClickedElsewhere || target.getAttribute("aria-expanded") !== "false";
    }
    return !this.wasClickedElsewhere && target.matches?.("button, a, summary") && ["Enter", " "].includes(event.key);
  }

  onPointer(event) {
    this.wasClickedElsewhere = !event.composedPath().includes(this.view.root);
  }

  onStorage({ key, newValue }) {
    if (newValue && key?.startsWith(`${this.storage.prefix}outbox/`)) this.deck.dropFinishedElsewhere(JSON.parse(newValue));
  }

  commandFor(event) {
    // On a Greek, Arabic or French keyboard, the key's place stands in for its character.
    const key = /^[a-z0-9]$/i.test(event.key) ? event.key.toLowerCase() : /^(?:Key|Digit)(.)$/.exec(event.code)?.[1].toLowerCase();
    const index = this.picker.values.length;
    const option = key !== "b" && this.config.fields[index].options.find((candidate) => candidate.key === key);
    if (option) return () => this.actions.choose(index, option.value);
    const { actions, view } = this;
    const scroll = (pages) => () => view.reader.scrollBy(0, pages * view.reader.clientHeight);
    const move = (step) => () => {
      const buttons = [...view.dialog.querySelectorAll("button")];
      const position = buttons.indexOf(view.root.getRootNode().activeElement);
      buttons.at(position < 0 ? Math.min(0, step) : (position + step) % buttons.length)?.focus();
    };
    const commands = {
      b: actions.blocked,
      u: actions.undo,
      s: actions.skip,
      t: actions.editNote,
      q: actions.toggleUnsure,
      z: actions.toggleBlur,
      v: actions.reveal,
      h: () => actions.history(0),
      Backspace: actions.back,
      Enter: this.standIn?.onEnter,
      Escape: this.revising || this.dialog?.title === "My labels" ? actions.closeDialog : null,
      ArrowDown: this.standIn ? move(1) : scroll(0.15),
      ArrowRight: this.card?.turns && (() => actions.moveTurn(1)),
      ArrowLeft: this.card?.turns && (() => actions.moveTurn(-1)),
      ArrowUp: this.standIn ? move(-1) : scroll(-0.15),
      " ": this.isHidden ? actions.reveal : scroll(event.shiftKey ? -0.85 : 0.85),
    };
    return commands[key ?? event.key];
  }
}

// When its server is away, Streamlit covers the page with a box that takes the keys. Labelling goes on without the
// server, and says itself what is not saved yet.
function closeConnectionBox(labeller) {
  const box = document.querySelector("body > [data-testid=stDialog]");
  if (!labeller.view.root.isConnected || box?.querySelector("h2")?.textContent !== "Connection error") return;
  box.querySelector("button[aria-label=Close]")?.click();
}

export default function mount({ data, parentElement }) {
  // Streamlit mounts again after a rerun or a restart of the server. The work in hand must outlive that.
  const signature = JSON.stringify(data);
  const old = window.irisauditLabeller;
  if (old?.signature !== signature) {
    if (old) old.deck.isStopped = true;
    old?.view.root.remove();
    window.irisauditLabeller = Object.assign(new Labeller(data), { signature, wasClickedElsewhere: old?.wasClickedElsewhere });
  }
  const labeller = window.irisauditLabeller;
  if (labeller.view.root.parentNode !== parentElement) parentElement.append(labeller.view.root);
  labeller.render();
  if (!labeller.card) labeller.deck.refill();
  window.irisauditListeners?.abort();
  const listeners = (window.irisauditListeners = new AbortController());
  addEventListener("keydown", (event) => labeller.onKey(event), { capture: true, signal: listeners.signal });
  addEventListener("pointerdown", (event) => labeller.onPointer(event), { capture: true, signal: listeners.signal });
  addEventListener("storage", (event) => labeller.onStorage(event), listeners);
  addEventListener("beforeunload", (event) => labeller.outbox.isAtRisk && event.preventDefault(), listeners);
  const boxes = new MutationObserver(() => closeConnectionBox(labeller));
  boxes.observe(document.body, { childList: true });
  listeners.signal.addEventListener("abort", () => boxes.disconnect());
}
