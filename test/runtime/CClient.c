// Built as strict C99, with only the public header.

#include "modelc/modelc.h"

#include <string.h>

modelc_status runSumFromC(const void *file, size_t size, float *sum) {
  const int64_t shape[] = {2};
  const float x[] = {1, 2};
  const float y[] = {10, 20};
  const modelc_tensor inputs[] = {{"x", MODELC_TYPE_FLOAT32, 1, shape, x},
                                  {"y", MODELC_TYPE_FLOAT32, 1, shape, y}};
  const modelc_tensor *outputs = NULL;
  modelc_bundle *bundle = NULL;
  modelc_device *device = NULL;
  modelc_model *model = NULL;
  modelc_session *session = NULL;

  modelc_status status = modelc_bundle_open_memory(file, size, NULL, &bundle);
  if (status == MODELC_OK)
    status = modelc_device_create(NULL, &device);
  if (status == MODELC_OK)
    status = modelc_model_create(device, bundle, NULL, &model);
  if (status == MODELC_OK)
    status = modelc_session_create(model, NULL, &session);
  if (status == MODELC_OK)
    status = modelc_session_run(session, inputs, 2, &outputs);
  if (status == MODELC_OK)
    memcpy(sum, outputs[0].data, sizeof(x));

  modelc_bundle_release(bundle);
  modelc_device_release(device);
  modelc_model_release(model);
  modelc_session_release(session);
  return status;
}
