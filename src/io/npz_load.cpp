#include <mutex>
#include <unordered_set>

#include "io/disk.h"
#include "io/loading.h"
#include "io/npy.h"
#include "io/zip_source.h"

namespace wootz::io {
namespace {

// The most that the deflate format can make of one byte.
constexpr uint64_t kMaxInflation = 1032;

// An open archive. libzip reads a stored member straight into the caller's memory, and checks each
// member's CRC at its end.
class Archive final : ZipSource {
 public:
  explicit Archive(std::shared_ptr<Reader> file) : ZipSource(failure_), file_(std::move(file)) {
    std::string problem;
    zip_ = open_archive(*this, ZIP_RDONLY, problem);
    if (zip_) return;
    rethrow();
    refuse<std::invalid_argument>(file_->label(), "it is not a whole zip archive ({})", problem);
  }

  uint64_t members() const { return zip_get_num_entries(zip_.get(), 0); }

  zip_stat_t describe(uint64_t index) {
    zip_stat_t member;
    if (zip_stat_index(zip_.get(), index, 0, &member) != 0) {
      report(file_->label(), zip_strerror(zip_.get()));
    }
    return member;
  }

  // Reads a member from its start. One is open at a time.
  class Member {
   public:
    Member(Archive& archive, uint64_t index, std::string_view label)
        : archive_(archive),
          lock_(archive.mutex_),
          label_(label),
          file_(zip_fopen_index(archive.zip_.get(), index, 0), zip_fclose) {
      if (!file_) archive.report(label, zip_strerror(archive.zip_.get()));
    }

    void read(void* data, uint64_t bytes) {
      if (read_some(data, bytes) != bytes) refuse(label_, "it is shorter than the archive says");
    }

    void finish() {
      char extra = 0;
      if (read_some(&extra, 1) != 0) refuse(label_, "it is longer than the archive says");
    }

   private:
    uint64_t read_some(void* data, uint64_t bytes) {
      const int64_t got = zip_fread(file_.get(), data, bytes);
      archive_.rethrow();
      if (got < 0) archive_.report(label_, zip_file_strerror(file_.get()));
      return got;
    }

    Archive& archive_;
    std::lock_guard<std::mutex> lock_;
    std::string_view label_;
    std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
  };

 private:
  int64_t serve(zip_source_cmd_t command, void* data, uint64_t bytes) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:  // Unless it may ask, libzip takes no bytes for an empty archive.
        return ZIP_SOURCE_SUPPORTS_SEEKABLE |
               ZIP_SOURCE_MAKE_COMMAND_BITMASK(ZIP_SOURCE_ACCEPT_EMPTY);
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = file_->size();
        static_cast<zip_stat_t*>(data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_READ:
        bytes = std::min(bytes, file_->size() - position_);
        file_->read(data, bytes, position_);
        position_ += bytes;
        return bytes;
      case ZIP_SOURCE_SEEK: {
        const int64_t target =
            zip_source_seek_compute_offset(position_, file_->size(), data, bytes, nullptr);
        if (target < 0) return -1;
        position_ = target;
        return 0;
      }
      case ZIP_SOURCE_TELL:
        return position_;
      default:
        return 0;
    }
  }

  void rethrow() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  [[noreturn]] void report(std::string_view label, std::string_view problem) {
    rethrow();
    refuse(label, "the archive is damaged or unsupported ({})", problem);
  }

  std::shared_ptr<Reader> file_;
  uint64_t position_ = 0;
  std::exception_ptr failure_;
  std::mutex mutex_;
  ZipArchive zip_{nullptr, zip_discard};
};

void check_sizes(std::string_view label, const zip_stat_t& member, uint64_t file_size) {
  const bool stored = member.comp_method == ZIP_CM_STORE;
  if (!stored && member.comp_method != ZIP_CM_DEFLATE) {
    refuse(label, "its compression is method {}, and only deflate is supported",
           member.comp_method);
  }
  if (member.comp_size > file_size ||
      member.size / (stored ? 1 : kMaxInflation) > member.comp_size) {
    refuse(label, "it claims {} bytes, which the archive cannot hold", member.size);
  }
}

}  // namespace
}  // namespace wootz::io

namespace wootz {

NamedArrays load_npz(const std::shared_ptr<io::Reader>& file, Where s) {
  using io::Archive;
  const Stream stream = to_stream(s);
  const auto archive = std::make_shared<Archive>(file);
  NamedArrays arrays;
  std::unordered_set<std::string_view> names;
  for (uint64_t index = 0; index < archive->members(); ++index) {
    const zip_stat_t member = archive->describe(index);
    std::string_view name = member.name;
    // Folders, and what macOS adds to an archive that it makes.
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    const std::string label = fmt::format("{:?} in {}", name, file->label());
    if (name.ends_with(".npy")) name.remove_suffix(4);
    if (!names.insert(name).second) io::refuse(label, "another member has that name");
    io::check_sizes(label, member, file->size());

    const io::NpyHeader header = [&] {
      Archive::Member start(*archive, index, label);
      return io::read_npy_header(label, member.size,
                                 [&](void* data, size_t bytes) { start.read(data, bytes); });
    }();
    if (header.data_offset + header.data_bytes != member.size) {
      io::refuse(label, "it has {} bytes, and its header accounts for {}", member.size,
                 header.data_offset + header.data_bytes);
    }
    const auto fill = [archive, index, label, header](std::byte* output) {
      Archive::Member whole(*archive, index, label);
      whole.read(std::string(header.data_offset, '\0').data(), header.data_offset);
      whole.read(output, header.data_bytes);
      whole.finish();
      io::normalise(output, header.data_bytes, header.dtype, header.big_endian);
    };
    arrays.emplace_back(
        name,
        header.oriented(io::read_array(*file, header.shape, header.dtype, stream, fill), stream));
  }
  return arrays;
}

NamedArrays load_npz(const std::string& file, Where s) {
  return load_npz(io::open_argument(file), s);
}

}  // namespace wootz
