// The keyboard page. Typed text, a model's words and a file's name only ever become textContent.
/** @import { LanguageModel, Memory, WordScore } from "./lightkern.d.ts" */
import { openModel } from "./lightkern.js";

// A word with this much surprise, a chance of one in a million, gets the deepest colour.
const DEEPEST_BITS = 20;

const text = /** @type {HTMLTextAreaElement} */ (document.getElementById("text"));
const chooser = /** @type {HTMLInputElement} */ (document.getElementById("file"));
const surprises = /** @type {HTMLElement} */ (document.getElementById("surprises"));
const description = /** @type {HTMLElement} */ (document.getElementById("model"));
const problem = /** @type {HTMLElement} */ (document.getElementById("problem"));
const learned = /** @type {HTMLElement} */ (document.getElementById("learned"));
const forget = /** @type {HTMLButtonElement} */ (document.getElementById("forget"));
const buttons = [
  .../** @type {HTMLElement} */ (document.getElementById("suggestions")).querySelectorAll("button"),
];

/** @type {LanguageModel | undefined} */
let model;
/** @type {Memory | undefined} */
let memory;
/** The finished words before the cursor, as they were before the edit that is under way. */
let finishedBeforeEdit = "";
/** The lines whose surprises are shown, as typed. Only one that changes is scored again. @type {string[]} */
let shownLines = [];
/** The file that was asked for last. A slower, earlier one must not replace it. @type {unknown} */
let wantedFile;

const beforeCursor = () => text.value.slice(0, text.selectionStart);

/** A model of characters has the space as a word. @param {string} word */
const visible = (word) => word === " " ? "␣" : word;

/** @param {number} probability */
const percent = (probability) => probability < 0.001 ? "under 0.1%" : `${(100 * probability).toFixed(1)}%`;

function showSuggestions() {
  const matching = { memory, maxTypos: 1, ignoreCase: true };
  const suggestions = model?.suggest(beforeCursor(), buttons.length, matching) ?? [];
  buttons.forEach((button, place) => {
    const suggestion = suggestions[place];
    button.disabled = !suggestion;
    button.value = suggestion?.word ?? "";
    button.children[0].textContent = visible(button.value);
    button.children[1].textContent = suggestion ? percent(suggestion.probability) : "";
  });
}

/**
 * @param {WordScore} scored
 * @param {boolean} isBeingTyped
 */
function wordElement({ word, bits, isUnknown }, isBeingTyped) {
  const element = document.createElement("span");
  const spelling = element.appendChild(document.createElement("bdi"));
  const surprise = element.appendChild(document.createElement("small"));
  // The start of a word is no surprise yet.
  const isUnfinished = isUnknown && isBeingTyped;
  spelling.textContent = word === "</s>" ? "¶" : visible(word);
  surprise.textContent = isUnfinished ? "…" : bits.toFixed(1);
  element.className = isUnfinished ? "word unfinished" : isUnknown ? "word unknown" : "word";
  element.style.setProperty("--surprise", String(Math.min(bits / DEEPEST_BITS, 1)));
  return element;
}

/**
 * @param {LanguageModel} model
 * @param {string} line
 */
function lineElement(model, line) {
  const words = model.scoreWords(line, { eos: false });
  const endsInWord = model.unfinishedWord(line) !== "";
  const element = document.createElement("div");
  element.className = "line";
  // dir="auto" passes over <bdi>, so the line's first letter is looked at here.
  element.dir = /^\P{L}*[\p{sc=Arab}\p{sc=Hebr}\p{sc=Syrc}\p{sc=Thaa}\p{sc=Nkoo}]/u.test(line)
    ? "rtl"
    : "ltr";
  element.append(...words.map((word, place) => wordElement(word, endsInWord && place === words.length - 1)));
  return element;
}

function showSurprises() {
  if (!model) return;
  const lines = text.value.split(/(?<=\n)/);
  for (const [number, line] of lines.entries()) {
    if (line === shownLines[number]) continue;
    const shown = surprises.children[number];
    if (shown) shown.replaceWith(lineElement(model, line));
    else surprises.append(lineElement(model, line));
  }
  while (surprises.children.length > lines.length) surprises.lastElementChild?.remove();
  shownLines = lines;
}

