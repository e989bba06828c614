#include "host/Console/Report.h"
#include "host/Decoders/Decoders.h"
#include "host/Errors.h"
#include "host/Files/Npy.h"

#include <miniz.h>

#include <memory>

namespace modelc::host {
namespace {

/// The text grows as it is inflated, so a false size in a header cannot exhaust memory.
size_t append(void *text, mz_uint64 /*offset*/, const void *bytes, size_t count) {
  static_cast<std::string *>(text)->append(static_cast<const char *>(bytes), count);
  return count;
}

struct Archive {
  std::string_view contents;
  mz_zip_archive zip{};
};

/// miniz 3.1 checks a member's offset against the archive's size before it looks for the Zip64
/// value, and so refuses NumPy's archives of 2 to 4 GiB. Once it has found the directory, this
/// function alone knows the size, and bounds each read.
size_t readArchive(void *opaque, mz_uint64 offset, void *target, size_t count) {
  auto &[contents, zip] = *static_cast<Archive *>(opaque);
  if (zip.m_central_directory_file_ofs != 0)
    zip.m_archive_size = INT64_MAX;
  return offset > contents.size() ? 0 : contents.copy(static_cast<char *>(target), count, offset);
}

} // namespace

std::vector<Tensor> decodeZip(const std::string &path, std::string_view contents) {
  Archive archive{contents};
  mz_zip_archive &zip = archive.zip;
  zip.m_pRead = readArchive;
  zip.m_pIO_opaque = &archive;
  std::unique_ptr<mz_zip_archive, decltype(&mz_zip_reader_end)> owner(&zip, mz_zip_reader_end);
  auto require = [&](mz_bool succeeded) {
    if (!succeeded)
      throw Refusal(concat(
          path, ": cannot read the archive: ", mz_zip_get_error_string(mz_zip_get_last_error(&zip)),
          "\n  note: numpy.savez writes a .npz file"));
  };
  require(mz_zip_reader_init(&zip, contents.size(), 0));
  std::vector<Tensor> tensors;
  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&zip); ++index) {
    std::string name(mz_zip_reader_get_filename(&zip, index, nullptr, 0), '\0'), member;
    name.resize(mz_zip_reader_get_filename(&zip, index, name.data(), name.size()) - 1);
    require(mz_zip_reader_extract_to_callback(&zip, index, append, &member, 0));
    std::string_view unread = member;
    tensors.emplace_back(takeNpy(concat(path, ": ", name), unread)).name = name;
  }
  return tensors;
}

} // namespace modelc::host
