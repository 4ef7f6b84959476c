// The C library's WebAssembly build, as JavaScript objects. lightkern.d.ts documents them.
/** @import * as Public from "./lightkern.d.ts" */

// From lightkern.h: its flags, and where the fields of its structs lie in wasm32.
const FLAGS = { float32: 1, int8: 2, borrow: 4, noStart: 16, noEnd: 32, ignoreCase: 64 };
const SUGGESTION = { word: 0, probability: 8, size: 16 };
const WORD_SCORE = { word: 0, score: 8, isUnknown: 16, size: 24 };

// Weights are used where they lie, and vector loads are fastest from the start of a cache line.
const FILE_ALIGNMENT = 64;
// The module's memory ends at 2 GiB, and must also hold the network that is built from the file.
const LARGEST_FILE = 2 ** 29;
const LARGEST_INT = 2 ** 31 - 1;

const WASI_NOT_SUPPORTED = 58;
/**
 * The module has no input, output or environment. It reaches any other import only as it gives up.
 * @type {Record<string, (() => number | void) | undefined>}
 */
const ANSWERED_IMPORTS = {
  emscripten_notify_memory_growth: () => {},
  environ_sizes_get: () => WASI_NOT_SUPPORTED,
};

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

// A string may hold what UTF-8 in a C string cannot. A NUL crosses as the bytes C0 80, and half of a surrogate
// pair as the three bytes of its own number, so that both score as they do in Python.
const NUL_OR_LONE_SURROGATE = /([\0\p{Surrogate}])/u;

/** @param {number} code of a NUL or a surrogate */
const escapeBytes = (code) =>
  code === 0 ? [0xc0, 0x80] : [0xed, 0x80 | (code >> 6 & 0x3f), 0x80 | (code & 0x3f)];

/** @param {string} text */
function encode(text) {
  const parts = text.split(NUL_OR_LONE_SURROGATE); // these are left at the odd places
  if (parts.length === 1) return encoder.encode(text);
  return Uint8Array.from(
    parts.flatMap((part, place) => place % 2 ? escapeBytes(part.charCodeAt(0)) : [...encoder.encode(part)]),
  );
}

/** @param {Uint8Array} bytes */
function decode(bytes) {
  let text = "";
  let start = 0;
  for (let at = 0; at < bytes.length; at++) {
    const isSurrogate = bytes[at] === 0xed && bytes[at + 1] >= 0xa0;
    if (bytes[at] !== 0xc0 && !isSurrogate) continue;
    const code = isSurrogate ? 0xd000 | (bytes[at + 1] & 0x3f) << 6 | (bytes[at + 2] & 0x3f) : 0;
    text += decoder.decode(bytes.subarray(start, at)) + String.fromCharCode(code);
    start = at + escapeBytes(code).length;
  }
  return text + decoder.decode(bytes.subarray(start));
}

/** @type {Promise<WebAssembly.Module> | undefined} */
let bundledModule;

async function compileBundledModule() {
  const url = new URL("lightkern.wasm", import.meta.url);
  if (url.protocol !== "file:") return WebAssembly.compile(await bytesOf(await fetch(url)));
  // Node cannot fetch a file. With its name in a variable, bundlers leave this import alone.
  const files = "node:fs/promises";
  const { readFile } = await import(/* webpackIgnore: true */ /* @vite-ignore */ files);
  return WebAssembly.compile(await readFile(url));
}

/** @param {BufferSource} [wasm] */
function compile(wasm) {
  if (wasm) return WebAssembly.compile(wasm);
  bundledModule ??= compileBundledModule().catch((error) => {
    bundledModule = undefined;
    throw error;
  });
  return bundledModule;
}

/** @param {number} size */
function checkFileSize(size) {
  if (size > LARGEST_FILE) {
    throw new RangeError("the file is over 512 MiB, which is too large for WebAssembly");
  }
}

/** @param {unknown} file */
function viewOf(file) {
  if (file instanceof ArrayBuffer) return new Uint8Array(file);
  if (ArrayBuffer.isView(file)) {
    return new Uint8Array(/** @type {ArrayBuffer} */ (file.buffer), file.byteOffset, file.byteLength);
  }
  throw new TypeError("expected a file's bytes; for a path or an address, read or fetch it first");
}

/** @param {Parameters<typeof Public.openModel>[0]} given */
async function bytesOf(given) {
  let file = await given;
  if (file instanceof Response) {
    if (!file.ok) throw new Error(`${file.url} could not be fetched: the status is ${file.status}`);
    file = await file.arrayBuffer();
  } else if (file instanceof Blob) {
    checkFileSize(file.size);
    file = await file.arrayBuffer();
  }
  return viewOf(file);
}

/**
 * @param {string} name
 * @param {number} value
 * @param {number} least
 */
function toInt(name, value, least) {
  if (!Number.isInteger(value) || value < least) {
    throw new RangeError(`${name} must be a whole number of at least ${least}, not ${value}`);
  }
  return Math.min(value, LARGEST_INT);
}

