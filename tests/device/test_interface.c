/* Every function of version 1 of the C interface, as a program calls it. That such a program keeps working
 * is a promise: add to this file, and change nothing that it expects.
 *
 *   test_interface MODEL OUTPUT, with the "punctuation" model of conftest.py
 */
#include <lightkern.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect((condition), #condition, __LINE__)
#define EXPECT_ERROR(failed, cause) EXPECT((failed) && strstr(lk_last_error(), (cause)) != NULL)

static const char* const sentence = "The cat sat on the zebra.";

static void expect(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\nthe last error: %s\n", line, condition, lk_last_error());
  exit(1);
}

static int same(const char* a, const char* b) { return a != NULL && strcmp(a, b) == 0; }
static int near(double a, double b) { return fabs(a - b) < 1e-4; }

static void test_what_compiled_programs_rely_on(void) {
  EXPECT(lk_interface_version() >= 1 && strchr(lk_version(), '.') != NULL && same(lk_last_error(), ""));
  EXPECT(LK_FLOAT32 == 1 && LK_INT8 == 2 && LK_BORROW == 4 && LK_COMPACT == 8);
  EXPECT(LK_NO_START == 16 && LK_NO_END == 32 && LK_IGNORE_CASE == 64);
  EXPECT(offsetof(lk_suggestion, probability) == 8 && sizeof(lk_suggestion) == 16);
  EXPECT(offsetof(lk_word_score, is_unknown) == 16 && sizeof(lk_word_score) == 24);
}

static void test_a_model(const lk_model* model) {
  EXPECT(lk_precision(model) == LK_INT8 && lk_vocabulary_size(model) > 10 && same(lk_separator(model), " "));
  EXPECT(lk_knows(model, "CAT") == 1 && lk_knows(model, "zebra") == 0 && lk_knows(model, "<unk>") == 0);
  EXPECT(lk_score(model, "the cat sat") > lk_score(model, "sat cat the"));
  EXPECT(near(lk_score(model, "the \xff cat"), lk_score(model, "the \xef\xbf\xbd cat")));
}

static void test_opening_from_memory(const char* path, double score) {
  enum { kRoom = 1 << 20 };
  char* buffer = malloc(kRoom);
  FILE* file = fopen(path, "rb");
  EXPECT(buffer != NULL && file != NULL);
  char* bytes = buffer + 1; /* which are not aligned */
  const size_t size = fread(bytes, 1, kRoom - 1, file);
  fclose(file);

  lk_model* borrowing = lk_open_bytes(bytes, size, LK_BORROW);
  EXPECT(lk_score(borrowing, sentence) == score);
  lk_close(borrowing);
  lk_model* copy = lk_open_bytes(bytes, size, 0);
  EXPECT_ERROR(!lk_open_bytes(bytes, size - 1, 0), "cut short");
  EXPECT_ERROR(!lk_open_bytes(bytes, 0, 0), "not a lightkern model");
  free(buffer);
  EXPECT(lk_score(copy, sentence) == score);
  lk_close(copy);
}

static void test_scores_agree(const lk_model* model, lk_session* session) {
  const double score = lk_score(model, sentence);
  const lk_word_score* words = NULL;
  EXPECT(lk_score_words(session, sentence, LK_NO_END, &words) == 7);
  EXPECT(lk_score_words(session, sentence, 0, &words) == 8);
  EXPECT(same(words[0].word, "the") && same(words[7].word, "</s>") && words[5].is_unknown &&
         !words[4].is_unknown);

  lk_session* stepper = lk_session_new(model);
  lk_state* state = lk_state_new(model, 0);
  double total = 0;
  for (int i = 0; i < 8; ++i) {
    lk_state* next = NULL;
    EXPECT(lk_advance(stepper, state, "dog", NULL) < 0);
    EXPECT(near(lk_advance(stepper, state, words[i].word, &next), words[i].score));
    total += words[i].score;
    lk_state_free(state);
    state = next;
  }
  EXPECT(near(total, score));
  lk_state_free(state);

  state = lk_state_new(model, LK_NO_START);
  EXPECT(lk_score_words(session, "the", LK_NO_START | LK_NO_END, &words) == 1);
  EXPECT(near(lk_advance(stepper, state, "the", NULL), words[0].score));
  lk_state_free(state);

  double unpenalised = 0, penalised = 0;
  EXPECT(lk_set_unknown_penalty(stepper, 0) == 0 &&
         lk_score_batch(stepper, &sentence, 1, 0, &unpenalised) == 0);
  EXPECT(lk_set_unknown_penalty(stepper, 2) == 0 &&
         lk_score_batch(stepper, &sentence, 1, 0, &penalised) == 0);
  EXPECT(near(unpenalised - penalised, 2));
  lk_session_free(stepper);
}

