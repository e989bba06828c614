// Only the speeds of `cpu` are measured. The others are estimates from each tile's multiply-adds
// per load.
#include "compiler/Target/TileTables.h"

#include <algorithm>
#include <array>

namespace modelc {
namespace {

/// A workgroup's tile of `height` by `width`, and the steps that it stages at a time.
struct Block {
  int64_t height, width, stage;
};

/// Each thread has `rows` by `columns` elements of the block.
constexpr TileRow staged(Block block, int64_t rows, int64_t columns, int64_t buffers,
                         double speed) {
  int64_t lanes = block.width / columns;
  return {lanes, rows,        columns / 4, 4, block.stage, speed, lanes * block.height / rows,
          1,     block.stage, buffers};
}

constexpr TileRow onMatrixUnit(TileRow row) {
  row.matrix = true;
  return row;
}

/// Split-K, in workgroups of one tile. With one row it is a matrix-vector product.
constexpr TileRow sliced(int64_t lanes, int64_t rows, int64_t slices, double speed) {
  return {lanes, rows, 1, 4, rows == 1 ? 8 : 4, speed, lanes * slices, slices};
}

/// A matrix-vector product whose matrix is contiguous along the sum.
constexpr TileRow dotted(int64_t columns, int64_t slices, double speed) {
  return {1, 1, columns, 1, 8, speed, 64, slices};
}

/// A row that a whole workgroup shares, which subgroup arithmetic can reduce.
constexpr TileRow wholeGroup(int64_t lanes, int64_t vector, double speed) {
  return {lanes, 1, 1, vector, 8, speed, lanes};
}

template <size_t First, size_t Second>
constexpr auto join(const TileRow (&first)[First], const TileRow (&second)[Second]) {
  std::array<TileRow, First + Second> both{};
  std::ranges::copy(second, std::ranges::copy(first, both.begin()).out);
  return both;
}

// Register tiles with vec4 loads, which no GPU does badly.
constexpr TileRow kPortableContraction[] = {
    // lanes, rows, columns, vector, unroll, speed
    {8, 8, 1, 4, 4, 1.00},  {4, 8, 1, 4, 4, 0.95}, {2, 8, 1, 4, 4, 0.90}, {8, 4, 1, 4, 4, 0.80},
    {4, 4, 1, 4, 4, 0.76},  {2, 4, 1, 4, 4, 0.72}, {1, 4, 1, 4, 4, 0.68}, {8, 2, 1, 4, 8, 0.55},
    {16, 1, 1, 4, 8, 0.35}, {8, 4, 4, 1, 4, 0.50}, {1, 4, 4, 1, 4, 0.40}, {1, 4, 1, 1, 4, 0.25},
    {16, 1, 1, 1, 8, 0.15}, sliced(8, 8, 8, 0.85), sliced(8, 1, 8, 0.33), dotted(4, 8, 0.30)};
constexpr TileRow kPortableMap[] = {
    {1, 2, 1, 4, 4, 1.00}, {1, 1, 1, 4, 4, 0.95}, {1, 1, 1, 1, 4, 0.50}};
constexpr TileRow kPortableSplitRow[] = {{64, 1, 1, 4, 8, 1.50},
                                         {16, 1, 1, 4, 8, 1.40},
                                         {64, 1, 1, 1, 8, 1.00},
                                         {16, 1, 1, 1, 8, 0.90},
                                         {4, 1, 1, 1, 8, 0.70}};

// Measured on lavapipe with 16 vector registers. Every loop iteration there blends each carried
// value through memory, so loops are unrolled far.
constexpr TileRow kCpuContraction[] = {
    {0, 6, 2, 1, 32, 1.00},
    {0, 4, 2, 1, 32, 0.95},
    {0, 4, 3, 1, 32, 0.90},
    {0, 8, 1, 1, 32, 0.80},
    {0, 7, 1, 1, 32, 0.78},
    {0, 2, 4, 1, 32, 0.70},
    {0, 1, 4, 1, 32, 0.45},
    {0, 1, 1, 1, 32, 0.20},
    {.rows = 1, .columns = 4, .vector = 1, .unroll = 8, .speed = 0.45, .splitRows = true}};
constexpr TileRow kCpuMap[] = {{0, 8, 1, 1, 8, 0.95}, {0, 7, 1, 1, 8, 0.94}, {0, 4, 2, 1, 8, 1.00},
                               {0, 1, 8, 1, 8, 0.92}, {0, 4, 1, 1, 8, 0.85}, {0, 1, 4, 1, 8, 0.80},
                               {0, 2, 1, 1, 8, 0.65}, {0, 1, 1, 1, 8, 0.45}};
constexpr TileRow kCpuSplitRow[] = {{0, 1, 1, 1, 48, 1.00}};

// What a desktop runs where a block would be mostly idle, and for integers.
constexpr TileRow kDesktopUnstaged[] = {
    {8, 8, 1, 4, 4, 0.45},  {2, 4, 1, 4, 4, 0.32},  {1, 4, 1, 1, 4, 0.12},
    {16, 1, 1, 4, 8, 0.16}, sliced(8, 8, 8, 0.44),  sliced(8, 4, 16, 0.36),
    sliced(8, 1, 32, 0.16), sliced(8, 1, 8, 0.155), dotted(4, 16, 0.15)};

// 48 KiB of shared memory hold two stages of 16 steps for the largest block.
constexpr TileRow kNvidiaStaged[] = {staged({128, 128, 16}, 8, 8, 2, 1.00),
                                     staged({128, 128, 8}, 8, 8, 2, 0.96),
                                     staged({128, 64, 16}, 8, 4, 2, 0.85),
                                     staged({64, 64, 16}, 4, 4, 2, 0.68),
                                     staged({128, 32, 16}, 8, 4, 2, 0.72),
                                     staged({32, 32, 32}, 2, 4, 2, 0.42),
                                     onMatrixUnit(staged({128, 128, 32}, 8, 8, 1, 4.0)),
                                     onMatrixUnit(staged({64, 64, 32}, 8, 4, 2, 2.8)),
                                     onMatrixUnit(staged({32, 32, 32}, 2, 4, 2, 1.3))};

// Some of AMD's drivers offer only 32 KiB.
constexpr TileRow kAmdStaged[] = {staged({128, 128, 16}, 8, 8, 2, 1.00),
                                  staged({128, 128, 8}, 8, 8, 2, 0.96),
                                  staged({128, 64, 16}, 8, 4, 2, 0.85),
                                  staged({64, 64, 16}, 4, 4, 2, 0.68),
                                  staged({128, 32, 16}, 8, 4, 2, 0.72),
                                  staged({32, 32, 32}, 2, 4, 2, 0.42),
                                  onMatrixUnit(staged({128, 128, 32}, 8, 8, 1, 2.6)),
                                  onMatrixUnit(staged({128, 64, 32}, 8, 4, 1, 2.2)),
                                  onMatrixUnit(staged({64, 64, 32}, 4, 4, 2, 1.7))};

// A thread has about 64 registers at the usual width, so its tile is half the size.
constexpr TileRow kIntelStaged[] = {staged({128, 64, 16}, 8, 4, 2, 1.00),
                                    staged({64, 64, 16}, 4, 4, 2, 0.80),
                                    staged({128, 32, 16}, 8, 4, 2, 0.85),
                                    staged({32, 32, 32}, 2, 4, 2, 0.48),
                                    onMatrixUnit(staged({128, 64, 32}, 8, 4, 1, 2.6)),
                                    onMatrixUnit(staged({64, 64, 32}, 4, 4, 2, 2.0))};

// Workgroups share 32 KiB, so one small stage keeps several of them on a core.
constexpr TileRow kAppleStaged[] = {
    staged({64, 64, 16}, 8, 4, 1, 1.00), staged({64, 32, 16}, 4, 4, 1, 0.78),
    staged({32, 32, 16}, 4, 4, 1, 0.66), staged({32, 32, 32}, 2, 4, 1, 0.48)};

constexpr auto kNvidiaContraction = join(kNvidiaStaged, kDesktopUnstaged);
constexpr auto kAmdContraction = join(kAmdStaged, kDesktopUnstaged);
constexpr auto kIntelContraction = join(kIntelStaged, kDesktopUnstaged);
constexpr auto kAppleContraction = join(kAppleStaged, kDesktopUnstaged);

constexpr TileRow kDesktopSplitRow[] = {wholeGroup(256, 4, 1.00), wholeGroup(64, 4, 1.10),
                                        wholeGroup(32, 4, 1.00),  wholeGroup(256, 1, 0.70),
                                        wholeGroup(64, 1, 0.75),  {8, 1, 1, 4, 8, 0.70},
                                        {8, 1, 1, 1, 8, 0.50}};

// A phone's shared memory is no faster than its cache, so nothing is staged.
constexpr TileRow kMaliContraction[] = {
    {16, 6, 1, 4, 4, 1.00}, {4, 6, 1, 4, 4, 0.95}, {4, 4, 1, 4, 4, 0.85},  {1, 4, 1, 4, 4, 0.70},
    {8, 2, 1, 4, 8, 0.60},  {1, 4, 1, 1, 4, 0.25}, {16, 1, 1, 4, 8, 0.38}, sliced(8, 4, 8, 0.70),
    sliced(8, 1, 8, 0.35),  dotted(4, 8, 0.32)};
constexpr TileRow kAdrenoContraction[] = {
    {16, 16, 1, 4, 4, 1.00}, {16, 8, 1, 4, 4, 0.88}, {4, 8, 1, 4, 4, 0.82},  {8, 4, 1, 4, 4, 0.68},
    {1, 4, 1, 4, 4, 0.58},   {1, 4, 1, 1, 4, 0.22},  {16, 1, 1, 4, 8, 0.30}, sliced(8, 4, 8, 0.60),
    sliced(16, 1, 8, 0.29),  dotted(4, 8, 0.26)};
constexpr TileRow kPhoneSplitRow[] = {wholeGroup(64, 4, 1.00),
                                      wholeGroup(16, 4, 0.90),
                                      wholeGroup(64, 1, 0.65),
                                      wholeGroup(16, 1, 0.60),
                                      {4, 1, 1, 1, 8, 0.45}};

// RADV 22 gives a thread of gfx1100 only 128 of its 256 registers.
constexpr Family kFamilies[] = {
    {"portable", false, 64, 8192, 64 << 10, kPortableContraction, kPortableMap, kPortableSplitRow},
    {"cpu", true, 0, 64, 128 << 10, kCpuContraction, kCpuMap, kCpuSplitRow},
    {"nvidia", false, 128, 16384, 2 << 20, kNvidiaContraction, kPortableMap, kDesktopSplitRow, 256,
     16},
    {"amd", false, 128, 16384, 2 << 20, kAmdContraction, kPortableMap, kDesktopSplitRow, 128},
    {"intel", false, 128, 8192, 1 << 20, kIntelContraction, kPortableMap, kDesktopSplitRow, 128},
    {"apple", false, 128, 8192, 512 << 10, kAppleContraction, kPortableMap, kDesktopSplitRow, 128},
    {"mali", false, 16, 4096, 128 << 10, kMaliContraction, kPortableMap, kPhoneSplitRow, 64},
    {"adreno", false, 64, 4096, 128 << 10, kAdrenoContraction, kPortableMap, kPhoneSplitRow, 128}};

} // namespace

std::span<const Family> getFamilies() { return kFamilies; }

const Family &getFamily(std::string_view name) {
  for (const Family &family : kFamilies)
    if (family.name == name)
      return family;
  return kFamilies[0];
}

} // namespace modelc