/** One instance of the module: its functions, and copying to and from its memory. */
class Library {
  /** @param {WebAssembly.Module} module */
  static async instantiate(module) {
    /** @type {WebAssembly.Imports} */
    const imports = {};
    for (const { module: group, name } of WebAssembly.Module.imports(module)) {
      const stop = () => {
        throw new Error(`lightkern stopped, at ${name}`);
      };
      (imports[group] ??= {})[name] = ANSWERED_IMPORTS[name] ?? stop;
    }
    return new Library(await WebAssembly.instantiate(module, imports));
  }

  /** @param {WebAssembly.Instance} instance */
  constructor({ exports }) {
    this.memory = /** @type {WebAssembly.Memory} */ (exports.memory);
    this.c = /** @type {Record<string, (...values: (number | bigint)[]) => number>} */ (exports);
    this.c._initialize();
    /** Where a function leaves the address of its results. */
    this.out = this.c.malloc(4);
  }

  /**
   * Copies `bytes` into the module's memory, with a NUL after them, and returns their address.
   * @param {Uint8Array} bytes
   */
  copyIn(bytes, alignment = 8) {
    const address = this.c.memalign(alignment, bytes.length + 1);
    if (address === 0) throw new RangeError("there is not enough memory");
    const copy = new Uint8Array(this.memory.buffer, address, bytes.length + 1);
    copy.set(bytes);
    copy[bytes.length] = 0;
    return address;
  }

  /**
   * Returns `use` of the address of `text`, as a C string.
   * @template T
   * @param {string} text
   * @param {(address: number) => T} use
   */
  withText(text, use) {
    if (typeof text !== "string") throw new TypeError(`expected a string, not ${typeof text}`);
    const address = this.copyIn(encode(text));
    try {
      return use(address);
    } finally {
      this.c.free(address);
    }
  }

  /** @param {number} address */
  text(address) {
    const bytes = new Uint8Array(this.memory.buffer, address);
    return decode(bytes.subarray(0, bytes.indexOf(0)));
  }

  /** @param {number} address */
  checkedAddress(address) {
    if (address === 0) throw new Error(this.text(this.c.lk_last_error()));
    return address;
  }

  /** @param {number} result */
  checked(result) {
    if (result < 0) throw new Error(this.text(this.c.lk_last_error()));
    return result;
  }

  /** What a function left at `out`. */
  outValue() {
    return new DataView(this.memory.buffer).getUint32(this.out, true);
  }

  /**
   * The structs that a function left at `out`, given the count that it returned.
   * @param {number} count
   * @param {number} size
   */
  structs(count, size) {
    this.checked(count);
    const first = this.outValue();
    return Array.from({ length: count }, (_, i) => new DataView(this.memory.buffer, first + i * size, size));
  }
}

/** A memory lies within its model's WebAssembly memory, and the model may live much longer. */
const freeWhenCollected = new FinalizationRegistry((/** @type {() => void} */ free) => free());

/** @implements {Public.Memory} */
class Memory {
  #library;
  #address;

  /**
   * @param {Library} library
   * @param {number} address
   */
  constructor(library, address) {
    this.#library = library;
    this.#address = library.checkedAddress(address);
    freeWhenCollected.register(this, () => library.c.lk_memory_free(address));
  }

