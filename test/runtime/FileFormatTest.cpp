#include "FileFormat.h"
#include "Harness.h"

#include <numeric>
#include <set>

namespace modelc::test {

namespace {

template <typename Change>
File withHeader(File file, const Change &change) {
  format::Header header{};
  std::memcpy(&header, file.data(), sizeof(header));
  change(header);
  header.headerChecksum = format::checksumOf(header);
  std::memcpy(file.data(), &header, sizeof(header));
  return file;
}

TEST(Checksum, DoesNotDependOnHowBytesAreDivided) {
  File bytes(300);
  std::iota(bytes.begin(), bytes.end(), 0);
  for (size_t step = 1; step <= bytes.size(); ++step) {
    format::Checksum checksum;
    for (size_t offset = 0; offset < bytes.size(); offset += step)
      checksum.update(&bytes[offset], std::min(step, bytes.size() - offset));
    ASSERT_EQ(checksum.finish(), format::checksumOf(bytes.data(), bytes.size())) << step;
  }
}

TEST(Checksum, TellsRunsOfZerosApart) {
  File zeros(200);
  std::set<uint64_t> seen;
  for (size_t size = 0; size <= zeros.size(); ++size)
    ASSERT_TRUE(seen.insert(format::checksumOf(zeros.data(), size)).second) << size;
}

TEST(Checksum, IsPartOfTheFormat) {
  File bytes(100);
  std::iota(bytes.begin(), bytes.end(), 0);
  EXPECT_EQ(format::checksumOf(bytes.data(), bytes.size()), 0xFB92B4A346C2D44DULL);
}

TEST(FileFormat, RefusesEveryFlippedByte) {
  File file = sumModel().finish();
  ASSERT_EQ(verify(file), MODELC_OK) << modelc_last_error();
  for (size_t offset = 0; offset < file.size(); ++offset) {
    for (uint8_t mask : {0x01, 0x80, 0xFF}) {
      file[offset] ^= mask;
      ASSERT_TRUE(failedWith(verify(file), MODELC_INVALID_BUNDLE, "damaged")) << offset;
      ASSERT_TRUE(contains(modelc_last_error(), "test.mcb: "));
      file[offset] ^= mask;
    }
  }
}

TEST(FileFormat, RefusesEveryTruncation) {
  for (File file = sumModel().finish(); !file.empty();) {
    file.pop_back();
    ASSERT_TRUE(
        failedWith(verify(file), MODELC_INVALID_BUNDLE, file.empty() ? "empty" : "truncated"))
        << file.size();
  }
}

TEST(FileFormat, RefusesTrailingBytes) {
  File file = sumModel().finish();
  file.push_back(0);
  EXPECT_TRUE(failedWith(verify(file), MODELC_INVALID_BUNDLE, "bytes instead of"));
  file = withHeader(file, [](format::Header &header) { ++header.fileSize; });
  EXPECT_TRUE(failedWith(verify(file), MODELC_INVALID_BUNDLE, "follow the last weight segment"));
}

TEST(FileFormat, NamesBothVersionsOfANewerBundle) {
  File file = withHeader(sumModel().finish(), [](format::Header &header) { header.version = 7; });
  EXPECT_TRUE(failedWith(verify(file), MODELC_INVALID_BUNDLE,
                         "format version 7, but this runtime reads version 1"));
}

TEST(FileFormat, RefusesAFlatBufferLargerThanTheFile) {
  for (uint64_t size : {uint64_t{1} << 20, UINT64_MAX - 10}) {
    File file = withHeader(sumModel().finish(),
                           [&](format::Header &header) { header.flatbufferSize = size; });
    EXPECT_TRUE(failedWith(verify(file), MODELC_INVALID_BUNDLE, "does not fit"));
  }
}

// A faulty compiler writes correct checksums, so the verifiers must stand without them.
TEST(FileFormat, SurvivesDamageUnderCorrectChecksums) {
  const File original = sumModel().finish();
  format::Header header{};
  std::memcpy(&header, original.data(), sizeof(header));
  size_t refusals = 0;
  for (size_t offset = 0; offset < header.flatbufferSize; ++offset) {
    for (uint8_t mask : {0x04, 0xFF}) {
      File file = original;
      file[sizeof(header) + offset] ^= mask;
      modelc_status status = verify(withHeader(file, [&](format::Header &changed) {
        changed = format::makeHeader(&file[sizeof(header)], header.flatbufferSize, file.size());
      }));
      ASSERT_TRUE(status == MODELC_OK || status == MODELC_INVALID_BUNDLE) << offset;
      refusals += status == MODELC_OK ? 0 : 1;
    }
  }
  EXPECT_GT(refusals, header.flatbufferSize / 4);
}

TEST(FileFormat, OpensMisalignedMemory) {
  File file = sumModel().finish();
  file.insert(file.begin(), 0);
  modelc_bundle *bundle = nullptr;
  ASSERT_EQ(modelc_bundle_open_memory(&file[1], file.size() - 1, nullptr, &bundle), MODELC_OK);
  EXPECT_STREQ(modelc_bundle_get_output(bundle, 0)->name, "sum");
  modelc_bundle_release(bundle);
}

#ifdef _WIN32
// Windows and Wine word it differently, and in the user's language.
constexpr const char *kNoSuchFile = "";
#else
constexpr const char *kNoSuchFile = "No such file";
#endif

TEST(FileFormat, SaysWhyAFileCannotBeOpened) {
  TemporaryFolder folder;
  auto open = [](const std::string &path) {
    modelc_bundle *bundle = nullptr;
    return modelc_bundle_open_file(path.c_str(), nullptr, &bundle);
  };
  EXPECT_TRUE(failedWith(open(folder.path("absent")), MODELC_IO_ERROR,
                         std::string("absent: cannot read the bundle: ") + kNoSuchFile));
  EXPECT_TRUE(failedWith(open(folder.path("")), MODELC_IO_ERROR, "directory"));
  EXPECT_TRUE(failedWith(open(folder.write("none", {})), MODELC_INVALID_BUNDLE, "is empty"));
  EXPECT_TRUE(failedWith(open(folder.write("text", {'h', 'i'})), MODELC_INVALID_BUNDLE,
                         "not a modelc bundle"));
}

} // namespace

} // namespace modelc::test
