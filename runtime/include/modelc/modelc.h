// The modelc runtime: runs a compiled bundle on a Vulkan device. See docs/reference/runtime.md.
//
//   modelc_bundle_open_file("model.mcb", NULL, &bundle);
//   modelc_device_create(NULL, &device);
//   modelc_model_create(device, bundle, NULL, &model);
//   modelc_session_create(model, NULL, &session);
//
//   const int64_t shape[] = {1, 784};
//   const modelc_tensor input = {"pixels", MODELC_TYPE_FLOAT32, 2, shape, pixels};
//   const modelc_tensor *outputs;
//   if (modelc_session_run(session, &input, 1, &outputs) != MODELC_OK)
//     puts(modelc_last_error());
//
// This is owned mode, where modelc opens a device and submits to it. modelc/vulkan.h adds guest
// mode, where it records into the app's command buffers.
//
// Lifetimes: an object keeps alive what it was made from, so handles may be released in any
// order. Releasing NULL does nothing. A failed call sets its `out_` pointer to NULL.
//
// Threads: a session serves one thread at a time. Every other handle may be shared.
//
// fork(): a child may use the parent's bundles, and release any handle. Any other call on an
// inherited handle gives MODELC_DEVICE_LOST.
//
// Growth: options start with `struct_size`, which the caller sets to their sizeof; zero in any
// other field, or NULL for the whole struct, means the default. The library owns every `_info`
// struct, which lives as long as its handle. Both kinds grow by appending, and so do the enums.

#ifndef MODELC_MODELC_H
#define MODELC_MODELC_H

// NOLINTBEGIN: this is C, with C's naming.

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define MODELC_API __attribute__((visibility("default")))
#else
#define MODELC_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

//===--- Errors -----------------------------------------------------------------------------===//

typedef enum modelc_status {
  MODELC_OK = 0,
  // A null pointer, or an input with a wrong name, type or shape.
  MODELC_INVALID_ARGUMENT = 1,
  // A file cannot be read.
  MODELC_IO_ERROR = 2,
  // Not a bundle, a damaged one, or one of another format version.
  MODELC_INVALID_BUNDLE = 3,
  MODELC_NO_DEVICE = 4,
  // The device can run none of the bundle's programs.
  MODELC_UNSUPPORTED = 5,
  MODELC_OUT_OF_MEMORY = 6,
  // The model refused these inputs, as for an index out of range. The session stays usable.
  MODELC_CHECK_FAILED = 7,
  // Any other failure of the driver.
  MODELC_DEVICE_ERROR = 8,
  // Permanent: whatever uses the device fails with this from now on.
  MODELC_DEVICE_LOST = 9,
  // The device has not finished yet. Nothing is wrong: ask again later.
  MODELC_NOT_READY = 10
} modelc_status;

// Why this thread's latest failed call failed. Valid until its next failure.
MODELC_API const char *modelc_last_error(void);

// Such as "0.1.0".
MODELC_API const char *modelc_version(void);

//===--- Tensors ----------------------------------------------------------------------------===//

// One of MODELC_TYPE_*.
typedef uint32_t modelc_type;
enum {
  MODELC_TYPE_FLOAT32 = 0,
  MODELC_TYPE_FLOAT16 = 1,
  MODELC_TYPE_BFLOAT16 = 2,
  MODELC_TYPE_FLOAT64 = 3,
  // One byte: 0 or 1.
  MODELC_TYPE_BOOL = 4,
  MODELC_TYPE_INT8 = 5,
  MODELC_TYPE_INT16 = 6,
  MODELC_TYPE_INT32 = 7,
  MODELC_TYPE_INT64 = 8,
  MODELC_TYPE_UINT8 = 9,
  MODELC_TYPE_UINT16 = 10,
  MODELC_TYPE_UINT32 = 11,
  MODELC_TYPE_UINT64 = 12,
  MODELC_TYPE_FLOAT8_E4M3FN = 13,
  MODELC_TYPE_FLOAT8_E4M3FNUZ = 14,
  MODELC_TYPE_FLOAT8_E5M2 = 15,
  MODELC_TYPE_FLOAT8_E5M2FNUZ = 16,
  MODELC_TYPE_FLOAT8_E8M0FNU = 17,
  // A byte holds one element of these in its low bits. The other bits are ignored in an input,
  // and zero in an output.
  MODELC_TYPE_FLOAT4_E2M1FN = 18,
  MODELC_TYPE_INT4 = 19,
  MODELC_TYPE_UINT4 = 20,
  MODELC_TYPE_INT2 = 21,
  MODELC_TYPE_UINT2 = 22
};