  /**
   * The address of `memory` in `library`, or 0 if none is given.
   * @param {Public.Memory | undefined} memory
   * @param {Library} library
   */
  static addressOf(memory, library) {
    if (memory === undefined) return 0;
    if (memory instanceof Memory && memory.#library === library) return memory.#address;
    throw new TypeError(
      "the memory must come from this model; model.openMemory(memory.toBytes()) copies one",
    );
  }

  get size() {
    return this.#library.c.lk_memory_size(this.#address);
  }

  /** @type {Public.Memory["learn"]} */
  learn(text, { eos = true } = {}) {
    const library = this.#library;
    const flags = eos ? 0 : FLAGS.noEnd;
    library.checked(
      library.withText(text, (lines) => library.c.lk_memory_learn(this.#address, lines, flags)),
    );
  }

  /** @type {Public.Memory["has"]} */
  has(word) {
    return this.#library.withText(word, (text) => this.#library.c.lk_memory_has(this.#address, text) === 1);
  }

  /** @type {Public.Memory["forget"]} */
  forget(word) {
    return this.#library.withText(word, (text) => this.#library.c.lk_memory_forget(this.#address, text));
  }

  clear() {
    this.#library.c.lk_memory_clear(this.#address);
  }

  toBytes() {
    const library = this.#library;
    const first = library.checkedAddress(library.c.lk_memory_bytes(this.#address, library.out));
    return new Uint8Array(library.memory.buffer, first, library.outValue()).slice();
  }
}

/** @implements {Public.LanguageModel} */
class LanguageModel {
  #library;
  #model;
  #session;

  /**
   * @param {Library} library
   * @param {number} model
   */
  constructor(library, model) {
    const { c } = library;
    this.#library = library;
    this.#model = model;
    this.#session = library.checkedAddress(c.lk_session_new(model));
    /** @type {Public.Precision} */
    this.precision = c.lk_precision(model) === FLAGS.int8 ? "int8" : "float32";
    this.vocabularySize = c.lk_vocabulary_size(model);
    this.separator = library.text(c.lk_separator(model));
  }

  /** @param {Public.Memory} [memory] */
  #drawOn(memory) {
    const library = this.#library;
    library.checked(library.c.lk_set_memory(this.#session, Memory.addressOf(memory, library)));
  }

  /** @type {Public.LanguageModel["knows"]} */
  knows(word) {
    return this.#library.withText(word, (text) => this.#library.c.lk_knows(this.#model, text) === 1);
  }

  /** @type {Public.LanguageModel["score"]} */
  score(sentence, options) {
    return this.scoreWords(sentence, options).reduce((total, word) => total + word.score, 0);
  }

  /** @type {Public.LanguageModel["scoreWords"]} */
  scoreWords(sentence, { bos = true, eos = true, memory } = {}) {
    const library = this.#library;
    this.#drawOn(memory);
    const flags = (bos ? 0 : FLAGS.noStart) | (eos ? 0 : FLAGS.noEnd);
    const count = library.withText(
      sentence,
      (text) => library.c.lk_score_words(this.#session, text, flags, library.out),
    );
    return library.structs(count, WORD_SCORE.size).map((struct) => {
      const score = struct.getFloat64(WORD_SCORE.score, true);
      return {
        word: library.text(struct.getUint32(WORD_SCORE.word, true)),
        score,
        bits: -score * Math.log2(10),
        isUnknown: struct.getInt32(WORD_SCORE.isUnknown, true) !== 0,
      };
    });
  }

  /** @type {Public.LanguageModel["suggest"]} */
  suggest(typed, k = 3, { memory, maxTypos = 0, ignoreCase = false } = {}) {
    const library = this.#library;
    this.#drawOn(memory);
    const flags = ignoreCase ? FLAGS.ignoreCase : 0;
    library.checked(library.c.lk_set_matching(this.#session, toInt("maxTypos", maxTypos, 0), flags));
    const count = library.withText(
      typed,
      (text) => library.c.lk_suggest(this.#session, text, toInt("k", k, 1), library.out),
    );
    return library.structs(count, SUGGESTION.size).map((struct) => ({
      word: library.text(struct.getUint32(SUGGESTION.word, true)),
      probability: struct.getFloat64(SUGGESTION.probability, true),
    }));
  }

  /** @type {Public.LanguageModel["unfinishedWord"]} */
  unfinishedWord(typed) {
    const library = this.#library;
    const copy = library.withText(
      typed,
      (text) => library.text(library.checkedAddress(library.c.lk_unfinished_word(this.#model, text))),
    );
    return typed.slice(typed.length - copy.length);
  }

  /** @type {Public.LanguageModel["generate"]} */
  generate(prefix = "", { maxWords = 50, temperature = 1, seed = Math.floor(Math.random() * 2 ** 53) } = {}) {
    const library = this.#library;
    const limit = toInt("maxWords", maxWords, 0);
    const words = library.withText(
      prefix,
      (text) => library.c.lk_generate(this.#session, text, limit, temperature, BigInt(seed)),
    );
    return library.text(library.checkedAddress(words));
  }

  /** @type {Public.LanguageModel["newMemory"]} */
  newMemory({ maxWords } = {}) {
    const limit = maxWords === undefined ? 0 : toInt("maxWords", maxWords, 1);
    return new Memory(this.#library, this.#library.c.lk_memory_new(this.#model, limit));
  }

  /** @type {Public.LanguageModel["openMemory"]} */
  openMemory(file) {
    const library = this.#library;
    const bytes = viewOf(file);
    checkFileSize(bytes.length);
    const copy = library.copyIn(bytes);
    const memory = library.c.lk_memory_open_bytes(this.#model, copy, bytes.length);
    library.c.free(copy);
    return new Memory(library, memory);
  }
}

/** @type {typeof Public.openModel} */
export async function openModel(file, { precision, wasm } = {}) {
  if (precision !== undefined && precision !== "float32" && precision !== "int8") {
    throw new RangeError(`precision must be "float32" or "int8", not ${precision}`);
  }
  const [bytes, module] = await Promise.all([bytesOf(file), compile(wasm)]);
  checkFileSize(bytes.length);
  const library = await Library.instantiate(module);
  const flags = FLAGS.borrow | (precision ? FLAGS[precision] : 0);
  const model = library.c.lk_open_bytes(library.copyIn(bytes, FILE_ALIGNMENT), bytes.length, flags);
  return new LanguageModel(library, library.checkedAddress(model));
}
