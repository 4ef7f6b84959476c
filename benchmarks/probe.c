/* A C program on the library, which devices.py and the tests run natively and under emulation. It reads
 * sentences from standard input, and prints numbers or words.
 *
 *   probe empty                        its peak memory in bytes, without a model
 *   probe score MODEL PRECISION        each line's score
 *   probe type MODEL                   types each line; seconds to the first suggestions, those of each
 *                                      later key, and the peak memory
 *   probe suggest MODEL K              for each line as typed, the K best words, each with its probability;
 *                                      then the peak memory
 *   probe tune MODEL OUTPUT            fine-tunes and saves; the seconds, and the peak memory
 *   probe start-tuning MODEL SHARE     stops once that share of the work is done; the peak memory
 */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */

#include <lightkern.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void check(int succeeded) {
  if (succeeded) return;
  fprintf(stderr, "%s\n", lk_last_error());
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The most that was ever resident, mapped files included. Under qemu, the emulator's own memory is too. */
static void print_peak_memory(void) {
  static const char field[] = "VmHWM:";
  char line[256];
  FILE* status = fopen("/proc/self/status", "r");
  if (!status) return;
  while (fgets(line, sizeof line, status)) {
    if (strncmp(line, field, strlen(field)) == 0)
      printf("%lld\n", 1024 * strtoll(line + strlen(field), NULL, 10));
  }
  fclose(status);
}

/* All of standard input. */
static char* read_text(void) {
  char* text = NULL;
  size_t capacity = 0;
  if (getdelim(&text, &capacity, '\0', stdin) < 0) {
    fprintf(stderr, "standard input is empty\n");
    exit(1);
  }
  return text;
}

static void score(const char* path, const char* precision, char* text) {
  lk_model* model = lk_open_with(path, strcmp(precision, "int8") == 0 ? LK_INT8 : LK_FLOAT32);
  check(model != NULL);
  for (char *line = text, *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
    *end = '\0';
    printf("%.17g\n", lk_score(model, line));
  }
  lk_close(model);
}

static int is_within_character(char byte) { return ((unsigned char)byte & 0xC0U) == 0x80; }

static void type(const char* path, char* text) {
  const lk_suggestion* suggestions = NULL;
  const double opened = now();
  lk_model* model = lk_open(path);
  check(model != NULL);
  lk_session* session = lk_session_new(model);
  check(lk_suggest(session, "", 3, &suggestions) == 3);
  printf("%.9f\n", now() - opened);

  for (char *line = text, *cursor = text + 1; *cursor != '\0'; ++cursor) {
    if (is_within_character(*cursor)) continue;
    if (cursor[-1] == '\n') line = cursor;
    const char next = *cursor;
    *cursor = '\0';
    const double pressed = now();
    check(lk_suggest(session, line, 3, &suggestions) >= 0);
    printf("%.9f\n", now() - pressed);
    *cursor = next;
  }
  print_peak_memory();
  lk_session_free(session);
  lk_close(model);
}

static void suggest(const char* path, int k, char* text) {
  lk_model* model = lk_open(path);
  check(model != NULL);
  lk_session* session = lk_session_new(model);
  for (char *line = text, *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
    *end = '\0';
    const lk_suggestion* best = NULL;
    const int n_found = lk_suggest(session, line, k, &best);
    check(n_found >= 0);
    for (int i = 0; i < n_found; ++i) printf("%s %.17g ", best[i].word, best[i].probability);
    putchar('\n');
  }
  print_peak_memory();
  lk_session_free(session);
  lk_close(model);
}

static void tune(const char* path, const char* output, const char* text) {
  const double began = now();
  lk_model* model = lk_open(path);
  check(model != NULL);
  lk_model* tuned = lk_fine_tune(model, text, NULL);
  check(tuned != NULL && lk_save(tuned, output, 0) == 0);
  printf("%.3f\n", now() - began);
  print_peak_memory();
  lk_close(tuned);
  lk_close(model);
}

static int has_done_enough(double done, void* share) { return done >= *(double*)share; }

static void start_tuning(const char* path, double share, const char* text) {
  lk_model* model = lk_open(path);
  check(model != NULL);
  lk_tuning tuning = LK_TUNING_INIT;
  tuning.progress = has_done_enough;
  tuning.context = &share;
  check(lk_fine_tune(model, text, &tuning) == NULL && strstr(lk_last_error(), "cancelled") != NULL);
  print_peak_memory();
  lk_close(model);
}

int main(int argc, char** argv) {
  char* text = read_text();
  int status = 0;
  if (argc == 2 && strcmp(argv[1], "empty") == 0) {
    print_peak_memory();
  } else if (argc == 4 && strcmp(argv[1], "score") == 0) {
    score(argv[2], argv[3], text);
  } else if (argc == 3 && strcmp(argv[1], "type") == 0) {
    type(argv[2], text);
  } else if (argc == 4 && strcmp(argv[1], "suggest") == 0) {
    suggest(argv[2], (int)strtol(argv[3], NULL, 10), text);
  } else if (argc == 4 && strcmp(argv[1], "tune") == 0) {
    tune(argv[2], argv[3], text);
  } else if (argc == 4 && strcmp(argv[1], "start-tuning") == 0) {
    start_tuning(argv[2], strtod(argv[3], NULL), text);
  } else {
    fprintf(stderr, "the top of probe.c says how to call it\n");
    status = 2;
  }
  free(text);
  return status;
}