// Such as "float32", or NULL for a value that is no type.
MODELC_API const char *modelc_type_name(modelc_type type);
// Bytes in one element, or zero for a value that is no type.
MODELC_API size_t modelc_type_size(modelc_type type);

// Dense, row-major elements in host memory. It owns nothing, and never grows.
typedef struct modelc_tensor {
  const char *name;
  modelc_type type;
  uint32_t rank;
  const int64_t *shape;
  // May be NULL when there are no elements.
  const void *data;
} modelc_tensor;

//===--- Bundles: compiled models, which need no device -------------------------------------===//

typedef struct modelc_bundle modelc_bundle;

typedef struct modelc_bundle_options {
  size_t struct_size;
  // What messages call the bundle. The default is its path, or "the bundle".
  const char *name;
} modelc_bundle_options;

typedef struct modelc_bundle_info {
  // These two are of the first entry.
  size_t input_count;
  size_t output_count;
  size_t symbol_count;
  // The whole file.
  const void *data;
  size_t size;
  size_t state_count;
  size_t entry_count;
} modelc_bundle_info;

typedef struct modelc_tensor_info {
  const char *name;
  modelc_type type;
  uint32_t rank;
  // -1 where the size is known only at run time.
  const int64_t *shape;
  // For each axis, the symbol that it equals, or NULL.
  const char *const *symbols;
  // An integer q stands for (q - zero_point) * scale. The scale is 0 unless the model gives one.
  float scale;
  int32_t zero_point;
} modelc_tensor_info;

// A size chosen at run time, and its inclusive range.
typedef struct modelc_symbol_info {
  const char *name;
  int64_t min;
  int64_t max;
} modelc_symbol_info;

// One of the graphs in a bundle. They share their weights, and a session's memory and states.
typedef struct modelc_entry_info {
  // "main" if the bundle was compiled from one model with no name.
  const char *name;
  size_t input_count;
  const modelc_tensor_info *const *inputs;
  size_t output_count;
  const modelc_tensor_info *const *outputs;
  // Where its tensors start in `input_bytes` and `output_bytes` of `modelc_model_info`.
  size_t first_input;
  size_t first_output;
} modelc_entry_info;

// Maps the file and verifies every byte of it.
MODELC_API modelc_status modelc_bundle_open_file(const char *path,
                                                 const modelc_bundle_options *options,
                                                 modelc_bundle **out_bundle);
// Borrows `data`, at any alignment, until the bundle and everything made from it are released.
MODELC_API modelc_status modelc_bundle_open_memory(const void *data, size_t size,
                                                   const modelc_bundle_options *options,
                                                   modelc_bundle **out_bundle);
// Maps `size` bytes from `offset` of an open file, as AAsset_openFileDescriptor gives them. The
// caller may close the descriptor as soon as this returns.
MODELC_API modelc_status modelc_bundle_open_descriptor(int descriptor, uint64_t offset,
                                                       uint64_t size,
                                                       const modelc_bundle_options *options,
                                                       modelc_bundle **out_bundle);
MODELC_API void modelc_bundle_release(modelc_bundle *bundle);

MODELC_API const modelc_bundle_info *modelc_bundle_get_info(const modelc_bundle *bundle);
// These five return NULL for an index past the end. Inputs and outputs are the first entry's.
MODELC_API const modelc_entry_info *modelc_bundle_get_entry(const modelc_bundle *bundle,
                                                            size_t index);
MODELC_API const modelc_tensor_info *modelc_bundle_get_input(const modelc_bundle *bundle,
                                                             size_t index);
MODELC_API const modelc_tensor_info *modelc_bundle_get_output(const modelc_bundle *bundle,
                                                              size_t index);
MODELC_API const modelc_tensor_info *modelc_bundle_get_state(const modelc_bundle *bundle,
                                                             size_t index);
