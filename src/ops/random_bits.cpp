// Keys, and the stream of words that each one gives.

#include "ops/random_bits.h"

#include <bit>
#include <random>

#include "core/routines/random_bits.h"
#include "core/threads.h"
#include "ops/arguments.h"
#include "scalar/threefry.h"
#include "wootz/indexing.h"

namespace wootz::random {
namespace {

using Words = std::array<uint32_t, 2>;

Words words_of(uint64_t seed) {
  return {static_cast<uint32_t>(seed >> 32), static_cast<uint32_t>(seed)};
}

array key_of(const Words& words) { return array(words.data(), {2}); }

void check_key(const char* op, const array& key) {
  if (key.dtype() == uint32 && key.shape() == Shape{2}) return;
  fail(op, "A key is uint32 of shape (2), not {} of shape {}.", to_string(key.dtype()),
       to_string(key.shape()));
}

// RandomBits as a map, so that on a GPU the words are made where they are read. `key` is a uint64.
array fused_draw(const char* op, const Shape& shape, Dtype dtype, const array& key, Stream s) {
  array position = make_array(op, Map{Op::Position}, shape, uint32, s);
  const array last(static_cast<uint32_t>(position.size() - 1));
  return make_array(op, Map{Op::Draw}, shape, dtype, s, std::move(position), key, last);
}

}  // namespace

KeySequence& KeySequence::default_() {
  thread_local KeySequence sequence([] {
    std::random_device entropy;
    return std::uniform_int_distribution<uint64_t>()(entropy);
  }());
  return sequence;
}

void KeySequence::seed(uint64_t seed) {
  words_ = words_of(seed);
  given_.reset();
}

std::optional<Words> KeySequence::next_words() {
  if (given_) return {};
  Words state{0, 1};
  Words key{2, 3};
  for (int i = 0; i < 2; ++i) scalar::threefry(words_[0], words_[1], state[i], key[i]);
  words_ = state;
  return key;
}

array KeySequence::next(Where s) {
  if (const auto words = next_words()) return key_of(*words);
  auto [rest, key] = split(state(), s);
  given_ = std::move(rest);
  return key;
}

array KeySequence::state() const { return given_ ? *given_ : key_of(words_); }

void KeySequence::set_state(const array& key) {
  check_key("random.state", key);
  given_ = key;
}

array draw(const char* op, const Shape& shape, Dtype dtype, Key key, Stream stream) {
  const int64_t size = checked_size(op, shape, dtype);
  if (size > int64_t{1} << 32) fail(op, "A key gives at most 2^32 words, not {}.", size);
  if (key) check_key(op, *key);
  const bool fuses = stream.device.type == Device::gpu;
  if (const auto words = key ? std::nullopt : KeySequence::default_().next_words()) {
    return fuses ? fused_draw(op, shape, dtype, array(std::bit_cast<uint64_t>(*words)), stream)
                 : make_array(op, routine(op, RandomBits{*words}), shape, dtype, stream);
  }
  array source = key ? *key : KeySequence::default_().next(stream);
  if (fuses) {
    return fused_draw(op, shape, dtype, reshape(view(source, uint64, stream), {}, stream), stream);
  }
  return make_array(op, routine(op, RandomBits{}, 1), shape, dtype, stream, std::move(source));
}

array key(uint64_t seed) { return key_of(words_of(seed)); }

void seed(uint64_t seed) { KeySequence::default_().seed(seed); }

array split(const array& key, int64_t num, Where s) {
  return draw("split", {num, 2}, uint32, key, to_stream(s));
}

std::pair<array, array> split(const array& key, Where s) {
  const array both = split(key, 2, s);
  return {index(both, {0}, s), index(both, {1}, s)};
}

array bits(const Shape& shape, Key key, Where s) {
  return draw("bits", shape, uint32, key, to_stream(s));
}

array bits(const Shape& shape, int width, Key key, Where s) {
  if (width == 4) return bits(shape, key, s);
  if (width != 1 && width != 2 && width != 8) {
    fail("bits", "The width is {}, not 1, 2, 4 or 8 bytes.", width);
  }
  const Dtype dtype = width == 1 ? uint8 : width == 2 ? uint16 : uint64;
  const int64_t size = checked_size("bits", shape, dtype);
  const array all = view(bits({ceil_div(size * width, 4)}, key, s), dtype, s);
  return reshape(slice(all, {0}, {size}, s), shape, s);
}

}  // namespace wootz::random
