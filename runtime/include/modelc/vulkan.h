// Guest mode: a model as one more pass in the app's own command buffer.
// See docs/reference/guest-mode.md.
//
//   modelc_vulkan_query_needs(&host, bundle, &needs);      // then create the VkDevice
//   modelc_vulkan_device_create(&host, &device);
//   modelc_model_create(device, bundle, NULL, &model);
//   while (modelc_vulkan_model_record(model, commands, &progress) == MODELC_OK &&
//          progress != MODELC_VULKAN_DONE)
//     submit_and_wait(commands);                           // or carry on in the next frame
//   modelc_session_create(model, NULL, &session);
//   modelc_vulkan_frame_create(session, &frame);           // one for each frame in flight
//
//   modelc_vulkan_frame_begin(frame, &run);
//   modelc_vulkan_frame_record(frame, commands, 0, &progress);
//   ...                                                    // submit; later, after the fence:
//   modelc_vulkan_frame_poll(frame, &outputs);
//
// modelc never submits or waits here. In return the app promises this:
//  - It records outside a render pass, and submits what was recorded once, in the same order, to
//    one queue of `queue_family`.
//  - It reuses or releases an object only when the commands recorded for it have finished.
//  - It binds its own compute pipeline, descriptors and push constants again afterwards.
//  - modelc's barriers order its work against all compute and transfer work before and after it.
//    The app orders any other stage against those two, and changes image layouts itself.
//
// A session and its frames serve one thread at a time.

#ifndef MODELC_VULKAN_H
#define MODELC_VULKAN_H

// NOLINTBEGIN: this is C, with C's naming.

#include "modelc.h"

#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

//===--- The app's device -------------------------------------------------------------------===//

typedef enum modelc_vulkan_purpose {
  // It lives as long as the model.
  MODELC_VULKAN_PURPOSE_WEIGHTS = 0,
  // It is freed when the model has loaded.
  MODELC_VULKAN_PURPOSE_LOADING = 1,
  // A session's activations and states, which only the device touches.
  MODELC_VULKAN_PURPOSE_SESSION = 2,
  // What passes between the host and the device: inputs, outputs and uniform blocks.
  MODELC_VULKAN_PURPOSE_TRANSFER = 3
} modelc_vulkan_purpose;

typedef struct modelc_vulkan_memory_request {
  // For buffers, so it must keep bufferImageGranularity from the app's images.
  VkDeviceSize size;
  VkDeviceSize alignment;
  uint32_t memory_type_index;
  // What the VkDeviceMemory must have been allocated with.
  VkMemoryAllocateFlags flags;
  VkBool32 needs_mapping;
  modelc_vulkan_purpose purpose;
} modelc_vulkan_memory_request;

typedef struct modelc_vulkan_memory {
  VkDeviceMemory memory;
  VkDeviceSize offset;
  // The byte at `offset`, if a mapping was asked for.
  void *mapping;
  // For the app's own use.
  void *allocation;
} modelc_vulkan_memory;

// Everything in it must outlive the modelc_device, and all that is made from that.
typedef struct modelc_vulkan_host {
  size_t struct_size;
  PFN_vkGetInstanceProcAddr get_instance_proc_addr;
  VkInstance instance;
  // The instance's VkApplicationInfo.apiVersion. The default is 1.1.
  uint32_t api_version;
  // A family with compute queues.
  uint32_t queue_family;
  VkPhysicalDevice physical_device;

  // From here on, `modelc_vulkan_query_needs` reads nothing.
  VkDevice device;
  // The MODELC_FEATURE_* bits that the app enabled on `device`.
  uint64_t features;
  // Both or neither. Any thread that uses modelc may call them. After an out-of-memory result,
  // modelc asks for another type of memory if one suits. The default is vkAllocateMemory.
  VkResult (*allocate_memory)(const modelc_vulkan_memory_request *request,
                              modelc_vulkan_memory *out_memory, void *user_data);
  void (*free_memory)(const modelc_vulkan_memory *memory, void *user_data);
  void *user_data;
  // Set it if the instance has VK_EXT_debug_utils, to get labels and object names.
  VkBool32 has_debug_utils;
} modelc_vulkan_host;

// What to enable in VkDeviceCreateInfo. docs/reference/guest-mode.md explains each feature bit.
typedef struct modelc_vulkan_needs {
  // For modelc_vulkan_host.features.
  uint64_t features;
  uint32_t extension_count;
  const char *const *extensions;
  // A chain for `pNext`. The app may switch on more in it, and link its own structs.
  VkPhysicalDeviceFeatures2 *device_features;
} modelc_vulkan_needs;