MODELC_API const modelc_symbol_info *modelc_bundle_get_symbol(const modelc_bundle *bundle,
                                                              size_t index);

//===--- Devices ----------------------------------------------------------------------------===//

typedef struct modelc_device modelc_device;

typedef enum modelc_device_kind {
  MODELC_DEVICE_KIND_OTHER = 0,
  MODELC_DEVICE_KIND_INTEGRATED = 1,
  MODELC_DEVICE_KIND_DISCRETE = 2,
  MODELC_DEVICE_KIND_VIRTUAL = 3,
  MODELC_DEVICE_KIND_SOFTWARE = 4
} modelc_device_kind;

enum {
  MODELC_FEATURE_INT64 = 1 << 0,
  MODELC_FEATURE_BUFFER_DEVICE_ADDRESS = 1 << 1,
  MODELC_FEATURE_SUBGROUP_BASIC = 1 << 2,
  MODELC_FEATURE_SUBGROUP_ARITHMETIC = 1 << 3,
  MODELC_FEATURE_SUBGROUP_BALLOT = 1 << 4,
  MODELC_FEATURE_SUBGROUP_SHUFFLE = 1 << 5,
  MODELC_FEATURE_FLOAT64 = 1 << 6,
  MODELC_FEATURE_FLOAT16 = 1 << 7,
  MODELC_FEATURE_STORAGE16 = 1 << 8,
  MODELC_FEATURE_INTEGER_DOT_PRODUCT = 1 << 9,
  MODELC_FEATURE_COOPERATIVE_MATRIX = 1 << 10,
  MODELC_FEATURE_FLOAT_CONTROLS = 1 << 11,
  MODELC_FEATURE_SUBGROUP_SIZE_CONTROL = 1 << 12,
  // No program requires this one. It lets kernels write a guest's image views.
  MODELC_FEATURE_IMAGE_WRITES = 1 << 29,
  // A bundle does not list this one. Its cooperative matrices of int8 imply it.
  MODELC_FEATURE_INT8 = 1 << 30
};

// A cooperative product that a subgroup can do: [m, k] x [k, n] + [m, n]. It never grows.
typedef struct modelc_matrix_shape {
  uint32_t m;
  uint32_t n;
  uint32_t k;
  // Of both factors, and of the addend and the result.
  modelc_type operand_type;
  modelc_type result_type;
} modelc_matrix_shape;

typedef struct modelc_device_info {
  const char *name;
  // Its place among the usable devices.
  uint32_t index;
  // Not zero for the device that is taken when none is chosen.
  uint32_t is_default;
  modelc_device_kind kind;
  // These two are as in VkPhysicalDeviceProperties.
  uint32_t vendor_id;
  uint32_t api_version;
  uint32_t subgroup_size;
  uint32_t max_workgroup_size;
  uint32_t shared_memory_bytes;
  // The most that one kernel can bind, and the largest binding.
  uint32_t storage_buffers;
  uint64_t binding_bytes;
  // The MODELC_FEATURE_* bits that the runtime enables there.
  uint64_t features;
  // The subgroup sizes that a program may ask for: powers of two in this range.
  uint32_t min_subgroup_size;
  uint32_t max_subgroup_size;
  size_t matrix_shape_count;
  const modelc_matrix_shape *matrix_shapes;
  // Those of `features` that the device does not accelerate. A program that needs one runs only if
  // no later program can do without.
  uint64_t slow_features;
  // What modelc avoids on this driver, and why: a line for each. Empty on most.
  const char *quirks;
  // The driver's name and version, as far as it gives them, for a bug report.
  const char *driver;
} modelc_device_info;

typedef struct modelc_device_options {
  size_t struct_size;
  // An index in decimal digits, or part of a name in any case. The default prefers a real GPU.
  const char *selector;
  // A vkGetInstanceProcAddr, cast to this type, from which the device makes an instance of its own.
  // The default is the system's loader, whose one instance serves the whole process.
  void (*get_instance_proc_addr)(void);
} modelc_device_options;

// Calls `visit` for each device with Vulkan 1.1 and a compute queue. `info` lasts for that call.
MODELC_API modelc_status modelc_enumerate_devices(void (*visit)(const modelc_device_info *info,
                                                                void *user_data),
                                                  void *user_data);

