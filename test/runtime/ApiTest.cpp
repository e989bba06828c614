#include "Harness.h"

extern "C" modelc_status runSumFromC(const void *file, size_t size, float *sum);

namespace modelc::test {

namespace {

TEST(Api, WorksFromC) {
  File file = sumModel().finish();
  Floats sum(2);
  ASSERT_EQ(runSumFromC(file.data(), file.size(), sum.data()), MODELC_OK) << modelc_last_error();
  EXPECT_EQ(sum, (Floats{111, 222}));
}

TEST(Api, RefusesNullArguments) {
  modelc_bundle *bundle = nullptr;
  modelc_model *model = nullptr;
  modelc_session *session = nullptr;
  const modelc_tensor *outputs = nullptr;
  auto refused = [](modelc_status status) {
    return failedWith(status, MODELC_INVALID_ARGUMENT, "is null");
  };
  EXPECT_TRUE(refused(modelc_bundle_open_file(nullptr, nullptr, &bundle)));
  EXPECT_TRUE(refused(modelc_bundle_open_memory(nullptr, 1, nullptr, &bundle)));
  EXPECT_TRUE(refused(modelc_device_create(nullptr, nullptr)));
  EXPECT_TRUE(refused(modelc_enumerate_devices(nullptr, nullptr)));
  EXPECT_TRUE(refused(modelc_model_create(nullptr, nullptr, nullptr, &model)));
  EXPECT_TRUE(refused(modelc_session_create(nullptr, nullptr, &session)));
  EXPECT_TRUE(refused(modelc_session_run(nullptr, nullptr, 0, &outputs)));
  EXPECT_TRUE(refused(modelc_session_profile(nullptr, nullptr, 0, nullptr, nullptr)));
  EXPECT_EQ(modelc_bundle_get_info(nullptr), nullptr);
}

TEST(Api, TakesOptionsFromOlderAndNewerHeaders) {
  struct {
    modelc_bundle_options known = {.name = "named"};
    size_t added = 0;
  } options;
  auto openWithSize = [&](size_t size) {
    options.known.struct_size = size;
    modelc_bundle *bundle = nullptr;
    return modelc_bundle_open_memory("", 0, &options.known, &bundle);
  };
  EXPECT_TRUE(failedWith(openWithSize(0), MODELC_INVALID_ARGUMENT, "struct_size"));
  EXPECT_TRUE(failedWith(openWithSize(sizeof(size_t)), MODELC_INVALID_BUNDLE, "the bundle: "));
  EXPECT_TRUE(failedWith(openWithSize(sizeof(options)), MODELC_INVALID_BUNDLE, "named: "));
  options.added = 1;
  EXPECT_TRUE(failedWith(openWithSize(sizeof(options)), MODELC_UNSUPPORTED, "an option is set"));
}

TEST(Api, NamesTypesAsTheSchemaDoes) {
  for (schema::ElementType type : schema::EnumValuesElementType())
    EXPECT_STRCASEEQ(modelc_type_name(static_cast<modelc_type>(type)),
                     schema::EnumNameElementType(type));
  EXPECT_EQ(modelc_type_name(99), nullptr);
  EXPECT_EQ(modelc_type_size(MODELC_TYPE_INT64), 8U);
}

} // namespace

} // namespace modelc::test