static void test_a_batch_of_several_parts(const lk_model* model, lk_session* session) {
  enum { kCount = 5000 };
  static const char* sentences[kCount];
  static double scores[kCount];
  for (int i = 0; i < kCount; ++i) sentences[i] = i % 3 == 0 ? "" : sentence;
  EXPECT(lk_score_batch(session, sentences, kCount, 0, scores) == 0);
  const double of_blank = lk_score(model, ""), of_sentence = lk_score(model, sentence);
  for (int i = 0; i < kCount; ++i) EXPECT(near(scores[i], i % 3 == 0 ? of_blank : of_sentence));
  EXPECT(lk_score_batch(session, NULL, 0, 0, NULL) == 0);
}

static void test_suggestions(const lk_model* model, lk_session* session) {
  const lk_suggestion* found = NULL;
  EXPECT(lk_suggest(session, "A line.\nThe cat sat ", 3, &found) == 3);
  EXPECT(same(found[0].word, "on") && found[0].probability > found[1].probability);
  EXPECT(lk_suggest(session, "zebr", 3, &found) == 0);
  EXPECT(lk_suggest(session, "Do", 1 << 30, &found) >= 1 && same(found[0].word, "dog"));
  const double probability = found[0].probability;

  lk_state* start = lk_state_new(model, 0);
  EXPECT(lk_predict_next(session, start, "do", 1, &found) == 1 && near(found[0].probability, probability));
  lk_state_free(start);

  const char* typed = "a (ca";
  EXPECT(lk_unfinished_word(model, typed) == typed + 3 && same(lk_unfinished_word(model, "cat\n"), ""));
  EXPECT(same(lk_generate(session, "The cat sat", 2, 0, 0), "on the"));
}

static void test_typos(const lk_model* model) {
  lk_session* session = lk_session_new(model);
  const lk_suggestion* found = NULL;
  EXPECT(lk_suggest(session, "The cat sat on the mat", 1, &found) == 1);
  const double probability = found[0].probability;
  EXPECT(lk_suggest(session, "The cat sat on the mta", 1, &found) == 0);
  EXPECT(lk_set_matching(session, 1, LK_IGNORE_CASE) == 0);
  EXPECT(lk_suggest(session, "The cat sat on the mta", 1, &found) == 1 && same(found[0].word, "mat"));
  EXPECT(near(1000 * found[0].probability, probability));
  EXPECT_ERROR(lk_set_matching(session, 3, 0) == -1, "max_typos");
  lk_session_free(session);
}

static void test_a_memory(const lk_model* model, const char* output) {
  const char* greeting = "the cat saw zoryana";
  const lk_suggestion* found = NULL;
  double score = 0;
  lk_session* session = lk_session_new(model);
  lk_memory* memory = lk_memory_new(model, 0);
  EXPECT(lk_set_memory(session, memory) == 0 && lk_suggest(session, "the cat saw zory", 3, &found) == 0);
  EXPECT(lk_memory_learn(memory, "The cat saw", LK_NO_END) == 0 &&
         lk_memory_learn(memory, "Zoryana", 0) == 0);
  EXPECT(lk_memory_size(memory) == 5 && lk_memory_has(memory, "zoryana") == 1);
  EXPECT(lk_suggest(session, "the cat saw zory", 3, &found) == 1 && same(found[0].word, "zoryana"));
  EXPECT(lk_score_batch(session, &greeting, 1, 0, &score) == 0 && score > lk_score(model, greeting) + 1);

  /* Words that are scored one at a time see the memory as it is now. */
  lk_state* start = lk_state_new(model, 0);
  const double remembered = lk_advance(session, start, "zoryana", NULL);
  EXPECT(lk_predict_next(session, start, "zory", 3, &found) == 1 &&
         near(log10(found[0].probability), remembered));

  size_t size = 0;
  const void* bytes = lk_memory_bytes(memory, &size);
  EXPECT_ERROR(!lk_memory_open_bytes(model, bytes, size - 1), "cut short");
  lk_memory* copy = lk_memory_open_bytes(model, bytes, size);
  EXPECT(lk_memory_forget(memory, "Zoryana") == 1 && lk_memory_has(memory, "zoryana") == 0);
  EXPECT(lk_advance(session, start, "zoryana", NULL) < remembered - 1);
  EXPECT(lk_memory_clear(memory) == 0 && lk_memory_size(memory) == 0);
  lk_memory_free(memory);

  EXPECT(lk_memory_save(copy, output) == 0);
  lk_memory_free(copy);
  memory = lk_memory_open(model, output);
  EXPECT(lk_set_memory(session, memory) == 0);
  lk_memory_free(memory); /* the session keeps it alive */
  EXPECT(near(lk_advance(session, start, "zoryana", NULL), remembered));
  EXPECT(lk_set_memory(session, NULL) == 0 && lk_suggest(session, "the cat saw zory", 3, &found) == 0);

  EXPECT_ERROR(!lk_open(output), "memory");
  EXPECT_ERROR(!lk_memory_open(model, "absent.memory"), "absent.memory");
  EXPECT_ERROR(!lk_memory_new(model, (size_t)-1), "max_words");
  EXPECT_ERROR(lk_memory_learn(NULL, "a", 0) == -1, "memory is NULL");
  lk_memory_free(NULL);
  lk_state_free(start);
  lk_session_free(session);
}

