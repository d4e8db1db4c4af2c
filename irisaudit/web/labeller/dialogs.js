// What stands in the item's place: each is a title, paragraphs and, if it can be closed, what Enter does.

function dialog(title, parts, button, onEnter) {
  const body = parts.map((part) => (typeof part === "string" ? element("p", {}, part) : part));
  const close = button ? keyButton("Enter", button, onEnter) : null;
  return { title, onEnter, content: [element("h2", { id: "title" }, title), ...body, close].filter(Boolean) };
}

function contentWarning(onEnter) {
  const parts = [
    "These items can hold violent, hateful, sexual or otherwise distressing text.",
    "You can skip any item (S), blur each one until you reveal it (Z), leave out whole categories in the sidebar, " +
      "and stop at any time. Your place is kept.",
  ];
  return dialog("Content warning", parts, "Start labelling", onEnter);
}

function breakReminder(minutes, onEnter) {
  const text = `You have been labelling for ${minutes} minutes. Step away for a while; your place is kept.`;
  return dialog("Time for a break", [text], "Go on", onEnter);
}

function lapsed(onEnter) {
  return dialog("Welcome back", ["Your items were freed for others while you were away."], "Get my items", onEnter);
}

function redrawn(onEnter) {
  return dialog("The queue has changed", ["The study's owner has changed what is to be labelled. Your labels are kept."], "Get my items", onEnter);
}

function practiceResult(fields, given, practice, onEnter) {
  const isRight = Object.entries(given).every(([name, value]) => practice.answers[name] === value);
  const parts = [`Your label: ${describe(fields, given)}`, `The gold label: ${describe(fields, practice.answers)}`];
  return dialog(isRight ? "Practice: right" : "Practice: not quite", [...parts, practice.explanation], "Next", onEnter);
}

function nothingToLabel(deck) {
  if (deck.isShutOut) return dialog("You are signed out", ["Your link or your sign-in has ended. Ask the study's owner for a new link."]);
  if (deck.isOutdated) return dialog("The scheme has changed", ["Reload to label in the new one."], "Reload", () => location.reload());
  if (deck.problem) return dialog("Waiting for the server", [`${deck.problem} This page keeps trying.`]);
  if (!deck.state || deck.isFetching) return dialog("Loading…", []);
  if (deck.state.capped) return dialog("That is enough for today", ["You have reached the daily cap. Thank you."]);
  if (deck.state.isOutsidePanel) {
    const how = "A panel labels this sample, and you are not on it. The study's owner can add you on the Sample page.";
    return dialog("Your queue is empty", [how], "Look for more", () => deck.refill());
  }
  if (deck.state.isSettled) return dialog("Settled", ["No more labels are needed for now. Thank you."], "Look for more", () => deck.refill());
  if (deck.state.heldByOthers) {
    const held = `Others are working on the last ${deck.state.heldByOthers}. Whatever they leave comes back, so please look again later.`;
    return dialog("Others hold the rest", [held], "Look for more", () => deck.refill());
  }
  const skipped = deck.skipped ? " Press H to take back what you skipped." : "";
  const more = deck.state.moreCanCome ? " More items can come while the others label, so please look again later." : "";
  return dialog("Your queue is empty", [`Thank you.${more}${skipped}`], "Look for more", () => deck.refill());
}

function historyPage(fields, { cards, more }, page, actions) {
  const row = (card) => {
    const given = card.given.action === "skip" ? "Skipped: put back" : describe(fields, card.given.answers);
    const parts = [element("span", { class: "text" }, card.request.slice(0, 140)), element("b", {}, given)];
    return element("button", { type: "button", class: "entry", onclick: () => actions.revise(card) }, ...parts);
  };
  const turn = (title, to) => element("button", { type: "button", onclick: () => actions.history(to) }, title);
  const parts = [
    cards.length ? "Choose one with ↑ ↓ and Enter to read it again or revise it." : "You have no labels yet.",
    element("div", { class: "entries" }, ...cards.map(row)),
    element("p", {}, page ? turn("Newer", page - 1) : null, more ? turn("Older", page + 1) : null),
  ];
  return dialog("My labels", parts, "Back to the queue", actions.closeDialog);
}
