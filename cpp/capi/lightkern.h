/* lightkern's language model, for C and anything that can call C. Its guide is docs/guides/devices.md.
 *
 * Text is UTF-8 and ends at a NUL. The bytes C0 80 stand for a NUL within it, and any other malformed byte
 * reads as U+FFFD. Scores are log10 probabilities, and equal Python's at the same precision.
 *
 * Errors. A call that fails returns NULL, NaN or -1, and lk_last_error() says why. No call lets an
 * exception out, prints anything or starts a thread.
 *
 * Threads. Any number of threads may share a model or a state. A session serves one thread at a time.
 * Threads may share a memory too, except while one of them changes it or asks for its bytes.
 *
 * Lifetimes. Each object keeps alive those that it uses, so they may be freed in any order. Freeing NULL
 * does nothing.
 *
 * Versions. A later release only adds to this header, so a program that was compiled against it goes on
 * working with a newer library. LK_INTERFACE_VERSION rises with each addition.
 */
#ifndef LIGHTKERN_H
#define LIGHTKERN_H

/* NOLINTBEGIN(modernize-use-using): this is C */

#include <stddef.h>
#include <stdint.h>

#define LK_INTERFACE_VERSION 1

#if defined(__GNUC__)
#define LK_API __attribute__((visibility("default")))
#else
#define LK_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lk_model lk_model;     /* a network, its words and its text rules; it never changes */
typedef struct lk_session lk_session; /* one thread's settings, work in progress and results */
typedef struct lk_state lk_state;     /* what a model remembers of a sentence so far; it never changes */
typedef struct lk_memory lk_memory;   /* one person's or one document's recent words, new ones included */

/* Flags, joined with |. Each function names those that it takes, and refuses others. 0 is the default. */
enum {
  LK_FLOAT32 = 1,     /* compute, or save, in 32-bit floats */
  LK_INT8 = 2,        /* compute, or save, in 8-bit integers */
  LK_BORROW = 4,      /* use the caller's bytes where they lie */
  LK_COMPACT = 8,     /* save in the compact format */
  LK_NO_START = 16,   /* the words do not start a sentence: Python's bos=False */
  LK_NO_END = 32,     /* the words do not end a sentence: Python's eos=False */
  LK_IGNORE_CASE = 64 /* typed letters match capitals and small letters alike */
};

/* ---- The library ---- */

/* The release, such as "0.1.0". */
LK_API const char* lk_version(void);

/* The LK_INTERFACE_VERSION that the library was built with. */
LK_API int lk_interface_version(void);

/* Why this thread's last failed call failed, or "" if none has. Valid until another fails. */
LK_API const char* lk_last_error(void);

/* ---- Models ---- */

/* Opens a model file of any format, and checks all of it. An int8 file computes in int8. The file is
 * mapped: while the model is open, it may be deleted or replaced by a rename, but not written over. */
LK_API lk_model* lk_open(const char* path);

/* The same, with LK_FLOAT32 or LK_INT8 to choose the arithmetic. */
LK_API lk_model* lk_open_with(const char* path, unsigned flags);

/* The same for a file's bytes, which are copied. With LK_BORROW they are not, and must stay unchanged
 * until the model, and all that was made from it, is freed. */
LK_API lk_model* lk_open_bytes(const void* bytes, size_t size, unsigned flags);

/* Writes a file that Python also opens, and returns 0. Whatever happens, `path` is the old file or the
 * new. Flags: LK_COMPACT, and LK_FLOAT32 or LK_INT8; by default, the precision that the model computes in. */
LK_API int lk_save(const lk_model* model, const char* path, unsigned flags);

LK_API void lk_close(lk_model* model);

/* LK_FLOAT32 or LK_INT8. */
LK_API int lk_precision(const lk_model* model);

/* The number of words, with </s> and <unk>. */
LK_API int lk_vocabulary_size(const lk_model* model);

/* 1 if the model knows `word`, else 0. As in KenLM, <unk> itself is not known. */
LK_API int lk_knows(const lk_model* model, const char* word);

/* What to write between two words: " ", or "" for a model of characters. */
LK_API const char* lk_separator(const lk_model* model);

/* The score of a sentence with its end, as Python's `score`. */
LK_API double lk_score(const lk_model* model, const char* sentence);

/* ---- Sessions ----
 *
 * The arrays and strings that a session hands out are its own, and valid until its next call. */

LK_API lk_session* lk_session_new(const lk_model* model);
LK_API void lk_session_free(lk_session* session);

/* From now on, an unknown word scores `penalty` lower than <unk> does. Until then the model decides, as
 * with Python's unknown_penalty="auto". Returns 0. */
LK_API int lk_set_unknown_penalty(lk_session* session, double penalty);

/* Writes the score of each sentence to `scores`, and returns 0. It is faster than one at a time.
 * Flags: LK_NO_START, LK_NO_END. */
LK_API int lk_score_batch(lk_session* session, const char* const* sentences, size_t n_sentences,
                          unsigned flags, double* scores);

typedef struct lk_word_score {
  const char* word; /* as the model spells it; a sentence's end is "</s>" */
  double score;     /* its surprise in bits is -score / log10(2) */
  int is_unknown;
} lk_word_score;

