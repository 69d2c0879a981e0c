#pragma once

#include <string_view>
#include <utility>

#include "wootz/files.h"

// GGUF: a magic, a version and two counts, then typed metadata, each tensor's description and,
// from the next aligned offset, their data. Extents are listed from the last axis to the first.
namespace wootz::io::gguf {

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr const char* kAlignmentKey = "general.alignment";
inline constexpr uint32_t kDefaultAlignment = 32;

/// The alignment that a value of kAlignmentKey sets, or 0 if the format does not allow it.
inline uint32_t alignment_in(const GGUFMetaData& value) {
  const auto* a = std::get_if<array>(&value);
  if (a == nullptr || a->ndim() != 0 || !is_integer(a->dtype())) return 0;
  const auto step = a->item<int64_t>();
  return step > 0 && step <= UINT32_MAX && step % 8 == 0 ? step : 0;
}

using TypeCode = std::pair<uint32_t, Dtype>;

/// The types of metadata are these two and kValueTypes.
inline constexpr uint32_t kString = 8;
inline constexpr uint32_t kList = 9;
inline constexpr TypeCode kValueTypes[] = {{0, uint8},   {1, int8},   {2, uint16},  {3, int16},
                                           {4, uint32},  {5, int32},  {6, float32}, {7, bool_},
                                           {10, uint64}, {11, int64}, {12, float64}};

/// The types of tensors that are not quantized.
inline constexpr TypeCode kTensorTypes[] = {{0, float32},  {1, float16},  {24, int8},
                                            {25, int16},   {26, int32},   {27, int64},
                                            {28, float64}, {30, bfloat16}};

}  // namespace wootz::io::gguf
