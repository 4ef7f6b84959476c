/** lightkern's language model, for browsers and Node. Scores are log10 probabilities, as in Python. */

export type Precision = "float32" | "int8";
export type ModelFile = ArrayBuffer | ArrayBufferView | Blob | Response;

export interface OpenOptions {
  /** The arithmetic. By default, an int8 file computes in int8. */
  precision?: Precision;
  /** The bytes of `lightkern.wasm`, if that file does not lie beside this module. */
  wasm?: BufferSource;
}

export interface ScoreOptions {
  /** Whether the words start a sentence. The default is true. */
  bos?: boolean;
  /** Whether the words end a sentence. The default is true. */
  eos?: boolean;
  /** A memory of this model, to mix with it. Scoring does not change it. */
  memory?: Memory;
}

export interface SuggestOptions {
  /** A memory of this model, whose words and phrases are then suggested too. */
  memory?: Memory;
  /** How many typed letters may be wrong, missing, extra or swapped: 0, the default, to 2. */
  maxTypos?: number;
  /** Whether typed letters match capitals and small letters alike. The default is false. */
  ignoreCase?: boolean;
}

/** One person's or one document's recent words, new ones included. It leaves the model as it is. */
export interface Memory {
  /** How many words and end marks it holds, repeats included. */
  readonly size: number;

  /**
   * Learns `text`, which has a sentence on each line. With `eos: false` its last sentence goes on in the next
   * call, so that a keyboard can pass each word as it is finished.
   */
  learn(text: string, options?: { eos?: boolean }): void;
  has(word: string): boolean;
  /** Removes `word`, and returns how many times it was held. */
  forget(word: string): number;
  clear(): void;
  /** Its file, for `openMemory` or for Python's `Memory.load`. */
  toBytes(): Uint8Array;
}

export interface WordScore {
  /** As the model spells it. A sentence's end is `</s>`. */
  word: string;
  score: number;
  /** The surprise: minus the base-2 logarithm of the word's probability. */
  bits: number;
  isUnknown: boolean;
}

export interface Suggestion {
  word: string;
  /** Among all the model's words. */
  probability: number;
}

export interface GenerateOptions {
  /** The default is 50. */
  maxWords?: number;
  /** The default is 1; 0 takes the likeliest word. */
  temperature?: number;
  /** A whole number. By default, each call draws its own. */
  seed?: number;
}

/** A model has its own WebAssembly memory, which is freed with it. There is nothing to close. */
export interface LanguageModel {
  readonly precision: Precision;
  /** The number of words, with `</s>` and `<unk>`. */
  readonly vocabularySize: number;
  /** What to write between two words: a space, or nothing for a model of characters. */
  readonly separator: string;

  /** Whether `word` is in the vocabulary. */
  knows(word: string): boolean;
  /** The score of a sentence. */
  score(sentence: string, options?: ScoreOptions): number;
  /** Each word of a sentence, with its score. */
  scoreWords(sentence: string, options?: ScoreOptions): WordScore[];
  /**
   * The `k` likeliest words, best first; the default is 3. `typed` is the text before the cursor, of which the
   * last line counts. If it ends within a word, the suggestions complete that word. Call it at each key.
   */
  suggest(typed: string, k?: number, options?: SuggestOptions): Suggestion[];
  /** The end of `typed` that a chosen suggestion replaces. Between words it is empty. */
  unfinishedWord(typed: string): string;
  /** Samples the words that follow `prefix`, up to the sentence's end. */
  generate(prefix?: string, options?: GenerateOptions): string;
  /** An empty memory, which holds the last `maxWords` words and end marks that it learns; the default is 50,000. */
  newMemory(options?: { maxWords?: number }): Memory;
  /** A memory from its file. A damaged one is refused with an `Error` that says why. */
  openMemory(file: ArrayBuffer | ArrayBufferView): Memory;
}

/**
 * Opens a model file, given as its bytes, a `File` or the response of a `fetch`. It is checked whole, and a
 * damaged one is rejected with an `Error` that says why.
 */
export function openModel(
  file: ModelFile | Promise<ModelFile>,
  options?: OpenOptions,
): Promise<LanguageModel>;