// Gives the features of every program in `bundle` that the physical device can run, or fails with
// MODELC_UNSUPPORTED if there is none. A NULL bundle gives all that modelc could use there. An app
// that enables less, or nothing, gets a program that needs less, such as `portable`.
MODELC_API modelc_status modelc_vulkan_query_needs(const modelc_vulkan_host *host,
                                                   const modelc_bundle *bundle,
                                                   modelc_vulkan_needs **out_needs);
// Adds the needs to an `info` that has features of its own, instead of using the chain above. It
// switches features on in the app's structs, such as VkPhysicalDeviceVulkan12Features, so those
// must be writable, and links its own for the rest. `info` then points into `needs`.
MODELC_API modelc_status modelc_vulkan_needs_enable(modelc_vulkan_needs *needs,
                                                    VkDeviceCreateInfo *info);
MODELC_API void modelc_vulkan_needs_release(modelc_vulkan_needs *needs);

// Models and sessions are created on it as usual. Calls that would submit refuse its sessions.
MODELC_API modelc_status modelc_vulkan_device_create(const modelc_vulkan_host *host,
                                                     modelc_device **out_device);

//===--- Recording --------------------------------------------------------------------------===//

typedef enum modelc_vulkan_progress {
  // Nothing is left to record.
  MODELC_VULKAN_DONE = 0,
  // The budget is spent. Call again at any time, with this command buffer or a later one.
  MODELC_VULKAN_MORE = 1,
  // The host needs a result. Call again when these commands have finished.
  MODELC_VULKAN_WAIT = 2
} modelc_vulkan_progress;

// Does the next part of loading. It gives WAIT if it has recorded an upload of weights or the
// self-check, and MORE if it has only spent the model's `budget_seconds`. After DONE the model's
// info is final, and it can have sessions.
MODELC_API modelc_status modelc_vulkan_model_record(modelc_model *model, VkCommandBuffer commands,
                                                    modelc_vulkan_progress *out_progress);

// Kernels use a range in place if it has STORAGE_BUFFER usage, an offset that is a multiple of 256
// and the size that modelc_model_info gives; a program with device addresses also needs
// SHADER_DEVICE_ADDRESS usage. Any other range is copied, and needs TRANSFER_SRC or _DST usage.
typedef struct modelc_vulkan_buffer {
  VkBuffer handle;
  VkDeviceSize offset;
  // In bytes. VK_WHOLE_SIZE will not do.
  VkDeviceSize size;
  // What the buffer was created with.
  VkBufferUsageFlags usage;
} modelc_vulkan_buffer;

// A rectangle of an image, as a tensor [height, width, channels]. Unless a modelc_vulkan_subimage
// says otherwise, it starts at the corner of level 0 and layer 0, and is copied, which needs
// TRANSFER_SRC or _DST usage.
typedef struct modelc_vulkan_image {
  VkImage handle;
  // Its layout when the commands run: GENERAL, or for a copy TRANSFER_SRC_OPTIMAL or _DST_OPTIMAL.
  // An input's view may also be in a read-only layout, such as SHADER_READ_ONLY_OPTIMAL.
  VkImageLayout layout;
  // That of the view, if there is one. docs/reference/guest-mode.md lists those that will do.
  VkFormat format;
  VkExtent2D extent;
} modelc_vulkan_image;

// A tensor in an image, else in a buffer, else in host memory. Its elements are dense and
// row-major. It never grows.
typedef struct modelc_vulkan_tensor {
  const char *name;
  // As in modelc_tensor. Outputs and images need none of these four.
  modelc_type type;
  uint32_t rank;
  const int64_t *shape;
  const void *data;
  modelc_vulkan_buffer buffer;
  modelc_vulkan_image image;
} modelc_vulkan_tensor;

// Where to write a symbol's value as a 32-bit word, such as the number of boxes for an indirect
// draw. The buffer needs TRANSFER_DST usage, and the offset is a multiple of 4. It never grows.
typedef struct modelc_vulkan_count {
  const char *symbol;
  VkBuffer buffer;
  VkDeviceSize offset;
} modelc_vulkan_count;

// More about the image of the named input or output. It never grows.
typedef struct modelc_vulkan_subimage {
  const char *name;
  // With this, kernels use the image in place. It is a 2D view of one level and layer, with SAMPLED
  // usage for an input, and STORAGE for an output. The tensor must be compiled with --image.
  VkImageView view;
  // Where the rectangle starts.
  VkOffset2D offset;
  // These two are for a copy. A view has its own.
  uint32_t level;
  uint32_t layer;
} modelc_vulkan_subimage;

