// Only the speeds of `cpu` are measured. The others are estimates from each tile's multiply-adds
// per load.
#include "compiler/Target/TileTables.h"

#include <algorithm>
#include <array>

namespace modelc {
namespace {

struct Staging {
  /// A workgroup's rows and columns, and the steps that it stages at a time.
  std::array<int64_t, 3> block;
  /// Each thread's rows and columns.
  std::array<int64_t, 2> thread;
  int64_t buffers;
  double speed;
};

constexpr TileRow staged(const Staging &staging) {
  auto [height, width, stage] = staging.block;
  auto [rows, columns] = staging.thread;
  return {.lanes = width / columns,
          .rows = rows,
          .columns = columns / 4,
          .vector = 4,
          .unroll = stage,
          .speed = staging.speed,
          .workgroup = width / columns * height / rows,
          .stage = stage,
          .buffers = staging.buffers};
}

constexpr TileRow cooperative(TileRow row) {
  row.matrix = true;
  return row;
}

constexpr TileRow half(TileRow row) {
  row.half = true;
  return row;
}

constexpr TileRow textured(TileRow row) {
  row.texelBuffers = true;
  return row;
}

constexpr TileRow tight(TileRow row) {
  row.tight = true;
  return row;
}

/// Attention with its operands in shared memory. Eight lanes share a block of keys.
constexpr TileRow stagedAttention(TileRow row) {
  row.lanes = 8;
  row.vector = 4;
  return row;
}

/// Attention that reads its operands directly.
constexpr TileRow directAttention(TileRow row) {
  row.vector = row.unroll = 4;
  return row;
}

/// Split-K, in workgroups of one tile. With one row it is a matrix-vector product.
constexpr TileRow sliced(TileRow row) {
  row.vector = 4;
  row.unroll = row.rows == 1 ? 8 : 4;
  row.workgroup = row.lanes * row.slices;
  return row;
}

/// A matrix-vector product whose matrix is contiguous along the sum.
constexpr TileRow dotted(TileRow row) {
  row.workgroup = 64;
  return row;
}

/// A row that a whole workgroup shares, which subgroup arithmetic can reduce.
constexpr TileRow wholeGroup(TileRow row) {
  row.workgroup = row.lanes;
  return row;
}

template <typename First, typename Second>
constexpr auto join(const First &first, const Second &second) {
  std::array<TileRow, (sizeof(First) + sizeof(Second)) / sizeof(TileRow)> both{};
  std::ranges::copy(second, std::ranges::copy(first, both.begin()).out);
  return both;
}

// Register tiles with vec4 loads, which no GPU does badly. Eight rows spill on Mali.
constexpr TileRow kPortableContraction[] = {
    {.lanes = 8, .rows = 8, .vector = 4, .unroll = 4, .speed = 0.50},
    {.lanes = 4, .rows = 8, .vector = 4, .unroll = 4, .speed = 0.48},
    {.lanes = 2, .rows = 8, .vector = 4, .unroll = 4, .speed = 0.45},
    {.lanes = 8, .rows = 4, .vector = 4, .unroll = 4, .speed = 0.80},
    {.lanes = 4, .rows = 4, .vector = 4, .unroll = 4, .speed = 0.76},
    {.lanes = 2, .rows = 4, .vector = 4, .unroll = 4, .speed = 0.72},
    {.rows = 4, .vector = 4, .unroll = 4, .speed = 0.68},
    {.lanes = 8, .rows = 2, .vector = 4, .unroll = 8, .speed = 0.55},
    {.lanes = 16, .vector = 4, .unroll = 8, .speed = 0.35},
    {.lanes = 8, .rows = 4, .columns = 4, .unroll = 4, .speed = 0.50},
    {.rows = 4, .columns = 4, .unroll = 4, .speed = 0.40},
    {.rows = 4, .unroll = 4, .speed = 0.25},
    {.lanes = 16, .unroll = 8, .speed = 0.15},
    sliced({.lanes = 8, .rows = 8, .speed = 0.42, .slices = 8}),
    sliced({.lanes = 8, .rows = 1, .speed = 0.33, .slices = 8}),
    dotted({.columns = 4, .speed = 0.30, .slices = 8}),
    sliced({.lanes = 8, .rows = 4, .speed = 0.70, .slices = 8}),
    {.lanes = 8, .rows = 3, .vector = 4, .unroll = 4, .speed = 0.70},
    sliced({.lanes = 8, .rows = 3, .speed = 0.61, .slices = 8}),
    tight({.lanes = 8, .rows = 5, .vector = 4, .unroll = 4, .speed = 0.87})};
constexpr TileRow kPortableMap[] = {{.rows = 2, .vector = 4, .unroll = 4, .speed = 1.00},
                                    {.vector = 4, .unroll = 4, .speed = 0.95},
                                    {.unroll = 4, .speed = 0.50}};
// A window's loads are shared by the pixels of a patch.
constexpr TileRow kPatches[] = {{.rows = 4, .vector = 4, .unroll = 4, .speed = 1.40, .patch = 2},
                                {.rows = 8, .vector = 4, .unroll = 4, .speed = 1.30, .patch = 2}};
constexpr auto kMapWithPatches = join(kPortableMap, kPatches);
constexpr TileRow kPortableSplitRow[] = {{.lanes = 64, .vector = 4, .unroll = 8, .speed = 1.50},
                                         {.lanes = 16, .vector = 4, .unroll = 8, .speed = 1.40},
                                         {.lanes = 64, .unroll = 8, .speed = 1.00},
                                         {.lanes = 16, .unroll = 8, .speed = 0.90},
                                         {.lanes = 4, .unroll = 8, .speed = 0.70},
                                         {.lanes = 4, .vector = 4, .unroll = 8, .speed = 1.20},
                                         {.vector = 4, .unroll = 8, .speed = 0.90}};

// For few queries, teams take turns at the keys.
constexpr TileRow kSlicedAttention[] = {
    directAttention(
        {.lanes = 8, .rows = 1, .columns = 4, .speed = 0.20, .workgroup = 64, .slices = 8}),
    directAttention(
        {.lanes = 16, .rows = 1, .columns = 4, .speed = 0.19, .workgroup = 64, .slices = 4}),
    directAttention(
        {.lanes = 8, .rows = 2, .columns = 2, .speed = 0.32, .workgroup = 64, .slices = 8}),
    directAttention(
        {.lanes = 16, .rows = 2, .columns = 2, .speed = 0.30, .workgroup = 64, .slices = 4}),
    directAttention({.lanes = 8, .rows = 1, .columns = 4, .speed = 0.22, .workgroup = 8})};
// These fit 64 registers.
constexpr TileRow kLeanAttention[] = {
    directAttention({.lanes = 32, .rows = 2, .columns = 2, .speed = 0.40, .workgroup = 64}),
    directAttention({.lanes = 8, .rows = 2, .columns = 2, .speed = 0.50, .workgroup = 64}),
    directAttention({.lanes = 16, .rows = 2, .columns = 2, .speed = 0.46, .workgroup = 64}),
    directAttention({.lanes = 8, .rows = 2, .columns = 2, .speed = 0.44, .workgroup = 16}),
    half(directAttention({.lanes = 8, .rows = 2, .columns = 2, .speed = 0.75, .workgroup = 64})),
    half(directAttention({.lanes = 16, .rows = 2, .columns = 2, .speed = 0.70, .workgroup = 64}))};
constexpr auto kLeanOrSlicedAttention = join(kLeanAttention, kSlicedAttention);
constexpr TileRow kRoomyAttention[] = {
    directAttention({.lanes = 8, .rows = 4, .columns = 2, .speed = 0.70, .workgroup = 64}),
    directAttention({.lanes = 16, .rows = 4, .columns = 2, .speed = 0.64, .workgroup = 64}),
    directAttention(
        {.lanes = 8, .rows = 4, .columns = 2, .speed = 0.48, .workgroup = 64, .slices = 8}),
    directAttention(
        {.lanes = 16, .rows = 4, .columns = 2, .speed = 0.46, .workgroup = 64, .slices = 4}),
    half(directAttention({.lanes = 8, .rows = 4, .columns = 2, .speed = 1.05, .workgroup = 64})),
    half(directAttention({.lanes = 16, .rows = 4, .columns = 2, .speed = 0.96, .workgroup = 64}))};
constexpr auto kDirectAttention = join(kRoomyAttention, kLeanOrSlicedAttention);
constexpr TileRow kStagedAttention[] = {
    stagedAttention(
        {.rows = 4, .columns = 4, .unroll = 4, .speed = 1.20, .workgroup = 128, .stage = 64}),
    stagedAttention(
        {.rows = 4, .columns = 4, .unroll = 4, .speed = 1.10, .workgroup = 128, .stage = 32}),
    stagedAttention(
        {.rows = 4, .columns = 4, .unroll = 4, .speed = 1.05, .workgroup = 64, .stage = 64}),
    stagedAttention(
        {.rows = 2, .columns = 4, .unroll = 4, .speed = 0.85, .workgroup = 128, .stage = 64}),
    half(stagedAttention(
        {.rows = 4, .columns = 4, .unroll = 4, .speed = 1.80, .workgroup = 128, .stage = 64})),
    half(stagedAttention(
        {.rows = 2, .columns = 4, .unroll = 4, .speed = 1.25, .workgroup = 128, .stage = 64})),
    cooperative(stagedAttention(
        {.rows = 4, .columns = 2, .unroll = 8, .speed = 3.6, .workgroup = 128, .stage = 64})),
    cooperative(stagedAttention(
        {.rows = 4, .columns = 2, .unroll = 4, .speed = 3.0, .workgroup = 128, .stage = 64})),
    cooperative(stagedAttention(
        {.rows = 2, .columns = 4, .unroll = 8, .speed = 2.8, .workgroup = 128, .stage = 64})),
    cooperative(stagedAttention(
        {.rows = 2, .columns = 4, .unroll = 4, .speed = 2.4, .workgroup = 128, .stage = 64}))};
constexpr auto kDesktopAttention = join(kStagedAttention, kDirectAttention);

// Measured on lavapipe with 16 vector registers. Every loop iteration there blends each carried
// value through memory, so loops are unrolled far.
constexpr TileRow kCpuContraction[] = {
    {.rows = 6, .columns = 2, .unroll = 32, .speed = 1.00},
    {.rows = 4, .columns = 2, .unroll = 32, .speed = 0.95},
    {.rows = 4, .columns = 3, .unroll = 32, .speed = 0.90},
    {.rows = 8, .unroll = 32, .speed = 0.80},
    {.rows = 7, .unroll = 32, .speed = 0.78},
    {.rows = 2, .columns = 4, .unroll = 32, .speed = 0.70},
    {.columns = 4, .unroll = 32, .speed = 0.45},
    {.unroll = 32, .speed = 0.20},
    {.rows = 1, .columns = 4, .vector = 1, .unroll = 8, .speed = 0.45, .splitRows = true}};
constexpr TileRow kCpuMap[] = {{.rows = 8, .unroll = 8, .speed = 0.95},
                               {.rows = 7, .unroll = 8, .speed = 0.94},
                               {.rows = 4, .columns = 2, .unroll = 8, .speed = 1.00},
                               {.columns = 8, .unroll = 8, .speed = 0.92},
                               {.rows = 4, .unroll = 8, .speed = 0.85},
                               {.columns = 4, .unroll = 8, .speed = 0.80},
                               {.rows = 2, .unroll = 8, .speed = 0.65},
                               {.unroll = 8, .speed = 0.45}};
constexpr TileRow kCpuSplitRow[] = {{.unroll = 48, .speed = 1.00}};
// Each lane has a query, or all lanes share one.
constexpr TileRow kCpuAttention[] = {{.columns = 128, .speed = 1.00},
                                     {.columns = 32, .speed = 0.40, .splitRows = true}};

// What a desktop runs where a block would be mostly idle.
constexpr TileRow kDesktopUnstaged[] = {
    {.lanes = 8, .rows = 8, .vector = 4, .unroll = 4, .speed = 0.45},
    {.lanes = 2, .rows = 4, .vector = 4, .unroll = 4, .speed = 0.32},
    {.rows = 4, .unroll = 4, .speed = 0.12},
    {.lanes = 16, .vector = 4, .unroll = 8, .speed = 0.16},
    sliced({.lanes = 8, .rows = 8, .speed = 0.44, .slices = 8}),
    sliced({.lanes = 8, .rows = 4, .speed = 0.36, .slices = 16}),
    sliced({.lanes = 8, .rows = 1, .speed = 0.16, .slices = 32}),
    sliced({.lanes = 8, .rows = 1, .speed = 0.155, .slices = 8}),
    dotted({.columns = 4, .speed = 0.15, .slices = 16})};

// 48 KiB of shared memory hold two stages of 16 steps for the largest block.
constexpr TileRow kNvidiaStaged[] = {
    staged({.block = {128, 128, 16}, .thread = {8, 8}, .buffers = 2, .speed = 1.00}),
    staged({.block = {128, 128, 8}, .thread = {8, 8}, .buffers = 2, .speed = 0.96}),
    staged({.block = {128, 64, 16}, .thread = {8, 4}, .buffers = 2, .speed = 0.85}),
    staged({.block = {64, 64, 16}, .thread = {4, 4}, .buffers = 2, .speed = 0.68}),
    staged({.block = {128, 32, 16}, .thread = {8, 4}, .buffers = 2, .speed = 0.72}),
    staged({.block = {32, 32, 32}, .thread = {2, 4}, .buffers = 2, .speed = 0.42}),
    cooperative(staged({.block = {128, 128, 32}, .thread = {8, 8}, .buffers = 1, .speed = 4.0})),
    cooperative(staged({.block = {64, 64, 32}, .thread = {8, 4}, .buffers = 2, .speed = 2.8})),
    cooperative(staged({.block = {32, 32, 32}, .thread = {2, 4}, .buffers = 2, .speed = 1.3}))};

// Some of AMD's drivers offer only 32 KiB.
constexpr TileRow kAmdStaged[] = {
    staged({.block = {128, 128, 16}, .thread = {8, 8}, .buffers = 2, .speed = 1.00}),
    staged({.block = {128, 128, 8}, .thread = {8, 8}, .buffers = 2, .speed = 0.96}),
    staged({.block = {128, 64, 16}, .thread = {8, 4}, .buffers = 2, .speed = 0.85}),
    staged({.block = {64, 64, 16}, .thread = {4, 4}, .buffers = 2, .speed = 0.68}),
    staged({.block = {128, 32, 16}, .thread = {8, 4}, .buffers = 2, .speed = 0.72}),
    staged({.block = {32, 32, 32}, .thread = {2, 4}, .buffers = 2, .speed = 0.42}),
    cooperative(staged({.block = {128, 128, 32}, .thread = {8, 8}, .buffers = 1, .speed = 2.6})),
    cooperative(staged({.block = {128, 64, 32}, .thread = {8, 4}, .buffers = 1, .speed = 2.2})),
    cooperative(staged({.block = {64, 64, 32}, .thread = {4, 4}, .buffers = 2, .speed = 1.7}))};

// A thread has about 64 registers at the usual width, so its tile is half the size.
constexpr TileRow kIntelStaged[] = {
    tight(staged({.block = {128, 64, 16}, .thread = {8, 4}, .buffers = 2, .speed = 1.00})),
    staged({.block = {64, 64, 16}, .thread = {4, 4}, .buffers = 2, .speed = 0.80}),
    staged({.block = {128, 32, 16}, .thread = {8, 4}, .buffers = 2, .speed = 0.40}),
    staged({.block = {32, 32, 32}, .thread = {2, 4}, .buffers = 2, .speed = 0.48}),
    tight(cooperative(
        staged({.block = {128, 64, 32}, .thread = {8, 4}, .buffers = 1, .speed = 2.6}))),
    cooperative(staged({.block = {64, 64, 32}, .thread = {4, 4}, .buffers = 2, .speed = 2.0})),
    staged({.block = {64, 32, 16}, .thread = {4, 4}, .buffers = 2, .speed = 0.70})};

// Workgroups share 32 KiB, so one small stage keeps several of them on a core.
constexpr TileRow kAppleStaged[] = {
    staged({.block = {64, 64, 16}, .thread = {8, 4}, .buffers = 1, .speed = 1.00}),
    staged({.block = {64, 32, 16}, .thread = {4, 4}, .buffers = 1, .speed = 0.78}),
    staged({.block = {32, 32, 16}, .thread = {4, 4}, .buffers = 1, .speed = 0.66}),
    staged({.block = {32, 32, 32}, .thread = {2, 4}, .buffers = 1, .speed = 0.48})};

// Pairs of f16 double the rate, less what it costs to add each short sum into f32.
constexpr TileRow kDesktopNarrow[] = {
    half(staged({.block = {64, 64, 16}, .thread = {4, 4}, .buffers = 2, .speed = 1.15})),
    half(staged({.block = {64, 32, 16}, .thread = {4, 4}, .buffers = 2, .speed = 1.00})),
    half(staged({.block = {32, 32, 32}, .thread = {2, 4}, .buffers = 2, .speed = 0.70})),
    half({.lanes = 8, .rows = 4, .vector = 4, .unroll = 16, .speed = 0.60}),
    // Few enough threads to share a stage of one block of bytes.
    tight(staged({.block = {64, 64, 8}, .thread = {8, 4}, .buffers = 2, .speed = 0.62})),
    staged({.block = {32, 32, 8}, .thread = {4, 4}, .buffers = 2, .speed = 0.38})};
constexpr auto kDesktopRest = join(kDesktopUnstaged, kDesktopNarrow);
constexpr TileRow kLargeHalves[] = {
    half(staged({.block = {128, 64, 32}, .thread = {8, 4}, .buffers = 2, .speed = 1.55})),
    half(staged({.block = {128, 32, 16}, .thread = {8, 4}, .buffers = 2, .speed = 1.25})),
    half(staged({.block = {64, 64, 32}, .thread = {8, 4}, .buffers = 2, .speed = 1.40})),
    half(staged({.block = {64, 64, 32}, .thread = {4, 4}, .buffers = 2, .speed = 1.25}))};
constexpr auto kRoomyRest = join(kDesktopRest, kLargeHalves);

constexpr auto kNvidiaContraction = join(kNvidiaStaged, kRoomyRest);
constexpr auto kAmdContraction = join(kAmdStaged, kRoomyRest);
constexpr auto kIntelContraction = join(kIntelStaged, kDesktopRest);
constexpr auto kAppleContraction = join(kAppleStaged, kRoomyRest);

constexpr TileRow kDesktopSplitRow[] = {wholeGroup({.lanes = 256, .vector = 4, .speed = 1.00}),
                                        wholeGroup({.lanes = 64, .vector = 4, .speed = 1.10}),
                                        wholeGroup({.lanes = 32, .vector = 4, .speed = 1.00}),
                                        wholeGroup({.lanes = 256, .vector = 1, .speed = 0.70}),
                                        wholeGroup({.lanes = 64, .vector = 1, .speed = 0.75}),
                                        {.lanes = 8, .vector = 4, .unroll = 8, .speed = 0.70},
                                        {.lanes = 8, .unroll = 8, .speed = 0.50}};

// A phone's shared memory is no faster than its cache, so only cooperative matrices are staged.
// They are rated too low to be chosen, unless `modelc tune` finds them faster. Six rows do not fit
// Mali's 64 registers, and 16 leave Adreno a quarter of its waves.
constexpr TileRow kMaliContraction[] = {
    {.lanes = 16, .rows = 6, .vector = 4, .unroll = 4, .speed = 0.50},
    {.lanes = 4, .rows = 6, .vector = 4, .unroll = 4, .speed = 0.48},
    {.lanes = 4, .rows = 4, .vector = 4, .unroll = 4, .speed = 0.85},
    {.rows = 4, .vector = 4, .unroll = 4, .speed = 0.70},
    {.lanes = 8, .rows = 2, .vector = 4, .unroll = 8, .speed = 0.60},
    {.rows = 4, .unroll = 4, .speed = 0.25},
    {.lanes = 16, .vector = 4, .unroll = 8, .speed = 0.38},
    sliced({.lanes = 8, .rows = 4, .speed = 0.70, .slices = 8}),
    sliced({.lanes = 8, .rows = 1, .speed = 0.35, .slices = 8}),
    dotted({.columns = 4, .speed = 0.32, .slices = 8}),
    {.lanes = 16, .rows = 4, .vector = 4, .unroll = 4, .speed = 0.90},
    sliced({.lanes = 4, .rows = 1, .speed = 0.33, .slices = 16}),
    sliced({.lanes = 2, .rows = 1, .speed = 0.30, .slices = 64}),
    half({.lanes = 16, .rows = 4, .vector = 4, .unroll = 8, .speed = 1.40}),
    half({.lanes = 4, .rows = 4, .vector = 4, .unroll = 8, .speed = 1.32}),
    {.lanes = 16, .rows = 3, .vector = 4, .unroll = 4, .speed = 0.78},
    sliced({.lanes = 8, .rows = 3, .speed = 0.61, .slices = 8}),
    half({.lanes = 16, .rows = 3, .vector = 4, .unroll = 8, .speed = 1.20}),
    cooperative(staged({.block = {32, 32, 16}, .thread = {4, 4}, .buffers = 1, .speed = 0.70}))};
constexpr TileRow kAdrenoContraction[] = {
    {.lanes = 16, .rows = 16, .vector = 4, .unroll = 4, .speed = 0.70},
    {.lanes = 16, .rows = 8, .vector = 4, .unroll = 4, .speed = 0.88},
    {.lanes = 4, .rows = 8, .vector = 4, .unroll = 4, .speed = 0.82},
    {.lanes = 8, .rows = 4, .vector = 4, .unroll = 4, .speed = 0.68},
    {.rows = 4, .vector = 4, .unroll = 4, .speed = 0.58},
    {.rows = 4, .unroll = 4, .speed = 0.22},
    {.lanes = 16, .vector = 4, .unroll = 8, .speed = 0.30},
    sliced({.lanes = 8, .rows = 4, .speed = 0.60, .slices = 8}),
    sliced({.lanes = 16, .rows = 1, .speed = 0.29, .slices = 8}),
    dotted({.columns = 4, .speed = 0.26, .slices = 8}),
    sliced({.lanes = 8, .rows = 1, .speed = 0.28, .slices = 16}),
    sliced({.lanes = 2, .rows = 1, .speed = 0.25, .slices = 64}),
    tight(half({.lanes = 16, .rows = 8, .vector = 4, .unroll = 8, .speed = 1.35})),
    tight(half({.lanes = 4, .rows = 8, .vector = 4, .unroll = 8, .speed = 1.25})),
    half({.lanes = 8, .rows = 4, .vector = 4, .unroll = 8, .speed = 1.05}),
    cooperative(staged({.block = {64, 64, 32}, .thread = {8, 8}, .buffers = 1, .speed = 0.70})),
    // Most Adrenos have a first-level cache only for textures. These have not been timed on one,
    // so they are rated just below their plain rows, where `modelc tune` tries them early.
    textured({.lanes = 16, .rows = 8, .vector = 4, .unroll = 4, .speed = 0.87}),
    textured({.lanes = 8, .rows = 4, .vector = 4, .unroll = 4, .speed = 0.67}),
    textured(sliced({.lanes = 8, .rows = 4, .speed = 0.59, .slices = 8})),
    textured(tight(half({.lanes = 16, .rows = 8, .vector = 4, .unroll = 8, .speed = 1.33}))),
    textured(half({.lanes = 8, .rows = 4, .vector = 4, .unroll = 8, .speed = 1.03}))};
constexpr TileRow kPhoneSplitRow[] = {wholeGroup({.lanes = 64, .vector = 4, .speed = 1.00}),
                                      wholeGroup({.lanes = 16, .vector = 4, .speed = 0.90}),
                                      wholeGroup({.lanes = 64, .vector = 1, .speed = 0.65}),
                                      wholeGroup({.lanes = 16, .vector = 1, .speed = 0.60}),
                                      {.lanes = 4, .unroll = 8, .speed = 0.45}};

constexpr TileRow kPowerVrHalves[] = {
    half({.lanes = 8, .rows = 4, .vector = 4, .unroll = 8, .speed = 1.20}),
    half({.lanes = 4, .rows = 4, .vector = 4, .unroll = 8, .speed = 1.14})};
constexpr auto kPowerVrContraction = join(kPortableContraction, kPowerVrHalves);

// A Raspberry Pi's thread has 32 registers, or 64 with half as many threads, and spills to memory.
constexpr TileRow kVideoCoreContraction[] = {
    {.lanes = 8, .rows = 2, .vector = 4, .unroll = 4, .speed = 1.00},
    {.lanes = 2, .rows = 2, .vector = 4, .unroll = 4, .speed = 0.92},
    {.lanes = 8, .vector = 4, .unroll = 4, .speed = 0.62},
    {.rows = 2, .vector = 4, .unroll = 4, .speed = 0.85},
    {.unroll = 4, .speed = 0.20},
    {.lanes = 8, .vector = 4, .unroll = 4, .speed = 0.52, .workgroup = 64, .slices = 8},
    dotted({.columns = 4, .unroll = 4, .speed = 0.48, .slices = 8})};
constexpr TileRow kVideoCoreMap[] = {{.vector = 4, .unroll = 4, .speed = 1.00},
                                     {.unroll = 4, .speed = 0.50}};

// RADV 22 gives a thread of gfx1100 only 128 of its 256 registers.
constexpr Family kFamilies[] = {
    {.name = "portable",
     .runsOnLavapipe = true,
     .workgroup = 64,
     .cores = 32,
     .threadsPerCore = 256,
     .cacheBytes = 64 << 10,
     .contraction = kPortableContraction,
     .map = kPortableMap,
     .splitRow = kPortableSplitRow,
     .attention = kLeanOrSlicedAttention,
     .registers = 64,
     .winograd = {.channels = 64, .tiles = 16, .multiplications = 1 << 26}},
    {.name = "cpu",
     .simd = true,
     .runsOnLavapipe = true,
     .cores = 8,
     .threadsPerCore = 8,
     .cacheBytes = 128 << 10,
     .contraction = kCpuContraction,
     .map = kCpuMap,
     .splitRow = kCpuSplitRow,
     .attention = kCpuAttention,
     .registers = 512,
     .winograd = {.channels = 64, .tiles = 16, .multiplications = 1 << 26}},
    {.name = "nvidia",
     .workgroup = 128,
     .cores = 64,
     .threadsPerCore = 256,
     .cacheBytes = 2 << 20,
     .contraction = kNvidiaContraction,
     .map = kMapWithPatches,
     .splitRow = kDesktopSplitRow,
     .attention = kDesktopAttention,
     .registers = 256,
     .splits = 8,
     .shuffles = true},
    {.name = "amd",
     .workgroup = 128,
     .cores = 64,
     .threadsPerCore = 256,
     .cacheBytes = 2 << 20,
     .contraction = kAmdContraction,
     .map = kMapWithPatches,
     .splitRow = kDesktopSplitRow,
     .attention = kDesktopAttention,
     .registers = 128,
     .splits = 8,
     .shuffles = true},
    {.name = "intel",
     .workgroup = 128,
     .cores = 32,
     .threadsPerCore = 256,
     .cacheBytes = 1 << 20,
     .contraction = kIntelContraction,
     .map = kPortableMap,
     .splitRow = kDesktopSplitRow,
     .attention = kDesktopAttention,
     .registers = 80,
     .winograd = {.multiplications = 1 << 26},
     .splits = 8,
     .matrixRows = 8},
    {.name = "apple",
     .workgroup = 128,
     .cores = 16,
     .threadsPerCore = 512,
     .cacheBytes = 512 << 10,
     .contraction = kAppleContraction,
     .map = kPortableMap,
     .splitRow = kDesktopSplitRow,
     .attention = kDesktopAttention,
     .registers = 96,
     .winograd = {.multiplications = 1 << 26},
     .splits = 8,
     .shuffles = true},
    {.name = "mali",
     .workgroup = 16,
     .cores = 8,
     .threadsPerCore = 512,
     .cacheBytes = 128 << 10,
     .contraction = kMaliContraction,
     .map = kPortableMap,
     .splitRow = kPhoneSplitRow,
     .attention = kLeanOrSlicedAttention,
     .registers = 64,
     .winograd = {.channels = 64, .tiles = 32, .multiplications = 1 << 26},
     .splits = 4,
     .shuffles = true,
     .unfusedAttention = 0.40},
    {.name = "adreno",
     .workgroup = 64,
     .cores = 4,
     .threadsPerCore = 1024,
     .cacheBytes = 128 << 10,
     .contraction = kAdrenoContraction,
     .map = kPortableMap,
     .splitRow = kPhoneSplitRow,
     .attention = kDirectAttention,
     .registers = 128,
     .winograd = {.tiles = 64, .multiplications = 1 << 26},
     .splits = 4,
     .matrixRows = 64,
     .unfusedAttention = 0.50},
    // Samsung's GPUs are RDNA 2 and 3, with a few of their cores.
    {.name = "xclipse",
     .workgroup = 128,
     .cores = 6,
     .threadsPerCore = 512,
     .cacheBytes = 512 << 10,
     .contraction = kAmdContraction,
     .map = kMapWithPatches,
     .splitRow = kDesktopSplitRow,
     .attention = kDesktopAttention,
     .registers = 128,
     .winograd = {.multiplications = 1 << 26},
     .splits = 4},
    // Portable's tiles suit PowerVR, but a phone's also multiplies halves.
    {.name = "powervr",
     .workgroup = 64,
     .cores = 4,
     .threadsPerCore = 1024,
     .cacheBytes = 128 << 10,
     .contraction = kPowerVrContraction,
     .map = kPortableMap,
     .splitRow = kPortableSplitRow,
     .attention = kLeanOrSlicedAttention,
     .registers = 64,
     .winograd = {.channels = 64, .tiles = 16, .multiplications = 1 << 26},
     .splits = 4},
    {.name = "videocore",
     .workgroup = 64,
     .cores = 8,
     .threadsPerCore = 64,
     .cacheBytes = 64 << 10,
     .contraction = kVideoCoreContraction,
     .map = kVideoCoreMap,
     .splitRow = kPhoneSplitRow,
     .attention = kSlicedAttention,
     .registers = 32,
     .winograd = {.channels = 64, .tiles = 16, .multiplications = 1 << 26}}};

} // namespace

std::span<const Family> getFamilies() { return kFamilies; }

const Family &getFamily(std::string_view name) {
  for (const Family &family : kFamilies)
    if (family.name == name)
      return family;
  return kFamilies[0];
}

} // namespace modelc
