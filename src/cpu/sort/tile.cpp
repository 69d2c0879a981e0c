#include "cpu/sort/tile.h"

#include <algorithm>
#include <bit>
#include <span>

#include "cpu/sort/network.h"
#include "cpu/sort/scale.h"

namespace wootz::cpu::sorting {
namespace {

constexpr size_t kMaxInsertionSort = 24;
// Below this length, halving the size of 32-bit words saves less than it costs.
constexpr size_t kMinNarrowedLength = 48;

template <class T>
void gather(const T* items, const uint32_t* words, size_t count, uint32_t mask, T* out) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) out[i] = items[words[i] & mask];
}

// Unmarks the ties that are in order already, with no branch for each.
template <class Key>
void drop_ordered_ties(const Key* keys, std::span<uint32_t> words, uint32_t mask, uint64_t* ties) {
  KeyBlock block;
  uint64_t falls[mask_count(kKeyBlock)];
  for (size_t begin = 0; begin + 1 < words.size(); begin += kKeyBlock) {
    const size_t pairs = std::min(kKeyBlock, words.size() - 1 - begin);
    gather(keys, &words[begin], pairs + 1, mask, reinterpret_cast<Key*>(block.keys));
    key_kernels(sizeof(Key)).mark_falls(block.keys, pairs, falls);
    for (size_t i = 0; i < mask_count(pairs); ++i) ties[begin / 64 + i] &= falls[i];
  }
}

// Sorts words that share a code by their whole keys.
template <class Key>
void sort_run(const Key* keys, uint32_t mask, std::span<uint32_t> run) {
  if (run.size() <= kMaxInsertionSort) {
    for (size_t i = 1; i < run.size(); ++i) {
      const uint32_t word = run[i];
      size_t place = i;
      for (; place > 0 && keys[run[place - 1] & mask] > keys[word & mask]; --place) {
        run[place] = run[place - 1];
      }
      run[place] = word;
    }
    return;
  }
  // The run's keys span a small part of the range, so the next scale is finer.
  const Memory memory = allocate_host(run.size() * (sizeof(Key) + sizeof(uint32_t)));
  auto* origins = reinterpret_cast<uint32_t*>(memory.data<Key>() + run.size());
  for (size_t i = 0; i < run.size(); ++i) memory.data<Key>()[i] = keys[run[i] & mask];
  std::ranges::copy(run, origins);
  Sorter().sort({.format = format_of(key_kernels(sizeof(Key))),
                 .elements = memory.data(),
                 .count = run.size(),
                 .out = reinterpret_cast<std::byte*>(run.data()),
                 .index_size = sizeof(uint32_t),
                 .origins = reinterpret_cast<const std::byte*>(origins)});
}

// Words that share a code are in the order of their positions, which is right unless a key falls.
template <class Key>
void resolve_ties(const Key* keys, std::span<uint32_t> words, size_t length, int position_bits,
                  uint64_t* ties) {
  const uint32_t mask = (1U << position_bits) - 1;
  const size_t count = words.size();
  if (mark_ties(words.data(), count - 1, position_bits, ties) > count / 4)
    drop_ordered_ties(keys, words, mask, ties);
  for (size_t block = 0; block + 1 < count; block += 64) {
    for (uint64_t rest = ties[block / 64]; rest != 0; rest &= rest - 1) {
      const size_t i = block + std::countr_zero(rest);
      if (keys[words[i] & mask] <= keys[words[i + 1] & mask]) continue;
      const size_t row = length == count ? 0 : i / length * length;
      size_t begin = i;
      size_t end = i + 1;
      while (begin > row && (words[begin - 1] ^ words[i]) <= mask) --begin;
      while (end < row + length && (words[end] ^ words[i]) <= mask) ++end;
      if (end > i + 1) sort_run(keys, mask, words.subspan(begin, end - begin));
    }
  }
}

}  // namespace

Tile::Tile(const Row& rows, size_t length, Scratch& scratch, Prefetcher& ahead)
    : rows_(rows), length_(length), ahead_(ahead) {
  const size_t capacity = network_capacity(rows.count / length, length);
  words_ = scratch.reserve(capacity * (2 * sizeof(uint32_t) + rows.format.keys.size));
  spare_ = words_ + capacity * sizeof(uint32_t);
  keys_ = spare_ + capacity * sizeof(uint32_t);
  decodable_ = rows.format.encode(rows.elements, rows.count, keys_);
}

std::byte* Tile::sort_words_of(size_t size, std::byte* words) {
  return sort_words(size, words, rows_.count / length_, length_, spare_, ahead_);
}

bool Tile::sort_keys() {
  if (!decodable_) return false;
  const KeyKernels& keys = rows_.format.keys;
  const size_t count = rows_.count;
  if (keys.size == 8 || (keys.size == 4 && length_ >= kMinNarrowedLength)) {
    // Keys that lie close together sort as words of half the size. A few of them tell most others.
    const auto is_close = [&](KeyRange range) { return range.width() >> 4 * keys.size == 0; };
    KeyRange range = keys.bounds(keys_, std::min(count, kSlack), kAllKeys);
    if (is_close(range)) range = keys.bounds(keys_, count, kAllKeys);
    if (is_close(range)) {
      keys.narrow(keys_, count, range.first, words_);
      keys.widen(sort_words_of(keys.size / 2, words_), count, range.first, keys_);
      rows_.format.decode(keys_, count, rows_.out);
      return true;
    }
    if (keys.size == 8) return false;
  }
  rows_.format.decode(sort_words_of(keys.size, keys_), count, rows_.out);
  return true;
}

void Tile::sort_positions() {
  const KeyKernels& keys = rows_.format.keys;
  const size_t count = rows_.count;
  const int position_bits = static_cast<int>(std::bit_width(count - 1));
  const Scale scale = keys.size == 2 ? Scale{.exact = true}
                                     : fit_scale(rows_.format, keys_, count, 32 - position_bits);
  keys.pack(keys_, count, scale, position_bits, reinterpret_cast<uint32_t*>(words_));
  std::byte* sorted = sort_words_of(sizeof(uint32_t), words_);
  auto* words = reinterpret_cast<uint32_t*>(sorted);

  if (!scale.exact) {
    auto* ties = reinterpret_cast<uint64_t*>(sorted == words_ ? spare_ : words_);
    if (keys.size == 4) {
      resolve_ties(reinterpret_cast<uint32_t*>(keys_), {words, count}, length_, position_bits,
                   ties);
    } else {
      resolve_ties(reinterpret_cast<uint64_t*>(keys_), {words, count}, length_, position_bits,
                   ties);
    }
  }

  // A row short enough for a tile has 32-bit positions.
  if (rows_.payload() == nullptr) {
    unpack_positions(words, count, position_bits, length_, reinterpret_cast<uint32_t*>(rows_.out));
    return;
  }
  visit_size(rows_.out_size(), [&]<class T>(std::type_identity<T>) {
    gather(reinterpret_cast<const T*>(rows_.payload()), words, count, (1U << position_bits) - 1,
           reinterpret_cast<T*>(rows_.out));
  });
}

}  // namespace wootz::cpu::sorting
