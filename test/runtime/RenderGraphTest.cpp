// What an engine asks of a guest: its own features, memory and barriers, and labels.

#include "Scene.h"
#include "host/Errors.h"

namespace modelc::test {

namespace {

using schema::BufferKind;

MODELC_DEVICE_SUITE(InARenderGraph);

template <typename Function>
Function find(const App &app, const char *name) {
  return reinterpret_cast<Function>(Spy::systemLoader()(app.host.instance, name));
}

std::vector<VkStructureType> typesOf(const VkDeviceCreateInfo &info) {
  std::vector<VkStructureType> types;
  for (const auto *next = static_cast<const VkBaseInStructure *>(info.pNext); next;
       next = next->pNext)
    types.push_back(next->sType);
  return types;
}

TEST_P(InARenderGraph, AddsItsFeaturesToTheAppsOwn) {
  Spy spy;
  App app(nullptr, VK_API_VERSION_1_3);
  modelc_vulkan_needs *needs = nullptr;
  ASSERT_EQ(modelc_vulkan_query_needs(&app.host, nullptr, &needs), MODELC_OK);
  auto has = [&](uint64_t feature) {
    return (needs->features & feature) != 0 ? VK_TRUE : VK_FALSE;
  };
  for (bool hasFeatures2 : {false, true}) {
    VkPhysicalDeviceVulkan13Features newest{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
    VkPhysicalDeviceVulkan12Features own{.sType =
                                             VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                         .pNext = hasFeatures2 ? &newest : nullptr,
                                         .timelineSemaphore = VK_TRUE};
    VkPhysicalDeviceFeatures2 core{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &own, {.robustBufferAccess = VK_TRUE}};
    float priority = 1;
    VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                  .queueCount = 1,
                                  .pQueuePriorities = &priority};
    std::vector<const char *> extensions = {"VK_KHR_maintenance1"};
    extensions.insert(extensions.end(), needs->extensions,
                      needs->extensions + (hasFeatures2 ? needs->extension_count : 0));
    VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                            .pNext = hasFeatures2 ? static_cast<void *>(&core) : &own,
                            .queueCreateInfoCount = 1,
                            .pQueueCreateInfos = &queue,
                            .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                            .ppEnabledExtensionNames = extensions.data(),
                            .pEnabledFeatures = hasFeatures2 ? nullptr : &core.features};
    ASSERT_EQ(modelc_vulkan_needs_enable(needs, &info), MODELC_OK);
    std::vector<VkStructureType> types = typesOf(info);
    ASSERT_EQ(modelc_vulkan_needs_enable(needs, &info), MODELC_OK);
    EXPECT_EQ(typesOf(info), types);
    EXPECT_EQ(info.enabledExtensionCount, 1 + needs->extension_count);
    EXPECT_STREQ(info.ppEnabledExtensionNames[0], extensions[0]);
    EXPECT_EQ(own.shaderFloat16, has(MODELC_FEATURE_FLOAT16));
    EXPECT_EQ(own.bufferDeviceAddress, has(MODELC_FEATURE_BUFFER_DEVICE_ADDRESS));
    EXPECT_EQ(newest.computeFullSubgroups,
              hasFeatures2 && has(MODELC_FEATURE_SUBGROUP_SIZE_CONTROL));
    const VkPhysicalDeviceFeatures *enabled = info.pEnabledFeatures;
    for (const auto *next = static_cast<const VkBaseInStructure *>(info.pNext); next;
         next = next->pNext)
      if (next->sType == core.sType)
        enabled = &reinterpret_cast<const VkPhysicalDeviceFeatures2 *>(next)->features;
    ASSERT_NE(enabled, nullptr);
    EXPECT_EQ(enabled->robustBufferAccess, VK_TRUE);
    EXPECT_EQ(enabled->shaderInt64, has(MODELC_FEATURE_INT64));

    // The validation layer judges the chain.
    VkDevice device = VK_NULL_HANDLE;
    ASSERT_EQ(find<PFN_vkCreateDevice>(app, "vkCreateDevice")(app.host.physical_device, &info,
                                                              nullptr, &device),
              VK_SUCCESS);
    find<PFN_vkDestroyDevice>(app, "vkDestroyDevice")(device, nullptr);
  }
  EXPECT_TRUE(
      failedWith(modelc_vulkan_needs_enable(needs, nullptr), MODELC_INVALID_ARGUMENT, "is null"));
  modelc_vulkan_needs_release(needs);
}

/// sumModel with many states, one of them large.
BundleBuilder agentModel() {
  BundleBuilder m = sumModel(4096);
  for (int64_t words : {1, 7, 300, 5000, 1 << 20, 64})
    m.tensor(BufferKind::State, "state" + std::to_string(words), {m.constant(words)}, words);
  return m;
}

TEST_P(InARenderGraph, ASessionWithThreeFramesMakesAtMostThreeAllocations) {
  StrictSpy spy;
  TestBundle bundle(agentModel());
  App app(bundle.get());
  app.supplyMemory();
  Guest guest(app, bundle.get());
  EXPECT_EQ(app.liveSuppliedCount, 2) << "the weights, and the session's own block";
  auto count = [&](modelc_vulkan_purpose purpose) {
    return std::ranges::count(app.requests, purpose, &modelc_vulkan_memory_request::purpose);
  };
  EXPECT_EQ(count(MODELC_VULKAN_PURPOSE_WEIGHTS), 1);
  EXPECT_EQ(count(MODELC_VULKAN_PURPOSE_LOADING), GetParam() ? 2 : 1);
  app.requests.clear();

  host::check(create(guest.session, modelc_session_create, guest.model.get(), nullptr));
  std::vector<OwnedFrame> frames;
  std::vector<const modelc_tensor *> sums;
  for (float value : {1.F, 2.F, 3.F}) {
    host::Tensor x = tensorOf("x", Floats(4096, value)), y = tensorOf("y", Floats(4096, 10));
    sums.push_back(
        guest.run(frames.emplace_back(guest.frame()).get(), runOf({onHost(x), onHost(y)}, {})));
  }
  for (size_t frame = 0; frame < sums.size(); ++frame)
    EXPECT_EQ(valuesOf<float>(*sums[frame]).back(), static_cast<float>(11 + frame));
  EXPECT_LE(app.requests.size(), 3U);
  EXPECT_EQ(count(MODELC_VULKAN_PURPOSE_SESSION), 1);
  EXPECT_EQ(count(MODELC_VULKAN_PURPOSE_TRANSFER), std::ssize(app.requests) - 1);
}

TEST_P(InARenderGraph, AnOwnedSessionMakesAtMostThreeAllocations) {
  Spy spy;
  TestBundle bundle(agentModel());
  host::Owned<modelc_device> device;
  host::Owned<modelc_model> model;
  host::Owned<modelc_session> session;
  host::check(createSpiedDevice(device));
  host::check(create(model, modelc_model_create, device.get(), bundle.get(), nullptr));
  spy.takeCalls();
  host::check(create(session, modelc_session_create, model.get(), nullptr));
  std::vector<host::Tensor> inputs = {tensorOf("x", Floats(9, 1)), tensorOf("y", Floats(9, 2))};
  const modelc_tensor *outputs = nullptr;
  host::check(modelc_session_run(session.get(), host::viewsOf(inputs).data(), 2, &outputs));
  EXPECT_EQ(valuesOf<float>(outputs[0]).back(), 3);
  EXPECT_LE(spy.takeCalls()["vkAllocateMemory"], 3U);
}

TEST_P(InARenderGraph, SessionsShareLentScratch) {
  // The sum passes through two arenas.
  BundleBuilder m = sumModel(20);
  uint32_t second = m.buffer(BufferKind::Arena, 20);
  m.dispatchAt(1).bindings[0]->buffer = second;
  m.setSteps({m.segment({{0}, {m.dispatch(copyKernel(), 0, {2, second})}, {1}})});
  Scene scene(m);
  uint64_t bytes = modelc_model_get_info(scene.guest.model.get())->lent_scratch_bytes;
  ASSERT_EQ(bytes, 512U);
  modelc_session_options options{.struct_size = sizeof(options), .borrows_scratch = 1};
  std::array<host::Owned<modelc_session>, 2> sessions;
  std::array<OwnedFrame, 2> frames;
  for (size_t index : {0, 1}) {
    host::check(create(sessions[index], modelc_session_create, scene.guest.model.get(), &options));
    host::check(create(frames[index], modelc_vulkan_frame_create, sessions[index].get()));
    EXPECT_EQ(modelc_session_get_info(sessions[index].get())->scratch_bytes, 0U);
  }
  const std::array x = {tensorOf<float>("x", {1, 2}), tensorOf<float>("x", {3, 4})};
  host::Tensor y = tensorOf<float>("y", {10, 20});
  auto begin = [&](modelc_vulkan_frame *frame, size_t index, const modelc_vulkan_buffer &scratch) {
    Tensors inputs = {onHost(x[index]), onHost(y)};
    modelc_vulkan_run request = runOf(inputs, {});
    request.scratch = scratch;
    return modelc_vulkan_frame_begin(frame, &request);
  };
  constexpr VkBufferUsageFlags kUsage = kStorage | kCopyUsage | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT;
  for (VkDeviceSize offset : {256, 0}) {
    AppBuffer scratch = scene.app.buffer(kUsage, bytes, offset);
    scene.app.run([&](VkCommandBuffer commands) {
      for (size_t index : {0, 1}) {
        host::check(begin(frames[index].get(), index, scratch));
        host::check(modelc_vulkan_frame_record(frames[index].get(), commands, 0, &scene.progress));
      }
    });
    host::check(modelc_vulkan_frame_poll(frames[0].get(), &scene.results));
    EXPECT_EQ(valuesOf<float>(scene.results[0]), (Floats{111, 222}));
    host::check(modelc_vulkan_frame_poll(frames[1].get(), &scene.results));
    EXPECT_EQ(valuesOf<float>(scene.results[0]), (Floats{113, 224}));
    Floats left = scratch.read<float>(66);
    EXPECT_EQ((Floats{left[0], left[1], left[64], left[65]}), (Floats{13, 24, 13, 24}));
  }

  for (const AppBuffer &unfit :
       {AppBuffer{}, scene.app.buffer(kUsage, bytes - 4), scene.app.buffer(kUsage, bytes, 4),
        scene.app.buffer(kStorage, bytes)})
    EXPECT_TRUE(
        failedWith(begin(frames[0].get(), 0, unfit), MODELC_INVALID_ARGUMENT, "needs 512 bytes"));
  EXPECT_TRUE(failedWith(begin(scene.frame.get(), 0, scene.app.buffer(kUsage, bytes)),
                         MODELC_INVALID_ARGUMENT, "no borrows_scratch"));
  options.grow_on_demand = 1;
  host::Owned<modelc_session> growing;
  EXPECT_TRUE(failedWith(create(growing, modelc_session_create, scene.guest.model.get(), &options),
                         MODELC_INVALID_ARGUMENT, "without grow_on_demand"));
}

TEST_P(InARenderGraph, LeavesTheOuterBarriersToTheApp) {
  Scene scene(sumModel());
  AppBuffer x = scene.app.buffer(kStorage, 256), sum = scene.app.buffer(kStorage, 256);
  x.write<float>({1, 2, 3, 4, 5});
  const int64_t length = 5;
  Tensors inputs = {inBuffer("x", length, x), inBuffer("y", length, x)},
          outputs = {{.name = "sum", .buffer = sum}};
  modelc_vulkan_run request = runOf(inputs, outputs);
  auto countBarriers = [&](double budget) {
    sum.write(Floats(5));
    host::check(modelc_vulkan_frame_begin(scene.frame.get(), &request));
    scene.spy.takeCalls();
    scene.app.run([&](VkCommandBuffer commands) {
      do {
        scene.app.barrier(commands);
        host::check(scene.record(commands, budget));
      } while (scene.progress != MODELC_VULKAN_DONE);
    });
    host::check(scene.poll());
    EXPECT_EQ(sum.read<float>(5), (Floats{102, 204, 6, 8, 10}));
    return scene.spy.takeCalls()["vkCmdPipelineBarrier"];
  };
  // One follows the poisoning of the arena, and one stands between the two dispatches.
  EXPECT_EQ(countBarriers(0), 2U + 3U);
  request.omits_outer_barriers = VK_TRUE;
  EXPECT_EQ(countBarriers(0), 2U + 1U) << "only the host's is left";
  EXPECT_LE(countBarriers(1e-30), 2U + 1U);
}

// Entry points take no context.
std::string labels;
std::set<std::string> objectNames;

PFN_vkVoidFunction VKAPI_CALL findWithLabels(VkInstance instance, const char *name) {
  PFN_vkCmdBeginDebugUtilsLabelEXT begin = [](VkCommandBuffer, const VkDebugUtilsLabelEXT *label) {
    labels += std::string("(") + label->pLabelName;
  };
  PFN_vkCmdEndDebugUtilsLabelEXT end = [](VkCommandBuffer) { labels += ")"; };
  PFN_vkSetDebugUtilsObjectNameEXT setName = [](VkDevice,
                                                const VkDebugUtilsObjectNameInfoEXT *info) {
    objectNames.insert(info->pObjectName);
    return VK_SUCCESS;
  };
  const std::map<std::string, PFN_vkVoidFunction> own = {
      {"vkCmdBeginDebugUtilsLabelEXT", reinterpret_cast<PFN_vkVoidFunction>(begin)},
      {"vkCmdEndDebugUtilsLabelEXT", reinterpret_cast<PFN_vkVoidFunction>(end)},
      {"vkSetDebugUtilsObjectNameEXT", reinterpret_cast<PFN_vkVoidFunction>(setName)}};
  return own.contains(name) ? own.at(name) : Spy::loader()(instance, name);
}

TEST_P(InARenderGraph, LabelsEachDispatchWithItsNode) {
  StrictSpy spy;
  BundleBuilder m = sumModel();
  m.program().kernels[0]->name = "first_kernel";
  TestBundle bundle(m);
  App app(bundle.get());
  host::Tensor x = tensorOf<float>("x", {1}), y = tensorOf<float>("y", {2});
  auto run = [&](PFN_vkGetInstanceProcAddr loader, VkBool32 hasDebugUtils) {
    labels.clear();
    objectNames.clear();
    app.host.get_instance_proc_addr = loader;
    app.host.has_debug_utils = hasDebugUtils;
    Guest guest(app, bundle.get());
    OwnedFrame frame = guest.frame();
    EXPECT_EQ(valuesOf<float>(guest.run(frame.get(), runOf({onHost(x), onHost(y)}, {}))[0]),
              Floats{103});
  };
  run(findWithLabels, VK_FALSE);
  EXPECT_TRUE(labels.empty() && objectNames.empty());
  run(findWithLabels, VK_TRUE);
  EXPECT_EQ(labels, "(test.mcb(node_0)(node_1))");
  EXPECT_TRUE(objectNames.contains("first_kernel") && objectNames.contains("modelc weights"));
  // The validation layer judges the real calls.
  run(Spy::loader(), VK_TRUE);
}

} // namespace

} // namespace modelc::test
