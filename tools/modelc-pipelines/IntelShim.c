// Preloaded, this stands in for the i915 kernel driver, so that Mesa's ANV sees a GPU that is not
// there. Pipelines are built, and nothing runs. Debian has such shims for the other drivers only.
//
// MODELC_INTEL_GPU="9a49 4 16 0" gives the PCI id, the subslices, the execution units in each, and
// the GiB of memory on the card. The device node is a sparse file in memory, which mmap can serve.

#define _GNU_SOURCE
#include <errno.h>
#include <i915_drm.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xf86drm.h>

#define GIB (1ull << 30)
// A buffer's handle is its offset in the node, in these units.
#define GRANULE (1ull << 16)

static char nodePath[32];
static char *nodePaths[DRM_NODE_MAX] = {nodePath, nodePath, nodePath};
static struct stat node;
static drmPciBusInfo bus = {.dev = 2};
static drmPciDeviceInfo pci = {.vendor_id = 0x8086};
static drmDevice gpu = {nodePaths, 1 << DRM_NODE_RENDER, DRM_BUS_PCI, {.pci = &bus}, {.pci = &pci}};
static unsigned subslices, executionUnits, cardGibibytes;
static uint32_t nextHandle = 1;

__attribute__((constructor)) static void createNode(void) {
  const char *described = getenv("MODELC_INTEL_GPU");
  int file = memfd_create("i915", 0);
  if (!described ||
      sscanf(described, "%hx %u %u %u", &pci.device_id, &subslices, &executionUnits,
             &cardGibibytes) != 4 ||
      ftruncate(file, 1024 * GIB) != 0 || fstat(file, &node) != 0) {
    fputs("cannot make the GPU that MODELC_INTEL_GPU describes\n", stderr);
    _exit(1);
  }
  snprintf(nodePath, sizeof(nodePath), "/proc/self/fd/%d", file);
}

int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int room) {
  if (devices && room > 0)
    devices[0] = &gpu;
  return 1;
}

int drmGetDevice2(int file, uint32_t flags, drmDevicePtr *device) {
  *device = &gpu;
  return 0;
}

void drmFreeDevices(drmDevicePtr devices[], int count) {}

void drmFreeDevice(drmDevicePtr *device) {}

static uint32_t allocate(uint64_t bytes) {
  uint32_t handle = nextHandle;
  nextHandle += bytes / GRANULE + 1;
  return handle;
}

static void answerQuery(struct drm_i915_query_item *item) {
  union {
    char bytes[512];
    struct drm_i915_query_topology_info topology;
    struct drm_i915_query_engine_info engines;
    struct drm_i915_query_memory_regions memory;
  } answer = {0};
  switch (item->query_id) {
  case DRM_I915_QUERY_TOPOLOGY_INFO:
  case DRM_I915_QUERY_GEOMETRY_SUBSLICES:
    answer.topology = (struct drm_i915_query_topology_info){.max_slices = 1,
                                                            .max_subslices = subslices,
                                                            .max_eus_per_subslice = executionUnits,
                                                            .subslice_offset = 1,
                                                            .subslice_stride = 1,
                                                            .eu_offset = 2,
                                                            .eu_stride = executionUnits / 8};
    answer.topology.data[0] = 1;
    answer.topology.data[1] = (1 << subslices) - 1;
    memset(answer.topology.data + 2, 0xff, subslices * executionUnits / 8);
    break;
  case DRM_I915_QUERY_ENGINE_INFO:
    answer.engines.num_engines = 1; // Of class 0, which renders.
    break;
  case DRM_I915_QUERY_MEMORY_REGIONS:
    answer.memory.num_regions = cardGibibytes != 0 ? 2 : 1;
    answer.memory.regions[0] = (struct drm_i915_memory_region_info){
        .region = {I915_MEMORY_CLASS_SYSTEM}, .probed_size = 8 * GIB, .unallocated_size = 8 * GIB};
    answer.memory.regions[1] =
        (struct drm_i915_memory_region_info){.region = {I915_MEMORY_CLASS_DEVICE},
                                             .probed_size = cardGibibytes * GIB,
                                             .unallocated_size = cardGibibytes * GIB};
    break;
  default:
    item->length = -EINVAL;
    return;
  }
  if (item->length != 0)
    memcpy((void *)item->data_ptr, &answer, sizeof(answer));
  item->length = sizeof(answer);
}

