/* Prints a text's score, and the three words likeliest to follow or complete it.
 *
 *   make runtime
 *   cc examples/c/suggest.c -Ibuild/runtime/include -Lbuild/runtime/lib -llightkern -o suggest
 *   LD_LIBRARY_PATH=build/runtime/lib ./suggest model.lk "the cat s"
 */
#include <lightkern.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL TEXT\n", argv[0]);
    return 2;
  }
  lk_model* model = lk_open(argv[1]);
  lk_session* session = model ? lk_session_new(model) : NULL;
  const lk_suggestion* suggestions = NULL;
  const int count = session ? lk_suggest(session, argv[2], 3, &suggestions) : -1;

  if (count < 0) {
    fprintf(stderr, "%s\n", lk_last_error());
  } else {
    printf("log10 probability %.4f\n", lk_score(model, argv[2]));
    for (int i = 0; i < count; ++i) printf("%s\t%.4f\n", suggestions[i].word, suggestions[i].probability);
  }
  lk_session_free(session);
  lk_close(model);
  return count < 0;
}