static int follow(double done, void* last) {
  EXPECT(done > *(double*)last && done <= 1);
  *(double*)last = done;
  return 0;
}

static int cancel(double done, void* context) {
  (void)context;
  return done > 0;
}

static void test_fine_tuning(const lk_model* model, const char* output) {
  const char* text = "the mat saw a rug\r\nthe mat saw a rug\n\nthe mat saw a rug";
  const double before = lk_score(model, "the mat saw a rug");
  double done = 0;
  lk_tuning tuning = LK_TUNING_INIT;
  tuning.epochs = 30;
  tuning.learning_rate = 0.01;
  tuning.progress = follow;
  tuning.context = &done;
  lk_model* tuned = lk_fine_tune(model, text, &tuning);
  const double after = lk_score(tuned, "the mat saw a rug");
  EXPECT(done == 1 && after > before + 1 && lk_score(model, "the mat saw a rug") == before);

  EXPECT(lk_save(tuned, output, LK_COMPACT) == 0);
  lk_model* saved = lk_open(output);
  EXPECT(lk_precision(saved) == LK_INT8 && near(lk_score(saved, "the mat saw a rug"), after));
  /* A model outlives the replacing of its file. */
  EXPECT(lk_save(saved, output, LK_FLOAT32) == 0 && near(lk_score(saved, "the mat saw a rug"), after));
  lk_close(saved);
  saved = lk_open(output);
  EXPECT(lk_precision(saved) == LK_FLOAT32);
  lk_close(saved);
  lk_close(tuned);

  tuning.progress = cancel;
  EXPECT_ERROR(!lk_fine_tune(model, text, &tuning), "cancelled");
  tuning.epochs = -1;
  EXPECT_ERROR(!lk_fine_tune(model, text, &tuning), "epochs");
  tuning.size = 0;
  EXPECT_ERROR(!lk_fine_tune(model, text, &tuning), "LK_TUNING_INIT");
  EXPECT_ERROR(!lk_fine_tune(model, "zebra\n", NULL), "no word");
}

static void test_errors(const char* path, const lk_model* model, lk_session* session) {
  const lk_suggestion* found = NULL;
  const char* none = NULL;
  double score = 0;
  EXPECT_ERROR(!lk_open("absent.lk"), "absent.lk");
  EXPECT_ERROR(!lk_open(NULL), "path is NULL");
  EXPECT_ERROR(!lk_open_with(path, LK_COMPACT), "does not take");
  EXPECT_ERROR(!lk_open_with(path, LK_FLOAT32 | LK_INT8), "not both");
  EXPECT_ERROR(lk_save(model, "absent/model.lk", 0) == -1, "absent/model.lk");
  EXPECT_ERROR(isnan(lk_score(NULL, "a")), "model is NULL");
  EXPECT_ERROR(isnan(lk_score(model, NULL)), "sentence is NULL");
  EXPECT_ERROR(lk_score_batch(session, &none, 1, 0, &score) == -1, "NULL");
  EXPECT_ERROR(lk_suggest(session, "a", 0, &found) == -1, "at least 1");
  EXPECT_ERROR(lk_set_unknown_penalty(session, NAN) == -1, "finite");
  EXPECT_ERROR(!lk_generate(session, "", 5, -1, 0), "temperature");

  lk_model* other = lk_open(path);
  lk_state* foreign = lk_state_new(other, 0);
  lk_state* next = foreign;
  EXPECT_ERROR(isnan(lk_advance(session, foreign, "a", &next)) && next == NULL, "different models");
  lk_close(other);
  lk_state_free(foreign);
  lk_close(NULL);
  lk_session_free(NULL);
  lk_state_free(NULL);
}

int main(int argc, char** argv) {
  EXPECT(argc == 3);
  test_what_compiled_programs_rely_on();
  lk_model* model = lk_open(argv[1]);
  lk_session* session = lk_session_new(model);
  EXPECT(session != NULL);
  test_a_model(model);
  test_opening_from_memory(argv[1], lk_score(model, sentence));
  test_scores_agree(model, session);
  test_a_batch_of_several_parts(model, session);
  test_suggestions(model, session);
  test_typos(model);
  test_a_memory(model, argv[2]);
  test_fine_tuning(model, argv[2]);
  test_errors(argv[1], model, session);

  /* A session keeps its model alive. */
  lk_close(model);
  EXPECT(same(lk_generate(session, "The cat sat", 1, 0, 0), "on"));
  lk_session_free(session);
  puts("passed");
  return 0;
}
