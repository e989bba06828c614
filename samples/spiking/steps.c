// Runs a saved Nengo simulation with no input, and prints its probes after each hundred steps.
//
//   steps MODEL.mcb
//
// The bundle keeps the neurons' state on the device, so each run goes on from the one before.

#include <modelc/modelc.h>

#include <stdio.h>
#include <stdlib.h>

enum { kSteps = 100, kRuns = 10 };

static int simulate(const modelc_tensor_info *tape, modelc_session *session) {
  if (!tape || tape->rank != 2 || tape->shape[1] < 1) {
    fprintf(stderr, "error: the bundle is not from Simulator.save_bundle\n");
    return 0;
  }
  const int64_t shape[] = {kSteps, tape->shape[1]};
  float *rows = calloc((size_t)(shape[0] * shape[1]), sizeof(float));
  const modelc_tensor input = {tape->name, MODELC_TYPE_FLOAT32, 2, shape, rows};
  const modelc_tensor *probes = NULL;
  int run = 0;
  for (; run < kRuns && modelc_session_run(session, &input, 1, &probes) == MODELC_OK; ++run) {
    const float *last = (const float *)probes->data + (kSteps - 1) * probes->shape[1];
    for (int64_t column = 0; column < probes->shape[1]; ++column)
      printf("%8.3f", last[column]);
    putchar('\n');
  }
  if (run < kRuns)
    fprintf(stderr, "error: %s\n", modelc_last_error());
  free(rows);
  return run == kRuns;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODEL.mcb\n", argv[0]);
    return 2;
  }
  modelc_bundle *bundle = NULL;
  modelc_device *device = NULL;
  modelc_model *model = NULL;
  modelc_session *session = NULL;

  int done = 0;
  if (modelc_bundle_open_file(argv[1], NULL, &bundle) || modelc_device_create(NULL, &device) ||
      modelc_model_create(device, bundle, NULL, &model) ||
      modelc_session_create(model, NULL, &session))
    fprintf(stderr, "error: %s\n", modelc_last_error());
  else
    done = simulate(modelc_bundle_get_input(bundle, 0), session);

  modelc_session_release(session);
  modelc_model_release(model);
  modelc_device_release(device);
  modelc_bundle_release(bundle);
  return done ? 0 : 1;
}