MODELC_API modelc_status modelc_device_create(const modelc_device_options *options,
                                              modelc_device **out_device);
MODELC_API void modelc_device_release(modelc_device *device);
MODELC_API const modelc_device_info *modelc_device_get_info(const modelc_device *device);

//===--- Buffers: host memory that the device reaches itself --------------------------------===//
//
// The host does not copy an input whose data lies anywhere in a buffer of the session's device, so
// leave that data alone until the run has ended. `modelc_run_options` sends outputs to buffers.

typedef struct modelc_buffer modelc_buffer;

typedef struct modelc_buffer_options {
  size_t struct_size;
} modelc_buffer_options;

typedef struct modelc_buffer_info {
  // Aligned to 64 bytes. Its first contents are undefined, and a child of fork() must not use it.
  void *data;
  size_t size;
  // Zero if the device offers no memory that the host caches. The host then reads it slowly.
  uint32_t is_cached;
} modelc_buffer_info;

MODELC_API modelc_status modelc_buffer_create(modelc_device *device, size_t size,
                                              const modelc_buffer_options *options,
                                              modelc_buffer **out_buffer);
// A session keeps the buffers of a run alive until its next run.
MODELC_API void modelc_buffer_release(modelc_buffer *buffer);
MODELC_API const modelc_buffer_info *modelc_buffer_get_info(const modelc_buffer *buffer);

//===--- Models: weights and pipelines on a device ------------------------------------------===//

typedef struct modelc_model modelc_model;

typedef enum modelc_load_stage {
  // Counted in kernels, in bytes, and from 0 to 1.
  MODELC_LOAD_PIPELINES = 0,
  MODELC_LOAD_WEIGHTS = 1,
  MODELC_LOAD_SELF_CHECK = 2
} modelc_load_stage;

typedef struct modelc_model_options {
  size_t struct_size;
  // A file that keeps this bundle's pipelines and its self-check's verdict between processes. One
  // that is missing, damaged or from another driver is replaced. Failing to write it is no error.
  // If a process dies while it loads a program, later ones with this file skip that program.
  const char *cache_path;
  // Lends the app's threads for building pipelines. It must call `task(task_data, i)` once for each
  // `i` below `count`, on any threads, and return when all those calls have.
  void (*parallel_for)(size_t count, void (*task)(void *task_data, size_t index), void *task_data,
                       void *user_data);
  // Reports loading, one call at a time, also on lent threads. The stages start again if a program
  // is given up for the next.
  void (*progress)(modelc_load_stage stage, uint64_t done, uint64_t total, void *user_data);
  void *user_data;
  // Not zero to trust the driver, although the bundle has a self-check.
  uint32_t skip_self_check;
  // One more than the index of the only program to try. The default tries them all in order.
  uint32_t program_number;
  // The cache as a blob, instead of `cache_path`. `save_cache` gets a newer one whenever there is
  // any, which lasts for that call. A blob cannot tell that a process has died.
  const void *cache_data;
  size_t cache_size;
  void (*save_cache)(const void *data, size_t size, void *user_data);
  // For guest mode: about how long this call, and each of `modelc_vulkan_model_record`, may take.
  // The default is no limit. A load with a budget cannot tell later ones that its process has died.
  double budget_seconds;
} modelc_model_options;

typedef enum modelc_self_check {
  // The bundle has none, or it was skipped.
  MODELC_SELF_CHECK_NONE = 0,
  MODELC_SELF_CHECK_PASSED = 1,
  // The cache says that it passed on this driver before.
  MODELC_SELF_CHECK_REMEMBERED = 2
} modelc_self_check;

typedef struct modelc_model_info {
  // The bundle's program that runs, and the target that it was compiled for.
  size_t program_index;
  const char *target;
  // Why the programs before it do not run, a line for each cause. Empty for the first program.
  const char *reason;
  modelc_self_check self_check;
  // For each input and output, the bytes that kernels bind: its largest size, rounded up.
  const uint64_t *input_bytes;
  const uint64_t *output_bytes;
  // The bytes of its weights, and of its sessions' arenas and states, that are in system memory
  // because the GPU's own was full. Runs are much slower then. Creating or releasing a session may
  // change it, so do not read it while another thread does that.
  uint64_t system_memory_bytes;
  // Device memory: that of its weights, and what each session takes at the largest sizes for its
  // states, and for its activations, inputs and outputs.
  uint64_t weight_bytes;
  uint64_t state_bytes;
  uint64_t scratch_bytes;
  // What each run of a session with `borrows_scratch` must be lent.
  uint64_t lent_scratch_bytes;
} modelc_model_info;