function showMemory() {
  const size = memory?.size ?? 0;
  learned.textContent = size === 0
    ? "Nothing is learned yet."
    : `Words and line ends held: ${size.toLocaleString("en")}`;
  forget.disabled = size === 0;
}

function show() {
  showSuggestions();
  showSurprises();
  showMemory();
}

function finishedText() {
  const typed = beforeCursor();
  return typed.slice(0, typed.length - (model?.unfinishedWord(typed).length ?? 0));
}

function beginEdit() {
  finishedBeforeEdit = finishedText();
}

/** Learns the words that an edit has finished. As on a phone, deleting a word does not unlearn it. */
function learnFromEdit() {
  const finished = finishedText();
  const added = finished.startsWith(finishedBeforeEdit) ? finished.slice(finishedBeforeEdit.length) : "";
  // Words at the start of the text do not go on with a sentence that was deleted.
  if (added !== "") memory?.learn(finishedBeforeEdit === "" ? `\n${added}` : added, { eos: false });
  finishedBeforeEdit = finished;
}

/**
 * Whether `word` is a mark that is written with no space before it, and that the model splits off again.
 * @param {LanguageModel} model
 * @param {string} word
 */
function closesUp(model, word) {
  return /^[\p{Term}\p{Pe}\p{Pf}…]+$/u.test(word) && model.scoreWords(`a${word}`, { eos: false }).length > 1;
}

/**
 * `word`, with the capitals that were typed at its start, as the model may know only small letters.
 * @param {string} word
 * @param {string} letters
 */
function withTypedCapitals(word, letters) {
  const typed = [...letters];
  return Array.from(word, (letter, place) => typed[place]?.toLowerCase() === letter ? typed[place] : letter)
    .join("");
}

/** @param {string} word */
function accept(word) {
  if (!model) return;
  const typed = beforeCursor();
  const letters = model.unfinishedWord(typed);
  const completed = withTypedCapitals(word, letters);
  let before = typed.slice(0, typed.length - letters.length);
  if (closesUp(model, word)) before = before.replace(/ $/, "");
  else if (letters === "" && /\S$/.test(before)) before += model.separator;
  text.setRangeText(before + completed + model.separator, 0, text.selectionEnd, "end");
  finishedBeforeEdit = before;
  learnFromEdit();
  text.focus();
  show();
}

/**
 * @param {string} name
 * @param {File | Promise<Response>} file
 */
async function load(name, file) {
  wantedFile = file;
  try {
    const opened = await openModel(file);
    if (wantedFile !== file) return;
    model = opened;
    memory = opened.newMemory();
    description.textContent = `${name}: ${
      model.vocabularySize.toLocaleString("en")
    } words, in ${model.precision}.`;
    problem.textContent = "";
    text.disabled = false;
    shownLines = [];
    show();
  } catch (error) {
    if (wantedFile !== file) return;
    if (!model) description.textContent = "No model is open.";
    problem.textContent = `${name} was not opened: ${error instanceof Error ? error.message : error}`;
  }
}

/** @param {FileList | null | undefined} files */
function loadFirst(files) {
  if (files?.length) load(files[0].name, files[0]);
}

// While an input method composes, its letters are not yet the text.
text.addEventListener("compositionstart", beginEdit);
text.addEventListener("beforeinput", (event) => {
  if (!event.isComposing) beginEdit();
});
text.addEventListener("input", (event) => {
  if (!(/** @type {InputEvent} */ (event).isComposing)) learnFromEdit();
  show();
});
text.addEventListener("compositionend", () => {
  learnFromEdit();
  show();
});
forget.addEventListener("click", () => {
  memory?.clear();
  show();
});
document.addEventListener("selectionchange", showSuggestions);
for (const button of buttons) {
  button.addEventListener("click", () => accept(button.value));
  // Keeping the focus in the text keeps a phone's keyboard up.
  button.addEventListener("mousedown", (event) => event.preventDefault());
}

chooser.addEventListener("change", () => {
  loadFirst(chooser.files);
  chooser.value = ""; // so that the same file may be chosen again, once it is retrained
});
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  document.body.classList.remove("dragging");
  if (event.dataTransfer?.files.length) event.preventDefault();
  loadFirst(event.dataTransfer?.files);
});

load("model.lk", fetch("model.lk"));
