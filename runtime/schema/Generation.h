// The entries and ports of a bundle that generates tokens. docs/guide/generating.md describes them.

#ifndef MODELC_SCHEMA_GENERATION_H
#define MODELC_SCHEMA_GENERATION_H

namespace modelc::format::generation {

inline constexpr const char *kEncode = "encode", *kDecode = "decode";

/// int32 [count]: the next tokens of the sequence.
inline constexpr const char *kTokens = "tokens";
/// Among those, it stands for the token that the run before has chosen.
inline constexpr int kChosenToken = -1;
/// Each has one element, or none to leave its step out: float32, int32 and float32.
inline constexpr const char *kTemperature = "temperature", *kTopK = "top_k", *kTopP = "top_p";
/// uint32 [2].
inline constexpr const char *kSeed = "seed";
/// int32 [1]: the only output.
inline constexpr const char *kToken = "token";

} // namespace modelc::format::generation

#endif // MODELC_SCHEMA_GENERATION_H