static int parameterOf(int name) {
  switch (name) {
  case I915_PARAM_CHIPSET_ID:
    return pci.device_id;
  case I915_PARAM_CS_TIMESTAMP_FREQUENCY:
    return 19200000;
  case I915_PARAM_MMAP_GTT_VERSION:
    return 4;
  case I915_PARAM_REVISION:
    return 8;
  case I915_PARAM_PERF_REVISION:
    return 0;
  default:
    return 1; // The others ask whether the kernel can do something.
  }
}

static int answerRequest(unsigned long request, void *argument) {
  const uint64_t addressSpace = 1ull << 48;
  switch (_IOC_NR(request)) {
  case _IOC_NR(DRM_IOCTL_VERSION): {
    struct drm_version *version = argument;
    if (version->name) {
      memcpy(version->name, "i915", 4);
      *version->date = *version->desc = '-';
    }
    version->version_major = 1;
    version->name_len = 4;
    version->date_len = version->desc_len = 1;
    break;
  }
  case _IOC_NR(DRM_IOCTL_GET_CAP):
    ((struct drm_get_cap *)argument)->value = 1;
    break;
  case _IOC_NR(DRM_IOCTL_I915_GETPARAM): {
    drm_i915_getparam_t *parameter = argument;
    *parameter->value = parameterOf(parameter->param);
    break;
  }
  case _IOC_NR(DRM_IOCTL_I915_QUERY): {
    struct drm_i915_query *query = argument;
    for (unsigned index = 0; index < query->num_items; ++index)
      answerQuery((struct drm_i915_query_item *)query->items_ptr + index);
    break;
  }
  case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE):
  case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE_EXT): {
    struct drm_i915_gem_create *buffer = argument;
    buffer->handle = allocate(buffer->size);
    break;
  }
  case _IOC_NR(DRM_IOCTL_I915_GEM_USERPTR): {
    struct drm_i915_gem_userptr *buffer = argument;
    if (buffer->user_size == 0) {
      errno = EINVAL;
      return -1;
    }
    buffer->handle = allocate(0);
    break;
  }
  case _IOC_NR(DRM_IOCTL_I915_GEM_MMAP_OFFSET): {
    struct drm_i915_gem_mmap_offset *mapping = argument;
    mapping->offset = mapping->handle * GRANULE;
    break;
  }
  case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM): {
    struct drm_i915_gem_context_param *parameter = argument;
    parameter->value = parameter->param == I915_CONTEXT_PARAM_GTT_SIZE ? addressSpace : 0;
    break;
  }
  case _IOC_NR(DRM_IOCTL_I915_GEM_GET_APERTURE):
    *(struct drm_i915_gem_get_aperture *)argument =
        (struct drm_i915_gem_get_aperture){addressSpace, addressSpace};
    break;
  case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_CREATE):
  case _IOC_NR(DRM_IOCTL_SYNCOBJ_CREATE):
    *(uint32_t *)argument = allocate(0);
    break;
  case _IOC_NR(DRM_IOCTL_I915_GEM_VM_CREATE):
    ((struct drm_i915_gem_vm_control *)argument)->vm_id = allocate(0);
    break;
  default:
    break;
  }
  return 0;
}

int ioctl(int file, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void *argument = va_arg(arguments, void *);
  va_end(arguments);
  struct stat status;
  if (fstat(file, &status) == 0 && status.st_ino == node.st_ino && status.st_dev == node.st_dev)
    return answerRequest(request, argument);
  return (int)syscall(SYS_ioctl, file, request, argument);
}
