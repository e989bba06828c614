#include "vulkan/PipelineCache.h"

#include "vulkan/Seal.h"

#include <cstring>

namespace modelc::runtime {

PipelineCache::~PipelineCache() {
  history.loading = 0;
  if (claim)
    save();
  if (cache)
    device->vk.vkDestroyPipelineCache(device->handle(), cache, nullptr);
}

Bytes PipelineCache::accept(Bytes file) {
  Header header{};
  if (file.size() < sizeof(header))
    return {};
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.identity != identity || header.size != file.size() - sizeof(header) ||
      header.checksum != sealOf(file))
    return {};
  stored = header;
  return file.subspan(sizeof(header));
}

Status PipelineCache::init(Device &owner, const Bundle &bundle, const modelc_model_options &given) {
  bool isBlob = given.cache_data || given.save_cache;
  if (isBlob && given.cache_path)
    return fail(MODELC_INVALID_ARGUMENT, "cache_path excludes cache_data and save_cache");
  if (!isBlob && !given.cache_path)
    return MODELC_OK;
  device = &owner;
  options = &given;
  identity = identityOf(owner.physical(), bundle);

  MappedFile file;
  Bytes data;
  if (given.cache_path) {
    MODELC_TRY(filePath.allocate(std::strlen(given.cache_path) + 1));
    std::memcpy(filePath.data(), given.cache_path, filePath.size());
    data = file.init(path()) == MODELC_OK ? accept(file.bytes()) : Bytes();
  } else if (given.cache_data) {
    data = accept({static_cast<const std::byte *>(given.cache_data), given.cache_size});
  }
  history = stored.history;
  if (isBlob)
    history.loading = history.crashed = 0;
  if (uint64_t loading = std::exchange(history.loading, 0); loading != 0 && isAbandoned())
    history.crashed |= loading;
  VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                 .initialDataSize = data.size(),
                                 .pInitialData = data.data()};
  const char *action = "create a pipeline cache";
  Status status = owner.create(owner.vk.vkCreatePipelineCache, info, cache, action);
  if (status == MODELC_OK || status == MODELC_DEVICE_LOST || data.empty())
    return status;
  stored = {};
  info.initialDataSize = 0;
  return owner.create(owner.vk.vkCreatePipelineCache, info, cache, action);
}

bool PipelineCache::isAbandoned() const {
  // A process replaces its note before it ends its claim, and may have done both since `init` read.
  MappedFile now;
  return !FileClaim::isHeld(path()) && now.init(path()) == MODELC_OK &&
         now.bytes().size() >= sizeof(stored) &&
         std::memcmp(now.bytes().data(), &stored, sizeof(stored)) == 0;
}

void PipelineCache::noteLoading(size_t program) {
  history.loading = path() ? bitOf(program) & ~history.loaded : 0;
  if (history.loading != 0 || claim)
    save();
}

void PipelineCache::noteLoaded(size_t program, uint64_t newVerdict) {
  history.verdict = newVerdict;
  history.loading = 0;
  history.loaded |= bitOf(program);
  history.crashed &= ~bitOf(program);
  save();
}

bool PipelineCache::pardonCrashes() {
  uint64_t firstCrashes = history.crashed & ~history.pardoned;
  if (firstCrashes == 0)
    return false;
  history.crashed &= ~firstCrashes;
  history.pardoned |= firstCrashes;
  history.loading = 0;
  save();
  return true;
}

void PipelineCache::save() {
  if (!cache || !(path() || options->save_cache))
    return;
  size_t size = 0;
  auto getData = [&](void *data) {
    VkResult result = device->vk.vkGetPipelineCacheData(device->handle(), cache, &size, data);
    return result == VK_SUCCESS;
  };
  bool hasData = getData(nullptr);
  // Pipelines are only ever added, so an equal size means that nothing is new.
  if (stored.identity == identity && stored.size == size && stored.history == history &&
      history.loading == 0)
    return;
  Array<std::byte> storage;
  hasData = hasData && storage.allocate(sizeof(Header) + size) == MODELC_OK &&
            getData(storage.data() + sizeof(Header));
  // Some drivers never give their data. The history is kept without it.
  Header header{.identity = identity, .history = history, .size = hasData ? size : 0};
  std::span<std::byte> file = hasData ? std::span(storage.data(), sizeof(Header) + size)
                                      : std::as_writable_bytes(std::span(&header, 1));
  std::memmove(file.data(), &header, sizeof(header));
  header.checksum = sealOf(file);
  std::memmove(file.data(), &header, sizeof(header));

  if (!path()) {
    stored = header;
    return options->save_cache(file.data(), file.size(), options->user_data);
  }
  FileClaim next;
  if (replaceFile(path(), file, history.loading != 0 ? &next : nullptr))
    stored = header;
  else if (claim)
    // The old note would look like a crash.
    removeFile(path());
  claim.swap(next);
}

} // namespace modelc::runtime
