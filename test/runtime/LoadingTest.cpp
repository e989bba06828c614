// From a file to a model: descriptors, the self-check, the cache, threads and progress.

#include "App.h"
#include "Harness.h"
#include "host/Errors.h"

#include <bit>
#include <fcntl.h>
#include <fstream>
#include <thread>
#include <unistd.h>

namespace modelc::test {

namespace {

using schema::BufferKind;

MODELC_DEVICE_SUITE(Loading);

struct Loaded {
  explicit Loaded(const BundleBuilder &builder) : bundle(builder) {
    host::check(createSpiedDevice(device));
  }

  modelc_status load() {
    model.reset();
    return create(model, modelc_model_create, device.get(), bundle.get(), &options);
  }
  [[nodiscard]] const modelc_model_info &info() const {
    return *modelc_model_get_info(model.get());
  }

  TestBundle bundle;
  modelc_model_options options{sizeof(options)};
  host::Owned<modelc_device> device;
  host::Owned<modelc_model> model;
};

BundleBuilder faultyModel() {
  BundleBuilder m = checkedModel();
  plantFault(*m.bundle.programs[0]);
  return m;
}

File readFile(const std::string &path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

TEST(Descriptor, MapsABundleInsideAFile) {
  TemporaryFolder folder;
  File bundle = sumModel().finish();
  constexpr size_t kOffset = 70001;
  File archive(kOffset + bundle.size() + 9, 1);
  std::ranges::copy(bundle, archive.begin() + kOffset);
  int descriptor = open(folder.write("app.apk", archive).c_str(), O_RDONLY);
  host::Owned<modelc_bundle> opened;
  auto tryOpen = [&](uint64_t offset, uint64_t size) {
    return create(opened, modelc_bundle_open_descriptor, descriptor, offset, size, nullptr);
  };
  EXPECT_TRUE(failedWith(tryOpen(kOffset, bundle.size() + 10), MODELC_IO_ERROR, "past the end"));
  EXPECT_TRUE(failedWith(tryOpen(UINT64_MAX, 2), MODELC_IO_ERROR, "past the end"));
  EXPECT_TRUE(failedWith(tryOpen(0, bundle.size()), MODELC_INVALID_BUNDLE, "magic"));
  ASSERT_EQ(tryOpen(kOffset, bundle.size()), MODELC_OK);
  close(descriptor);
  EXPECT_EQ(std::memcmp(modelc_bundle_get_info(opened.get())->data, bundle.data(), bundle.size()),
            0);
  EXPECT_EQ(tryOpen(0, 1), MODELC_IO_ERROR);
}

TEST_P(Loading, TakesTheFirstProgramThatPassesTheSelfCheck) {
  Spy spy;
  Loaded sound(checkedModel());
  ASSERT_EQ(sound.load(), MODELC_OK);
  EXPECT_STREQ(sound.info().target, "tuned");
  EXPECT_STREQ(sound.info().reason, "");
  EXPECT_EQ(sound.info().self_check, MODELC_SELF_CHECK_PASSED);

  spy.failCalls("vkCreateComputePipelines", 1, 1);
  ASSERT_EQ(sound.load(), MODELC_OK);
  EXPECT_STREQ(sound.info().target, "portable");
  EXPECT_TRUE(
      contains(sound.info().reason, "target 'tuned' failed to load: cannot build a pipeline"));
}

TEST_P(Loading, FallsBackFromAPlantedFault) {
  Spy spy;
  Loaded faulty(faultyModel());
  ASSERT_EQ(faulty.load(), MODELC_OK);
  EXPECT_EQ(faulty.info().program_index, 1U);
  EXPECT_STREQ(
      faulty.info().reason,
      "target 'tuned' failed the self-check: element 0 of output 'sum' is 120 instead of 111");

  faulty.options.program_number = 1;
  EXPECT_TRUE(
      failedWith(faulty.load(), MODELC_UNSUPPORTED, "note: target 'tuned' failed the self-check"));
  faulty.options.skip_self_check = 1;
  ASSERT_EQ(faulty.load(), MODELC_OK);
  EXPECT_EQ(faulty.info().self_check, MODELC_SELF_CHECK_NONE);
  faulty.options.program_number = 3;
  EXPECT_TRUE(failedWith(faulty.load(), MODELC_INVALID_ARGUMENT, "has 2 programs"));
}

/// Whether a model that copies `actual` passes a self-check that expects `expected`. Each is one
/// word, which holds elements of `type`.
bool passes(schema::ElementType type, uint32_t actual, uint32_t expected, double tolerance) {
  BundleBuilder m;
  int64_t count = 4 / static_cast<int64_t>(modelc_type_size(static_cast<modelc_type>(type)));
  uint32_t in = m.tensor(BufferKind::Input, "in", {m.constant(count)}, 1, type);
  uint32_t out = m.tensor(BufferKind::Output, "out", {m.constant(count)}, 1, type);
  m.setSteps({m.segment({{m.dispatch(copyKernel(), m.constant(1), {in, out})}})});
  m.addTestTensor(BufferKind::Input, {std::bit_cast<float>(actual)});
  m.addTestTensor(BufferKind::Output, {std::bit_cast<float>(expected)}, tolerance);
  m.bundle.self_check->inputs[0]->shape = m.bundle.self_check->outputs[0]->shape = {count};
  return Loaded(m).load() == MODELC_OK;
}

TEST(SelfCheck, ComparesValuesOfEachType) {
  using enum schema::ElementType;
  Spy spy;
  constexpr uint32_t kNan = 0x7FC00000, kInfinity = 0x7F800000, kOne = 0x3F800000;
  EXPECT_TRUE(passes(Float32, kNan + 1, kNan, 0));
  EXPECT_TRUE(passes(Float32, kInfinity, kInfinity, 0));
  EXPECT_FALSE(passes(Float32, kNan, kOne, 1e30));
  // 1 against 1.5, and the least number against its negative.
  EXPECT_TRUE(passes(Float16, 0x3C000001, 0x3E008001, 0.5));
  EXPECT_FALSE(passes(Float16, 0x3C000001, 0x3E008001, 0.49));
  EXPECT_FALSE(passes(Float16, 0x0001, 0x8001, 1e-7));
  EXPECT_FALSE(passes(BFloat16, 0x3F80, 0x3FC0, 0.49));
  EXPECT_TRUE(passes(Int8, 0xFF, 0x01, 2));
  EXPECT_FALSE(passes(UInt8, 0xFF, 0x01, 2));
}

TEST(PipelineCache, RemembersTheVerdictAndIgnoresDamage) {
  Spy spy;
  TemporaryFolder folder;
  std::string path = folder.path("model.cache");
  Loaded faulty(faultyModel());
  faulty.options.cache_path = path.c_str();
  auto startsEmpty = [&] {
    return faulty.load() == MODELC_OK && spy.initialCacheBytes() == 0 &&
           faulty.info().program_index == 1 && faulty.info().self_check == MODELC_SELF_CHECK_PASSED;
  };
  ASSERT_TRUE(startsEmpty());
  const File sound = readFile(path);

  spy.takeCalls();
  ASSERT_EQ(faulty.load(), MODELC_OK);
  EXPECT_GT(spy.initialCacheBytes(), 0U);
  EXPECT_EQ(spy.takeCalls()["vkCreateComputePipelines"], 2U) << "only one program is built";
  EXPECT_EQ(faulty.info().self_check, MODELC_SELF_CHECK_REMEMBERED);
  EXPECT_TRUE(contains(faulty.info().reason, "on this driver before"));

  std::vector<File> damaged = {{}, File(sound.begin(), sound.end() - 1), sound};
  damaged.back().push_back(0);
  for (size_t byte : {size_t{0}, size_t{8}, size_t{16}, size_t{24}, size_t{32}, sound.size() - 1})
    damaged.emplace_back(sound)[byte] ^= 1;
  for (const File &file : damaged) {
    folder.write("model.cache", file);
    EXPECT_TRUE(startsEmpty());
    EXPECT_NE(readFile(path), file);
  }

  // Another bundle does not inherit the verdict.
  faulty.model.reset();
  faulty.bundle = TestBundle(checkedModel());
  ASSERT_EQ(faulty.load(), MODELC_OK);
  EXPECT_EQ(faulty.info().program_index, 0U);

  for (const std::string &unwritable : {folder.path("absent/model.cache"), folder.path("")}) {
    faulty.options.cache_path = unwritable.c_str();
    EXPECT_EQ(faulty.load(), MODELC_OK);
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path("")), {}), 1);
}

TEST(PipelineCache, CanBeABlob) {
  Spy spy;
  Loaded faulty(faultyModel());
  std::vector<File> saved;
  faulty.options.user_data = &saved;
  faulty.options.save_cache = [](const void *data, size_t size, void *list) {
    const auto *bytes = static_cast<const uint8_t *>(data);
    static_cast<std::vector<File> *>(list)->emplace_back(bytes, bytes + size);
  };
  ASSERT_EQ(faulty.load(), MODELC_OK);
  ASSERT_EQ(saved.size(), 1U);
  File blob = saved[0];
  faulty.options.cache_data = blob.data();
  faulty.options.cache_size = blob.size();
  ASSERT_EQ(faulty.load(), MODELC_OK);
  EXPECT_GT(spy.initialCacheBytes(), 0U);
  EXPECT_EQ(faulty.info().self_check, MODELC_SELF_CHECK_REMEMBERED);
  EXPECT_EQ(saved.size(), 1U) << "nothing is new";

  blob.back() ^= 1;
  ASSERT_EQ(faulty.load(), MODELC_OK);
  EXPECT_EQ(spy.initialCacheBytes(), 0U);
  EXPECT_EQ(faulty.info().self_check, MODELC_SELF_CHECK_PASSED);
  EXPECT_EQ(saved.size(), 2U);
  faulty.options.save_cache = nullptr;
  EXPECT_EQ(faulty.load(), MODELC_OK);
  faulty.options.cache_path = "model.cache";
  EXPECT_TRUE(failedWith(faulty.load(), MODELC_INVALID_ARGUMENT, "cache_path excludes"));
}

/// Loads with a cache, and can act in the middle of building a program.
struct Interrupted : Loaded {
  Interrupted(const BundleBuilder &builder, const std::string &path) : Loaded(builder), path(path) {
    options.cache_path = this->path.c_str();
    options.user_data = this;
    options.progress = [](modelc_load_stage stage, uint64_t done, uint64_t, void *self) {
      std::function<void()> &action = static_cast<Interrupted *>(self)->whileBuilding;
      if (stage == MODELC_LOAD_PIPELINES && done == 1 && action)
        std::exchange(action, nullptr)();
    };
  }

