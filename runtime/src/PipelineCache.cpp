#include "PipelineCache.h"

#include "FileFormat.h"

#include <cstring>

namespace modelc::runtime {

namespace {

uint64_t identityOf(const PhysicalDevice &device, const Bundle &bundle) {
  const VkPhysicalDeviceProperties &properties = device.properties;
  const std::array<uint64_t, 7> numbers = {bundle.fingerprint(), properties.vendorID,
                                           properties.deviceID,  properties.driverVersion,
                                           device.info.features, device.info.subgroup_size,
                                           sizeof(void *)};
  format::Checksum checksum;
  checksum.update(numbers.data(), sizeof(numbers));
  checksum.update(properties.pipelineCacheUUID, VK_UUID_SIZE);
  checksum.update(properties.deviceName, std::strlen(properties.deviceName));
  checksum.update(MODELC_VERSION, sizeof(MODELC_VERSION));
  return checksum.finish();
}

uint64_t checksumOf(Bytes file) {
  return format::checksumOf(file.data() + sizeof(uint64_t), file.size() - sizeof(uint64_t));
}

} // namespace

PipelineCache::~PipelineCache() {
  if (cache)
    device->vk.vkDestroyPipelineCache(device->handle(), cache, nullptr);
}

Bytes PipelineCache::accept(Bytes file) {
  Header header{};
  if (file.size() < sizeof(header))
    return {};
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.identity != identity || header.size != file.size() - sizeof(header) ||
      header.checksum != checksumOf(file))
    return {};
  stored = header;
  return file.subspan(sizeof(header));
}

Status PipelineCache::init(Device &owner, const Bundle &bundle, const char *path) {
  if (!path)
    return MODELC_OK;
  device = &owner;
  identity = identityOf(owner.physical(), bundle);
  MODELC_TRY(filePath.allocate(std::strlen(path) + 1));
  std::memcpy(filePath.data(), path, filePath.size());

  MappedFile file;
  Bytes data = file.init(path) == MODELC_OK ? accept(file.bytes()) : Bytes();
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

void PipelineCache::save(uint64_t newVerdict) {
  size_t size = 0;
  auto getData = [&](void *data) {
    VkResult result = device->vk.vkGetPipelineCacheData(device->handle(), cache, &size, data);
    return device->check(result, "read the pipeline cache") == MODELC_OK && result == VK_SUCCESS;
  };
  // Pipelines are only ever added, so an equal size means that nothing is new.
  if (!cache || !getData(nullptr) ||
      (stored.identity == identity && stored.size == size && stored.verdict == newVerdict))
    return;
  Array<std::byte> storage;
  if (storage.allocate(sizeof(Header) + size) != MODELC_OK ||
      !getData(storage.data() + sizeof(Header)))
    return;
  Bytes file(storage.data(), sizeof(Header) + size);
  Header header{.identity = identity, .verdict = newVerdict, .size = size};
  std::memcpy(storage.data(), &header, sizeof(header));
  header.checksum = checksumOf(file);
  std::memcpy(storage.data(), &header, sizeof(header));
  replaceFile(filePath.data(), file);
}

} // namespace modelc::runtime