// Takes the bundle's first program that the device can run, whose pipelines build, and that passes
// the bundle's self-check. One for another maker's GPUs yields to any later one that is not.
MODELC_API modelc_status modelc_model_create(modelc_device *device, modelc_bundle *bundle,
                                             const modelc_model_options *options,
                                             modelc_model **out_model);
MODELC_API void modelc_model_release(modelc_model *model);
MODELC_API const modelc_model_info *modelc_model_get_info(const modelc_model *model);

//===--- Sessions: the memory and state of one stream of runs -------------------------------===//

typedef struct modelc_session modelc_session;

typedef struct modelc_session_options {
  size_t struct_size;
  // Not zero to start small, and allocate when a run is larger than any before it. Such a run may
  // fail with MODELC_OUT_OF_MEMORY. The default reserves memory for the largest sizes at once.
  uint32_t grow_on_demand;
  // For guest mode, without `grow_on_demand`: not zero to hold no memory for activations. Each run
  // then needs `modelc_vulkan_run.scratch`.
  uint32_t borrows_scratch;
} modelc_session_options;

// What it took to bring a run's inputs to the kernels, or its outputs to the host. It never grows.
typedef struct modelc_transfer_info {
  // Copied by the calling thread, and by the device.
  uint64_t host_bytes;
  uint64_t device_bytes;
  double host_seconds;
  // Zero unless the run was that of `modelc_session_profile`.
  double device_seconds;
} modelc_transfer_info;

typedef struct modelc_session_info {
  // These two are of the latest run that succeeded. They stay zero in guest mode.
  modelc_transfer_info copy_in;
  modelc_transfer_info copy_out;
  // The device memory that it holds now, divided as in `modelc_model_info`. In guest mode, inputs
  // and outputs belong to the frames, and do not count.
  uint64_t state_bytes;
  uint64_t scratch_bytes;
  // The entry that runs take.
  const modelc_entry_info *entry;
} modelc_session_info;

MODELC_API modelc_status modelc_session_create(modelc_model *model,
                                               const modelc_session_options *options,
                                               modelc_session **out_session);
MODELC_API void modelc_session_release(modelc_session *session);
MODELC_API const modelc_session_info *modelc_session_get_info(const modelc_session *session);

// Makes the session's later runs take the named entry, also in guest mode. They start with the
// first entry, which NULL names too.
MODELC_API modelc_status modelc_session_select_entry(modelc_session *session, const char *name);

// Runs the model and waits. `inputs` holds each input once, in any order. `*out_outputs` gets the
// outputs in the model's order. They belong to the session, and last until its next run.
MODELC_API modelc_status modelc_session_run(modelc_session *session, const modelc_tensor *inputs,
                                            size_t input_count, const modelc_tensor **out_outputs);

typedef struct modelc_run_options {
  size_t struct_size;
  // Not zero to run the model this many times with no wait between. An input with one more axis in
  // front, of this length, is a tape that gives each step its slice; any other serves all steps.
  // Each output gains an axis in front, the ring, and step `i` writes its slot `i % ring_slots`.
  uint32_t steps;
  // The default is `steps`. 1 keeps only the last step's outputs.
  uint32_t ring_slots;
  // For each output in the model's order, NULL or a buffer that holds nothing else of this run. The
  // output is written at its start, where later runs leave it alone. An output that may not fit
  // goes to the session's memory instead: its `data` tells which.
  modelc_buffer *const *output_buffers;
} modelc_run_options;

// Copies the inputs that are in no buffer, submits the run and returns. Until `modelc_session_wait`
// has ended that run, the session takes no other call but its release, which waits.
MODELC_API modelc_status modelc_session_start(modelc_session *session, const modelc_tensor *inputs,
                                              size_t input_count,
                                              const modelc_run_options *options);