  /// Leaves the file as a process would that died while it built its first program.
  void crash() {
    std::string left = path + ".left";
    whileBuilding = [&] { std::filesystem::copy_file(path, left); };
    load();
    std::filesystem::rename(left, path);
  }

  std::string path;
  std::function<void()> whileBuilding;
};

TEST(PipelineCache, SkipsAProgramThatCrashedTheDriver) {
  Spy spy;
  TemporaryFolder folder;
  Interrupted loaded(checkedModel(), folder.path("model.cache"));
  loaded.crash();
  for (int start = 0; start < 2; ++start) {
    spy.takeCalls();
    ASSERT_EQ(loaded.load(), MODELC_OK);
    EXPECT_EQ(spy.takeCalls()["vkCreateComputePipelines"], 2U);
    EXPECT_STREQ(loaded.info().target, "portable");
    EXPECT_TRUE(contains(loaded.info().reason, "an earlier process crashed"));
    EXPECT_TRUE(contains(loaded.info().reason, loaded.path));
  }
  std::filesystem::remove(loaded.path);
  ASSERT_EQ(loaded.load(), MODELC_OK);
  EXPECT_STREQ(loaded.info().target, "tuned");
}

TEST(PipelineCache, GivesTheOnlyProgramOneMoreTry) {
  Spy spy;
  TemporaryFolder folder;
  Interrupted killed(sumModel(), folder.path("killed.cache"));
  killed.crash();
  EXPECT_TRUE(failedWith(killed.load(), MODELC_DEVICE_ERROR, "the next load tries once more"));
  EXPECT_EQ(killed.load(), MODELC_OK);

  Interrupted doomed(sumModel(), folder.path("doomed.cache"));
  doomed.crash();
  doomed.load();
  doomed.crash();
  for (int start = 0; start < 2; ++start)
    EXPECT_TRUE(failedWith(doomed.load(), MODELC_DEVICE_ERROR, "an earlier process crashed"));
}

TEST(PipelineCache, TakesNeitherAFailureNorAnotherLoadForACrash) {
  Spy spy;
  TemporaryFolder folder;
  Interrupted first(sumModel(), folder.path("model.cache")), second(sumModel(), first.path);
  spy.failCalls("vkCreateComputePipelines", 0, 1);
  EXPECT_EQ(first.load(), MODELC_OUT_OF_MEMORY);
  first.whileBuilding = [&] { EXPECT_EQ(second.load(), MODELC_OK); };
  EXPECT_EQ(first.load(), MODELC_OK);
  EXPECT_NE(second.model, nullptr);

  auto written = std::filesystem::last_write_time(first.path);
  EXPECT_EQ(first.load(), MODELC_OK);
  EXPECT_TRUE(std::filesystem::last_write_time(first.path) == written);
}

TEST(PipelineCache, KeepsTheVerdictIfTheDriverGivesNoData) {
  Spy spy;
  TemporaryFolder folder;
  Interrupted loaded(checkedModel(), folder.path("model.cache"));
  spy.failCalls("vkGetPipelineCacheData", 0, UINT64_MAX);
  ASSERT_EQ(loaded.load(), MODELC_OK);
  ASSERT_EQ(loaded.load(), MODELC_OK);
  EXPECT_EQ(loaded.info().self_check, MODELC_SELF_CHECK_REMEMBERED);
}

TEST_P(Loading, BuildsOnTheAppsThreadsAndReportsProgress) {
  Spy spy;
  Loaded loaded(checkedModel());
  using Reports = std::vector<std::tuple<int, uint64_t, uint64_t>>;
  Reports reports;
  loaded.options.user_data = &reports;
  loaded.options.progress = [](modelc_load_stage stage, uint64_t done, uint64_t total, void *list) {
    static_cast<Reports *>(list)->emplace_back(stage, done, total);
  };
  loaded.options.parallel_for = [](size_t count, void (*task)(void *, size_t), void *data, void *) {
    std::vector<std::jthread> threads;
    for (size_t index = 0; index < count; ++index)
      threads.emplace_back(task, data, index);
  };
  ASSERT_EQ(loaded.load(), MODELC_OK);
  EXPECT_EQ(
      reports,
      (Reports{{0, 0, 2}, {0, 1, 2}, {0, 2, 2}, {1, 0, 256}, {1, 256, 256}, {2, 0, 1}, {2, 1, 1}}));

  spy.failCalls("vkCreateShaderModule", 0, UINT64_MAX);
  EXPECT_TRUE(failedWith(loaded.load(), MODELC_OUT_OF_MEMORY, "cannot load a kernel"));
  loaded.options.parallel_for = [](size_t, void (*)(void *, size_t), void *, void *) {};
  EXPECT_TRUE(failedWith(loaded.load(), MODELC_INVALID_ARGUMENT, "parallel_for"));
}

TEST_P(Loading, ChecksMatrixShapesAndSubgroupSizes) {
  Spy spy;
  host::Owned<modelc_device> device = host::openDevice("");
  const modelc_device_info &info = *modelc_device_get_info(device.get());
  BundleBuilder m = sumModel();
  schema::RequirementsT &needs = *m.program().requirements;
  needs.subgroup_size = info.min_subgroup_size;
  for (const modelc_matrix_shape &shape : std::span(info.matrix_shapes, info.matrix_shape_count))
    needs.matrices.push_back(std::make_unique<schema::MatrixShapeT>(
        schema::MatrixShapeT{{},
                             shape.m,
                             shape.n,
                             shape.k,
                             static_cast<schema::ElementType>(shape.operand_type),
                             static_cast<schema::ElementType>(shape.result_type)}));
  EXPECT_EQ(Loaded(m).load(), MODELC_OK);
  needs.matrices.push_back(
      std::make_unique<schema::MatrixShapeT>(schema::MatrixShapeT{{}, 3, 5, 7}));
  EXPECT_TRUE(failedWith(Loaded(m).load(), MODELC_UNSUPPORTED, "3x5x7 matrices of float32"));
}

TEST_P(Loading, AsksForTheSubgroupSizeOfEachKernel) {
  Spy spy;
  host::Owned<modelc_device> device = host::openDevice("");
  const modelc_device_info &info = *modelc_device_get_info(device.get());
  if (!(info.features & MODELC_FEATURE_SUBGROUP_SIZE_CONTROL))
    GTEST_SKIP() << "the device cannot choose a subgroup size";
  using Sizes = std::multiset<uint32_t>;
  uint32_t least = info.min_subgroup_size, most = info.max_subgroup_size;
  BundleBuilder m = sumModel();
  auto load = [&] {
    EXPECT_EQ(Loaded(m).load(), MODELC_OK);
    return spy.takeSubgroupSizes();
  };
  EXPECT_EQ(load(), (Sizes{0, 0}));
  // As the first release wrote it.
  m.program().requirements->subgroup_size = least;
  EXPECT_EQ(load(), (Sizes{least, least}));
  m.setSubgroupSizes({0, most});
  EXPECT_EQ(load(), (Sizes{0, most}));
  m.setSubgroupSizes({least, most});
  EXPECT_EQ(load(), (Sizes{least, most}));

  m.setSubgroupSizes({least, 2 * most});
  EXPECT_TRUE(failedWith(Loaded(m).load(), MODELC_UNSUPPORTED,
                         "needs " + std::to_string(2 * most) + " lanes in a subgroup"));
}

} // namespace

} // namespace modelc::test
