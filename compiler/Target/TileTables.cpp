#include "compiler/Target/TileTables.h"

namespace modelc {
namespace {

// Register tiles with vec4 loads and no shared memory, which no GPU does badly. The speeds are
// estimates from each tile's multiply-adds per load.
constexpr TileRow kPortableContraction[] = {
    // lanes, rows, columns, vector, unroll, speed
    {8, 8, 1, 4, 4, 1.00},  {4, 8, 1, 4, 4, 0.95}, {2, 8, 1, 4, 4, 0.90}, {8, 4, 1, 4, 4, 0.80},
    {4, 4, 1, 4, 4, 0.76},  {2, 4, 1, 4, 4, 0.72}, {1, 4, 1, 4, 4, 0.68}, {8, 2, 1, 4, 8, 0.55},
    {16, 1, 1, 4, 8, 0.35}, {8, 4, 4, 1, 4, 0.50}, {1, 4, 4, 1, 4, 0.40}, {1, 4, 1, 1, 4, 0.25},
    {16, 1, 1, 1, 8, 0.15}};
constexpr TileRow kPortableMap[] = {
    {1, 2, 1, 4, 4, 1.00}, {1, 1, 1, 4, 4, 0.95}, {1, 1, 1, 1, 4, 0.50}};
constexpr TileRow kPortableSplitRow[] = {
    {64, 1, 1, 1, 8, 1.00}, {16, 1, 1, 1, 8, 0.90}, {4, 1, 1, 1, 8, 0.70}};

// Measured on lavapipe with 16 vector registers. Every loop iteration there blends each carried
// value through memory, so loops are unrolled far.
constexpr TileRow kCpuContraction[] = {
    {0, 6, 2, 1, 32, 1.00}, {0, 4, 2, 1, 32, 0.95}, {0, 4, 3, 1, 32, 0.90}, {0, 8, 1, 1, 32, 0.80},
    {0, 7, 1, 1, 32, 0.78}, {0, 2, 4, 1, 32, 0.70}, {0, 1, 4, 1, 32, 0.45}, {0, 1, 1, 1, 32, 0.20}};
constexpr TileRow kCpuMap[] = {{0, 8, 1, 1, 8, 0.95}, {0, 7, 1, 1, 8, 0.94}, {0, 4, 2, 1, 8, 1.00},
                               {0, 1, 8, 1, 8, 0.92}, {0, 4, 1, 1, 8, 0.85}, {0, 1, 4, 1, 8, 0.80},
                               {0, 2, 1, 1, 8, 0.65}, {0, 1, 1, 1, 8, 0.45}};
constexpr TileRow kCpuSplitRow[] = {{0, 1, 1, 1, 48, 1.00}};

constexpr Family kFamilies[] = {
    {"portable", false, 64, 8192, 64 << 10, kPortableContraction, kPortableMap, kPortableSplitRow},
    {"cpu", true, 0, 64, 128 << 10, kCpuContraction, kCpuMap, kCpuSplitRow}};

} // namespace

const Family &getFamily(std::string_view name) {
  for (const Family &family : kFamilies)
    if (family.name == name)
      return family;
  return kFamilies[0];
}

} // namespace modelc