/* Points `*words` at each word of a sentence with its score, and returns their number.
 * Flags: LK_NO_START, LK_NO_END. */
LK_API int lk_score_words(lk_session* session, const char* sentence, unsigned flags,
                          const lk_word_score** words);

/* Samples up to `max_words` words that follow `prefix`, in proportion to probability ^ (1 / temperature).
 * A temperature of 0 takes the likeliest. <unk> is never drawn. */
LK_API const char* lk_generate(lk_session* session, const char* prefix, int max_words, double temperature,
                               uint64_t seed);

/* ---- Keyboards ---- */

typedef struct lk_suggestion {
  const char* word;
  double probability; /* among all the model's words */
} lk_suggestion;

/* Points `*suggestions` at the k likeliest words, best first, and returns their number, which may be lower.
 * `typed` is the text before the cursor, of which the last line counts. If it ends within a word, the
 * suggestions complete that word. Call it at each key: the session redoes only what has changed. */
LK_API int lk_suggest(lk_session* session, const char* typed, int k, const lk_suggestion** suggestions);

/* From now on, a suggestion may start with up to `max_typos` (0 to 2) slips from what was typed: a letter
 * that is wrong, missing, extra or swapped with the next. Each divides its probability by 1,000.
 * Returns 0. Flags: LK_IGNORE_CASE. */
LK_API int lk_set_matching(lk_session* session, int max_typos, unsigned flags);

/* The end of `typed` that a chosen suggestion replaces, as a pointer into it. Between words it is "". */
LK_API const char* lk_unfinished_word(const lk_model* model, const char* typed);

/* ---- One word at a time, for beam searches ---- */

/* The state before a sentence's first word; with LK_NO_START, in the middle of one. */
LK_API lk_state* lk_state_new(const lk_model* model, unsigned flags);
LK_API void lk_state_free(lk_state* state);

/* The score of `word` after `state`. Unless `next` is NULL, `*next` becomes a new state, or NULL on
 * failure. Over a sentence's words and then "</s>", the scores sum to its score. Calls in a row with one
 * state share most of their work. */
LK_API double lk_advance(lk_session* session, const lk_state* state, const char* word, lk_state** next);

/* As lk_suggest, for the words after `state` that start with `letters`, which may be "". */
LK_API int lk_predict_next(lk_session* session, const lk_state* state, const char* letters, int k,
                           const lk_suggestion** suggestions);

/* ---- A memory of recent words ----
 *
 * It learns at once, new words too, and leaves the model as it is. Python's Memory opens the same files. */

/* An empty memory, which holds the last `max_words` words and end marks that it learns; 0 means 50,000. */
LK_API lk_memory* lk_memory_new(const lk_model* model, size_t max_words);

/* A memory from its file, which suits any model that has the same tokenizer. No byte is used afterwards. */
LK_API lk_memory* lk_memory_open(const lk_model* model, const char* path);
LK_API lk_memory* lk_memory_open_bytes(const lk_model* model, const void* bytes, size_t size);

LK_API void lk_memory_free(lk_memory* memory);

/* Returns 0. Whatever happens, `path` is the old file or the new. */
LK_API int lk_memory_save(const lk_memory* memory, const char* path);

/* The `*size` bytes of that file. They are valid until this is next called, or the memory is freed. */
LK_API const void* lk_memory_bytes(lk_memory* memory, size_t* size);

/* Learns `text`, which has a sentence on each line, and returns 0. With LK_NO_END its last sentence goes
 * on in the next call, so that a keyboard can pass each word as it is finished. */
LK_API int lk_memory_learn(lk_memory* memory, const char* text, unsigned flags);

/* Removes `word`, and returns how many times it was held. */
LK_API int lk_memory_forget(lk_memory* memory, const char* word);

/* Removes all words, and returns 0. */
LK_API int lk_memory_clear(lk_memory* memory);

/* 1 if it holds `word`, else 0. */
LK_API int lk_memory_has(const lk_memory* memory, const char* word);

/* How many words and end marks it holds, repeats included. */
LK_API int lk_memory_size(const lk_memory* memory);

/* From now on, the session's scores and suggestions draw on `memory`, as it is at each call. NULL ends
 * that. A session never changes a memory, and lk_generate does not use it. Returns 0. */
LK_API int lk_set_memory(lk_session* session, const lk_memory* memory);

/* ---- Fine-tuning the network ---- */

/* Start from LK_TUNING_INIT, which leaves every choice to the library, and set the fields that you want. */
typedef struct lk_tuning {
  size_t size;          /* of this struct, so that later versions may add fields */
  int epochs;           /* 0 is Python's "auto" */
  double learning_rate; /* 0 is Python's "auto" */
  uint64_t seed;
  /* Unless NULL, called between steps with the share that is done. Return other than 0 to cancel. */
  int (*progress)(double done, void* context);
  void* context;
} lk_tuning;

#define LK_TUNING_INIT {sizeof(lk_tuning), 0, 0.0, 0, NULL, NULL}

/* A new model: `model` trained on `text`, which has a sentence on each line. It has the same words and
 * precision. `model` is unchanged, and other threads may use it meanwhile. `tuning` may be NULL. */
LK_API lk_model* lk_fine_tune(const lk_model* model, const char* text, const lk_tuning* tuning);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-use-using) */

#endif /* LIGHTKERN_H */