// Gives the outputs as `modelc_session_run` does, or MODELC_NOT_READY after `timeout_ns`. Zero
// polls, and UINT64_MAX waits to the end. A model that branches on data advances only in here.
MODELC_API modelc_status modelc_session_wait(modelc_session *session, uint64_t timeout_ns,
                                             const modelc_tensor **out_outputs);

typedef struct modelc_dispatch_info {
  // Its place in the program's list of dispatches.
  size_t index;
  // The source node at its root, and its generator and tiling.
  const char *node;
  const char *tiling;
  // The compiler's estimate of its arithmetic operations.
  int64_t operations;
  double seconds;
} modelc_dispatch_info;

// Runs the model one dispatch at a time, and calls `visit` after each. `info` lasts for that call.
MODELC_API modelc_status modelc_session_profile(
    modelc_session *session, const modelc_tensor *inputs, size_t input_count,
    void (*visit)(const modelc_dispatch_info *info, void *user_data), void *user_data);

//===--- State: tensors that stay on the device between a session's runs --------------------===//
//
// A state starts at zero. A growing one, such as a KV cache, has an axis whose length starts at
// zero and advances with each successful run. States whose axis is one symbol share their length.
// Any other symbolic axis has the size that the last run or write gave it.

// `*out_state` gets the state's dense elements. They last until the session's next read.
MODELC_API modelc_status modelc_session_read_state(modelc_session *session, const char *name,
                                                   const modelc_tensor **out_state);
// Replaces the state that has the tensor's name. A growing state takes the tensor's length.
MODELC_API modelc_status modelc_session_write_state(modelc_session *session,
                                                    const modelc_tensor *state);

// These four do not touch the device, and serve guest mode too.

// Makes every state as it was when the session was created.
MODELC_API modelc_status modelc_session_reset_state(modelc_session *session);
// Zeroes the part of a state at `row` of `axis`, such as one agent of a batch. Lengths stay.
MODELC_API modelc_status modelc_session_reset_state_row(modelc_session *session, const char *name,
                                                        uint32_t axis, int64_t row);
MODELC_API modelc_status modelc_session_get_state_length(const modelc_session *session,
                                                         const char *name, int64_t *out_length);
// Shortens a growing state to `length`, or all of them if `name` is NULL.
MODELC_API modelc_status modelc_session_truncate_state(modelc_session *session, const char *name,
                                                       int64_t length);

//===--- Generating tokens, with a bundle that was compiled from a folder -------------------===//
//
//   modelc_session_start_generating(session, prompt, prompt_length, &options);
//   while (modelc_session_next_tokens(session, &tokens) == MODELC_OK && !tokens.is_last)
//     show(tokens.ids, tokens.count);

typedef struct modelc_generate_options {
  size_t struct_size;
  // The most tokens to give. The default is no limit.
  uint32_t max_tokens;
  // The encoder's inputs, if the model has an encoder.
  const modelc_tensor *inputs;
  size_t input_count;
  // Zero takes the likeliest token. Anything higher samples, from the `top_k` likeliest tokens, and
  // then from the fewest of those whose probabilities reach `top_p`. Zero leaves either limit out.
  float temperature;
  uint32_t top_k;
  float top_p;
  // Equal seeds give equal tokens on one device.
  uint64_t seed;
} modelc_generate_options;

// It never grows.
typedef struct modelc_tokens {
  // They last until the session's next call.
  const int32_t *ids;
  size_t count;
  // Not zero, and with no ids, after `max_tokens` or at the model's end token, which is not given.
  uint32_t is_last;
} modelc_tokens;

// Empties the states, runs the encoder if there is one, and keeps a copy of the prompt. Any other
// run of the session, and any change to its states, ends the generation.
MODELC_API modelc_status modelc_session_start_generating(modelc_session *session,
                                                         const int32_t *prompt,
                                                         size_t prompt_length,
                                                         const modelc_generate_options *options);
// Reads one chunk of the prompt, which gives no token unless it is the last, or decodes as many
// tokens as take about 30 ms. Fails with MODELC_CHECK_FAILED when the context is full.
MODELC_API modelc_status modelc_session_next_tokens(modelc_session *session,
                                                    modelc_tokens *out_tokens);

#ifdef __cplusplus
}
#endif

// NOLINTEND

#endif // MODELC_MODELC_H
