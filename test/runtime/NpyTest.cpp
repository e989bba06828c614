#include "host/Files/Npy.h"
#include "Harness.h"
#include "host/Errors.h"
#include "host/GeneratedInputs.h"

namespace modelc::test {

namespace {

class Npy : public testing::Test {
protected:
  static File fileWith(const std::string &header, const File &data, uint8_t version = 1) {
    File file = {0x93, 'N', 'U', 'M', 'P', 'Y', version, 0, static_cast<uint8_t>(header.size()), 0};
    file.resize(version == 1 ? 10 : 12);
    file.insert(file.end(), header.begin(), header.end());
    file.insert(file.end(), data.begin(), data.end());
    return file;
  }

  static std::string header(const std::string &type, const std::string &shape,
                            const std::string &isFortran = "False") {
    return "{'descr': " + type + ", 'fortran_order': " + isFortran + ", 'shape': " + shape +
           ", }\n";
  }

  host::Tensor read(const File &file) { return host::readNpy(folder.write("in.npy", file)); }

  std::string errorOf(const File &file) {
    try {
      read(file);
      return "accepted";
    } catch (const host::Refusal &refusal) {
      return refusal.what();
    }
  }

  TemporaryFolder folder;
};

TEST_F(Npy, RoundTripsEveryTypeAndRank) {
  for (modelc_type type = 0; modelc_type_name(type); ++type) {
    for (const auto &shape : std::vector<std::vector<int64_t>>{{}, {3}, {2, 0}, {2, 3, 4}}) {
      host::Tensor written = host::generateTensor("t", type, shape);
      host::writeNpy(folder.path("t.npy"), written.view());
      EXPECT_EQ((std::filesystem::file_size(folder.path("t.npy")) - written.data.size()) % 64, 0U);
      host::Tensor found = host::readNpy(folder.path("t.npy"));
      host::adoptRawType(found, type);
      EXPECT_EQ(found.type, type);
      EXPECT_EQ(found.shape, shape);
      EXPECT_EQ(found.data, written.data);
    }
  }
}

TEST_F(Npy, ConvertsByteOrderAndAxisOrder) {
  host::Tensor swapped = read(fileWith(header("'>i2'", "(2,)"), {1, 2, 0, 3}, 2));
  EXPECT_EQ(valuesOf<int16_t>(swapped.view()), (std::vector<int16_t>{258, 3}));
  host::Tensor columns = read(fileWith(header("'|u1'", "(2, 3)", "True"), {1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(valuesOf<uint8_t>(columns.view()), (File{1, 2, 3, 4, 5, 6}));
}

TEST_F(Npy, RefusesEveryTruncation) {
  for (File file = fileWith(header("'<f4'", "(2,)"), File(8)); !file.empty();) {
    file.pop_back();
    EXPECT_TRUE(contains(errorOf(file), "in.npy: ")) << file.size();
  }
}

TEST_F(Npy, NamesWhatIsWrongWithAHeader) {
  EXPECT_TRUE(contains(errorOf(File(20, 'x')), "not a .npy file"));
  EXPECT_TRUE(contains(errorOf(fileWith("{}", {}, 4)), "version 4"));
  EXPECT_TRUE(contains(errorOf(fileWith("{}", {})), "no 'descr'"));
  EXPECT_TRUE(contains(errorOf(fileWith(header("'<c8'", "()"), {})), "'<c8' is not supported"));
  EXPECT_TRUE(contains(errorOf(fileWith(header("[('a', '<f4')]", "()"), {})), "plain array"));
  EXPECT_TRUE(contains(errorOf(fileWith(header("'<f4'", "(-1,)"), {})), "invalid shape"));
  EXPECT_TRUE(contains(errorOf(fileWith(header("'<f4'", "(999999999999,)"), {})), "truncated"));
  EXPECT_TRUE(contains(errorOf(fileWith(header("'<f4'", "(999999999999, 999999999999)"), {})),
                       "too large"));
}

TEST_F(Npy, FileNamesAreSafeAndDistinct) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(host::npyFileNames({"a/b", "a_b", "a:b", "A_b", "../up", "", "present.0.key"}),
            (Names{"a_b_2.npy", "a_b.npy", "a_b_3.npy", "A_b_4.npy", "_._up.npy", "_.npy",
                   "present.0.key.npy"}));
  Names longNames = host::npyFileNames({std::string(300, 'x'), std::string(301, 'x')});
  EXPECT_NE(longNames[0], longNames[1]);
  EXPECT_LT(longNames[1].size(), 255U);
}

} // namespace

} // namespace modelc::test
