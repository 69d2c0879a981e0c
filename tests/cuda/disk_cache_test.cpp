#include "cuda/disk_cache.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <set>
#include <thread>
#include <vector>

#include "cuda/compiler.h"

namespace wootz::cuda {
namespace {

namespace fs = std::filesystem;

class DiskCacheTest : public ::testing::Test {
 protected:
  DiskCacheTest() {
    std::string pattern = fs::temp_directory_path() / "wootz-cache-XXXXXX";
    root = mkdtemp(pattern.data());
    folder = root / "not" / "yet" / "made";
  }
  ~DiskCacheTest() override { fs::remove_all(root); }

  // Through a new cache each time, as a later process would.
  std::string get(const std::string& name, const std::string& if_missing) const {
    return DiskCache(folder).get(name, [&] { return if_missing; });
  }

  fs::path root;
  fs::path folder;
};

TEST_F(DiskCacheTest, KeepsEachNamesBytes) {
  const std::string binary("\0\n\r\x1a\xff", 5);
  EXPECT_EQ(get("a", binary), binary);
  EXPECT_EQ(get("b", "second"), "second");
  EXPECT_EQ(get("a", "compiled again"), binary);
  EXPECT_EQ(get("b", "compiled again"), "second");
}

TEST_F(DiskCacheTest, ReplacesADamagedFile) {
  get("a", "the first contents");
  for (const size_t size : {0, 5, 20, 100}) {
    fs::resize_file(folder / "a", size);
    EXPECT_EQ(get("a", "made afresh"), "made afresh");
  }
  std::fstream(folder / "a").put('!');
  EXPECT_EQ(get("a", "made again"), "made again");
  EXPECT_EQ(get("a", "not needed"), "made again");
}

TEST_F(DiskCacheTest, RefusesAnotherNamesFile) {
  get("a", "for a");
  fs::copy_file(folder / "a", folder / "b");
  EXPECT_EQ(get("b", "for b"), "for b");
}

TEST_F(DiskCacheTest, WorksWhereItCannotWrite) {
  fs::create_directories(folder / "a" / "a folder in the way");
  EXPECT_EQ(get("a", "first"), "first");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);

  std::ofstream(root / "file") << "in the way";
  for (const fs::path& nowhere : {root / "file" / "cache", fs::path()}) {
    folder = nowhere;
    EXPECT_EQ(get("a", "first"), "first");
    EXPECT_EQ(get("a", "second"), "second");
  }
}

TEST_F(DiskCacheTest, RacingWritersLeaveWholeFiles) {
  constexpr int kNames = 20;
  const std::string contents(100'000, 'x');
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < kNames; ++i) EXPECT_EQ(get(std::to_string(i), contents), contents);
    });
  }
  threads.clear();
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), kNames);
  for (int i = 0; i < kNames; ++i) EXPECT_EQ(get(std::to_string(i), "missing"), contents);
}

TEST(DiskCacheDeathTest, TheEnvironmentChoosesTheFolder) {
  const auto in_order_of_preference = [] {
    clearenv();
    bool right = DiskCache::default_folder().empty();
    setenv("HOME", "/home", 1);
    right &= DiskCache::default_folder() == "/home/.cache/wootz/kernels";
    setenv("XDG_CACHE_HOME", "/xdg", 1);
    right &= DiskCache::default_folder() == "/xdg/wootz/kernels";
    setenv("WOOTZ_CACHE_DIR", "/chosen", 1);
    return right && DiskCache::default_folder() == "/chosen/kernels";
  };
  EXPECT_EXIT(std::_Exit(in_order_of_preference() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

TEST(BinaryName, DependsOnSourceAndArchitecture) {
  const std::set names{binary_name("a", 90), binary_name("a", 90), binary_name("b", 90),
                       binary_name("a", 80)};
  EXPECT_EQ(names.size(), 3);
}

}  // namespace
}  // namespace wootz::cuda
