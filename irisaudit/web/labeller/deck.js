// The prefetched items. The one on screen changes only when the annotator acts, never when the server answers.

class Deck {
  constructor(config, outbox, onChange) {
    Object.assign(this, { config, outbox, onChange });
    this.cards = [];
    this.finished = []; // what undo takes back
    this.handled = new Set(); // a reply that is on its way may still list these
    this.labelledElsewhere = new Map(); // by ticket, what another tab said of the item on screen
    this.state = null; // the server's last word
    this.labelled = 0;
    this.skipped = 0;
    this.isLooking = true; // until the first label, the server holds only the item on screen
    this.generation = 0;
    this.changes = 0; // of the two counts, by this page
  }

  get current() {
    return this.cards[0];
  }

  get total() {
    return this.state.labelled + this.state.skipped + this.state.open;
  }

  // After this long without a word to the server, others may have been given these items.
  get hasLapsed() {
    return this.cards.length > 0 && Date.now() - this.fetchedAt > this.state.heldSeconds * 1000;
  }

  finish(event) {
    const card = this.cards.shift();
    this.handled.add(card.ticket);
    this.finished.push({ card, event: { ...event, ticket: card.ticket } });
    this.count(event.action, 1);
    this.outbox.add({ ...event, ticket: card.ticket });
    const hasMore = this.state.open > this.state.cards.length;
    const wasLooking = this.isLooking;
    this.isLooking = false;
    if (wasLooking) this.generation += 1; // the reply to a look holds almost nothing
    if (wasLooking || !this.cards.length || (hasMore && this.cards.length <= this.state.cards.length / 2)) this.refill();
  }

  undo() {
    const last = this.finished.at(-1);
    if (last) this.putBack(last.card, last.event.action);
    return last?.event;
  }

  revise(event) {
    this.finished = []; // an undo now would take back some other item's label
    this.outbox.add(event);
  }

  // The item is shown at once, even if someone else has been given it since. One label too many does no harm.
  putBack(card, action) {
    const isOther = ({ ticket }) => ticket !== card.ticket;
    this.handled.delete(card.ticket);
    this.finished = this.finished.filter((entry) => isOther(entry.card));
    this.cards = [card, ...this.cards.filter(isOther)];
    this.count(action, -1);
    if (action === "skip") this.outbox.add({ ticket: card.ticket, action: "unskip" });
    else this.outbox.add(this.labelledElsewhere.get(card.ticket) ?? { ticket: card.ticket, action: "retract" });
    this.generation += 1; // a reply that is on its way does not know of this
  }

  // Another tab has labelled or skipped it. The item on screen stays, since a key may be on its way.
  dropFinishedElsewhere(event) {
    const { ticket, action } = event;
    if (action === "retract") this.labelledElsewhere.delete(ticket);
    if (action === "label" && ticket === this.current?.ticket) this.labelledElsewhere.set(ticket, event);
    if (["label", "skip"].includes(action)) this.cards = this.cards.filter((card, place) => !place || card.ticket !== ticket);
  }

  count(action, step) {
    if (action === "label") this.labelled += step;
    else this.skipped += step;
    this.changes += 1;
  }

  restart() {
    Object.assign(this, { cards: [], finished: [], isLooking: true, isReplaced: false, generation: this.generation + 1 });
    this.refill();
  }

  // Called during work, so that a tab left open does not hold its items for ever.
  keepAlive() {
    if (this.state && Date.now() - this.fetchedAt > (this.state.heldSeconds * 1000) / 3) this.refill();
  }

  // Learns of a draw, of labels from another tab, and of the end of this person's access.
  async pulse() {
    const changes = this.changes;
    const wantsCounts = changes === this.changesAtPulse && !this.outbox.waiting().length;
    this.changesAtPulse = changes;
    try {
      const now = await post(this.config, "pulse", { wantsCounts });
      const isBehind = wantsCounts && changes === this.changes && (now.labelled !== this.labelled || now.skipped !== this.skipped);
      const isRedrawn = this.state && String(now.mark) !== String(this.state.mark);
      if (this.isShutOut || ((isBehind || isRedrawn) && !this.hasLapsed)) await this.refill();
    } catch (error) {
      if (!error.isShutOut) return;
      Object.assign(this, { cards: [], finished: [], isShutOut: true });
      this.onChange();
    }
  }

  async refill() {
    if (this.isFetching || this.isStopped) return;
    this.isFetching = true;
    clearTimeout(this.retry);
    try {
      for (let generation; generation !== this.generation; ) {
        generation = this.generation;
        await this.outbox.flush();
        if (this.outbox.problem) throw new Error(this.outbox.problem);
        const [asked, before, changes] = [Date.now(), new Set(this.handled), this.changes];
        const state = await post(this.config, "cards", { isLooking: this.isLooking });
        if (generation !== this.generation) continue;
        if (changes === this.changes) Object.assign(this, { labelled: state.labelled, skipped: state.skipped });
        this.merge(state, asked);
        // Everything in the reply was finished while it travelled.
        if (!this.cards.length && state.cards.some((card) => !before.has(card.ticket))) generation = null;
      }
      this.problem = null;
    } catch (error) {
      this.problem = error.message;
      this.retry = setTimeout(() => this.refill(), 1000);
    }
    this.isFetching = false;
    this.onChange();
  }

  merge(state, asked) {
    const isRedrawn = this.state && String(state.mark) !== String(this.state.mark);
    if (isRedrawn && this.current && !state.cards.some(({ ticket }) => ticket === this.current.ticket)) this.isReplaced = true;
    Object.assign(this, { state, fetchedAt: asked, isShutOut: false });
    // Cards of another scheme must not be labelled with this page's fields.
    this.isOutdated = String(state.scheme) !== String(this.config.scheme);
    const kept = this.cards.slice(0, 1);
    const isNew = (card) => !this.handled.has(card.ticket) && card.ticket !== kept[0]?.ticket;
    this.cards = [...kept, ...(this.isOutdated ? [] : state.cards.filter(isNew))];
  }
}
