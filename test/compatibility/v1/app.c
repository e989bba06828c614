// Prints what two runs of a bundle give. Without USE_HEADER it has the declarations of version 1
// built in, as a program that was compiled against that release does.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef USE_HEADER
#include <modelc/modelc.h>
#else
// NOLINTBEGIN: these are C's names.
enum { MODELC_TYPE_FLOAT32 = 0 };
typedef struct modelc_bundle modelc_bundle;
typedef struct modelc_device modelc_device;
typedef struct modelc_model modelc_model;
typedef struct modelc_session modelc_session;
typedef struct {
  const char *name;
  int type;
  uint32_t rank;
  const int64_t *shape;
  const void *data;
} modelc_tensor;
typedef struct {
  const char *name;
  int64_t min, max;
} modelc_symbol_info;
typedef struct {
  size_t struct_size;
  const char *name;
} modelc_bundle_options;
typedef struct {
  size_t struct_size;
  uint32_t steps, ring_slots;
} modelc_run_options;
const char *modelc_last_error(void);
int modelc_bundle_open_file(const char *, const modelc_bundle_options *, modelc_bundle **);
const modelc_symbol_info *modelc_bundle_get_symbol(const modelc_bundle *, size_t);
int modelc_device_create(const void *, modelc_device **);
int modelc_model_create(modelc_device *, modelc_bundle *, const void *, modelc_model **);
int modelc_session_create(modelc_model *, const void *, modelc_session **);
int modelc_session_run(modelc_session *, const modelc_tensor *, size_t, const modelc_tensor **);
int modelc_session_start(modelc_session *, const modelc_tensor *, size_t,
                         const modelc_run_options *);
int modelc_session_wait(modelc_session *, uint64_t, const modelc_tensor **);
int modelc_session_read_state(modelc_session *, const char *, const modelc_tensor **);
// NOLINTEND
#endif

int main(int argc, char **argv) {
  float pixels[2 * 2 * 6 * 6];
  const int64_t shape[] = {2, 2, 6, 6};
  const modelc_tensor input = {"x", MODELC_TYPE_FLOAT32, 4, shape, pixels}, *outputs, *state;
  const modelc_bundle_options named = {sizeof(named), "old"};
  const modelc_run_options once = {sizeof(once), 1, 1};
  modelc_bundle *bundle;
  modelc_device *device;
  modelc_model *model;
  modelc_session *session;
  if (fread(pixels, sizeof(pixels), 1, stdin) != 1 ||
      modelc_bundle_open_file(argv[argc - 1], &named, &bundle) ||
      modelc_device_create(NULL, &device) || modelc_model_create(device, bundle, NULL, &model) ||
      modelc_session_create(model, NULL, &session) ||
      modelc_session_start(session, &input, 1, &once) ||
      modelc_session_wait(session, UINT64_MAX, &outputs) ||
      modelc_session_run(session, &input, 1, &outputs)) {
    fputs(modelc_last_error(), stderr);
    return 1;
  }
  printf("%d", (int)modelc_bundle_get_symbol(bundle, 0)->max);
  for (int64_t index = 0; index < outputs->shape[0] * outputs->shape[1]; ++index)
    printf(" %g", ((const float *)outputs->data)[index]);
  return modelc_session_read_state(session, "total", &state) || state->rank != 1;
}