typedef struct modelc_vulkan_run {
  size_t struct_size;
  // Each input once, in any order. Host data is copied at once. Buffers and images are read by
  // any of the run's commands, so they must keep their contents until the last of those.
  const modelc_vulkan_tensor *inputs;
  size_t input_count;
  // Outputs that are not listed go to host memory. No output may overlap an input or another one.
  const modelc_vulkan_tensor *outputs;
  size_t output_count;
  const modelc_vulkan_count *counts;
  size_t count_count;
  // As in modelc_run_options.
  uint32_t steps;
  uint32_t ring_slots;
  const modelc_vulkan_subimage *subimages;
  size_t subimage_count;
  // For a session with `borrows_scratch`: `lent_scratch_bytes` at a multiple of 256, with the usage
  // of a range that is used in place, and also INDIRECT_BUFFER, TRANSFER_SRC and _DST, and
  // UNIFORM_TEXEL_BUFFER if the bundle is tuned for an Adreno. It must keep its contents from the
  // run's first command to its last, and need not before or after.
  modelc_vulkan_buffer scratch;
  // Not zero if the app records the barriers before and after each call's commands. These read and
  // write in the COMPUTE_SHADER and TRANSFER stages, and must also follow the session's earlier
  // commands. modelc then cannot tell when the run has finished: poll only after its fence.
  VkBool32 omits_outer_barriers;
} modelc_vulkan_run;

// What one run in flight needs to itself. A session has any number of them.
typedef struct modelc_vulkan_frame modelc_vulkan_frame;

typedef struct modelc_vulkan_frame_info {
  // The estimated device time of the run that was begun.
  double seconds;
  // NULL until the run is all recorded. Then the outputs' shapes, with no data, and with -1 for a
  // size that stays on the device.
  const modelc_tensor *outputs;
} modelc_vulkan_frame_info;

MODELC_API modelc_status modelc_vulkan_frame_create(modelc_session *session,
                                                    modelc_vulkan_frame **out_frame);
MODELC_API void modelc_vulkan_frame_release(modelc_vulkan_frame *frame);
MODELC_API const modelc_vulkan_frame_info *
modelc_vulkan_frame_get_info(const modelc_vulkan_frame *frame);

// Starts a run. It drops any run of the session that is not all recorded yet, and so does writing,
// resetting or truncating a state. The frame's last run must have finished, which is not checked.
MODELC_API modelc_status modelc_vulkan_frame_begin(modelc_vulkan_frame *frame,
                                                   const modelc_vulkan_run *run);
// Records the next part of the run: about `budget_seconds` of device time, or with zero as much as
// it can. Growing states advance when it gives DONE. A failure records nothing and ends the run,
// except MODELC_NOT_READY, for a call after WAIT that comes too early.
MODELC_API modelc_status modelc_vulkan_frame_record(modelc_vulkan_frame *frame,
                                                    VkCommandBuffer commands, double budget_seconds,
                                                    modelc_vulkan_progress *out_progress);
// After DONE: gives MODELC_NOT_READY, the run's failed check, or its outputs in the model's order.
// Only those in host memory have data. They last until the frame's next run.
MODELC_API modelc_status modelc_vulkan_frame_poll(modelc_vulkan_frame *frame,
                                                  const modelc_tensor **out_outputs);

// These record a copy between the named state and the tensor's buffer. A read needs only the name
// and the buffer. A write sets a growing state's length, as `modelc_session_write_state` does.
MODELC_API modelc_status modelc_vulkan_session_read_state(modelc_session *session,
                                                          VkCommandBuffer commands,
                                                          const modelc_vulkan_tensor *state);
MODELC_API modelc_status modelc_vulkan_session_write_state(modelc_session *session,
                                                           VkCommandBuffer commands,
                                                           const modelc_vulkan_tensor *state);

// Gives what the session has learnt of its dispatches' times, as bytes that last until the next
// such call or the session's release. A session that restores them keeps its budget from the first
// run.
MODELC_API modelc_status modelc_vulkan_session_save_costs(modelc_session *session,
                                                          const void **out_data, size_t *out_size);
// Bytes that are damaged, or are from another bundle, program, device, driver or runtime, give
// MODELC_INVALID_ARGUMENT and change nothing.
MODELC_API modelc_status modelc_vulkan_session_restore_costs(modelc_session *session,
                                                             const void *data, size_t size);

#ifdef __cplusplus
}
#endif

// NOLINTEND

#endif // MODELC_VULKAN_H
