// Makes each of Streamlit's buttons act once, and on what the screen shows.
//
// Typed text reaches the server only when its field is left, and a button keeps the values of the run that drew it.
// So a click that comes before the run for the last edit has ended is held, and given to the button of that run.

const BUTTONS = "[data-testid=stButton] button, [data-testid=stDownloadButton] button, [data-testid=stFormSubmitButton] button";
const FIELDS = "[data-testid=stTextInput] input, [data-testid=stNumberInput] input, [data-testid=stTextArea] textarea";
const CHOICES = "[role=option], input[type=checkbox], input[type=radio], [data-testid=stNumberInput] button";
const NO_RUN_MS = 2000; // some edits start no run of the whole page, such as choosing what was chosen
const POLL_MS = 60;

let edit = null; // the last one that the page may not show yet
let typed = null; // the field with the focus, and its value before the typing
let isHolding = false;

const runNumber = () => document.querySelector("[data-run]")?.dataset.run;
const isIdle = () => document.querySelector("[data-testid=stApp]").dataset.testScriptState === "notRunning";
const isInForm = (node) => Boolean(node.closest("[data-testid=stForm]"));
const isShown = () => !edit || (isIdle() && (runNumber() !== edit.run || Date.now() - edit.at > NO_RUN_MS));

function noteEdit(node) {
  if (!isInForm(node)) edit = { node, run: runNumber(), at: Date.now() };
}

function noteTyping() {
  if (!typed || typed.node.value === typed.before) return;
  typed.before = typed.node.value;
  noteEdit(typed.node);
}

// A run replaces a button whose label it changes, so one with a key is found again by that.
function finder(button) {
  const key = [...button.closest("[data-testid=stElementContainer]").classList].find((name) => name.startsWith("st-key-"));
  const alike = () => [...document.querySelectorAll(BUTTONS)].find((one) => one.textContent === button.textContent);
  return () => (button.isConnected ? button : key ? document.querySelector(`.${CSS.escape(key)} button`) : alike());
}

async function clickOnceShown(find) {
  isHolding = true;
  for (let calm = 0; calm !== 2; calm = isShown() ? calm + 1 : 0) await new Promise((done) => setTimeout(done, POLL_MS));
  // Streamlit keeps the earlier number in place of one that is out of range.
  const { rangeOverflow, rangeUnderflow } = edit.node.validity ?? {};
  if (!rangeOverflow && !rangeUnderflow) {
    edit = null;
    find()?.click();
  }
  isHolding = false;
}

function onClick(event) {
  const button = event.target.closest?.(BUTTONS);
  if (event.target.closest?.(CHOICES)) noteEdit(event.target);
  if (!button) return;
  if (typed?.node === document.activeElement && !isInForm(button)) typed.node.blur();
  const isRepeat = event.detail > 1 || (isHolding && event.isTrusted);
  const isInvalid = edit?.node.validity?.rangeOverflow || edit?.node.validity?.rangeUnderflow;
  if (!isRepeat && (isInForm(button) || (isShown() && !isInvalid))) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  if (!isRepeat) clickOnceShown(finder(button));
}

addEventListener("focusin", ({ target }) => (typed = target.matches?.(FIELDS) ? { node: target, before: target.value } : null), true);
addEventListener("focusout", noteTyping, true);
addEventListener("keydown", ({ key, target }) => key === "Enter" && target.matches?.("input") && noteTyping(), true);
addEventListener("click", onClick, true);
