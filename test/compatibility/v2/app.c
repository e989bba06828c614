// Prints what two runs of a bundle give in a session that grows. Without USE_HEADER it has the
// declarations of version 2 built in, as a program that was compiled against that release does.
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
  size_t struct_size;
  uint32_t grow_on_demand;
} modelc_session_options;
typedef struct {
  uint64_t transfers[8], state_bytes, scratch_bytes;
} modelc_session_info;
int modelc_bundle_open_file(const char *, const void *, modelc_bundle **);
int modelc_device_create(const void *, modelc_device **);
int modelc_model_create(modelc_device *, modelc_bundle *, const void *, modelc_model **);
int modelc_session_create(modelc_model *, const modelc_session_options *, modelc_session **);
int modelc_session_run(modelc_session *, const modelc_tensor *, size_t, const modelc_tensor **);
const modelc_session_info *modelc_session_get_info(const modelc_session *);
// NOLINTEND
#endif

int main(int argc, char **argv) {
  float pixels[2 * 2 * 6 * 6];
  const int64_t shape[] = {2, 2, 6, 6};
  const modelc_tensor input = {"x", MODELC_TYPE_FLOAT32, 4, shape, pixels}, *outputs;
  const modelc_session_options growing = {sizeof(growing), 1};
  modelc_bundle *bundle;
  modelc_device *device;
  modelc_model *model;
  modelc_session *session;
  if (fread(pixels, sizeof(pixels), 1, stdin) != 1 ||
      modelc_bundle_open_file(argv[argc - 1], NULL, &bundle) ||
      modelc_device_create(NULL, &device) || modelc_model_create(device, bundle, NULL, &model) ||
      modelc_session_create(model, &growing, &session) ||
      modelc_session_run(session, &input, 1, &outputs) ||
      modelc_session_run(session, &input, 1, &outputs))
    return 1;
  printf("%d", (int)outputs->shape[1]);
  for (int64_t index = 0; index < outputs->shape[0] * outputs->shape[1]; ++index)
    printf(" %g", ((const float *)outputs->data)[index]);
  const modelc_session_info *held = modelc_session_get_info(session);
  return held->state_bytes == 0 || held->scratch_bytes <= held->state_bytes;
}
