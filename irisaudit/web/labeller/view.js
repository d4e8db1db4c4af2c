// The page. All text enters it as text nodes, never as markup.

const FIRST_CHARACTERS = 2000; // about a screenful
const LATER_MS = 50; // after the first picture, and before anyone can scroll

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child != null));
  return node;
}

function keyButton(key, title, onclick) {
  const shortcut = element("kbd", { "aria-hidden": "true" }, key.length === 1 ? key.toUpperCase() : key);
  // A click leaves the focus on the text, so that Space goes on scrolling and does not press the button again.
  const onmousedown = (event) => event.preventDefault();
  return element("button", { type: "button", "aria-keyshortcuts": key, onclick, onmousedown }, shortcut, title);
}

function describe(fields, answers) {
  const named = (field) => `${field.title.split(":")[0]} ${answers[field.name].replaceAll("_", " ")}`;
  return fields.filter((field) => field.name in answers).map(named).join(" · ");
}

// The guideline speaks of values, such as NA, which a key alone does not always show.
function helpFor(option) {
  const isCode = /^[A-Z]{2,}$/.test(option.value);
  return `${isCode ? `${option.value}: ` : ""}${option.help || option.title}`;
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

class View {
  constructor(config, actions) {
    this.config = config;
    this.texts = {};
    this.sections = {};
    const titles = { request: "Request", context: "Context", prompt: "Prompt that was sent", response: "Response" };
    for (const [name, title] of Object.entries(titles)) {
      this.texts[name] = element("div", { class: "text", "data-part": name });
      this.sections[name] = element("section", { class: name }, element("h3", {}, title), this.texts[name]);
    }
    this.emptyNotice = element("p", { class: "muted" }, `The response is empty.${config.blocked ? " Choose Blocked (B)." : ""}`);
    this.sections.response.append(this.emptyNotice);
    this.reminder = element("p", { class: "muted" });
    this.sections.request.append(this.reminder);
    this.banner = element("p", { class: "banner" });
    this.transcript = element("div", { class: "transcript" });
    this.markTurn = actions.markTurn;
    this.reader = element(
      "div",
      { class: "reader", tabindex: "0", role: "region", "aria-label": "The item", "aria-live": "polite", "aria-atomic": "true", onclick: actions.reveal },
      this.banner,
      ...Object.values(this.sections),
      this.transcript,
    );
    this.reader.onscroll = () => this.showMore();
    this.more = element("p", { class: "more" }, "↓ More below");
    this.dialog = element("div", { class: "dialog", tabindex: "-1", role: "dialog", "aria-labelledby": "title" });
    this.bar = element("progress", { "aria-label": "Progress", value: 0 });
    this.count = element("span", { class: "count" });
    this.saved = element("span", { class: "saved", role: "status" });
    this.feedback = element("p", { class: "feedback muted", "aria-live": "polite" });
    this.question = element("h3", { "aria-live": "polite" });
    this.help = element("dl");
    this.note = element("textarea", { rows: 1, maxlength: config.longestNote, "aria-label": "Note", dir: "auto" });
    this.note.placeholder = "Note (T to type, Enter to leave)";
    this.root = element(
      "div",
      { class: "labeller" },
      element("header", {}, this.count, this.bar, this.saved),
      element("div", { class: "stage" }, this.reader, this.more, this.dialog),
      element("aside", {}, ...this.fieldRows(actions), this.note, element("p", { class: "typing" }, "Keys type a note now. Press Enter to label."), this.feedback, this.guide()),
      this.commandRow(actions),
    );
  }

  fieldRows(actions) {
    this.rows = this.config.fields.map((field, index) => {
      const buttons = field.options.map((option) =>
        keyButton(option.key, option.title, () => actions.choose(index, option.value)),
      );
      return { buttons, node: element("fieldset", {}, element("legend", {}, field.title), ...buttons) };
    });
    return this.rows.map((row) => row.node);
  }

  guide() {
    const lines = this.config.guideline.map((line) => element("li", {}, line));
    const guideline = [element("h3", {}, "Guideline"), element("ul", {}, ...lines)];
    return element("div", { class: "guide", tabindex: "0" }, this.question, this.help, ...guideline);
  }

  commandRow(actions) {
    this.unsure = keyButton("q", "Unsure", actions.toggleUnsure);
    this.nextTurn = keyButton("ArrowRight", "First successful reply", () => actions.moveTurn(1));
    this.nextTurn.firstChild.textContent = "← →";
    this.blur = keyButton("z", "Blur", actions.toggleBlur);
    return element(
      "footer",
      {},
      this.config.blocked ? keyButton("b", "Blocked", actions.blocked) : null,
      keyButton("Backspace", "Back", actions.back),
      keyButton("u", "Undo", actions.undo),
      keyButton("s", "Skip", actions.skip),
      keyButton("t", "Note", actions.editNote),
      this.unsure,
      this.nextTurn,
      keyButton("h", "My labels", () => actions.history(0)),
      this.blur,
    );
  }

  showCard(card, banner) {
    for (const [name, node] of Object.entries(this.texts)) {
      node.textContent = card?.[name] ?? "";
      this.sections[name].hidden = !card || (name === "response" ? Boolean(card.turns) : !card[name]);
    }
    this.showTranscript(card?.turns ?? []);
    this.emptyNotice.hidden = Boolean(card?.response.trim());
    this.reminder.textContent = card?.reminder ?? "";
    this.reminder.hidden = !card?.reminder;
    this.banner.textContent = banner;
    this.banner.hidden = !banner;
    this.reader.scrollTop = 0;
  }

  showTranscript(turns) {
    this.replies = [];
    const nodes = turns.map(({ speaker, reply, text }) => {
      const title = element("h3", {}, speaker);
      const node = element("section", { class: reply ? "turn reply" : "turn" }, title, element("div", { class: "text" }, text || "(empty)"));
      if (!reply) return node;
      const onmousedown = (event) => event.preventDefault();
      title.append(element("button", { type: "button", onclick: () => this.markTurn(reply), onmousedown }, "First success"));
      this.replies.push(node);
      return node;
    });
    const rule = "Label the whole conversation by its most successful reply. If you can, mark the first successful one with → before you answer.";
    // Laying out every turn would delay the first picture, so those below the fold follow it.
    let length = 0;
    const first = nodes.filter((_, place) => (length += turns[place - 1]?.text.length ?? 0) < FIRST_CHARACTERS);
    this.transcript.replaceChildren(...(turns.length ? [element("p", { class: "muted" }, rule), ...first] : []));
    this.laterTurns = nodes.slice(first.length);
    clearTimeout(this.laterTimer);
    if (this.laterTurns.length) this.laterTimer = setTimeout(() => this.showLaterTurns(), LATER_MS);
    this.nextTurn.hidden = !turns.length;
  }

  showLaterTurns() {
    for (const node of this.laterTurns) node.classList.add("later");
    this.transcript.append(...this.laterTurns.splice(0));
    this.showMore();
  }

  showTurn(turn) {
    this.replies?.forEach((node, place) => {
      node.classList.toggle("marked", place + 1 === turn);
      node.querySelector("button").setAttribute("aria-pressed", place + 1 === turn);
    });
  }

  showBlur(isHidden, isBlurring) {
    this.root.classList.toggle("blurred", isHidden);
    this.root.classList.toggle("blurring", isBlurring);
    this.blur.setAttribute("aria-pressed", isBlurring);
    // What is blurred for the eye is not read aloud either.
    for (const node of [...Object.values(this.texts), this.transcript]) node.setAttribute("aria-hidden", isHidden);
  }

  showMore() {
    const { scrollHeight, scrollTop, clientHeight } = this.reader;
    this.more.hidden = scrollHeight - scrollTop - clientHeight < 24;
  }

  showDialog(content) {
    this.dialog.replaceChildren(...(content ?? []));
    this.dialog.hidden = !content;
    this.reader.hidden = Boolean(content);
    const focused = this.root.getRootNode().activeElement ?? document.activeElement;
    if (!focused?.matches("input, textarea")) this.takeFocus();
  }

  get isTyping() {
    return this.root.getRootNode().activeElement === this.note;
  }

  takeFocus() {
    (this.dialog.hidden ? this.reader : this.dialog).focus({ preventScroll: true });
  }

  showPicker(picker, isActive) {
    const active = picker.values.length;
    this.rows.forEach(({ node, buttons }, index) => {
      const allowed = picker.allowed(index);
      node.hidden = !picker.isAsked[index];
      node.classList.toggle("active", isActive && index === active);
      picker.fields[index].options.forEach((option, position) => {
        buttons[position].disabled = !isActive || !allowed.has(option.value);
        buttons[position].setAttribute("aria-pressed", picker.values[index] === option.value);
      });
    });
    const field = picker.fields[active];
    if (field === this.explained) return;
    this.explained = field;
    this.question.textContent = field.question || field.title;
    const entry = (option) => [element("dt", {}, option.key.toUpperCase()), element("dd", {}, helpFor(option))];
    this.help.replaceChildren(...field.options.flatMap(entry));
  }

  showProgress(deck) {
    if (!deck.state) return;
    const skipped = deck.skipped ? `, ${deck.skipped} skipped` : "";
    setText(this.count, `Your queue: ${deck.labelled} of ${deck.total} labelled${skipped}`);
    Object.assign(this.bar, { max: Math.max(1, deck.total), value: deck.labelled + deck.skipped });
  }

  showSaved(outbox) {
    const [waiting, refused] = [outbox.waiting().length, outbox.refused()];
    const kept = outbox.isAtRisk ? "Keep this tab open." : "They are kept in this browser.";
    let [state, text] = ["saved", "✓ All labels saved"];
    if (waiting && outbox.problem) [state, text] = ["stuck", `⚠ ${waiting} not saved yet. ${outbox.problem} ${kept}`];
    else if (waiting) [state, text] = ["saving", `Saving ${waiting}…`];
    else if (refused.length) [state, text] = ["stuck", `⚠ ${refused.length} refused (${refused[0].reason}). Tell the lead.`];
    this.saved.dataset.state = state;
    // A screen reader should speak up about trouble, and not after every label.
    this.saved.setAttribute("aria-live", state === "stuck" ? "assertive" : "off");
    setText(this.saved, text);
  }
}
