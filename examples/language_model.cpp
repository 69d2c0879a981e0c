// Builds a word-level language model from a text file, as language_model.py does.
//
//   language_model [TEXT]
//
// The text is ASCII or UTF-8. Characters outside ASCII count as letters and keep their case.

#include <wootz/wootz.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <set>
#include <stdexcept>

namespace mx = wootz;

namespace {

// Taken from each pair's count, and shared among the pairs that were not seen.
constexpr double kDiscount = 0.75;
constexpr size_t kFewestWords = 20;

bool is_letter(int c) { return std::isalnum(c) != 0 || c == '_' || c > 127; }

std::vector<std::string> read_words(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("Cannot read " + path + ".");
  std::vector<std::string> words;
  bool in_word = false;
  for (int c = file.get(); c != EOF; c = file.get()) {
    if (c == 0) throw std::runtime_error(path + " has NUL characters; save it as UTF-8.");
    const bool joins = is_letter(c) || (c == '\'' && in_word && is_letter(file.peek()));
    if (joins && !in_word) words.emplace_back();
    if (joins) words.back() += static_cast<char>(std::tolower(c));
    in_word = joins;
  }
  if (words.size() < kFewestWords) throw std::runtime_error(path + " has too few words.");
  return words;
}

mx::array head(const mx::array& a, int64_t stop) { return mx::slice(a, {0}, {stop}); }
mx::array tail(const mx::array& a, int64_t start) { return mx::slice(a, {start}, {a.size()}); }

// The distinct values in order, and the place of each value among them.
std::pair<mx::array, mx::array> distinct(const mx::array& values) {
  const mx::array order = mx::argsort(values);
  const mx::array ordered = mx::take(values, order);
  const mx::array is_new =
      mx::concatenate({mx::array(true), tail(ordered, 1) != head(ordered, -1)});
  const mx::array places =
      mx::index_update(mx::zeros(values.shape(), mx::int32), {order}, mx::cumsum(is_new, 0) - 1);
  return {mx::index(ordered, {is_new}), places};
}

// The sum of the `weights` that fall in each of `size` bins.
mx::array tally(const mx::array& bins, const mx::array& weights, int64_t size) {
  return mx::index_update(mx::zeros({size}), {bins}, weights, mx::Combine::add);
}

float perplexity(const mx::array& probabilities) {
  return mx::exp(-mx::mean(mx::log(probabilities))).item<float>();
}

void describe(const std::vector<std::string>& words) {
  const std::set<std::string> sorted(words.begin(), words.end());
  const std::vector<std::string> vocabulary(sorted.begin(), sorted.end());
  const auto size = std::ssize(vocabulary);
  std::vector<int64_t> numbers(words.size());
  std::transform(words.begin(), words.end(), numbers.begin(), [&](const std::string& word) {
    return std::lower_bound(vocabulary.begin(), vocabulary.end(), word) - vocabulary.begin();
  });
  const mx::array tokens(numbers.begin(), {std::ssize(numbers)});

  // Each pair of neighbours is one number, so sorting finds the distinct pairs.
  const auto [pairs, places] = distinct(head(tokens, -1) * size + tail(tokens, 1));
  const std::vector<mx::array> halves = mx::divmod(pairs, mx::array(size));
  const mx::array& first = halves[0];
  const mx::array& second = halves[1];
  const int64_t learned = places.size() * 9 / 10;
  const mx::array counts = tally(head(places, learned), mx::array(1.0), pairs.size());

  const mx::array as_first = mx::take(tally(first, counts, size), first);
  const mx::array followers = mx::take(tally(first, counts > 0, size), first);
  const mx::array alone = mx::take(tally(second, counts, size) + 1, second) / (learned + size);
  const mx::array kept = mx::maximum(counts - kDiscount, mx::array(0.0));
  const mx::array model =
      mx::where(as_first > 0, (kept + kDiscount * followers * alone) / as_first, alone);

  std::cout << words.size() << " words, " << size << " distinct, in " << pairs.size()
            << " distinct pairs.\nThe commonest pairs, with their counts and how often the second"
               " word follows the first:\n";
  const mx::array commonest = head(mx::argsort(-counts), 5);
  for (int64_t rank = 0; rank < commonest.size(); ++rank) {
    const uint32_t pair = commonest.data<uint32_t>()[rank];
    const std::string text =
        vocabulary[first.data<int64_t>()[pair]] + " " + vocabulary[second.data<int64_t>()[pair]];
    std::printf("  %-24s %8.0f %5.1f%%\n", text.c_str(), counts.data<float>()[pair],
                100.0 * model.data<float>()[pair]);
  }
  const mx::array unseen = tail(places, learned);
  std::printf("Perplexity on the last tenth: %.1f, against %.1f from word counts alone.\n",
              perplexity(mx::take(model, unseen)), perplexity(mx::take(alone, unseen)));
}

}  // namespace

int main(int argc, char** argv) try {
  const auto words = read_words(argc > 1 ? argv[1] : "/usr/share/common-licenses/GPL-3");
  const mx::Profile profile;
  describe(words);
  std::cout << "Ran " << profile.stages().size() << " stages on " << mx::default_device() << ": "
            << std::get<std::string>(mx::device_info().at("device_name")) << ".\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
