#include "cuda/disk_cache.h"

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <optional>
#include <random>
#include <sstream>

#include "cuda/digest.h"

namespace wootz::cuda {
namespace {

namespace fs = std::filesystem;

// A file ends with this, which ties its contents to its name.
std::string seal(const std::string& name, const std::string& contents) {
  const Digest sum = digest(name + contents);
  return {reinterpret_cast<const char*>(sum.data()), sizeof(sum)};
}

std::optional<std::string> read(const fs::path& path) {
  std::ostringstream buffer;
  buffer << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string file = std::move(buffer).str();
  if (file.size() < sizeof(Digest)) return std::nullopt;
  std::string contents = file.substr(0, file.size() - sizeof(Digest));
  if (!file.ends_with(seal(path.filename(), contents))) return std::nullopt;
  return contents;
}

void write(const fs::path& path, const std::string& contents) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  const fs::path draft = fmt::format("{}.{:x}.part", path.string(), std::random_device()());
  std::ofstream file(draft, std::ios::binary);
  file << contents << seal(path.filename(), contents);
  file.close();
  if (file) fs::rename(draft, path, error);
  if (!file || error) fs::remove(draft, error);
}

fs::path from_environment(const char* variable, const char* below) {
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? fs::path() : fs::path(value) / below;
}

}  // namespace

fs::path DiskCache::default_folder() {
  fs::path folder = from_environment("WOOTZ_CACHE_DIR", "kernels");
  if (folder.empty()) folder = from_environment("XDG_CACHE_HOME", "wootz/kernels");
  if (folder.empty()) folder = from_environment("HOME", ".cache/wootz/kernels");
  return folder;
}

std::string DiskCache::get(const std::string& name, absl::FunctionRef<std::string()> make) const {
  if (folder_.empty()) return make();
  if (auto stored = read(folder_ / name)) return std::move(*stored);
  std::string contents = make();
  write(folder_ / name, contents);
  return contents;
}

}  // namespace wootz::cuda
