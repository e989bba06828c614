// Reads a prompt's token ids from standard input, and prints the ids that follow as they come.
#include <modelc/modelc.h>

#include <stdio.h>
#include <stdlib.h>

enum { kMostPromptTokens = 1 << 16, kLongestWord = 15 };

static void check(modelc_status status) {
  if (status == MODELC_OK)
    return;
  fprintf(stderr, "error: %s\n", modelc_last_error());
  exit(1);
}

static int32_t parseCount(const char *word) {
  char *end = NULL;
  long number = strtol(word, &end, 10);
  if (end != word && *end == '\0' && number >= 0 && number <= INT32_MAX)
    return (int32_t)number;
  fprintf(stderr, "error: '%s' is not a whole number\n", word);
  exit(2);
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s BUNDLE MAX_TOKENS < PROMPT\n", argv[0]);
    return 2;
  }
  static int32_t prompt[kMostPromptTokens];
  size_t length = 0;
  for (char word[kLongestWord + 1]; length < kMostPromptTokens && scanf("%15s", word) == 1;)
    prompt[length++] = parseCount(word);
  modelc_generate_options options = {sizeof(options), (uint32_t)parseCount(argv[2])};

  modelc_bundle *bundle = NULL;
  modelc_device *device = NULL;
  modelc_model *model = NULL;
  modelc_session *session = NULL;
  check(modelc_bundle_open_file(argv[1], NULL, &bundle));
  check(modelc_device_create(NULL, &device));
  check(modelc_model_create(device, bundle, NULL, &model));
  check(modelc_session_create(model, NULL, &session));

  check(modelc_session_start_generating(session, prompt, length, &options));
  for (modelc_tokens tokens = {0}; !tokens.is_last; fflush(stdout)) {
    check(modelc_session_next_tokens(session, &tokens));
    for (size_t index = 0; index < tokens.count; ++index)
      printf("%d ", tokens.ids[index]);
  }
  printf("\n");

  modelc_session_release(session);
  modelc_model_release(model);
  modelc_device_release(device);
  modelc_bundle_release(bundle);
  return 0;
}
