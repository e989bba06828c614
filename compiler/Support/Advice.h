#pragma once

namespace modelc {

/// The note on an error that smaller ranges would cure. The Driver recognises it, and tries that
/// itself with the ranges that the user has not chosen.
constexpr const char *kSmallerRangesNote = "give the symbolic sizes smaller ranges with --dim";

} // namespace modelc
